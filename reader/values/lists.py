"""From the spans that a model found for a list to its items."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from spanmill.reader.values.bullets import Bullets
from spanmill.reader.values.excerpt import Excerpt, Span
from spanmill.reader.values.names import NAME, NOT_A_NAME, SUFFIX, is_company
from spanmill.reader.values.parties import Term, clauses, defines_a_name, full_names, term_of
from spanmill.reader.values.prose import Prose, Series
from spanmill.reader.values.series import series_around

_NO_ITEM = re.compile(rf"\W*(?:(?:{NOT_A_NAME}|(?i:the|by)\b)\W*)*|{SUFFIX}\W*")
_ASKS_FOR_PARTIES = re.compile(
    r"(?i)\A\W*(?:(?:who|what|which|are|were|list|name|all|the|contracting|two)\s+)*parties\b"
)
_LONG = 6  # a series of so many items is the same from wherever in it a span starts

Item = tuple[Span, int]  # with the index of the mention that led to it


class Lists:
    """The lists of one text. Each is found once, however many mentions are in it."""

    def __init__(self, context: str) -> None:
        self._excerpt = Excerpt(context, Span(0, len(context)), 0)
        self._text = self._excerpt.text
        self._long_series: list[Series] = []  # in the order of the text

    def extent(self, mention: Span) -> Span:
        """Of the bullets or the series that this span is part of."""
        return self._excerpt.in_context(self._around(self._excerpt.from_context(mention)).extent).joined(
            mention
        )

    def items(self, question: str, mentions: Sequence[Span]) -> list[Item]:
        """In the order of the mentions, which is the best first. An item that is named again counts once."""
        spans = list(map(self._excerpt.from_context, mentions))
        found = self._parties(spans) if _ASKS_FOR_PARTIES.match(question) else []
        items: dict[Term, Item] = {}
        taken = bytearray(len(self._text))
        for span, at in found or self._grown(spans):
            term = self._term(span)
            if term not in items and 1 not in taken[slice(*span)]:
                items[term] = self._excerpt.in_context(span), at
                taken[slice(*span)] = b"\1" * (span.end - span.start)
        return list(items.values())

    @cached_property
    def _bullets(self) -> Bullets:
        return Bullets(self._text)

    @cached_property
    def _prose(self) -> Prose:
        return Prose(self._text)

    @cached_property
    def _full_names(self) -> dict[Term, Span | None]:
        return full_names(self._prose)

    def _term(self, span: Span) -> Term:
        return term_of(self._text[slice(*span)])

    def _around(self, mention: Span) -> Series:
        if mention.start >= mention.end:  # it was all markup
            return Series([], mention)
        if bullets := self._bullets.around(mention):
            return bullets
        at = bisect_right(self._long_series, mention.start, key=lambda series: series.extent.start)
        if at and mention.end <= self._long_series[at - 1].extent.end:
            return self._long_series[at - 1]
        series = series_around(self._prose, mention)
        if len(series.items) >= _LONG:
            self._long_series.insert(at, series)
        return series

    def _parties(self, mentions: list[Span]) -> list[Item]:
        """A contract gives them once, after "between", and then uses short names, which a model finds."""
        fallback: list[Item] = []
        for items, extent in clauses(self._prose, Span(0, len(self._text))):
            found = [(item, 0) for item in items]
            if defines_a_name(self._text, extent):
                return found
            is_mentioned = any(each.overlaps(extent) for each in mentions[:_LONG])
            if not fallback and is_mentioned and any(is_company(self._text, item) for item in items):
                fallback = found
        return fallback

    def _grown(self, mentions: list[Span]) -> list[Item]:
        by_extent: dict[Span, tuple[Series, int]] = {}
        for at, mention in enumerate(mentions):
            series = self._around(mention)
            by_extent.setdefault(series.extent, (series, at))
        found = [
            (item, at) for series, at in by_extent.values() for item in series.items if self._is_item(item)
        ]
        if found and (self._is_name(found[0][0]) or any(is_company(self._text, span) for span, _ in found)):
            return self._names_only(found)
        return found

    def _is_item(self, span: Span) -> bool:
        if self._bullets.around(span):
            return bool(self._term(span))
        return not _NO_ITEM.fullmatch(self._text, *span)

    def _is_name(self, span: Span) -> bool:
        return bool(NAME.fullmatch(self._text, *span)) or is_company(self._text, span)

    def _names_only(self, found: list[Item]) -> list[Item]:
        """Once the names are taken from a text, a model goes on to their descriptions and short forms."""
        best = found[0][1] if self._is_name(found[0][0]) or self._bullets.around(found[0][0]) else None
        found = [(self._full_names.get(self._term(span)) or span, at) for span, at in found]
        names = {span: self._term(span) for span, _ in found if self._is_name(span)}
        parts = _parts_of_others(set(names.values()))

        def is_kept(span: Span, at: int) -> bool:
            if self._bullets.around(span):
                return at == best or span in names
            term = self._term(span)
            is_short = term in parts or self._full_names.get(term, span) != span
            if at == best:
                return not is_short or found[-1][1] == best
            return span in names and not is_short

        return [each for each in found if is_kept(*each)] or found


def _parts_of_others(terms: set[Term]) -> set[Term]:
    """Those that a longer one starts or ends with, as "Acme" is to "Acme Ltd"."""
    return terms & {
        part for term in terms for cut in range(1, len(term)) for part in (term[:cut], term[cut:])
    }
