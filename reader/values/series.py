"""The series that a span is in: "a, b and c", where each may have a description after it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spanmill.reader.text.passages import SENTENCE_END, paragraph_starts
from spanmill.reader.values.excerpt import Excerpt, Span
from spanmill.reader.values.names import COMPANY_FORM, NAME, is_company, name_at, without_full_stop

_ITEM_WORDS = 5  # in an item that a series grows by, unless it is a name
_HIDDEN = "\0"  # stands for what is in brackets, where a comma separates nothing

_BLANK = r"[\s\0]"
_COMMA = rf"(?:;|,(?!\d|\s*{COMPANY_FORM}|\s*\d{{4}}\b)|[、，；])"
_LAST = r"(?:and/or|and|AND|or|as well as)"
_SEPARATOR = re.compile(
    rf"{_COMMA}{_BLANK}*(?P<last>{_LAST}{_BLANK}+)?|(?<={_BLANK})(?P<only>{_LAST}){_BLANK}+"
)
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_LEAD_IN = re.compile(r"(?is)(?:.*?\b(?:between|among|amongst)\b:?|(?:both|either|including|such as)\b|)")
_OPENING = re.compile(rf"(?i)\b(?:between|among|amongst)\b:?{_BLANK}*")
_DESCRIBES = re.compile(
    rf"{_BLANK}*(?:,{_BLANK}*)?(?:\d|(?:an?|of|with|having|whose|which|located|organi[sz]ed|together|dba|d/b/a|f/k/a)\b)"
)
_ADDRESS = re.compile(r"\d{3}")  # between two companies, whose towns are then no items
_CLAUSE = re.compile(r"(?:which|who|but|then|if|so|it|they|he|she|we|this|there)\b")


class Series(NamedTuple):
    items: list[Span]
    extent: Span  # with their descriptions


def series_around(excerpt: Excerpt) -> Series:
    text, mention = excerpt.text, excerpt.span
    breaks = [0, *(found.end() for found in SENTENCE_END.finditer(text)), *paragraph_starts(text), len(text)]
    first, last = (
        max(at for at in breaks if at <= mention.start),
        min(at for at in breaks if at >= mention.end),
    )
    masked = _ASIDE.sub(lambda aside: _HIDDEN * len(aside[0]), text)
    if not any(map(str.isalnum, masked[slice(*mention)])):  # the series itself is in brackets
        asides = (Span(found.start() + 1, found.end() - 1) for found in _ASIDE.finditer(text))
        masked, (first, last) = text, next((aside for aside in asides if aside.overlaps(mention)), mention)

    for earlier in _earlier_starts(text, masked, Span(first, last), mention):
        items, end = _names_from(text, masked, earlier, mention, last)
        if len(items) > 1 and end > mention.start:
            return Series(items, Span(earlier.start, end))

    lead_in = _LEAD_IN.match(masked, max(first, mention.start), mention.end)
    start = last - len(masked[lead_in.end() if lead_in else first : last].lstrip(f'{_HIDDEN} \t\r\n"“'))
    if start >= mention.end:  # it holds only the words that lead in
        return Series([], mention)
    name = name_at(text, start, last)
    if name and (
        _separator_after(masked, name.end, last)
        or _is_described(masked, name)
        or name.end >= min(last, mention.end) - 1
    ):
        items, end = _names_from(text, masked, name, mention, last)
        items = _names_before(text, masked, items, first) + items
    else:
        items = _phrases(excerpt, masked, Span(start, mention.end), last)
        end = mention.end
    return Series(items, Span(mention.start, end).joined(items[0]).joined(items[-1]) if items else mention)


def _earlier_starts(text: str, masked: str, sentence: Span, mention: Span) -> Iterator[Span]:
    """The model may have begun within the description of a name that it left out."""
    opening = _OPENING.search(masked, sentence.start, mention.start)
    if opening and (name := name_at(text, opening.end(), sentence.end)):
        yield name
    if masked[mention.start : mention.start + 1] == _HIDDEN:
        names = (Span(*found.span()) for found in NAME.finditer(text, sentence.start, mention.start))
        yield from (
            name
            for name in names
            if is_company(text, name) or masked[name.end :].lstrip().startswith(_HIDDEN)
        )


def _separator_after(masked: str, end: int, limit: int) -> re.Match[str] | None:
    found = _SEPARATOR.search(masked, end, limit)
    return found if found and not masked[end : found.start()].replace(_HIDDEN, "").strip() else None


def _is_described(masked: str, name: Span) -> bool:
    return bool(_DESCRIBES.match(masked, name.end)) or masked[name.end : name.end + 3].strip().startswith(
        _HIDDEN
    )


def _names_from(text: str, masked: str, first: Span, mention: Span, limit: int) -> tuple[list[Span], int]:
    """The names from this one on, and where the last one's description ends."""
    names, sure = [first], 1
    while following := _next_name(text, masked, names[-1], limit):
        name, closes = following
        names.append(name)
        # Only what ends in "and" is known to be a series: "Austin, Texas" is none.
        if closes or is_company(text, name) or (len(names) > 2 and name.start < mention.end):
            sure = len(names)
        if closes and name.end >= mention.end and not is_company(text, name):
            break
    last = names[sure - 1]
    if (
        sure > 2
        and is_company(text, first)
        and is_company(text, last)
        and _ADDRESS.search(masked, first.end, last.start)
    ):
        names = [name for name in names[:sure] if is_company(text, name)]
        sure = len(names)
    if sure == 1 and len(names) == 2 and names[1].start < mention.end:
        return [first.joined(names[1])], names[1].end
    if not _is_described(masked, last):
        return names[:sure], last.end
    aside = re.compile(rf"{_HIDDEN}+").search(masked, last.end, limit)
    return names[:sure], aside.end() if aside else limit


