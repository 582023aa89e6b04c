"""`spanmill export`: an OUTPUT as a spreadsheet, with a row per document."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError, load_settings
from spanmill.jobs.analysis.published import Figures, Published, analysis_session, published
from spanmill.jobs.outputs.reviews import stored_verdicts
from spanmill.jobs.review.local_files import local_path, replacing
from spanmill.jobs.review.sheets import headers
from spanmill.jobs.review.sheets.cells import Cell, with_evidence
from spanmill.jobs.review.sheets.csv_file import write_csv
from spanmill.jobs.review.sheets.table import Sheet, SheetRow
from spanmill.jobs.review.sheets.workbook import check_size, write_workbook
from spanmill.jobs.runtime.store import Location, overlaps
from spanmill.reader.guide.verdicts import CONFIRMED, CORRECTED
from spanmill.reader.request import Request
from spanmill.reader.schema import ANSWERED, VALID
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.finishing import document_digest, in_python, is_reviewed
from spanmill.udfs.layout import NAME, RESULT, VARIANT

_WRITERS = {".xlsx": write_workbook, ".csv": write_csv}
_DOCUMENT, _DIGEST, _ROW = INTERNAL + "document_name", INTERNAL + "digest", INTERNAL + "sheet_row"
_ROWS_AT_ONCE = 2000  # in the driver's memory


def export_sheet(
    output: Location,
    file: Location,
    review: int | None = None,
    *,
    name_col: str | None = None,
    **settings: Any,
) -> Figures:
    """Write FILE.xlsx or FILE.csv. With `review`, only so many documents, with columns to judge them in."""
    resolved, path = load_settings(**settings), local_path(file, "the sheet")
    if path.suffix.lower() not in _WRITERS:
        raise SpanmillError(f"cannot write {path}: name a file that ends in .xlsx or .csv")
    if review is not None and not 0 < review < 2**31:
        raise SpanmillError("--review takes a number of documents, from 1 up")
    _refuse_to_replace(path)
    with analysis_session(resolved, output) as session:
        source = published(session, output)
        if overlaps(f"file:{path.absolute()}", source.output.root):
            raise SpanmillError(
                f"{path} is inside OUTPUT, which holds only a run's own files: name another place"
            )
        sheet = Sheet(
            source.shared_questions(), source.record.layout.types, review is not None, _about(source)
        )
        request = Request.load(source.record.layout).with_verdicts(stored_verdicts(source.output))
        pairs = _placed(source, sheet, name_col)
        if review:
            pairs = pairs.join(_most_doubtful(source, pairs, request, review), _ROW, "left_semi")
        count = pairs.select(_ROW).distinct().count()
        if path.suffix.lower() == ".xlsx":
            check_size(sheet, count)

        totals: Counter[str] = Counter()
        with replacing(path) as partial:
            notes = _WRITERS[path.suffix.lower()](
                partial, sheet, _rows(source, pairs, sheet, request, count, totals)
            )
    return {
        "file": os.fspath(path),
        "rows": count,
        "cells": totals["cells"],
        "unsure": totals["unsure"],
        "notes": notes,
    }


def _refuse_to_replace(path: Path) -> None:
    """Only an earlier plain export is replaced. A sheet for review may hold hours of someone's work."""
    if not path.exists():
        return
    from openpyxl import load_workbook

    first = ""
    with suppress(Exception):  # whatever cannot be read is not ours
        if path.suffix.lower() == ".csv":
            with path.open(encoding="utf-8-sig") as file:
                first = file.readline()
        else:
            with closing(load_workbook(path, read_only=True)) as book:
                first = ",".join(map(str, next(book.worksheets[0].values)))
    if (
        not first.startswith(f"{headers.DOCUMENT},")
        or headers.TO_CHECK not in first
        or headers.DOCUMENT_ID in first
    ):
        raise SpanmillError(f"{path} exists, and may hold someone's work: remove it, or name another file")


def _about(source: Published) -> list[tuple[str, str]]:
    record = source.record
    return [
        ("Answered", f"{record.finished_at:%Y-%m-%d %H:%M} UTC"),
        *(("Model", label) for label in record.models),
    ]


def _placed(source: Published, sheet: Sheet, name_col: str | None) -> DataFrame:
    """The pairs, each with the row of the sheet that it belongs to."""
    pairs = source.pairs().select(
        "*", source.document_name(name_col).alias(_DOCUMENT), document_digest().alias(_DIGEST)
    )
    if not sheet.questions:
        keys = [_DOCUMENT, _DIGEST, NAME]
    else:  # where the input has a row per question, its id names a pair and not a document
        keys = [_DOCUMENT, _DIGEST] if source.record.layout.questions else [_DIGEST]
    own: list[Column] = [sql.coalesce(key, _DOCUMENT) for key in keys]
    return pairs.withColumn(_ROW, sql.sha2(sql.to_json(sql.array(*own)), 256))


def _most_doubtful(source: Published, pairs: DataFrame, request: Request, count: int) -> DataFrame:
    """The rows with the most doubt in their cells. Those that were reviewed before come last."""
    result, layout = sql.col(RESULT), source.record.layout
    confidence = sql.coalesce(result["score"], result["no_answer_score"])
    if layout.typed:
        confidence = sql.when(result["score"].isNotNull() & result["value"].isNull(), 0.0).otherwise(
            confidence
        )
    reviewed = is_reviewed(request) | sql.coalesce(result["note"], sql.lit("")).isin(CONFIRMED, CORRECTED)
    rows = pairs.where(result["status"].isin(*VALID)).groupBy(_ROW)
    ranked = rows.agg(sql.max(reviewed).alias("reviewed"), sql.sum(1 - confidence).alias("doubt"))
    return ranked.orderBy("reviewed", sql.desc("doubt"), _ROW).limit(count).localCheckpoint()


def _rows(
    source: Published, pairs: DataFrame, sheet: Sheet, request: Request, count: int, totals: Counter[str]
) -> Iterator[SheetRow]:
    layout, result = source.record.layout, sql.col(RESULT)
    types = layout.variant_types
    described = in_python(
        with_evidence, result, (result["status"] == ANSWERED) | is_reviewed(request), layout, request
    )
    cell = sql.struct(
        NAME, VARIANT, sql.coalesce(described, sql.to_json(result, {"ignoreNullFields": "false"}))
    )
    grouped = (
        pairs.select(_ROW, _DOCUMENT, _DIGEST, cell.alias("cell"))
        .groupBy(_ROW)
        .agg(
            sql.min(_DOCUMENT).alias("document"),
            sql.min(_DIGEST).alias("digest"),
            sql.collect_list("cell").alias("cells"),
        )
    )
    order = [sql.expr("try_cast(document as bigint)"), sql.lower("document"), sql.col(_ROW)]
    ordered = (
        grouped.localCheckpoint()
        .repartitionByRange(1 + count // _ROWS_AT_ONCE, *order)
        .sortWithinPartitions(*order)
    )
    for row in ordered.toLocalIterator():
        found = {name: Cell.of(json.loads(content), types[variant]) for name, variant, content in row.cells}
        if sheet.questions:
            question, cells = None, {name: found[name] for name in sheet.questions if name in found}
        else:
            [(question, only)] = found.items()
            cells = {headers.ANSWER: only}
        totals.update(cells=len(cells), unsure=sum(each.unsure for each in cells.values()))
        yield SheetRow(row.document, row.digest, question, cells)
