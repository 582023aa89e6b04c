"""A document made ready for finding series in it. All that reads the whole text is done once, here."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import NamedTuple

from spanmill.reader.text.passages import SENTENCE_END, paragraph_starts
from spanmill.reader.values.dates import find_dates
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.locales import language_of
from spanmill.reader.values.names import SUFFIX
from spanmill.reader.values.numbers import find_numbers

HIDDEN = "\0"  # stands for what is in brackets, where a comma separates nothing
BLANK = r"[\s\0]"

_ASIDE = re.compile(r"\((?:[^()]|\([^()]{0,60}\)){0,600}+\)|\[[^\[\]]{0,600}\]")
_COMMA = rf"(?:;|,(?!\d|\s*(?![a-z]){SUFFIX}|\s*\d{{4}}\b(?!,))|[、，；])"
_CONJUNCTIONS = {
    "de": "und|oder|sowie",
    "fr": "et|ou|ainsi que",
    "es": "y|e|o",
    "it": "e|ed|o",
    "pt": "e|ou",
    "nl": "en|of",
}


class Series(NamedTuple):
    items: list[Span]
    extent: Span  # with their descriptions


class Prose:
    def __init__(self, text: str) -> None:
        self.text = text
        self.asides: list[Span] = []
        self.masked = _ASIDE.sub(self._hide, text)
        ends = (found.end() for found in SENTENCE_END.finditer(text))
        self._breaks = sorted({0, *ends, *paragraph_starts(text), len(text)})
        last = "and/or|and|AND|or|as well as|und|и|" + _CONJUNCTIONS.get(language_of(text) or "", "och")
        # Its `lastgroup` is set where it has the word that comes before the last item.
        self.separator = re.compile(
            rf"{_COMMA}{BLANK}*(?P<last>(?:{last}){BLANK}+)?|(?<={BLANK})(?P<only>{last}){BLANK}+"
        )

    def _hide(self, aside: re.Match[str]) -> str:
        self.asides.append(Span(*aside.span()))
        return HIDDEN * len(aside[0])

    def sentence(self, span: Span) -> Span:
        return Span(
            self._breaks[bisect_right(self._breaks, span.start) - 1],
            self._breaks[bisect_left(self._breaks, span.end)],
        )

    def aside_at(self, place: int) -> Span | None:
        at = bisect_left(self.asides, (place + 1,)) - 1
        return self.asides[at] if at >= 0 and place < self.asides[at].end else None

    @cached_property
    def dates(self) -> list[Span]:
        return [each.span for each in find_dates(self.text, None)]

    @cached_property
    def numbers(self) -> list[Span]:
        return [each.span for each in find_numbers(self.text, None)]
