"""Finding a value in a text, as someone typed it: an ISO date, a plain number, or a retyped name."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from rapidfuzz import fuzz

from spanmill.configs import RequestSettings
from spanmill.reader.guide.words import Words, plain_letters
from spanmill.reader.text.quotes import find_places
from spanmill.reader.values.excerpt import Parsed, Span, tidy
from spanmill.reader.values.parsing import PARSED_TYPES, find_values

_MOST_PLACES = 1000
_LEAST_LIKENESS = 50  # of 100; anything less alike is no help to name
_LONGEST_COMPARED = 300  # letters

# As records hold them. A spreadsheet adds midnight to a date.
_CANONICAL = {
    "date": re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ]00:00(?::00(?:\.0+)?)?Z?)?"),
    "number": re.compile(r"([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2})?)"),
}
_SHORT_FORMS = {"incorporated": "inc", "corporation": "corp", "limited": "ltd", "company": "co", "and": ""}
_SPELLINGS = {word: f"(?:{long}|{short})" for long, short in _SHORT_FORMS.items() for word in (long, short)}
_PIECES = re.compile(r"[\s,]+|(&)")
_OUTER_MARKS = re.compile(r"(\W*).*?(\W*)", re.DOTALL)
_INNER_MARKS = re.compile(r"(?<=\d)[.,](?=\d)")


class Match(NamedTuple):
    span: Span
    value: str | None = None  # of a date or a number: the one that was typed, whatever the text leaves open


def find_value(typed: str, text: str, settings: RequestSettings) -> list[Match]:
    """Wherever the text has this value, in order."""
    typed = typed.strip()
    if settings.type in PARSED_TYPES:
        if wanted := meanings(typed, settings):
            return _by_value(wanted, text, settings)
        return _by_words(typed, text)
    if found := _by_words(typed, text):
        return found
    for kind, form in _CANONICAL.items():
        # Leading zeros belong to a code, which is no number.
        if form.fullmatch(typed) and not re.match(r"0\d", typed):
            as_kind = settings.model_copy(update={"type": kind})
            return _by_value(meanings(typed, as_kind), text, as_kind)
    return []


def nearest_match(typed: str, text: str, settings: RequestSettings) -> str | None:
    """The words of the text that are most like a value that it does not have."""
    span, likeness = nearest_place(typed, text, settings)
    return tidy(text[span.start : span.end]) if likeness >= _LEAST_LIKENESS else None


def nearest_place(typed: str, text: str, settings: RequestSettings) -> tuple[Span, float]:
    """And how alike the two are, from 0 to 100."""
    if settings.type in PARSED_TYPES:
        key = value_key(typed, settings)
        values = parsed_in(text, settings)
        alike = [(each.span, fuzz.ratio(key, value)) for each in values for value in each.values]
    else:
        words, letters = _words(text), plain_letters(typed)
        found = fuzz.partial_ratio_alignment(letters[:_LONGEST_COMPARED], words.letters)
        if not (found and found.score):
            return Span(0, 0), 0
        start = int(words.edges.searchsorted(found.dest_start))
        end = int(words.edges.searchsorted(found.dest_start + len(letters)))
        alike = [
            (
                Span(int(words.starts[first]), int(words.ends[last])),
                fuzz.ratio(letters, words.letters[words.edges[first] : words.edges[last + 1]]),
            )
            for first in range(max(0, start - 2), min(start + 3, len(words)))
            for last in range(max(first, end - 4), min(end + 2, len(words)))
        ]
    return max(alike, key=lambda each: each[1], default=(Span(0, 0), 0))


def value_key(value: str, settings: RequestSettings) -> str:
    """Two values are the same, exactly, if their keys are."""
    if settings.type in PARSED_TYPES and len(meant := meanings(value.strip(), settings)) == 1:
        return meant.pop()
    pieces = (_SHORT_FORMS.get(piece, piece) for piece in _pieces(value))
    return "".join(pieces) + _marks_of_number(value)


def meanings(typed: str, settings: RequestSettings) -> set[str]:
    """The dates or the numbers that this may stand for. None if it holds several, or is not one at all."""
    canonical = _CANONICAL[settings.type].fullmatch(typed)
    if canonical and settings.type == "date":
        return {canonical[1]}
    found = {each.values for each in find_values(typed, settings)}
    meant = set(found.pop()) if len(found) == 1 else set()
    if canonical:
        plain = format(Decimal(canonical[1]).normalize() + 0, "f")
        # Where a comma starts the decimals, 1.250 may have been copied from the text.
        return {plain} | (meant if settings.decimal_mark == "," else set())
    return meant


def parsed_in(text: str, settings: RequestSettings) -> list[Parsed]:
    """A document's questions are matched one after another, and share these."""
    return _parsed_in(text, settings.type, settings.date_order, settings.decimal_mark)


