"""The series that a span is in: "a, b and c". The work is in proportion to the series, not to the text."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from spanmill.reader.values.excerpt import Span, trimmed
from spanmill.reader.values.names import NAME, is_company, is_one_name, name_at, without_full_stop
from spanmill.reader.values.parties import clauses, described_names, is_described
from spanmill.reader.values.prose import BLANK, HIDDEN, Prose, Series

_ITEM_WORDS = 5  # in an item that a series grows by, unless it is a name
_ITEM = 200  # characters, at most, in a name or in such an item
_LOOK_BACK = 1000  # characters to the name in whose description a span may start
_LONG = 6  # so many items are a series even without an "and"

_BLANKS = re.compile(rf"{BLANK}*")
_LEAD_IN = re.compile(
    r"""(?is)(?:.*?\b(?:between|among|amongst)\b:?|(?:both|either|including|such as|whereas,?)(?!\w)|)"""
    r"""[\s\0"“]*"""
)
_CLAUSE = re.compile(r"(?:which|who|but|then|if|so|it|they|he|she|we|this|there)\b")
_PLACE_BEFORE = re.compile(r"\b(?:in|at|of)\s+\Z")
_PREPOSITION = re.compile(r"(?:(?:on|by|the|am|le|el)\s+){0,2}")


def series_around(prose: Prose, mention: Span) -> Series:
    aside = prose.aside_at(mention.start)
    if (
        aside and aside.start < mention.start < aside.end - 1 and mention.end <= aside.end
    ):  # the series itself is in brackets
        at = aside.start + 1
        inner = Prose(prose.text[at : aside.end - 1].replace("(", " ").replace("[", " "))
        items, extent = series_around(inner, Span(mention.start - at, min(mention.end - at, len(inner.text))))
        return Series(
            [Span(start + at, end + at) for start, end in items], Span(*(each + at for each in extent))
        )
    return _values(prose, mention) or _parties(prose, mention) or _names_or_phrases(prose, mention)


def _separator_after(prose: Prose, end: int) -> re.Match[str] | None:
    blanks = _BLANKS.match(prose.masked, end)
    return prose.separator.match(prose.masked, blanks.end() if blanks else end)


def _values(prose: Prose, mention: Span) -> Series | None:
    """Dates or amounts, which have commas and capitals of their own."""
    if not any(map(str.isdigit, prose.text[slice(*mention)])):
        return None
    words = trimmed(prose.text, *mention, ".,;")
    for spans in (prose.dates, prose.numbers):
        first = last = bisect_left(spans, words.end, key=lambda span: span.end)
        if last == len(spans) or not spans[last].overlaps(words):
            continue
        while first > 0 and _are_listed(prose, spans[first - 1], spans[first]):
            first -= 1
        while last + 1 < len(spans) and _are_listed(prose, spans[last], spans[last + 1]):
            last += 1
        if _PREPOSITION.fullmatch(prose.text, words.start, max(words.start, spans[first].start)):
            return Series(spans[first : last + 1], spans[first].joined(spans[last]))
    return None


def _are_listed(prose: Prose, first: Span, second: Span) -> bool:
    found = _separator_after(prose, first.end)
    if not found:  # the comma of "1999, 2000" looks like that of a date
        return prose.text[first.end : second.start] == ", "
    return bool(_PREPOSITION.fullmatch(prose.text, found.end(), second.start))


def _parties(prose: Prose, mention: Span) -> Series | None:
    """The model may have begun in the description of a name that it left out, or at "between"."""
    before = Span(max(prose.sentence(mention).start, mention.start - _LOOK_BACK), mention.end)
    for series in (*clauses(prose, before), *_described_before(prose, before, mention)):
        if len(series.items) > 1 and series.extent.end > mention.start:
            return series
    return None


def _described_before(prose: Prose, before: Span, mention: Span) -> Iterator[Series]:
    if prose.masked[mention.start] == HIDDEN:
        for found in NAME.finditer(prose.text, before.start, mention.start):
            if is_described(prose, name := Span(*found.span())) and prose.masked[name.start] != HIDDEN:
                yield described_names(prose, name)


