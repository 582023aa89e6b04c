"""From what a reviewer wrote in one cell to its answer: places in the document."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from spanmill.jobs.analysis.labels.typed_in import (
    NO_ANSWER_WORD,
    is_missing,
    items_in,
    means_no_answer,
    with_serial_as_date,
)
from spanmill.jobs.review.sheets.cells import Shown
from spanmill.jobs.review.sheets.rewriting import is_rewritten
from spanmill.reader import Reader
from spanmill.reader.guide.matching import Match, find_value, nearest_match
from spanmill.reader.request import Request
from spanmill.reader.values.excerpt import Span, tidy
from spanmill.reader.values.parsing import PARSED_TYPES, find_values, yes_or_no
from spanmill.reader.values.sentences import whole_sentence

# Not "x", which is a tick to some and a cross to others.
_YES = {"yes", "y", "ok", "true", "1", "✓", "✔", "right", "correct"}
_NO = {"no", "n", "false", "0", "wrong"}
_MOST_PLACES = 20  # of one correction, that the model chooses among
_REACH = 300  # characters
_PAGE = re.compile(r"^p\. \d+: ")


class UnclearError(Exception):
    """Why a cell that someone filled in cannot be settled."""


class FilledCell(NamedTuple):
    """A question's columns in one row."""

    value: str
    right: str
    correction: str
    place: str
    evidence: str = ""

    @property
    def is_skipped(self) -> bool:
        return not (self.right or self.correction)


class Decision(NamedTuple):
    spans: Sequence[Span]
    corrected: bool
    value: str | None = None


class Judge(NamedTuple):
    """Of one question in one document."""

    question: str
    context: str
    request: Request
    reader: Reader

    def decision(self, cell: FilledCell) -> Decision | None:
        """None for a cell that the reviewer skipped."""
        if cell.correction and self.request.type != "yes_no":
            return self._placed(cell.correction)
        shown = Shown.parse(cell.place)
        if shown is None or any(not 0 <= start < end <= len(self.context) for start, end in shown.spans):
            if cell.is_skipped:
                return None
            raise UnclearError("its place column was changed: export again")
        words = " ".join(tidy(self.context[start:end]) for start, end in shown.spans)
        if cell.correction:
            return self._placed(cell.correction, shown.spans)
        if not self._is_untouched(cell.value, shown.value, words):  # people also type over the value itself
            typed = self._placed(cell.value or NO_ANSWER_WORD, shown.spans)
            if typed.value != shown.value or not (shown.value or typed.spans == shown.spans):
                return typed
        return Decision(shown.spans, False, shown.value) if _is_confirmed(cell) else None

    def decision_after_change(self, cell: FilledCell) -> Decision | None:
        """The text is not the one that was exported, so the sheet's places mean nothing, but its words do."""
        if cell.correction:
            return self._placed(cell.correction)
        shown = Shown.parse(cell.place) or Shown([], None)
        is_untouched = bool(shown.value) and self._is_untouched(cell.value, shown.value, "")
        if _is_confirmed(cell):
            typed = str(shown.value) if is_untouched else cell.value or NO_ANSWER_WORD
            if self.request.type == "yes_no" and cell.value:
                typed += ": " + _PAGE.sub("", cell.evidence)
            return self._placed(typed)._replace(corrected=False)
        first_item = cell.value.partition("\n")[0]
        if is_untouched or (bool(first_item) == bool(shown.spans) and first_item in cell.evidence):
            return None
        raise UnclearError("its document has changed since the export: write its value in the correction")

    def _meanings(self, text: str, kind: str) -> set[str]:
        """The values that this text may have anywhere in the world, if all of it is one date or number."""
        found = find_values(
            text, self.request.model_copy(update={"type": kind, "date_order": None, "decimal_mark": None})
        )
        return set(found[0].values) if len(found) == 1 and found[0].span == (0, len(text)) else set()

    def _is_untouched(self, now: str, value: str | None, words: str) -> bool:
        """Whether the cell still has the value that it showed, or else the words."""
        kind = self.request.type
        if value and kind == "yes_no":
            return yes_or_no(now) == value
        if value and kind == "date":
            meanings = self._meanings(with_serial_as_date(now), kind)
            return value in meanings if meanings else is_rewritten(value, now)
        if kind in PARSED_TYPES and set() < self._meanings(now, kind) < self._meanings(words, kind):
            return bool(value) and is_rewritten(str(value), now)  # else it is a choice among open meanings
        return is_rewritten(value or words, now)

    def _placed(self, typed: str, evidence: Sequence[Span] = ()) -> Decision:
        if means_no_answer(typed):
            return Decision([], True)
        if is_missing(typed):
            raise UnclearError(f"it holds {typed}, which is no answer: write the value, or {NO_ANSWER_WORD}")
        if self.request.type == "date":
            typed = with_serial_as_date(typed)
        if self.request.type == "yes_no":
            word, words = re.split(r"[\s:,.]+", f"{typed} ", maxsplit=1)
            spans = [self._matches(words)[0].span] if words else evidence
            if not (spans and (value := yes_or_no(word))):
                raise UnclearError("write yes or no, a colon, and the document's words that show it")
            return Decision(spans, True, value)
        if self.request.type == "list":
            return Decision(sorted({self._matches(item)[0].span for item in items_in(typed)}), True)
        match = self._likeliest(self._matches(typed)[:_MOST_PLACES])
        return Decision([match.span], True, match.value if self.request.type in PARSED_TYPES else None)

    def _matches(self, typed: str) -> list[Match]:
        """A spreadsheet saves a date or a number in its own form, whatever the question's type."""
        kinds = (kind for kind in PARSED_TYPES if self._meanings(typed, kind))
        for kind in (self.request.type, *kinds):
            if found := find_value(typed, self.context, self.request.model_copy(update={"type": kind})):
                return found
        nearest = nearest_match(typed, self.context, self.request)
        advice = f"its nearest is {nearest[:80]!r}" if nearest else "copy its own words"
        raise UnclearError(f"the document does not have {typed.strip()[:80]!r}: {advice}")

    def _likeliest(self, matches: list[Match]) -> Match:
        """ "Delaware" may stand in a party's address, and again in the clause that answers."""
        if len(matches) == 1:
            return matches[0]
        sentences = [whole_sentence(self.context, match.span, _REACH) for match in matches]
        texts = [self.context[slice(*sentence)] for sentence in sentences]
        rows = self.reader.answer(self.question, texts, always_answer=True, type="text").to_pylist()

        def likelihood(at: int) -> tuple[bool, float]:
            row, origin = rows[at], sentences[at].start
            found = row["start"] is not None and matches[at].span.overlaps(
                Span(origin + row["start"], origin + row["end"])
            )
            return found, round(-(row["no_answer_score"] or 0), 1)

        return matches[max(range(len(matches)), key=likelihood)]


def _is_confirmed(cell: FilledCell) -> bool:
    mark = cell.right.casefold()
    if mark in _NO:
        raise UnclearError(f"it is marked wrong, with no correction: add one, or write {NO_ANSWER_WORD}")
    if mark and mark not in _YES:
        raise UnclearError(f"{cell.right[:80]!r} is neither yes nor no: write yes, or a correction")
    return bool(mark)
