"""Reading a filled sheet beside the OUTPUT that it came from."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.analysis.published import Figures, Published
from spanmill.jobs.inputs.shards import PROBLEM, NoContextError
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.review.documents import (
    ID_PREFIX,
    AskedQuestion,
    Name,
    ReviewedDocument,
    find_documents,
    unique_names,
)
from spanmill.jobs.review.sheets import headers
from spanmill.jobs.review.sheets.csv_file import unguarded
from spanmill.jobs.review.sheets.judging import Decision, FilledCell, Judge, UnclearError
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.reader import Reader
from spanmill.reader.finishing.layout import fold
from spanmill.reader.guide.reviews import Review
from spanmill.reader.guide.verdicts import question_key
from spanmill.reader.request import Request

UNSETTLED = "doubted in review"  # the note of a cell whose correction could not be placed

_MOST_ROWS = 100_000

SheetLine = dict[str, str]  # by header


@dataclass
class JudgedSheet:
    reviews: dict[tuple[str, AskedQuestion], tuple[ReviewedDocument, Review]] = field(default_factory=dict)
    problems: list[Figures] = field(default_factory=list)

    def figures(self) -> Figures:
        settled = [review for _, review in self.reviews.values() if not review.doubt]
        corrected = sum(review.corrected for review in settled)
        return {"confirmed": len(settled) - corrected, "corrected": corrected, "problems": self.problems}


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
    rows = frame.take(_MOST_ROWS + 1)
    if len(rows) > _MOST_ROWS:
        raise SpanmillError(f"{location} has over {_MOST_ROWS:,} rows: split it")
    names = [unguarded(name).strip() for name in frame.columns]
    if headers.DOCUMENT_ID not in names:  # a question may be called "document", so only where it is needed
        names = list(map(headers.as_exported, names))
    return [dict(zip(names, map(_text, row), strict=True)) for row in rows]


def _text(value: Any) -> str:
    if isinstance(value, float):
        return format(value, ".15g")
    return "" if value is None else unguarded(str(value)).strip()


def _digest_of(line: SheetLine) -> str:
    return line.get(headers.DOCUMENT_ID, "").removeprefix(ID_PREFIX)


def judge_sheet(
    lines: list[SheetLine], source: Published, name_col: str | None, reader: Reader
) -> JudgedSheet:
    layout, judged = source.record.layout, JudgedSheet()
    documents = _documents(lines, source, name_col)
    names = unique_names(source.pairs(), name_col, {str(each.digest) for each in documents if each})
    requests = {request.name: request for request in Request.load(layout).for_each(layout.questions)}
    for line, document in zip(lines, documents, strict=True):
        for header, cell in _cells(line):
            question = line.get(headers.QUESTION) or header
            asked = document and _asked_as(question, document)
            problem = {"document": line.get(headers.DOCUMENT), "question": question}
            if not (document and asked) or line.get(PROBLEM):
                if not cell.is_skipped:
                    judged.problems.append(problem | {"reason": _why_unusable(line, document)})
                continue
            key, own_names = (str(document.digest), asked), names.get(str(document.digest), [])
            judge = Judge(asked.question, str(document.text), requests[asked.name], reader)
            try:
                is_same = document.digest == _digest_of(line)
                if not (decision := judge.decision(cell) if is_same else judge.decision_after_change(cell)):
                    continue
                review = document.review(asked, own_names, **decision._asdict())
                if key in judged.reviews and not review.agrees_with(judged.reviews[key][1]):
                    raise UnclearError("another row has the same text, and says otherwise")
            except UnclearError as error:
                judged.problems.append(problem | {"reason": str(error)})
                review = document.review(asked, own_names, **Decision([], True)._asdict(), doubt=UNSETTLED)
            judged.reviews[key] = document, review
    return judged


def _documents(
    lines: list[SheetLine], source: Published, name_col: str | None
) -> list[ReviewedDocument | None]:
    """Each row's: the text that was exported, or else the one that has its name now."""
    pairs, layout = source.pairs(), source.record.layout
    found = find_documents(pairs, layout, set(map(_digest_of, lines)), [], all_texts=True)
    by_digest = {document.digest: document for document in found}
    changed = {line.get(headers.DOCUMENT, "") for line in lines if _digest_of(line) not in by_digest}
    names: list[Name] = [(column, name) for column in source.name_columns(name_col) for name in changed]
    by_name: dict[str, list[ReviewedDocument]] = {}
    for document in find_documents(pairs, layout, [], names, all_texts=True) if names else []:
        for name in {name for _, name in document.names}:
            by_name.setdefault(name, []).append(document)
    only = {name: own[0] for name, own in by_name.items() if len(own) == 1 and own[0].text}
    return [by_digest.get(_digest_of(line)) or only.get(line.get(headers.DOCUMENT, "")) for line in lines]


def _asked_as(question: str, document: ReviewedDocument) -> AskedQuestion | None:
    """A sheet calls a question by its name, or else by its words."""
    same = [each for each in document.asked if (each.name or each.question).strip() == question]
    alike = (
        each for each in document.asked if question_key(each.name or each.question) == question_key(question)
    )
    return same[0] if same else next(alike, None)


def _why_unusable(line: SheetLine, document: ReviewedDocument | None) -> str:
    if line.get(PROBLEM):
        return "its row has too many or too few columns"
    if document:
        return "OUTPUT no longer has this question"
    return "the document was not read, or has changed or gone since the export"


def _cells(line: SheetLine) -> Iterator[tuple[str, FilledCell]]:
    ending = headers.header("", headers.CORRECTION)
    for name in (header.removesuffix(ending) for header in line if header.endswith(ending)):
        parts = None, headers.RIGHT, headers.CORRECTION, headers.PLACE
        if missing := [header for part in parts if (header := headers.header(name, part)) not in line]:
            raise SpanmillError(f"the sheet has lost its column {missing[0]!r}: put it back, or export again")
        yield (
            name,
            FilledCell(*(line.get(headers.header(name, part), "") for part in (*parts, headers.EVIDENCE))),
        )
