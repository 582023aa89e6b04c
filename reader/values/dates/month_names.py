"""Dates that name their month: 1st day of May, 2025; 3. März 2020; 15-Mar-21."""

import re
from collections.abc import Iterator

import regex
from text_to_num import alpha2digit

from spanmill.reader.values.dates.days import A_RANGE, FIRST_DAY, NO_SUCH_DATE, TO, iso_date
from spanmill.reader.values.excerpt import Parsed, Span
from spanmill.reader.values.locales import LABELS, LETTER, months, word_before, words_where

_APART = "the parts of the date may not belong together"
_REACH = 120  # characters from the month's name

_GAP = r"[^\S\n]*(?:\n[^\S\n]*)?"  # no blank line
_ORDINAL = r"(?:(?:twenty|thirty)[\s-]+)?(?:first|second|third|[a-z]{3,9}th)|premier|primero|primo|primeiro"
# Text taken from a PDF often splits a raised "th".
_ENDING = r"\s?(?:s\s?t|n\s?d|r\s?d|t\s?h)|er|ste|de|e|:e|-го|\.?[º°]"
_DAY = rf"(?:(?P<day>\d\d?)(?!\d)(?P<ending>(?:{_ENDING})(?!{LETTER}))?|\b(?P<day>(?P<ending>{_ORDINAL}))\b)"
_NOT_AN_AMOUNT = r"(?![\d%]|[.,]\d{3}|\.\d\d(?![.\d])|:\d\d)"
_OF_THE_YEAR = r"of|del?|in\s+the\s+year(?:\s+of(?:\s+our\s+lord)?)?|A\.D\.,?"
_YEAR = (
    rf"(?P<to_year>\s*,\s*|\.?{_GAP}|[-/]|,?\s+(?:{_OF_THE_YEAR})\s+)(?P<year>[12]\d{{3}}){_NOT_AN_AMOUNT}"
    rf"|(?P<to_year>,? ?['’]|[-/.]|,? ?)(?P<year>\d\d){_NOT_AN_AMOUNT}(?![.,/]\d|\s?[\[_]|{LETTER})"
)
_YEAR_AFTER = regex.compile(rf"(?i)\.?(?:{_YEAR})")
_DAY_AFTER = regex.compile(
    rf"(?i)(?:(?P<link>[-/])|\.?{_GAP}(?:the\s+)?){_DAY}(?![%:]\d|\.\d\d(?!\d))"
    rf"(?:{TO}(?P<last_day>\d\d?)(?:{_ENDING})?(?=,? [12]\d{{3}}))?(?:{_YEAR})?"
)
_BLANK_DAY = regex.compile(r"\s*(?:_+|\[[^\]\n]{0,9}\])")
_COUNTED = regex.compile(r" (?:people|men|(?!(?:wa|i|ha|a|thi|it|unles|plu)s\b)[a-z]+s)\b| [€£$](?! ?\d)")
_WORD_AFTER = regex.compile(r"\s(?:\p{Ll}|[AP]\.?M\b|(?P<capital>\p{L}+))")
# Patterns with (?r) are matched backwards, from the month's name.
_DAY_BEFORE = regex.compile(
    rf"(?ri)(?<![\d$€£]|\d[.,:]){_DAY}"
    rf"(?:(?P<link>[-/.])|(?P<link>\)?\s*day\s+of|\)?\s+(?:of|day|de))\s+|(?P<link>[.,])?(?P<gap>{_GAP}))"
)
_YEAR_BEFORE = regex.compile(r"(?r)(?<![\d.,/-])(?P<year>[12]\d{3})(?P<link>[-/.])? ?")
_IN_A_SENTENCE = regex.compile(r"(?r)\b(?:\p{Ll}+|On|ON|OF|DATED|Dated?:?)\s+")

Match = regex.Match[str]


def with_month_names(text: str, order: str | None) -> Iterator[Parsed]:
    names, floor = months(), 0
    for word in words_where(lambda each: each.lower() in names, text):
        if found := _at_month(text, word, names[word[0].lower()], floor, order):
            floor = found.span.end if found.values else word.end()
            yield found


