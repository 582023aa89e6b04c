"""Repeats within a run, resuming after a kill and reuse across nights are all a look-up in this cache."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from spanmill.jobs.cache import older_formats
from spanmill.jobs.cache.keys import KEY, margins
from spanmill.jobs.cache.segment_cache import CacheHome, Contents, SegmentCache
from spanmill.jobs.cache.segments import Segment, read_segments
from spanmill.jobs.cache.stored import READ_UNDER, SCHEMA, first_text, serves
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.schema import FAILED
from spanmill.udfs.layout import RESULT

RESULTS = "results"
FORMAT = 3


class ResultCache(SegmentCache):
    def __init__(self, home: CacheHome, models: Sequence[PreparedModel], request: Request) -> None:
        self.margin = margins(home.settings, request)
        worth_keeping = sql.col(RESULT)["status"] != FAILED
        super().__init__(home, Contents(RESULTS, SCHEMA, KEY, serves(self.margin), worth_keeping, FORMAT))
        self._models = models

    def add(self, rows: DataFrame) -> None:
        super().add(rows.withColumn(READ_UNDER, self.margin))

    def _rows_for(self, pairs: DataFrame, segments: Sequence[Segment]) -> DataFrame:
        found = super()._rows_for(pairs, [segment for segment in segments if segment.format == FORMAT])
        if all(segment.format == FORMAT for segment in segments):
            return found
        pairs = older_formats.read_as_before(pairs.join(found.where(serves(self.margin)), KEY, "left_anti"))
        if folders := [segment.path for segment in segments if segment.format == 2]:
            stored = older_formats.from_format_2(pairs.sparkSession, folders, self.margin)
            found = found.unionByName(stored.join(pairs.select(*KEY), KEY, "left_semi"))
        if folders := [segment.path for segment in segments if segment.format == 1]:
            stored = older_formats.from_format_1(
                pairs, folders, self._models, self._home.settings, self.margin
            )
            found = found.unionByName(stored)
        return found


def best_spans(spark: SparkSession, segments: Sequence[Segment], format: int, name: str) -> DataFrame:
    """By KEY, a struct of the `best` span, shown or not, and its `gap`, as a run of that format left them."""
    folders = [each.path for each in segments if each.format == format and each.files]
    if folders and format < FORMAT:
        stored, best, gap = older_formats.with_best_span(spark, folders, format)
    else:
        stored, result = read_segments(spark, SCHEMA, folders, may_vanish=True), sql.col(RESULT)
        best, gap = first_text(result), result["gap"]
    spans = stored.select(*KEY, sql.struct(best.alias("best"), gap.alias("gap")).alias(name))
    return spans.dropDuplicates(KEY) if len(folders) > 1 else spans