@lru_cache(2)
def _parsed_in(text: str, kind: str, date_order: str | None, decimal_mark: str | None) -> list[Parsed]:
    settings = {"type": kind, "date_order": date_order, "decimal_mark": decimal_mark}
    return find_values(text, RequestSettings.model_validate(settings))


_words = lru_cache(1)(Words)


def _by_value(wanted: set[str], text: str, settings: RequestSettings) -> list[Match]:
    shared = ((each.span, wanted.intersection(each.values)) for each in parsed_in(text, settings))
    return [Match(span, both.pop() if len(both) == 1 else None) for span, both in shared if both]


def _by_words(typed: str, text: str) -> list[Match]:
    spans = _same_letters(typed, text)
    if plain_letters(typed).isdigit():
        spans = (span for span in spans if _is_same_number(typed, text, span))
    if found := [Match(_with_marks(span, typed, text)) for span in islice(spans, _MOST_PLACES)]:
        return found
    # Markup may stand between the words, and a tick has no letters at all.
    if "<" in text or "&" in text or not plain_letters(typed):
        return [Match(Span(*span)) for found in find_places([typed], text, False) for span in found]
    return []


def _pieces(value: str) -> list[str]:
    pieces = ("and" if piece == "&" else plain_letters(piece) for piece in _PIECES.split(value) if piece)
    return list(filter(None, pieces))


def _same_letters(typed: str, text: str) -> Iterator[Span]:
    if not plain_letters(typed):
        return
    words, pieces = _words(text), _pieces(typed)
    pattern = re.compile(
        "".join(_SPELLINGS.get(piece, piece) for piece in pieces) if pieces[1:] else pieces[0]
    )
    at = 0
    while found := pattern.search(words.letters, at):
        first, after = words.edges.searchsorted(found.span(), "right") - 1
        whole = first < after and (words.edges[first], words.edges[after]) == found.span()
        if whole:
            yield Span(int(words.starts[first]), int(words.ends[after - 1]))
        at = found.end() if whole else found.start() + 1
        if at >= len(words.letters):
            return


def _is_same_number(typed: str, text: str, span: Span) -> bool:
    goes_on = _INNER_MARKS.match(text, span.end) or _INNER_MARKS.match(text, span.start - 1)
    return not goes_on and _marks_of_number(text[span.start : span.end]) == _marks_of_number(typed)


def _marks_of_number(value: str) -> str:
    """Punctuation counts only where there is nothing but digits: 1.5 is not 15."""
    if not plain_letters(value).isdigit():
        return ""
    return "".join(f" {len(plain_letters(value[mark.end() :]))}" for mark in _INNER_MARKS.finditer(value))


def _with_marks(span: Span, typed: str, text: str) -> Span:
    """With the punctuation at its ends that was typed too, as in "Inc." or "$5"."""
    outer = _OUTER_MARKS.fullmatch(typed)
    assert outer
    start, end = span
    for mark in outer[1][::-1]:
        start -= text[start - 1 : start] == mark
    for mark in outer[2]:
        end += text[end : end + 1] == mark
    return Span(start, end)
