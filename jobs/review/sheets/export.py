"""`spanmill export`: an OUTPUT as a spreadsheet, with a row per document."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError, load_settings
from spanmill.jobs.analysis.published import Figures, Published, analysis_session, published
from spanmill.jobs.review.following import follow_reviews, stored_reviews
from spanmill.jobs.review.local_files import local_path, replacing
from spanmill.jobs.review.sheets import headers
from spanmill.jobs.review.sheets.cells import EVIDENCED, SheetCell, with_evidence
from spanmill.jobs.review.sheets.csv_file import write_csv
from spanmill.jobs.review.sheets.earlier_export import allow_replacing, refuse_to_replace
from spanmill.jobs.review.sheets.links import documents_folder, link_to
from spanmill.jobs.review.sheets.table import Sheet, SheetRow
from spanmill.jobs.review.sheets.workbook import check_size, write_workbook
from spanmill.jobs.runtime.store import Location, overlaps
from spanmill.reader.finishing.layout import fold
from spanmill.reader.request import Request
from spanmill.reader.schema import ANSWERED, REVIEW, VALID
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.finishing import document_digest, in_python, is_reviewed
from spanmill.udfs.layout import NAME, RESULT, VARIANT

_WRITERS = {".xlsx": write_workbook, ".csv": write_csv}
_TEXT, _RANK = INTERNAL + "text_key", INTERNAL + "rank"
_ROWS_AT_ONCE = 2000  # in the driver's memory
_NAMED = 10  # unchecked columns in a note


@dataclass
class _Totals:
    cells: Counter[bool | None] = field(default_factory=Counter)  # by whether they are sure
    unchecked_columns: dict[str, None] = field(default_factory=dict)

    def add(self, row: SheetRow) -> SheetRow:
        self.cells.update(cell.sure for cell in row.cells.values())
        self.unchecked_columns |= dict.fromkeys(row.names_where(None))
        return row


def export_sheet(
    output: Location,
    file: Location,
    review: int | None = None,
    *,
    name_col: str | None = None,
    changed: bool = False,
    **settings: Any,
) -> Figures:
    """Write FILE.xlsx or FILE.csv. With `review`, only so many documents, with columns to judge them in.

    With `changed`, only the documents that have a value which the last run changed.
    """
    resolved, path = load_settings(**settings), local_path(file, "the sheet")
    if path.suffix.lower() not in _WRITERS:
        raise SpanmillError(f"cannot write {path}: name a file that ends in .xlsx or .csv")
    if review is not None and not 0 < review < 2**31:
        raise SpanmillError("--review takes a number of documents, from 1 up")
    refuse_to_replace(path)
    with analysis_session(resolved, output) as session:
        source = published(session, output)
        if overlaps(f"file:{path.absolute()}", source.output.root):
            raise SpanmillError(
                f"{path} is inside OUTPUT, which holds only a run's own files: name another place"
            )
        folder, questions = documents_folder(source.record), source.shared_questions()
        sheet = Sheet(questions, source.record.layout.types, review is not None, _about(source), bool(folder))
        pairs = source.changed_pairs() if changed else source.pairs()
        rows = _sheet_rows(source, pairs, sheet, name_col, review).localCheckpoint()
        count, totals = rows.count(), _Totals()
        if path.suffix.lower() == ".xlsx":
            check_size(sheet, count)
        with replacing(path) as partial:
            ordered = map(totals.add, _in_order(source, rows, sheet, count, folder))
            notes = _WRITERS[path.suffix.lower()](partial, sheet, ordered)
            refuse_to_replace(path)  # someone may have saved it meanwhile
            if not review:  # which may be open on a reviewer's screen
                allow_replacing(path, partial)
    if changed and source.record.changes and source.record.changes.gone:
        notes.append("a document that has left the table has no row: changes/ has its values")
    if unchecked := list(totals.unchecked_columns):
        notes.append(
            f"unchecked, as nothing has been measured for them: {', '.join(map(repr, unchecked[:_NAMED]))}. "
            "Teach a guide, and answer with it, to learn which cells are sure"
        )
    return {
        "file": os.fspath(path),
        "rows": count,
        "cells": totals.cells.total(),
        "unsure": totals.cells[False],
        "unchecked": totals.cells[None],
        "notes": notes,
    }


def _about(source: Published) -> list[tuple[str, str]]:
    record = source.record
    return [
        ("Answered", f"{record.finished_at:%Y-%m-%d %H:%M} UTC"),
        *(("Model", label) for label in record.models),
    ]


def _sheet_rows(
    source: Published, pairs: DataFrame, sheet: Sheet, name_col: str | None, review: int | None
) -> DataFrame:
    """For each row of the sheet, its `document`, `digest`, `path` and `cells`."""
    layout, result = source.record.layout, sql.col(RESULT)
    reviews = stored_reviews(pairs.sparkSession, source.output)
    request, _ = follow_reviews(reviews, pairs, layout, Request.load(layout))
    # Texts that share a row: all of a document's questions, unless each row has its own.
    text_key = sql.concat_ws(" ", document_digest(), sql.lit("") if sheet.questions else sql.col(NAME))
    pairs = pairs.withColumns({_TEXT: text_key, _RANK: sql.lit(0)})
    if review:
        pairs = pairs.drop(_RANK).join(sql.broadcast(_most_doubtful(pairs, request, review)), _TEXT)

    stored = sql.struct(result.alias("result"), result["page"].alias("page"))
    wanted = (result["status"] == ANSWERED) | is_reviewed(request)
    content = sql.coalesce(in_python(with_evidence, stored, wanted, layout, request), sql.to_json(stored))
    cells = pairs.select(
        *(_TEXT, _RANK, NAME),
        source.document_name(name_col).alias("document"),
        document_digest().alias("digest"),
        (sql.col("path") if sheet.has_links else sql.lit("")).alias("path"),
        sql.struct(NAME, VARIANT, content).alias("cell"),
    )

    owner = sql.col("document")
    if not (layout.questions or name_col) and list(map(fold, source.name_columns(None)[:1])) == ["id"]:
        # Where the input has a row per question, an id that only one question has names the pair.
        same = Window.partitionBy(_TEXT, "document")
        owner = sql.when((sql.min(NAME).over(same) != sql.max(NAME).over(same)) | sql.isnull("digest"), owner)
    # Documents that share their text and their name, or have none, still get a row each.
    copy = sql.row_number().over(Window.partitionBy(_TEXT, "owner", NAME).orderBy("document"))
    rows = (
        cells.withColumn("owner", owner)
        .withColumn("copy", copy)
        .groupBy(_TEXT, "owner", "copy")
        .agg(
            *(sql.min(name).alias(name) for name in ("document", "digest", "path", _RANK)),
            sql.collect_list("cell").alias("cells"),
        )
    )
    return rows.orderBy(_RANK, "document").limit(review) if review else rows


def _most_doubtful(pairs: DataFrame, request: Request, count: int) -> DataFrame:
    """The texts with the most cells that are not sure, and then with the lowest scores in those.

    Those that were reviewed before come last.
    """
    result = sql.col(RESULT)
    confidence = sql.coalesce(result["score"], result["no_answer_score"])
    confidence = sql.when(result["score"].isNotNull() & result["value"].isNull(), 0.0).otherwise(confidence)
    doubt = sql.when(result["sure"], 0.0).otherwise(2 - confidence)
    reviewed = is_reviewed(request) | (result["source"] == REVIEW)
    cells = pairs.where(result["status"].isin(*VALID)).groupBy(_TEXT, NAME)
    questions = cells.agg(sql.max(reviewed).alias("reviewed"), sql.max(doubt).alias("doubt"))
    texts = questions.groupBy(_TEXT).agg(sql.struct(sql.max("reviewed"), -sql.sum("doubt")).alias(_RANK))
    return texts.orderBy(_RANK, _TEXT).limit(count).localCheckpoint()


def _in_order(
    source: Published, rows: DataFrame, sheet: Sheet, count: int, folder: Path | None
) -> Iterator[SheetRow]:
    types = source.record.layout.variant_types
    order = [sql.expr("try_cast(document as bigint)"), sql.lower("document"), sql.col(_TEXT)]
    ordered = rows.repartitionByRange(1 + count // _ROWS_AT_ONCE, *order).sortWithinPartitions(*order)
    for row in ordered.toLocalIterator():
        found = {
            name: SheetCell.of(EVIDENCED.validate_json(content), types[variant])
            for name, variant, content in row.cells
        }
        if sheet.questions:
            question, cells = None, {name: found[name] for name in sheet.questions if name in found}
        else:
            [(question, only)] = found.items()
            cells = {headers.ANSWER: only}
        yield SheetRow(row.document, row.digest, question, cells, link_to(folder, row.path))
