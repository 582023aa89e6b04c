"""What people have confirmed or corrected. It holds places in documents, and none of their text."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

import regex
from pydantic import BaseModel, ConfigDict

from spanmill.reader.values.excerpt import Span

CONFIRMED, CORRECTED = "confirmed in review", "corrected in review"

DIGEST_LENGTH = 32


def document_digest(context: str) -> str:
    return hashlib.sha256(context.encode()).hexdigest()[:DIGEST_LENGTH]


class Compact:
    """A text without its white space, and the way between the offsets of the two."""

    def __init__(self, context: str) -> None:
        self.context, self.text = context, "".join(context.split())

    @cached_property
    def digest(self) -> str:
        return document_digest(self.text)

    @cached_property
    def _word_starts(self) -> tuple[list[int], list[int]]:
        """In the context, and in the compact text, where the last is its end."""
        words = [word.span() for word in re.finditer(r"\S+", self.context)]
        return [start for start, _ in words], [0, *accumulate(end - start for start, end in words)]

    def from_context(self, span: tuple[int, int]) -> Span:
        spaced, compact = self._word_starts

        def moved(offset: int) -> int:
            word = bisect_right(spaced, offset) - 1
            return min(compact[word] + offset - spaced[word], compact[word + 1]) if word >= 0 else 0

        return Span(*map(moved, span))

    def in_context(self, span: tuple[int, int]) -> Span:
        (spaced, compact), (start, end) = self._word_starts, span
        first, last = bisect_right(compact, start) - 1, bisect_left(compact, end) - 1
        return Span(spaced[first] + start - compact[first], spaced[last] + end - compact[last])


class Verdict(BaseModel):
    """The right answer of one cell, or the reason to doubt it. It holds for one text."""

    model_config = ConfigDict(frozen=True)

    question: str
    question_name: str | None = None
    type: str | None = None  # of the question
    document: str  # the text's digest
    spans: list[tuple[int, int]]  # none where there is no answer, and several for a list
    compact: bool = False  # the digest and the spans are those of the text without its white space
    corrected: bool
    value: str | None = None  # where the reviewer settled what the text leaves open
    doubt: str | None = None  # the note of a cell that is not settled, and so keeps the model's answer

    def spans_in(self, context: str) -> list[Span]:
        if self.compact:
            return list(map(Compact(context).in_context, self.spans))
        return [Span(*span) for span in self.spans]

    def agrees_with(self, other: "Verdict") -> bool:
        """Whether it would change nothing after the other, on the same cell."""
        same = all(getattr(self, name) == getattr(other, name) for name in ("spans", "compact", "doubt"))
        return same and self.value in (None, other.value)

    def is_about(self, question: str, name: str | None, kind: str) -> bool:
        """A question is known by its name, or by its words unless two of different types share them."""
        if name and name == self.question_name:
            return True
        is_twin = name and self.question_name and kind != self.type
        return not is_twin and question_key(question) == question_key(self.question)


def question_key(question: str) -> str:
    """Letter case, spacing and punctuation make no other question, though signs such as # and % do."""
    return " ".join(regex.findall(r"(?:[^\p{P}\s]|[#%&@§])+", question.lower()))


class VerdictIndex:
    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self._by_document: dict[str, list[tuple[int, Verdict]]] = {}
        for order, verdict in enumerate(verdicts):
            self._by_document.setdefault(verdict.document, []).append((order, verdict))

    def find(self, question: str, context: str, name: str | None, kind: str) -> Verdict | None:
        """Of any two on one cell, the one that has its question's name holds, or else the later."""
        if not self._by_document:
            return None
        exact, compact = document_digest(context), Compact(context).digest
        found = [
            (bool(name) and verdict.question_name == name, order, verdict)
            for digest in {exact, compact}
            for order, verdict in self._by_document.get(digest, ())
            if digest == (compact if verdict.compact else exact) and verdict.is_about(question, name, kind)
        ]
        return max(found)[2] if found else None
