"""Opening a finished OUTPUT, whatever its prefix and layout."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.folder import ANSWERS, Output
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.pipeline.result_cache import KEY, document_key, question_key, read_results
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location, literal
from spanmill.reader.schema import SCHEMA
from spanmill.udfs.columns import column, find_text
from spanmill.udfs.layout import CONTEXT, DETAILS, INTERNAL, QUESTION, RESULT

REJECTED = INTERNAL + "rejected"

Figures = dict[str, Any]  # as `--json` prints them


@dataclass(frozen=True)
class Published:
    output: Output
    record: RunRecord
    table: DataFrame

    def pairs(self) -> DataFrame:
        """The table with a row per pair, and QUESTION, CONTEXT and RESULT beside the users' columns."""
        layout, schema = self.record.layout, self.table.schema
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
        fingerprints = sql.create_map(*map(sql.lit, chain(*self.record.models.items())))
        keyed = pairs.select("*", document_key(fingerprints[sql.col(RESULT)["model"]]), question_key())
        results = read_results(pairs.sparkSession, folders)
        rejected = results.select(*KEY, sql.struct(f"{RESULT}.best", f"{RESULT}.gap").alias(REJECTED))
        return keyed.join(rejected.dropDuplicates(KEY) if len(folders) > 1 else rejected, KEY, "left")


def published(session: JobSession, location: Location) -> Published:
    output = Output(session.store(location))
    record = output.record()
    if record is None:
        raise SpanmillError(f"{output.root} holds no finished run: pass the OUTPUT of `spanmill answer`")
    # A stream's later files may have more columns.
    table = session.spark.read.parquet(literal(output.path(ANSWERS)), mergeSchema=record.batch is not None)
    return Published(output, record, table)
