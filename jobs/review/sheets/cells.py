"""One answer as a person sees it: its value, the words around it, and whether to trust it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Self

from spanmill.reader.finishing.finish import finish
from spanmill.reader.guide.verdicts import CONFIRMED, CORRECTED
from spanmill.reader.result import Result, table_of
from spanmill.reader.rows import Row
from spanmill.reader.schema import ANSWERED, VALID, answer_schema, answers_of, joined_notes
from spanmill.reader.values.excerpt import Span, tidy
from spanmill.reader.values.parsing import PARSED_TYPES
from spanmill.reader.values.sentences import whole_sentence

SURE = 0.7  # the score, or the no-answer score, from which a cell is not marked

_EVIDENCE_REACH = 160  # characters on each side
_MOST_SENTENCES = 4
_SKIPPED = re.compile(r"(?:; )?text skipped: [^;]*")
_PLACE = re.compile(r"at ?((?:\d+-\d+,?)*)(?:=(.+))?")

Value = str | float | date | None


class Place(NamedTuple):
    """What a cell showed when it was exported, which is what a reviewer confirms."""

    spans: list[Span]
    value: str | None  # of a date, a number, or a yes or no

    def __str__(self) -> str:
        return (
            "at "
            + ",".join(f"{start}-{end}" for start, end in self.spans)
            + (f"={self.value}" if self.value else "")
        )

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = _PLACE.fullmatch(text)
        return found and cls(
            [Span(int(a), int(b)) for a, b in re.findall(r"(\d+)-(\d+)", found[1])], found[2]
        )


def _spans(row: dict[str, Any]) -> list[dict[str, Any]]:
    return list(row.get("items") or ([row | {"text": row["answer"]}] if row["status"] == ANSWERED else []))


def with_evidence(rows: list[Row], answers: list[str]) -> list[str | None]:
    """This runs on the executors. A verdict counts at once, even if no run has applied it yet."""
    described: list[str | None] = []
    for row, stored in zip(rows, answers, strict=True):
        answer = dict.fromkeys(answer_schema(True).names) | json.loads(stored)
        if row.request.verdict_for(row.question, row.context):
            [reviewed] = answers_of(table_of([finish(row, Result())]), True).to_pylist()
            answer = reviewed | {"page": answer.get("page") if reviewed["start"] == answer["start"] else None}
        spans = [Span(each["start"], each["end"]) for each in _spans(answer)]
        described.append(json.dumps(answer | {"evidence": _evidence(row.context, spans)}))
    return described


def _evidence(context: str, spans: Sequence[Span]) -> list[str]:
    """Plain text and answers by turns."""
    pieces, done, reach, sentences = [""], 0, 0, 0
    for span in spans:
        sentence = whole_sentence(context, span, _EVIDENCE_REACH)
        if not sentences or sentence.start > reach + 8:  # further than the next bullet
            if sentences == _MOST_SENTENCES:
                break
            pieces[-1] += context[done:reach] + " … " * bool(sentences)
            done, sentences = sentence.start, sentences + 1
        pieces[-1] += context[done : span.start]
        pieces += [context[slice(*span)], ""]
        done, reach = span.end, max(reach, sentence.end)
    pieces[-1] += context[done:reach]
    return list(map(tidy, pieces))


@dataclass(frozen=True)
class Cell:
    value: Value
    evidence: list[str]
    score: float | None
    note: str | None
    unsure: bool
    reviewed: bool
    place: Place

    @classmethod
    def of(cls, row: dict[str, Any], kind: str) -> Self:
        spans, parsed = _spans(row), row["value"] if kind in (*PARSED_TYPES, "yes_no") else None
        value: Value = "\n".join(tidy(span["text"]) for span in spans) or None
        if parsed and kind == "yes_no":
            value = "yes" if parsed == "true" else "no"
        elif parsed:
            value = date.fromisoformat(parsed) if kind == "date" else float(parsed)
        confidence = row["score"] if spans else row["no_answer_score"]
        doubt = None
        if row["status"] not in VALID:
            doubt = "not read"
        elif confidence < SURE:
            doubt = "low score" if spans else "there may be an answer"
        first, *rest = row.get("evidence") or [""]
        reviewed = row["note"] in (CONFIRMED, CORRECTED)
        return cls(
            value=value,
            evidence=[f"p. {row['page']}: {first}" if row.get("page") else first, *rest],
            score=row["score"],
            note=joined_notes(doubt, _SKIPPED.sub("", row["note"] or "").removeprefix("; ")),
            unsure=not reviewed and bool(doubt or (spans and kind in PARSED_TYPES and not parsed)),
            reviewed=reviewed,
            place=Place([Span(span["start"], span["end"]) for span in spans], parsed),
        )
