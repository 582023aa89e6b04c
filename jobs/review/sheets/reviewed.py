"""Reading a reviewed sheet beside the OUTPUT that it came from."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.analysis.published import Figures, Published
from spanmill.jobs.inputs.shards import PROBLEM, NoContextError
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.review.sheets import headers
from spanmill.jobs.review.sheets.csv_file import unguarded
from spanmill.jobs.review.sheets.verdicts import Entry, Judge, UnclearError
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.reader import Reader
from spanmill.reader.guide.verdicts import Verdict
from spanmill.reader.request import Request
from spanmill.reader.tables.layout import fold
from spanmill.udfs.finishing import document_digest, has_digest_in
from spanmill.udfs.layout import CONTEXT

MOST_BYTES = 30_000_000  # of distinct documents: learning happens in the driver's memory
MOST_ROWS = 100_000

SheetLine = dict[str, str]  # by header


@dataclass
class Review:
    verdicts: list[Verdict] = field(default_factory=list)
    problems: list[Figures] = field(default_factory=list)

    def figures(self) -> Figures:
        corrected = sum(verdict.corrected for verdict in self.verdicts)
        return {
            "confirmed": len(self.verdicts) - corrected,
            "corrected": corrected,
            "problems": self.problems,
        }


def read_sheet(session: JobSession, location: Location, settings: Settings) -> list[SheetLine]:
    if os.fspath(location).lower().endswith((".ods", ".xls", ".numbers")):
        raise SpanmillError(f"cannot read {location}: save it as .xlsx or .csv")
    try:
        frame = (
            Input(session, location, settings.model_copy(update={"context_col": headers.DOCUMENT_ID}))
            .read()
            .frame
        )
    except NoContextError:
        frame = None
    if frame is None or fold(headers.DOCUMENT_ID) not in map(fold, frame.columns):
        raise SpanmillError(
            f"{location} has no column {headers.DOCUMENT_ID!r}: with --answers, pass a sheet from "
            "`spanmill export --review`, with its hidden columns"
        )
    rows = frame.take(MOST_ROWS + 1)
    if len(rows) > MOST_ROWS:
        raise SpanmillError(f"{location} has over {MOST_ROWS:,} rows: split it")
    return [{unguarded(name).strip(): _text(value) for name, value in row.asDict().items()} for row in rows]


def _text(value: Any) -> str:
    if isinstance(value, float):
        return format(value, ".15g")
    return "" if value is None else unguarded(str(value)).strip()


def digest_of(line: SheetLine) -> str:
    return line.get(headers.DOCUMENT_ID, "").removeprefix(headers.ID_PREFIX)


def documents(source: Published, digests: Collection[str]) -> dict[str, str]:
    """The texts that have these digests."""
    wanted = source.pairs().where(has_digest_in([digest for digest in digests if digest.isalnum()]))
    texts = wanted.select(document_digest().alias("digest"), sql.col(CONTEXT).cast("string").alias("text"))
    texts = texts.dropDuplicates(["digest"]).localCheckpoint()
    if (texts.agg(sql.sum(sql.length("text"))).collect()[0][0] or 0) > MOST_BYTES:
        raise SpanmillError(
            f"the reviewed documents hold over {MOST_BYTES // 10**6} MB of text: review fewer"
        )
    return {row.digest: row.text for row in texts.collect()}


def judge_sheet(lines: list[SheetLine], texts: dict[str, str], layout: Settings, reader: Reader) -> Review:
    review, requests = (
        Review(),
        dict(zip(layout.questions, Request.load(layout).for_each(layout.questions), strict=False)),
    )
    for line in lines:
        for name, entry in _entries(line):
            question = line.get(headers.QUESTION) or name
            try:
                reason = None
                if line.get(PROBLEM):
                    reason = "its row has too many or too few columns"
                elif layout.questions and name not in requests:
                    reason = "OUTPUT no longer has this question"
                elif digest_of(line) not in texts:
                    reason = "the document was not read, or has changed or gone since the export"
                if reason:
                    if entry.right or entry.correction:
                        raise UnclearError(reason)
                    continue
                text = layout.questions[name].text if layout.questions else question
                judge = Judge(
                    text, texts[digest_of(line)], requests.get(name) or Request.load(layout), reader
                )
                review.verdicts += filter(None, [judge.verdict(entry)])
            except UnclearError as error:
                review.problems.append(
                    {"document": line.get(headers.DOCUMENT), "question": question, "reason": str(error)}
                )
    return review


def _entries(line: SheetLine) -> Iterator[tuple[str, Entry]]:
    ending = headers.header("", headers.CORRECTION)
    for name in (header.removesuffix(ending) for header in line if header.endswith(ending)):
        parts = None, headers.RIGHT, headers.CORRECTION, headers.PLACE
        if missing := [header for part in parts if (header := headers.header(name, part)) not in line]:
            raise SpanmillError(f"the sheet has lost its column {missing[0]!r}: put it back, or export again")
        yield name, Entry(*(line[headers.header(name, part)] for part in parts))
