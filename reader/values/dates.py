"""Finding dates in text. A date that the text does not settle has no value, and a reason."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any

import regex
from text_to_num import alpha2digit

from spanmill.reader.values.excerpt import Parsed, Span

# Whose names of months are read. No name means one month in one of them and another in the next.
_LANGUAGES = ["en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "fi", "pl", "ru", "uk", "tr"]
_ORDERS = {"dmy": "%d %m {year}", "mdy": "%m %d {year}", "ymd": "{year} %m %d"}

_ORDINAL = r"(?:(?:twenty|thirty)[\s-]+)?(?:first|second|third|[a-z]{3,9}th)\b"
# Text taken from a PDF often splits a raised "th".
_DAY = rf"(?P<day>\d{{1,2}}(?!\d)|{_ORDINAL})(?:\s?(?:s\s?t|n\s?d|r\s?d|t\s?h|er)\b|[º°.])?"
_MONTH = r"(?P<month>\p{L}{3,12})\b\.?"
_YEAR = r"(?:[\s,]*(?:of|del?|in\s+the\s+year(?:\s+of)?|A\.D\.)\s)?[\s,]*(?P<year>[12]\d{3})(?!\d|[.,]\d{3})"
_WORD_START = r"(?<![\p{L}\d])"
# Fuller shapes come first, and take their text from the later ones.
_IN_WORDS = [
    regex.compile(_WORD_START + shape, regex.IGNORECASE)
    for shape in (
        rf"{_DAY}\)?\s*(?:day\s+)?(?:(?:of|de)\s+)?{_MONTH}{_YEAR}",
        rf"{_MONTH}\s*(?:the\s+)?{_DAY}{_YEAR}",
        rf"(?P<day>\d{{1,2}})[-/]{_MONTH}[-/](?P<year>\d{{4}}|\d\d)\b",
        rf"(?P<year>\d{{4}})[-/]{_MONTH}[-/](?P<day>\d{{1,2}})\b",
        rf"{_MONTH}(?:\s*(?:_+|\[[^\]\n]{{0,9}}\]))?{_YEAR}",
        rf"{_DAY}\s*(?:day\s+)?(?:of\s+)?{_MONTH}(?<!\.)",
        rf"{_MONTH}\s+{_DAY}(?<!\.)",
    )
]
_IN_FIGURES = regex.compile(
    r"(?<!\d[./-]?)(\d{4}|\d\d?)(?: ?([/-]) ?|(\.))(\d\d?)(?: ?\2 ?|\3)(\d{4}|\d\d?)(?![./-]?\d)"
    r"|(\d{4})\s?[年년]\s?(\d\d?)\s?[月월]\s?(\d\d?)\s?[日일]"
)


def find_dates(text: str, order: str | None) -> list[Parsed]:
    """In the order of the text."""
    found = list(_in_figures(text, order))
    for shape in _IN_WORDS:
        for match in shape.finditer(text, overlapped=True):
            span = Span(*match.span())
            if not any(span.overlaps(other.span) for other in found) and (parsed := _in_words(match)):
                found.append(parsed)
    return sorted(found)


def _in_figures(text: str, order: str | None) -> Iterator[Parsed]:
    for match in _IN_FIGURES.finditer(text):
        parts = [part for part in match.groups() if part and part.isdigit()]
        readings = {}
        for name in ["ymd"] if len(parts[0]) == 4 else _ORDERS:
            year = parts[name.index("y")]
            layout = _ORDERS[name].format(year="%Y" if len(year) == 4 else "%y")
            with suppress(ValueError):
                readings[name] = datetime.strptime(" ".join(parts), layout).date().isoformat()
        values = (readings[order],) if order in readings else tuple(dict.fromkeys(readings.values()))
        if values:
            doubt = "the order of day, month and year is unclear; set date_order" if len(values) > 1 else None
            yield Parsed(Span(*match.span()), values, doubt)


def _in_words(match: regex.Match[str]) -> Parsed | None:
    span, parts = Span(*match.span()), match.groupdict()
    day, year = parts.get("day"), parts.get("year")
    # Without both of those, "may" and "mars" are likelier to be ordinary words.
    month = _month(parts["month"].lower()) if (day and year) or parts["month"][0].isupper() else None
    digits = regex.match(r"\d+", alpha2digit(" ".join(day.lower().split()), "en", 0)) if day else None
    if month is None or (day and not digits):
        return None
    if not (digits and year):
        return Parsed(span, (), f"the date has no {'day' if year else 'year'}")
    try:
        full_year = int(year) if len(year) == 4 else datetime.strptime(year, "%y").year
        return Parsed(span, (date(full_year, month, int(digits[0])).isoformat(),))
    except ValueError:
        return Parsed(span, (), "the calendar has no such date")


@lru_cache(4096)
def _month(word: str) -> int | None:
    if alpha2digit(word, "en", 0) != word:  # the parser would take "three" for March
        return None
    parsed = _parser().get_date_data(f"28 {word} 2001").date_obj
    return parsed.month if parsed and (parsed.day, parsed.year) == (28, 2001) else None


@cache
def _parser() -> Any:
    from dateparser import DateDataParser  # only a question about dates needs it

    return DateDataParser(_LANGUAGES, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})
