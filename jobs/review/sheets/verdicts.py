"""From what a reviewer wrote in one cell to a verdict: places in the document."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from spanmill.jobs.review.sheets.cells import Place
from spanmill.jobs.review.sheets.headers import NO_ANSWER_WORD
from spanmill.reader import Reader
from spanmill.reader.guide.verdicts import Verdict, document_digest
from spanmill.reader.request import Request
from spanmill.reader.text.quotes import find_places
from spanmill.reader.values.excerpt import Span, tidy
from spanmill.reader.values.parsing import PARSED_TYPES, find_values, yes_or_no
from spanmill.reader.values.sentences import whole_sentence

_YES = {"yes", "y", "x", "ok", "true", "1", "✓", "✔", "right", "correct"}
_NO = {"no", "n", "false", "0", "wrong"}
_NO_ANSWER = {NO_ANSWER_WORD, "no answer", "n/a", "-", "–", "—"}
_MOST_PLACES = 20  # of one correction, that the model chooses among
_REACH = 300  # characters


class UnclearError(Exception):
    """Why a cell gives no verdict."""


class Entry(NamedTuple):
    """A question's columns in one row."""

    value: str
    right: str
    correction: str
    place: str


class Judge(NamedTuple):
    """Of one question in one document."""

    question: str
    context: str
    request: Request
    reader: Reader

    def verdict(self, entry: Entry) -> Verdict | None:
        """None for a cell that the reviewer skipped."""
        mark, place = entry.right.casefold(), Place.parse(entry.place)
        if place is None or any(not 0 <= start < end <= len(self.context) for start, end in place.spans):
            if entry.right or entry.correction:
                raise UnclearError("its place column was changed: export again")
            return None
        if entry.correction:
            return self._corrected(entry.correction, place)
        if not self._is_unchanged(entry.value, place):  # people also type over the value itself
            return self._corrected(entry.value or NO_ANSWER_WORD, place)
        if mark in _YES:
            return self._verdict(place.spans, False, place.value)
        if mark in _NO:
            raise UnclearError(f"it is marked wrong, with no correction: add one, or write {NO_ANSWER_WORD}")
        if mark:
            raise UnclearError(f"{entry.right!r} is neither yes nor no")
        return None

    def _verdict(self, spans: Sequence[Span], corrected: bool, value: str | None = None) -> Verdict:
        document = document_digest(self.context)
        return Verdict(
            question=self.question, document=document, spans=list(spans), corrected=corrected, value=value
        )

    def _meanings(self, text: str, kind: str) -> set[str]:
        """The values that this text may have, if all of it is one date or number."""
        found = find_values(
            text, self.request.model_copy(update={"type": kind, "date_order": None, "decimal_mark": None})
        )
        return set(found[0].values) if len(found) == 1 and found[0].span == (0, len(text)) else set()

    def _is_unchanged(self, value: str, place: Place) -> bool:
        """A spreadsheet that saves CSV writes dates and numbers in its own way."""
        shown = " ".join(tidy(self.context[start:end]) for start, end in place.spans)
        if value.split() == shown.split() or place.value == value:
            return True
        if self.request.type == "yes_no":
            return yes_or_no(value) == place.value
        if place.value:
            return place.value in self._meanings(value, self.request.type)
        meanings = [(self._meanings(value, kind), self._meanings(shown, kind)) for kind in PARSED_TYPES]
        if self.request.type in PARSED_TYPES:  # where one of two meanings is the reviewer's choice
            return any(own and own == other for own, other in meanings)
        return any(own & other for own, other in meanings)

    def _corrected(self, text: str, place: Place) -> Verdict:
        if text.casefold() in _NO_ANSWER:
            return self._verdict([], True)
        if self.request.type == "yes_no":
            word, evidence = re.split(r"[\s:,.]+", f"{text} ", maxsplit=1)
            spans = [self._places(evidence.strip())[0][0]] if evidence else place.spans
            if not (spans and (value := yes_or_no(word))):
                raise UnclearError("write yes or no, a colon, and the document's words that show it")
            return self._verdict(spans, True, value)
        if self.request.type == "list":
            items = filter(None, (item.strip() for item in re.split(r"[;\n]", text)))
            return self._verdict(sorted({self._places(item)[0][0] for item in items}), True)
        found = dict(self._places(text)[:_MOST_PLACES])
        span = self._likeliest(list(found))
        return self._verdict([span], True, found[span])

    def _places(self, text: str) -> list[tuple[Span, str | None]]:
        """Wherever the document has these words, or this date or number in other words, with its value."""
        is_parsed = self.request.type in PARSED_TYPES
        literal = [(Span(*span), None) for found in find_places([text], self.context) for span in found]
        by_value: list[tuple[Span, str | None]] = []
        for kind in [self.request.type] if is_parsed else [] if literal else PARSED_TYPES:
            if wanted := self._meanings(text, kind):
                values = find_values(self.context, self.request.model_copy(update={"type": kind}))
                shared = ((each.span, wanted.intersection(each.values)) for each in values)
                by_value += [(span, min(both) if len(both) == 1 else None) for span, both in shared if both]
        if not (found := by_value or literal):
            raise UnclearError(f"the document does not have {text[:80]!r}: copy its own words")
        return list(found)

    def _likeliest(self, spans: list[Span]) -> Span:
        """ "Delaware" may stand in a party's address, and again in the clause that answers."""
        if len(spans) == 1:
            return spans[0]
        sentences = [whole_sentence(self.context, span, _REACH) for span in spans]
        texts = [self.context[slice(*sentence)] for sentence in sentences]
        rows = self.reader.answer(self.question, texts, always_answer=True, type="text").to_pylist()

        def likelihood(at: int) -> tuple[bool, float]:
            row, origin = rows[at], sentences[at].start
            found = row["start"] is not None and spans[at].overlaps(
                Span(origin + row["start"], origin + row["end"])
            )
            return found, round(-(row["no_answer_score"] or 0), 1)

        return spans[max(range(len(spans)), key=likelihood)]
