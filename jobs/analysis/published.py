"""Opening a finished OUTPUT, whatever its prefix and layout."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError
from spanmill.jobs.cache import format_1
from spanmill.jobs.cache.keys import KEY, document_key, question_key
from spanmill.jobs.cache.result_cache import RESULTS
from spanmill.jobs.cache.segments import list_segments, read_segments
from spanmill.jobs.cache.stored import SCHEMA
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import ANSWERS
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.table import read_table, table_columns
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location, Store
from spanmill.udfs.columns import INTERNAL, find_text
from spanmill.udfs.layout import CONTEXT, QUESTION, RESULT, result_column

REJECTED = INTERNAL + "rejected"

Figures = dict[str, Any]  # as `--json` prints them


@dataclass(frozen=True)
class Published:
    output: Output
    record: RunRecord
    table: DataFrame
    cache: Store | None  # the shared one, if the run had one

    def pairs(self) -> DataFrame:
        """The table with a row per pair, and QUESTION, CONTEXT and RESULT beside the users' columns."""
        layout, schema = self.record.layout, self.table.schema
        if layout.wide:
            question = sql.col(RESULT)["question"]
        else:
            question = find_text(
                schema, layout.prefix + "question" if layout.questions else layout.question_col, ""
            )
        context = find_text(schema, layout.context_col, "")
        return self.table.select("*", result_column(layout).alias(RESULT)).select(
            "*", question.cast("binary").alias(QUESTION), context.cast("binary").alias(CONTEXT)
        )

    def with_rejected(self, pairs: DataFrame) -> DataFrame:
        """Adds REJECTED: the best span, shown or not, and its gap to no-answer. A stream keeps none."""
        spark, places = pairs.sparkSession, [(self.output.store, self.output.private(RESULTS))]
        places += [(self.cache, f"{self.cache.root}/{RESULTS}")] if self.cache else []
        segments = [segment for place in places for segment in list_segments(*place) if segment.files]
        old = self.record.format_version == 1
        folders = [segment.path for segment in segments if segment.is_format_1 == old]
        results = (
            format_1.read(spark, folders, 0)
            if old and folders
            else read_segments(spark, SCHEMA, folders, True)
        )

        reading = sql.try_element_at(f"{RESULT}.readings", sql.lit(-1))
        best = sql.get(reading["candidates"], 0)["text"]
        rejected = results.select(
            *KEY, sql.struct(best.alias("best"), reading["gap"].alias("gap")).alias(REJECTED)
        )
        fingerprints = sql.create_map(*map(sql.lit, chain(*self.record.models.items())))
        keyed = pairs.select(
            "*", document_key(fingerprints[sql.col(RESULT)["model"]]), question_key(self.record.lessons)
        )
        return keyed.join(rejected.dropDuplicates(KEY) if len(folders) > 1 else rejected, KEY, "left")


def published(session: JobSession, location: Location) -> Published:
    output = Output(session.store(location))
    record = output.record()
    if record is None and output.store.children(output.private("staging")):
        raise SpanmillError(
            f"a run into {output.root} is under way, or was cut short: wait for it, or run it again"
        )
    if record is None:
        raise SpanmillError(f"{output.root} holds no finished run: pass the OUTPUT of `spanmill answer`")
    path = output.path(ANSWERS)
    table = read_table(session.spark, path, table_columns(session.spark, path, record))
    return Published(output, record, table, session.store(record.cache) if record.cache else None)
