"""What is known of one row's answer, from its reading to its finishing. Many of them travel as a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
from pydantic import TypeAdapter

from spanmill.reader.schema import ANSWERED, MODEL, NO_ANSWER, RESULT_SCHEMA, VALID, joined_notes
from spanmill.reader.values.excerpt import Span


@dataclass(frozen=True, slots=True)
class Candidate:
    text: str
    start: int
    end: int
    score: float

    @classmethod
    def at(cls, context: str, span: tuple[int, int], score: float) -> Self:
        return cls(context[span[0] : span[1]], span[0], span[1], score)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


@dataclass(frozen=True, slots=True)
class Result:
    status: str = NO_ANSWER
    no_answer_score: float | None = None
    candidates: tuple[Candidate, ...] = ()  # best first; with no answer, those that no-answer beat
    note: str | None = None
    model: str = ""
    latency_ms: float | None = None
    source: str = MODEL  # who decided the row
    sure: bool | None = None  # None where nothing has been measured for its question
    value: str | None = None  # before finishing, the meaning to prefer where the text allows several
    items: tuple[Candidate, ...] = ()  # of a list, in the text's order
    whole: bool = False  # the candidates are the value's exact words, which finishing leaves as they are

    # The rest let a stored result serve under another margin.
    gap: float | None = None  # how far no-answer is ahead of the best span, in logits
    doubt: float | None = None  # a margin this near the gap needs a new reading; with None, any other does
    settled: bool = False  # the order of the candidates is no close call

    @property
    def is_valid(self) -> bool:
        return self.status in VALID

    @property
    def best(self) -> Candidate | None:
        """The answer, if there is one."""
        return self.candidates[0] if self.status == ANSWERED else None

    @property
    def answers(self) -> tuple[Candidate, ...]:
        """What a finished row shows: a list's items, or else its answer if it has one."""
        return self.items or (self.candidates[:1] if self.best else ())

    @property
    def confidence(self) -> float:
        """The score of what was decided, which may be that there is no answer."""
        return self.best.score if self.best else self.no_answer_score or 0.0

    def answering(self, candidates: Iterable[Candidate]) -> Self:
        """The first of these is the answer. With none, there is no answer."""
        own = tuple(candidates)
        return replace(self, status=ANSWERED if own else NO_ANSWER, candidates=own)

    def noting(self, note: str | None) -> Self:
        """This note comes before any that it has."""
        return replace(self, note=joined_notes(note, self.note)) if note else self

    def doubted(self) -> Self:
        """No longer sure, if it was."""
        return replace(self, sure=False) if self.sure else self


RESULT_JSON = TypeAdapter(Result)
_RESULTS = TypeAdapter(list[Result])


def results_of(table: pa.Table) -> list[Result]:
    return _RESULTS.validate_python(table.to_pylist())


def table_of(results: Iterable[Result]) -> pa.Table:
    return pa.Table.from_pylist(_RESULTS.dump_python(list(results)), RESULT_SCHEMA)


def without_overlaps(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of any that overlap, the earlier in the list stays."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if all(candidate.end <= other.start or other.end <= candidate.start for other in kept):
            kept.append(candidate)
    return kept
