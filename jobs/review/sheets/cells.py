"""One answer as a person sees it: its value, the words around it, and whether to trust it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from spanmill.reader.finishing.finish import finish
from spanmill.reader.finishing.review import is_settled, with_review
from spanmill.reader.result import Result
from spanmill.reader.rows import Row
from spanmill.reader.schema import REVIEW, joined_notes
from spanmill.reader.values.excerpt import Span, tidy
from spanmill.reader.values.parsing import PARSED_TYPES
from spanmill.reader.values.sentences import whole_sentence

UNCHECKED = "unchecked"  # nothing has been measured for the cell's question

_EVIDENCE_REACH = 160  # characters on each side
_MOST_SENTENCES = 4
_SKIPPED = re.compile(r"(?:; )?text skipped: [^;]*")
_SHOWN = re.compile(r"at ?((?:\d+-\d+,?)*)(?:=(.+))?")

Value = str | float | date | None


class Shown(NamedTuple):
    """What a cell showed when it was exported, which is what a reviewer confirms."""

    spans: list[Span]
    value: str | None  # of a date, a number, or a yes or no

    def __str__(self) -> str:
        spans = ",".join(f"{start}-{end}" for start, end in self.spans)
        return f"at {spans}={self.value}" if self.value else f"at {spans}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = _SHOWN.fullmatch(text)
        return found and cls(
            [Span(int(a), int(b)) for a, b in re.findall(r"(\d+)-(\d+)", found[1])], found[2]
        )


@dataclass(frozen=True)
class Evidenced:
    """A row of the table, on its way from the executors to the sheet."""

    result: Result
    page: int | None = None
    evidence: tuple[str, ...] = ("",)  # plain text and answers by turns


EVIDENCED = TypeAdapter(Evidenced)


def with_evidence(rows: list[Row], structs: list[str]) -> list[str | None]:
    """This runs on the executors. A verdict counts at once, even if no run has applied it yet."""
    described: list[str | None] = []
    for row, stored in zip(rows, map(EVIDENCED.validate_json, structs), strict=True):
        result = stored.result
        if is_settled(row):
            result = finish(row, result)
        elif result.sure is not False:
            result = with_review(row, result)
        spans = [each.span for each in result.answers]
        is_moved = spans != [each.span for each in stored.result.answers]
        own = Evidenced(result, None if is_moved else stored.page, _evidence(row.context, spans))
        described.append(EVIDENCED.dump_json(own).decode())
    return described


def _evidence(context: str, spans: Sequence[Span]) -> tuple[str, ...]:
    pieces, done, reach, sentences = [""], 0, 0, 0
    for span in spans:
        sentence = whole_sentence(context, span, _EVIDENCE_REACH)
        if not sentences or sentence.start > reach + 8:  # further than the next bullet
            if sentences == _MOST_SENTENCES:
                break
            if sentences:
                pieces[-1] += context[done:reach] + " … "
            done, sentences = sentence.start, sentences + 1
        pieces[-1] += context[done : span.start]
        pieces += [context[slice(*span)], ""]
        done, reach = span.end, max(reach, sentence.end)
    pieces[-1] += context[done:reach]
    return tuple(map(tidy, pieces))


@dataclass(frozen=True)
class SheetCell:
    value: Value
    evidence: list[str]
    score: float | None
    note: str | None
    sure: bool | None
    reviewed: bool
    is_open: bool  # it shows words where a date or a number was asked for
    shown: Shown

    @classmethod
    def of(cls, row: Evidenced, kind: str) -> Self:
        result, answers = row.result, row.result.answers
        parsed = result.value if kind in (*PARSED_TYPES, "yes_no") else None
        value: Value = "\n".join(tidy(answer.text) for answer in answers) or None
        if parsed and kind == "yes_no":
            value = "yes" if parsed == "true" else "no"
        elif parsed:
            value = date.fromisoformat(parsed) if kind == "date" else float(parsed)
        is_open = bool(answers) and kind in PARSED_TYPES and not parsed
        is_unusable = not result.is_valid or (is_open and result.source != REVIEW)
        sure = False if is_unusable else result.sure
        first, *rest = row.evidence
        return cls(
            value=value,
            evidence=[f"p. {row.page}: {first}" if row.page else first, *rest],
            score=result.best.score if result.best else None,
            note=joined_notes(_doubt(result, sure), _SKIPPED.sub("", result.note or "").removeprefix("; ")),
            sure=sure,
            reviewed=result.source == REVIEW,
            is_open=is_open,
            shown=Shown([answer.span for answer in answers], parsed),
        )


def _doubt(result: Result, sure: bool | None) -> str | None:
    if not result.is_valid:
        return "not read"
    if sure is None:
        return UNCHECKED
    if not sure:
        return "unsure" if result.best else "there may be an answer"
    return None
