"""A document as the page shows it: in parts, with places in them, and the values that stand there."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import islice

import regex

from spanmill.reader.request import Request
from spanmill.reader.text.word_boxes import unpacked
from spanmill.reader.text.words import LETTER
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.parsing import PARSED_TYPES, parse_at
from spanmill.service.review.sample import SampledDocument
from spanmill.service.review.shapes import Found, PartView, Place

_PART_LENGTH = 6000  # characters, of a text that has no pages
_LONGEST_SHOWN = 600
_LEAD_IN_REACH, _LEAD_IN_WORDS, _LONGEST_LEAD_IN = 200, 3, 30
_MOST_FOUND = 500
_WORD_REACH = 40
_LETTERS_BEFORE = regex.compile(rf"(?r){LETTER}+")
_LETTERS_AFTER = regex.compile(rf"{LETTER}+")


class Places:
    def __init__(self, document: SampledDocument) -> None:
        self._text, pages = document.text, document.pages
        self._words = unpacked(pages.word_boxes) if pages else None
        self.edges = [*pages.starts, len(self._text)] if pages else _edges(self._text)
        self.has_columns = len(re.findall(r"\S {3,}\S", self._text[:_PART_LENGTH])) > 2

    def part(self, number: int) -> PartView:
        text, words = self._text[self.edges[number] : self.edges[number + 1]], self._words
        if words is None:
            return PartView(text=text, words=[])
        own = words.pages == number + 1
        found = zip(
            words.starts[own].tolist(), words.ends[own].tolist(), words.boxes[own].tolist(), strict=True
        )
        return PartView(text=text, words=[(start, end, *box) for start, end, box in found])

    def at(self, span: Span) -> Place:
        shown = " ".join(self._text[span.start : min(span.end, span.start + _LONGEST_SHOWN)].split())
        return Place(
            start=span.start,
            end=span.end,
            text=shown + "…" if span.end - span.start > _LONGEST_SHOWN else shown,
            lead_in=self._lead_in(span.start),
            part=self.part_of(span.start),
            boxes=self._words.around([span]) if self._words else [],
        )

    def _lead_in(self, start: int) -> str:
        words = self._text[max(0, start - _LEAD_IN_REACH) : start].split()
        return " ".join(words[-_LEAD_IN_WORDS:])[-_LONGEST_LEAD_IN:]

    def part_of(self, offset: int) -> int:
        return max(0, bisect_right(self.edges, offset, hi=len(self.edges) - 1) - 1)

    def with_value(self, span: Span, request: Request, meant: str | None = None) -> Place:
        """`meant` is its value, if the words allow that."""
        value, meanings = None, ["true", "false"] if request.type == "yes_no" else []
        if request.type in PARSED_TYPES:
            if parsed := parse_at(self._text, span, request):
                value, meanings = parsed.value, list(parsed.values)
            # A guide may have learned another date order than the one that it suggests now.
            unbiased = request.model_copy(update={"date_order": None, "decimal_mark": None})
            if parsed := parse_at(self._text, span, unbiased):
                meanings = list(dict.fromkeys([*meanings, *parsed.values]))
        found = {"value": meant if meant in meanings else value, "meanings": meanings}
        return self.at(span).model_copy(update=found)

    def selected(self, span: Span, request: Request) -> Span:
        """What a selection means: whole words, or all of a date or a number."""
        words = self._text[span.start : span.end]
        start, end = span.end - len(words.lstrip()), span.start + len(words.rstrip())
        if request.type in PARSED_TYPES and (parsed := parse_at(self._text, Span(start, end), request)):
            return parsed.span
        if before := _LETTERS_BEFORE.match(self._text, max(0, start - _WORD_REACH), start + 1):
            start = before.start()
        if after := _LETTERS_AFTER.match(self._text, end - 1, end + _WORD_REACH):
            end = after.end()
        return Span(start, end)

    def search(self, words: str) -> Found:
        """Whatever the letter case, and wherever lines break."""
        pattern = re.compile(r"\s+".join(map(re.escape, words.split())), re.IGNORECASE)
        spans = [Span(*found.span()) for found in islice(pattern.finditer(self._text), _MOST_FOUND + 1)]
        return Found(places=list(map(self.at, spans[:_MOST_FOUND])), has_more=len(spans) > _MOST_FOUND)


places_in = lru_cache(8)(Places)


def _edges(text: str) -> list[int]:
    """Parts end with a line, or else with a word."""
    edges = [0]
    while (limit := edges[-1] + _PART_LENGTH) < len(text):
        ends = (text.rfind(mark, limit - _PART_LENGTH // 2, limit) + 1 for mark in "\n ")
        edges.append(next(filter(None, ends), limit))
    return [*edges, len(text)]