def _next_name(text: str, masked: str, name: Span, limit: int) -> tuple[Span, bool] | None:
    """With whether "and" or "or" stands before it."""
    adjacent = _separator_after(masked, name.end, limit)
    if adjacent and (following := name_at(text, adjacent.end(), limit)):
        return following, bool(adjacent.lastgroup)
    # An address has commas and names of its own, so past a description a comma is not enough.
    for found in _SEPARATOR.finditer(masked, name.end, limit) if _is_described(masked, name) else ():
        if following := name_at(text, found.end(), limit):
            after_aside = masked[name.end : found.start()].rstrip().endswith(_HIDDEN)
            if is_company(text, following) or found[0][0] == ";" or found["last"] or after_aside:
                return following, bool(found.lastgroup) or _is_described(masked, following)
    return None


def _names_before(text: str, masked: str, names: list[Span], first: int) -> list[Span]:
    """The model may have begun in the middle of a series, or at its end."""
    earlier: list[Span] = []
    start = names[0].start
    for found in reversed(list(_SEPARATOR.finditer(masked, first, start))):
        end = len(masked[: found.start()].rstrip(f"{_HIDDEN} \t\r\n"))
        name = next(
            (Span(*each.span()) for each in NAME.finditer(text, first, end) if each.end() == end), None
        )
        is_series = earlier or len(names) > 1 or found.lastgroup
        # A sentence's first word has a capital whatever it is: "However, Oslo and Bergen".
        if found.end() != start or not name or not is_series or (name.start == first and not found.lastgroup):
            break
        earlier.insert(0, name)
        start = name.start
    return earlier


def _phrases(excerpt: Excerpt, masked: str, mention: Span, limit: int) -> list[Span]:
    """The mention's own, and the short ones after it if they end in "and" or "or"."""
    separators = list(_SEPARATOR.finditer(masked, mention.start, limit))
    edges = [mention.start, *(at for found in separators for at in found.span()), limit]
    pieces = [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def item(start: int, end: int) -> Span:
        return without_full_stop(excerpt.text, excerpt.trimmed(start, end, ',;"“”'))

    items = [item(piece.start, min(piece.end, mention.end)) for piece in pieces if piece.start < mention.end]
    closing = next((at for at, found in enumerate(separators) if found.lastgroup), -1)
    later = [item(*piece) for piece in pieces[len(items) : closing + 2]]
    words = [excerpt.text[slice(*each)] for each in later]
    are_items = all(0 < len(each.split()) <= _ITEM_WORDS and not _CLAUSE.match(each) for each in words)
    return items + later if are_items and item(*pieces[len(items) - 1]) == items[-1] else items