def _names_or_phrases(prose: Prose, mention: Span) -> Series:
    sentence, lead_in = prose.sentence(mention), _LEAD_IN.match(prose.masked, *mention)
    start = lead_in.end() if lead_in else mention.start
    if start >= mention.end:  # it holds only the words that lead in
        return Series([], mention)
    name = name_at(prose.text, start, sentence.end)
    if name and is_described(prose, name) and (is_company(prose.text, name) or name.end < mention.end):
        items, extent = described_names(prose, name)
    elif name and (_separator_after(prose, name.end) or name.end >= mention.end - 1):
        items, extent = _names_from(prose, name, mention, sentence.end), mention
    else:
        items = _phrases(prose, Span(start, mention.end), sentence.end)
        return Series(items, mention.joined(items[-1]))
    names: list[Span] = []
    for each in _names_before(prose, items, sentence.start) + items:
        names.append(names.pop().joined(each) if names and is_one_name(prose.text, names[-1], each) else each)
    return Series(names, extent.joined(names[0]).joined(names[-1]))


def _names_from(prose: Prose, first: Span, mention: Span, limit: int) -> list[Span]:
    names, sure = [first], 1
    while (found := _separator_after(prose, names[-1].end)) and (
        name := name_at(prose.text, found.end(), limit)
    ):
        names.append(name)
        is_firm = is_company(prose.text, name)
        # Only what ends in "and" is known to be a series: "Austin, Texas" is none.
        if found.lastgroup or is_firm or len(names) >= (3 if name.start < mention.end else _LONG):
            sure = len(names)
        closes = found.lastgroup and not is_one_name(prose.text, *names[-2:])
        if closes and name.end >= mention.end and not is_firm and not _goes_on(prose, name, limit):
            break
    if sure == 1 and len(names) == 2 and names[1].start < mention.end:
        return [first.joined(names[1])]
    return names[:sure]


def _goes_on(prose: Prose, name: Span, limit: int) -> bool:
    found = _separator_after(prose, name.end)
    following = found and name_at(prose.text, found.end(), limit)
    return bool(following and is_one_name(prose.text, name, following))


def _names_before(prose: Prose, names: list[Span], floor: int) -> list[Span]:
    """The model may have begun in the middle of a series, or at its end."""
    earlier: list[Span] = []
    start = names[0].start
    while separators := list(prose.separator.finditer(prose.masked, max(floor, start - _ITEM), start)):
        found = separators[-1]
        low = max(floor, found.start() - _ITEM)
        end = low + len(prose.masked[low : found.start()].rstrip(f"{HIDDEN} \t\r\n"))
        name = next((each for each in NAME.finditer(prose.text, low, end) if each.end() == end), None)
        is_series = earlier or len(names) > 1 or found.lastgroup
        if found.end() != start or not name or not is_series:
            break
        # The place that ends another company's description: "with offices in Austin, and Acme Ltd".
        is_place = _PLACE_BEFORE.search(prose.text, low, name.start()) and not is_company(
            prose.text, Span(*name.span())
        )
        if is_place and is_company(prose.text, names[0]):
            break
        # A sentence's first word has a capital whatever it is: "Today, Oslo and Bergen".
        if name.start() == floor and not (found.lastgroup or " " in name[0] or len(earlier) + len(names) > 2):
            break
        earlier.append(Span(*name.span()))
        start = name.start()
    return earlier[::-1]


def _phrases(prose: Prose, mention: Span, limit: int) -> list[Span]:
    """The mention's own, and the short ones after it if they end in "and" or "or", or are many."""

    def item(start: int, end: int) -> Span:
        return without_full_stop(prose.text, trimmed(prose.text, start, end, ',;"“”'))

    items: list[Span] = []
    later: list[Span] = []
    start, is_last = mention.start, False
    while start < limit:
        reach = min(limit, max(start, mention.end) + _ITEM)
        found = prose.separator.search(prose.masked, start, reach)
        piece = item(start, found.start() if found else reach)
        words = prose.text[slice(*piece)]
        if start < mention.end:
            items.append(item(start, min(piece.end, mention.end)) if piece.end > mention.end else piece)
            if items[-1] != piece:
                break
        elif 0 < len(words.split()) <= _ITEM_WORDS and not _CLAUSE.match(words):
            later.append(piece)
        else:
            is_last = False
            break
        if not found or (is_last and found.end() >= mention.end):
            break
        start, is_last = found.end(), bool(found.lastgroup)
    return items + later if is_last or len(later) >= _LONG else items
