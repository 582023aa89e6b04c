"""Reading the results that output format 1 stored: decisions in Parquet, keyed by their margin too."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StructField, StructType

from spanmill.configs import Settings
from spanmill.jobs.cache.keys import ASKED, DOCUMENT, KEY, document_key, hash_of, of_arm
from spanmill.jobs.cache.stored import KEY_FIELDS, SCHEMA
from spanmill.jobs.runtime.store import literal
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.schema import ANSWERED, VALID
from spanmill.reader.text.cleaning import may_need_cleaning
from spanmill.udfs.layout import CONTEXT, QUESTION, RESULT

_RESULT = (
    "struct<status string, score double, note string, latency_ms double, best string, gap double,"
    " candidates array<struct<text string, start int, end int, score double>>>"
)
_KEYS = {
    *("always_answer", "no_answer_margin", "top_k", "precision", "window", "overlap", "max_windows"),
    *("max_answer_tokens", "max_context_chars", "max_question_tokens"),
}


def rekeyed(
    pairs: DataFrame, folders: Sequence[str], models: Sequence[PreparedModel], settings: Settings
) -> DataFrame:
    """The old results that hold for these pairs, under today's keys."""
    if not settings.verbatim:  # text was then read as it is
        unchanged = sql.udf(_needs_no_cleaning, "boolean")
        pairs = pairs.where(unchanged(QUESTION, CONTEXT))
    fingerprints = [hash_of(1, model.revision, settings.model_dump(include=_KEYS)) for model in models]
    keys = pairs.select(document_key(of_arm(fingerprints)), ASKED, sql.col(DOCUMENT).alias("todays_key"))
    found = read(pairs.sparkSession, folders, settings.margin).join(keys, KEY)
    return found.select(sql.col("todays_key").alias(DOCUMENT), ASKED, RESULT)


def _needs_no_cleaning(*texts: bytes | None) -> bool:
    return not any(may_need_cleaning(text.decode(errors="replace")) for text in texts if text)


def read(spark: SparkSession, folders: Sequence[str], margin: float) -> DataFrame:
    """As today's stored results. Each stands at the margin that it was made for, and further on its side."""
    kind = spark.range(0).select(sql.lit(None).cast(_RESULT)).schema[0].dataType
    rows = spark.read.schema(StructType([*KEY_FIELDS, StructField(RESULT, kind)])).parquet(
        *map(literal, folders)
    )
    old = sql.col(RESULT)
    answered = old["status"] == ANSWERED
    unplaced = sql.struct(
        old["best"].alias("text"), *(sql.lit(None).alias(name) for name in ("start", "end", "score"))
    )
    reading = sql.struct(
        sql.coalesce(old["gap"], sql.lit(float("inf"))),
        old["score"],
        sql.when(answered, old["candidates"]).otherwise(sql.array(unplaced)),
        sql.when(~answered, margin).otherwise(float("-inf")),
        sql.when(answered, margin).otherwise(float("inf")),
    )
    result = sql.struct(
        old["status"],
        old["note"],
        old["latency_ms"],
        sql.when(old["status"].isin(*VALID), reading),
        sql.lit(None),
    )
    return rows.select(*KEY, result.cast(SCHEMA[RESULT].dataType).alias(RESULT))
