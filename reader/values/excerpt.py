"""The text around a span, which is all that a parser reads, so that a long document costs it no more."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spanmill.reader.text.markup import markup_edits
from spanmill.reader.text.offsets import Edit, EditedText

_INVISIBLE = re.compile(r"[\u00ad\u200b\u2060\ufeff\u200e\u200f]+")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufffe\uffff]+")
_LINE_TAG = re.compile(r"</?(?:br|p|div|ul|ol|tr|h\d)\b|<(li)\b", re.IGNORECASE)


class Span(NamedTuple):
    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.end, other.end))


class Parsed(NamedTuple):
    """Something that is written like a value."""

    span: Span
    values: tuple[str, ...]  # what it may mean
    doubt: str | None = None  # why the text does not settle that

    @property
    def value(self) -> str | None:
        return None if self.doubt else self.values[0]


class Excerpt:
    """`text` has its line breaks, and no markup. `span` is where in it the given span has come to be."""

    def __init__(self, context: str, span: Span, reach: int) -> None:
        self._origin = max(0, span.start - reach)
        self.cut_before, self.cut_after = self._origin > 0, span.end + reach < len(context)
        given = EditedText(context[self._origin : span.end + reach])
        self._edited = given.edited(_with_line_breaks(given.text)).replaced(_INVISIBLE, "")
        self.text = self._edited.text
        self.span = self.from_context(span)

    def from_context(self, span: Span) -> Span:
        return Span(*self._edited.current(np.array(span, np.int32) - self._origin).tolist())

    def in_context(self, span: Span) -> Span:
        start, end = self._edited.original(*np.array(span, np.int32)[:, None])
        return Span(self._origin + int(start[0]), self._origin + int(end[0]))


def trimmed(text: str, start: int, end: int, also: str = "") -> Span:
    """Without white space, or any of `also`, at its ends."""
    while start < end and (text[start].isspace() or text[start] in also):
        start += 1
    while start < end and (text[end - 1].isspace() or text[end - 1] in also):
        end -= 1
    return Span(start, end)


def tidy(text: str) -> str:
    """On one line, and without markup."""
    if "<" in text or "&" in text:
        text = EditedText(text).edited(markup_edits(text)).text
    return _BLANKS.sub(" ", _INVISIBLE.sub("", text))


def _with_line_breaks(text: str) -> Iterator[Edit]:
    """Markup goes, but the lines and bullets that it stands for stay."""
    for start, end, replacement in markup_edits(text):
        tag = _LINE_TAG.match(text, start, end)
        yield start, end, replacement if not tag else "\n- " if tag[1] else "\n"
