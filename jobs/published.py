"""Opening a finished OUTPUT, whatever its prefix and layout."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.ledger import KEY, document_key, question_key, read_results
from spanmill.jobs.output import ANSWERS, Output, Record
from spanmill.jobs.store import Location, Store, literal
from spanmill.reader.schema import SCHEMA
from spanmill.udfs.columns import column, find_text
from spanmill.udfs.layout import CONTEXT, DETAILS, INTERNAL, QUESTION, RESULT

REJECTED = INTERNAL + "rejected"
_LAYOUT_KEYS = ("prefix", "question_col", "context_col", "questions", "wide")


def layout_of(record: Record) -> Settings:
    """The settings that shaped a table's columns."""
    return Settings(**{key: record["settings"][key] for key in _LAYOUT_KEYS})


@dataclass(frozen=True)
class Published:
    output: Output
    record: Record
    table: DataFrame

    def pairs(self) -> DataFrame:
        """The table with a row per pair, and QUESTION, CONTEXT and RESULT beside the users' columns."""
        layout, schema = layout_of(self.record), self.table.schema
        if layout.wide:
            result = sql.explode(
                sql.array(*(column(layout.prefix + DETAILS, name) for name in layout.questions))
            )
            question = sql.col(RESULT)["question"]
        else:
            result = sql.struct(*(column(layout.prefix + name).alias(name) for name in SCHEMA.names))
            question = find_text(
                schema, layout.prefix + "question" if layout.questions else layout.question_col, ""
            )
        context = find_text(schema, layout.context_col, "")
        return self.table.select("*", result.alias(RESULT)).select(
            "*", question.cast("binary").alias(QUESTION), context.cast("binary").alias(CONTEXT)
        )

    def with_rejected(self, pairs: DataFrame) -> DataFrame:
        """Adds REJECTED: the best span, shown or not, and its gap to no-answer. A stream keeps none."""
        folders = [entry.path for entry in self.output.store.children(self.output.private("results"))]
        if not folders:
            return pairs.select("*", sql.lit(None).cast("struct<best:string,gap:double>").alias(REJECTED))
        fingerprints = sql.create_map(*map(sql.lit, chain(*self.record["models"].items())))
        keyed = pairs.select("*", document_key(fingerprints[sql.col(RESULT)["model"]]), question_key())
        results = read_results(pairs.sparkSession, folders)
        rejected = results.select(*KEY, sql.struct(f"{RESULT}.best", f"{RESULT}.gap").alias(REJECTED))
        return keyed.join(rejected.dropDuplicates(KEY) if len(folders) > 1 else rejected, KEY, "left")


@contextmanager
def published(spark: SparkSession, location: Location) -> Iterator[Published]:
    with closing(Store(spark, location)) as store:
        output = Output(store)
        record = output.record()
        if record is None:
            raise SpanmillError(f"{store.root} holds no finished run: pass the OUTPUT of `spanmill answer`")
        # A stream's later files may have more columns.
        table = spark.read.parquet(literal(output.path(ANSWERS)), mergeSchema="batch" in record)
        yield Published(output, record, table)
