"""The results that earlier releases stored, as today's.

Format 1 has decisions in Parquet, keyed by their margin too. Format 2 has a list of readings for each pair,
and each reading has the margins between which it is the result.
"""

import math
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StructField, StructType

from spanmill.configs import Settings
from spanmill.jobs.cache.keys import ASKED, DOCUMENT, KEY, document_key, hash_of, of_arm
from spanmill.jobs.cache.segments import read_segments
from spanmill.jobs.cache.stored import KEY_FIELDS, READ_UNDER, SCHEMA, first_text
from spanmill.jobs.runtime.store import literal
from spanmill.reader.inference.named_clause import named_clause
from spanmill.reader.inference.threads import Thread
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.schema import ANSWERED, GUIDE, MODEL, NO_ANSWER, RESULT_SCHEMA, VALID
from spanmill.reader.text.cleaning import has_form_lines, may_need_cleaning
from spanmill.udfs.layout import CONTEXT, QUESTION, RESULT
from spanmill.udfs.sessions import frame_of

_CANDIDATES = "candidates array<struct<text string, start int, end int, score double>>"
_FORMAT_1 = (
    f"status string, score double, note string, latency_ms double, best string, gap double, {_CANDIDATES}"
)
_FORMAT_2 = (
    "status string, note string, latency_ms double, readings array<struct<"
    f"gap double, no_answer_score double, {_CANDIDATES}, note string, "
    "no_answer_up_to double, answer_from double, highest_margin double, stands_if_forced boolean>>"
)
_BYTES_PER_TOKEN = 6  # a little over usual prose; where that is wrong, the old result read more, not less
_FORMAT_1_KEYS = {
    *("always_answer", "no_answer_margin", "top_k", "precision", "window", "overlap", "max_windows"),
    *("max_answer_tokens", "max_context_chars", "max_question_tokens"),
}


def read_as_before(pairs: DataFrame) -> DataFrame:
    """Without forms, email threads and questions that name a clause, which are read otherwise now."""
    return pairs.where(sql.udf(_is_read_as_before, "boolean")(QUESTION, CONTEXT))


def _is_read_as_before(*texts: bytes | None) -> bool:
    question, context = ((text or b"").decode(errors="replace") for text in texts)
    return not (has_form_lines(context) or Thread.of(context) or named_clause(question, context))


def _read_format_1(spark: SparkSession, folders: Sequence[str]) -> DataFrame:
    return spark.read.schema(_schema(spark, _FORMAT_1)).parquet(*map(literal, folders))


def _read_format_2(spark: SparkSession, folders: Sequence[str]) -> DataFrame:
    return read_segments(spark, _schema(spark, _FORMAT_2), folders, may_vanish=True)


def with_best_span(
    spark: SparkSession, folders: Sequence[str], format: int
) -> tuple[DataFrame, Column, Column]:
    """The rows as they are stored, and where they have the best span's text and its gap."""
    result = sql.col(RESULT)
    if format == 1:
        return _read_format_1(spark, folders), sql.coalesce(result["best"], first_text(result)), result["gap"]
    last = sql.try_element_at(result["readings"], sql.lit(-1))
    return _read_format_2(spark, folders), first_text(last), last["gap"]


