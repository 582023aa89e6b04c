"""A review: a verdict, who gave it and when, and what it takes to find its place again in a changed text."""

import base64
import re
import uuid
import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from os.path import commonprefix
from typing import Any, Self

import numpy as np
import regex
from pydantic import AwareDatetime, BaseModel

from spanmill.reader.guide.verdicts import Compact, Verdict
from spanmill.reader.text.words import LETTER
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.sentences import whole_sentence

# All in characters, of a text without its white space.
_NEIGHBOURS = 40  # that are kept on each side of an answer
_ONE_SIDE, _BOTH_SIDES = 20, 6  # that must agree, for a place to be the same beyond doubt
_GAP_SIDES = 12  # that must agree on each side of other words, for those to have taken an answer's place
_SENTENCE_REACH = 200

_INSIDE_WORD = regex.compile(rf"(?<={LETTER}){LETTER}|(?<=\d)[.,]\d|(?<=\d[.,])\d")

_compact = lru_cache(1)(Compact)  # a document's cells are reviewed one after another


class LapsedError(Exception):
    """Why a review does not hold for a text."""


class Quote(BaseModel):
    """An answer's words and their neighbours, without white space."""

    before: str
    words: str
    after: str
    count: int = 1  # of the places where the text had these words

    @classmethod
    def at(cls, text: Compact, span: Span) -> Self:
        start, end = span
        quote = cls(
            before=text.text[max(0, start - _NEIGHBOURS) : start],
            words=text.text[start:end],
            after=text.text[end : end + _NEIGHBOURS],
        )
        return quote.model_copy(update={"count": len(list(quote._places(text)))})

    def find(self, text: Compact) -> Span:
        """The same words may stand elsewhere for another reason, as a total does among the prices."""
        places = dict(self._places(text))
        if places:
            span, (before, after) = max(places.items(), key=lambda place: sum(place[1]))
            if max(before, after) >= _ONE_SIDE or min(before, after) >= _BOTH_SIDES:
                return span
            if len(places) >= self.count and not self._is_replaced(text):
                return span
        raise LapsedError("its words no longer stand where they answered")

    def _places(self, text: Compact) -> Iterator[tuple[Span, tuple[int, int]]]:
        """Each, with how many characters before it and after it are as they were."""
        for found in re.finditer(re.escape(self.words), text.text):
            start, end = found.span()
            before = _agreement(text.text[max(0, start - _NEIGHBOURS) : start][::-1], self.before[::-1])
            after = _agreement(text.text[end : end + _NEIGHBOURS], self.after)
            edges = zip(text.in_context((start, end)), (before, after), strict=True)
            # $950 does not stand in $950.50, though a reviewer may have chosen a part of a word.
            if all(same >= _BOTH_SIDES or not _INSIDE_WORD.match(text.context, at) for at, same in edges):
                yield Span(start, end), (before, after)

    def _is_replaced(self, text: Compact) -> bool:
        before, after = re.escape(self.before[-_GAP_SIDES:]), re.escape(self.after[:_GAP_SIDES])
        between = f"(.{{0,{len(self.words) + _NEIGHBOURS}}}?)"
        gaps = re.findall((before or "^") + between + (after or "$"), text.text)
        return bool(before or after) and bool(gaps) and not any(self.words in gap for gap in gaps)


def _agreement(now: str, then: str) -> int:
    return len(commonprefix([now, then]))  # noqa: RUF071


class Review(Verdict):
    """As OUTPUT keeps it. One without an `id` is from a release that kept only the verdict."""

    id: str | None = None
    reviewer: str | None = None
    made_at: AwareDatetime | None = None
    undoes: str | None = None  # the id of an earlier review; then neither of the two counts
    was_sure: bool | None = None  # what qa_sure said of the cell that the reviewer saw
    label: str = ""  # what people call its document
    document_names: tuple[tuple[str, str], ...] = ()  # a column, and a value in it that no other text had
    quotes: tuple[Quote, ...] = ()  # of each span
    vocabulary: str | None = None  # where there is no answer: hashes of the words that the reviewer had

    @classmethod
    def of(cls, context: str, spans: Sequence[tuple[int, int]], **fields: Any) -> Self:
        """`spans` are offsets into the context."""
        text = _compact(context)
        own = [span for span in map(text.from_context, spans) if span.start < span.end]
        found = {
            "document": text.digest,
            "spans": own,
            "compact": True,
            "quotes": [Quote.at(text, span) for span in own],
            "vocabulary": None if own or fields.get("doubt") else _packed(_hashed_words(context)),
        }
        return cls(**{"id": uuid.uuid4().hex, "made_at": datetime.now(UTC)} | fields | found)

    @property
    def verdict(self) -> Verdict:
        return Verdict(**self.model_dump(include=set(Verdict.model_fields)))

    def followed(self, text: Compact, answer: Span | None) -> Verdict:
        """The verdict for a later text of its document, in which the reader now finds this answer."""
        if self.vocabulary is not None:
            self._check_still_unanswered(text.context, answer)
        spans = sorted({quote.find(text) for quote in self.quotes})
        return self.verdict.model_copy(update={"document": text.digest, "spans": spans})

    def _check_still_unanswered(self, context: str, answer: Span | None) -> None:
        """With no words to follow, it holds until words that the reviewer never saw seem to answer."""
        seen = set(np.frombuffer(base64.b64decode(self.vocabulary or ""), "<u4").tolist())
        words = _hashed_words(context)
        if 2 * len(words - seen) > len(words):
            raise LapsedError("most of its document is new")
        if answer:
            sentence = whole_sentence(context, answer, _SENTENCE_REACH)
            own, around = (_hashed_words(context[slice(*span)]) - seen for span in (answer, sentence))
            if own or len(around) > 1:  # one new word may be only a clause's number
                raise LapsedError("its document has new words that may answer")


def _hashed_words(text: str) -> set[int]:
    return {zlib.crc32(word.encode()) for word in set(re.findall(r"\w+", text.casefold()))}


def _packed(hashes: set[int]) -> str:
    return base64.b64encode(np.array(sorted(hashes), "<u4").tobytes()).decode()


def standing(reviews: Sequence[Review]) -> list[Review]:
    """Without those that were undone."""
    undone = {review.undoes for review in reviews if review.undoes}
    return [review for review in reviews if not review.undoes and review.id not in undone]