def _at_month(text: str, name: re.Match[str], month: int, floor: int, order: str | None) -> Parsed | None:
    """The fullest date around this name. What is before `floor` belongs to another date."""
    start, end = name.span()
    floor = min(max(floor, start - _REACH), start)
    before = _with_day(_DAY_BEFORE.match(text, floor, start))
    if before and not before["ending"] and word_before(text, before.start()) in LABELS:
        before = None
    after = _with_day(_DAY_AFTER.match(text, end, end + _REACH))
    year = _YEAR_AFTER.match(text, end, end + _REACH)
    if year and _is_no_year(text, year):
        year = None

    if after and after["year"] and (len(after["year"]) == 4 or not before):
        found = _month_first(text, start, month, after)
        if before and year and not after["to_year"].strip():  # "28 MAR 18 1830"
            return Parsed(found.span, found.values + iso_date(year["year"], month, _day(before)), _APART)
        return found
    if before and year:
        return _day_first(text, month, before, year, floor, order)
    if after and (leading := _YEAR_BEFORE.match(text, floor, start)):
        found = _checked(
            Span(leading.start(), after.end("day")), iso_date(leading["year"], month, _day(after))
        )
        return found if leading["link"] else _questioned(found, _APART)
    return _part_of_a_date(text, name, before, after)


def _is_no_year(text: str, year: Match) -> bool:
    """Two digits may count what follows: "5 May 20 people", "5 May, 20 June"."""
    if len(year["year"]) > 2 or not year["to_year"].endswith(" "):
        return False
    word = _WORD_AFTER.match(text, year.end())
    return bool(word and (not word["capital"] or word["capital"].lower() in months()))


def _with_day(found: Match | None) -> Match | None:
    """None for a word that only looks like an ordinal."""
    return found if found and _day(found) else None


def _day(found: Match) -> int:
    written = " ".join(found["day"].lower().split())
    if written.startswith("pr"):
        return 1
    digits = re.match(r"\d+", written if written.isdigit() else alpha2digit(written, "en", 0))
    return int(digits[0]) if digits else 0


def _checked(span: Span, values: tuple[str, ...]) -> Parsed:
    return Parsed(span, values, None if values else NO_SUCH_DATE)


def _questioned(found: Parsed, doubt: str) -> Parsed:
    return found._replace(doubt=found.doubt or doubt)


def _ending_in_its_year(text: str, start: int, month: int, day: int, year: Match) -> Parsed:
    found = _checked(Span(start, year.end()), iso_date(year["year"], month, day))
    may_count = not 1900 < int(year["year"]) != 2000 and not year["to_year"].strip()  # "5 May 1500 men"
    return _questioned(found, _APART) if may_count and _COUNTED.match(text, year.end()) else found


def _month_first(text: str, start: int, month: int, after: Match) -> Parsed:
    found = _ending_in_its_year(text, start, month, _day(after), after)
    if after["last_day"]:
        return Parsed(found.span, found.values + iso_date(after["year"], month, after["last_day"]), A_RANGE)
    may_be_a_day = (
        len(after["year"]) == 2 and not after["link"] and after["to_year"].strip() in ("", ",", "-")
    )
    return _questioned(found, _APART) if may_be_a_day else found  # "May 5, 12 and 19"


def _day_first(text: str, month: int, day: Match, year: Match, floor: int, order: str | None) -> Parsed:
    found = _ending_in_its_year(text, day.start(), month, _day(day), year)
    if order == "ymd" and len(year["year"]) == len(day["day"]) == 2 and not day["ending"]:
        values = iso_date(day["day"], month, year["year"]) + found.values
        return Parsed(found.span, values, "the year may be first or last")
    first = FIRST_DAY.match(text, floor, day.start())
    if first and int(first[1]) < _day(day) and word_before(text, first.start()) not in LABELS:
        values = iso_date(year["year"], month, first[1]) + found.values
        return Parsed(Span(first.start(), year.end()), values, A_RANGE)
    # A bare number in the column or the line before a month is its day only in a sentence.
    is_apart = not (day["ending"] or day["link"]) and (len(day["gap"]) > 1 or day["gap"] == "\n")
    if is_apart and not _IN_A_SENTENCE.match(text, floor, day.start()):
        return _questioned(found, _APART)
    return found


def _part_of_a_date(
    text: str, name: re.Match[str], before: Match | None, after: Match | None
) -> Parsed | None:
    if name[0].islower() and len(name[0]) < 5:  # "may" and "mars" are likelier to be ordinary words
        return None
    blank = _BLANK_DAY.match(text, name.end(), name.end() + _REACH)
    at = blank.end() if blank else name.end()
    if (year := _YEAR_AFTER.match(text, at, at + _REACH)) and len(year["year"]) == 4:
        return Parsed(Span(name.start(), year.end()), (), "the date has no day")
    if before:
        return Parsed(Span(before.start(), name.end()), (), "the date has no year")
    if after:
        return Parsed(
            Span(name.start(), max(after.end("day"), after.end("ending"))), (), "the date has no year"
        )
    return None
