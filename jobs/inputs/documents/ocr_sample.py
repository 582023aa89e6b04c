"""A dry run recognises only a few scanned pages, whose time and text stand in for those of the rest."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings
from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.texts import blank_file, extractor, files_in
from spanmill.udfs.columns import INTERNAL

OCR_WORK = INTERNAL + "ocr_work"  # a file's key, and the pages and seconds that it would take

_SAMPLED_PAGES = 4


def with_stand_ins(
    texts: DataFrame, contents_of: Callable[[Sequence[str]], DataFrame], settings: Settings
) -> DataFrame:
    """`texts` were extracted with their scanned pages only counted."""
    pages = sql.col("scanned_pages")
    keys = [row.key for row in texts.where(pages > 0).select("key").orderBy("key").take(_SAMPLED_PAGES)]
    if not keys:
        return texts
    work = partial(_sample, blank_file(settings), math.ceil(_SAMPLED_PAGES / len(keys)))
    sample = (
        contents_of(keys).coalesce(1).mapInArrow(work, "pages long, seconds double, text string").collect()
    )
    count, text = max(1, sum(row.pages for row in sample)), "\n".join(row.text for row in sample)
    # As a row, and not as a literal, which Spark would show and log with the plan.
    typical = texts.sparkSession.createDataFrame([(text[: len(text) // count],)], "page string")
    seconds = pages * (sum(row.seconds for row in sample) / count)
    stand_in = sql.concat_ws(
        "\n", "text", sql.substring("key", 1, 16), sql.expr("repeat(page, scanned_pages)")
    )
    changed = {
        "text": sql.when(pages > 0, stand_in).otherwise(sql.col("text")),
        "problem": sql.when(pages == 0, sql.col("problem")),
        OCR_WORK: sql.struct("key", pages.alias("pages"), seconds.alias("seconds")),
    }
    return texts.crossJoin(sql.broadcast(typical)).withColumns(changed).drop("page")


def _sample(blank: DocumentFile, pages: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """What recognising a file's first pages adds to its time and to its text."""
    for file in files_in(batches, blank):
        started = time.time()
        counted = set((extractor(file).text or "").splitlines())
        between = time.time()
        found = extractor(file._replace(max_ocr_pages=pages))
        row = {
            "pages": min(pages, found.scanned_pages),
            "seconds": max(0.0, time.time() - between - (between - started)),
            "text": "\n".join(line for line in (found.text or "").splitlines() if line not in counted),
        }
        yield pa.RecordBatch.from_pylist([row])