def from_format_1(
    pairs: DataFrame,
    folders: Sequence[str],
    models: Sequence[PreparedModel],
    settings: Settings,
    margin: Column,
) -> DataFrame:
    """Those that hold for these pairs, under today's keys."""
    settings = settings.for_model()
    if settings.guide or settings.max_windows or settings.type == "list":  # which then read other text
        return frame_of(pairs.sparkSession, [], SCHEMA)
    if not settings.verbatim:  # text was then read as it is
        pairs = pairs.where(sql.udf(_needs_no_cleaning, "boolean")(QUESTION, CONTEXT))
    if settings.read != "all":  # and all of it, as a text of up to two windows still is
        pairs = pairs.where(sql.length(CONTEXT) <= _BYTES_PER_TOKEN * (settings.window - settings.overlap))
    fingerprints = [
        hash_of(1, model.revision, settings.model_dump(include=_FORMAT_1_KEYS)) for model in models
    ]
    keys = pairs.select(document_key(of_arm(fingerprints)), ASKED, sql.col(DOCUMENT).alias("todays_key"))
    found = (
        _read_format_1(pairs.sparkSession, folders)
        .join(keys, KEY)
        .withColumn(DOCUMENT, sql.col("todays_key"))
    )

    old = sql.col(RESULT)
    answered = old["status"] == ANSWERED
    unplaced = sql.struct(
        old["best"].alias("text"), *(sql.lit(0).alias(name) for name in ("start", "end", "score"))
    )
    return _as_stored(
        found,
        margin,
        status=old["status"],
        # The score was the answer's, where there was one, and the gap says how far no-answer was behind it.
        no_answer_score=old["score"] * sql.when(answered, sql.exp(old["gap"] / 2)).otherwise(1.0),
        candidates=sql.when(answered | old["best"].isNull(), old["candidates"]).otherwise(
            sql.array(unplaced)
        ),
        note=old["note"],
        gap=old["gap"],
        doubt=sql.when(old["gap"].isNotNull(), 0.0),
    )


def from_format_2(spark: SparkSession, folders: Sequence[str], margin: Column) -> DataFrame:
    """Those that have a reading which stands under this margin."""
    old, reading, limit = sql.col(RESULT), sql.col("reading"), margin["no_answer_margin"]

    def stands(each: Column) -> Column:
        as_answer = (each["gap"] <= limit) & (each["answer_from"] <= limit)
        as_no_answer = (each["gap"] > limit) & (each["no_answer_up_to"] >= limit)
        otherwise = sql.when(margin["always_answer"], each["stands_if_forced"]).otherwise(as_no_answer)
        return (each["highest_margin"] >= limit) & (as_answer | otherwise)

    rows = _read_format_2(spark, folders).withColumn(
        "reading", sql.get(sql.filter(old["readings"], stands), 0)
    )
    valid = old["status"].isin(*VALID)
    answered = (reading["gap"] <= limit) | (margin["always_answer"] & (reading["gap"] < math.inf))
    return _as_stored(
        rows.where(~valid | reading.isNotNull()),
        margin,
        status=sql.when(~valid, old["status"]).when(answered, ANSWERED).otherwise(NO_ANSWER),
        no_answer_score=reading["no_answer_score"],
        candidates=reading["candidates"],
        note=sql.when(valid, reading["note"]).otherwise(old["note"]),
        source=sql.when(reading["note"].endswith("read by the guide"), GUIDE).otherwise(MODEL),
        gap=reading["gap"],
        doubt=sql.when(reading["highest_margin"] == math.inf, reading["gap"] - reading["no_answer_up_to"]),
    )


def _as_stored(rows: DataFrame, margin: Column, **fields: Column) -> DataFrame:
    """Their candidates count as unsettled, so that no new margin shows one that was not shown before."""
    fields = {
        "latency_ms": sql.col(RESULT)["latency_ms"],
        "source": sql.lit(MODEL),
        "items": sql.array(),
        "whole": sql.lit(False),
        "settled": sql.lit(False),
    } | fields
    result = sql.struct(*(fields.get(name, sql.lit(None)) for name in RESULT_SCHEMA.names))
    return rows.select(*KEY, result.cast(SCHEMA[RESULT].dataType).alias(RESULT), margin.alias(READ_UNDER))


def _schema(spark: SparkSession, fields: str) -> StructType:
    kind = spark.range(0).select(sql.lit(None).cast(f"struct<{fields}>")).schema[0].dataType
    return StructType([*KEY_FIELDS, StructField(RESULT, kind)])


def _needs_no_cleaning(*texts: bytes | None) -> bool:
    return not any(may_need_cleaning(text.decode(errors="replace")) for text in texts if text)
