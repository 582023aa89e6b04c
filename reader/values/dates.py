"""Finding dates in text. A date that the text does not settle has no value, and a reason."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache

import regex
from text_to_num import alpha2digit

from spanmill.reader.values.date_context import doubt_around
from spanmill.reader.values.excerpt import Parsed, Span
from spanmill.reader.values.locales import LABELS, LETTER, WORD, months, word_before

_NO_SUCH_DATE = "the calendar has no such date"
_RANGE = "the date is a range or a choice of days"
_APART = "the parts of the date may not belong together"
_YEARS = range(1000, 2200)  # later ones are of another calendar, such as the Thai
_FIRST_SHORT_YEAR = 1969

# The first digit stands before the look-behind, so that the search can skip from digit to digit.
_IN_FIGURES = re.compile(
    r"(\d(?<!\d\d)\d{0,3})(?:"
    r"(?P<mark>[-/.‐‑–／]|\. | [-/.] | /|/ )(\d\d?)"
    r"(?:(?P=mark)|(?<=\d) ?/ ?(?<![-.]\d/)(?<![-.]\d\d/))(\d{4}|\d\d?)"
    r"| ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일号]"
    r"| tháng (\d\d?) năm (\d{4})"
    r"|(?P<compact>(?<=\d{4})\d{4}))(?!\d)"
)
_TIME = r"\d\d?:\d\d"
_GOES_ON = re.compile(rf"[.,]\d(?!\d?[-/.]\d)|:\d\d(?!\d)|%|(?!T\d|[Tt]o\d|г\b|r\b){LETTER}")
# Patterns with (?r) are matched backwards, from where the date starts.
_JOINED_TO_A_WORD = regex.compile(rf"(?ri){LETTER}(?<!date|dated|datum|on|\dto)[/_]?|(?-i:[A-Z]-)(?<!DATE-)")
_TO = r"(?:\s?[-–—&/]\s?|,?\s(?:to|through|thru|till|until|and|or|bis(?:\szum)?|und|au|et|al?|y|e|tot|en)\s)"
_DAY_OF_RANGE = regex.compile(rf"(?ri)(?<![\w.,:/-])(\d\d?)(?:st|nd|rd|th|er|\.)?{_TO}(?:the\s)?")

_GAP = r"[^\S\n]*(?:\n[^\S\n]*)?"  # no blank line
_ORDINAL = r"(?:(?:twenty|thirty)[\s-]+)?(?:first|second|third|[a-z]{3,9}th)|premier|primero|primo|primeiro"
# Text taken from a PDF often splits a raised "th".
_ENDING = r"\s?(?:s\s?t|n\s?d|r\s?d|t\s?h)|er|ste|de|e|:e|-го|\.?[º°]"
_DAY = rf"(?:(?P<day>\d\d?)(?!\d)(?P<ending>(?:{_ENDING})(?!{LETTER}))?|\b(?P<day>(?P<ending>{_ORDINAL}))\b)"
_DAY_BEFORE = regex.compile(
    rf"(?ri)(?<![\d$€£]|\d[.,:]){_DAY}(?:(?P<link>[-/.])|(?P<link>\)?\s*day\s+of|\)?\s+(?:of|day|de))\s+|"
    rf"(?P<link>[.,])?(?P<gap>{_GAP}))"
)
_YEAR_BEFORE = regex.compile(r"(?r)(?<![\d.,/-])(?P<year>[12]\d{3})(?:[-/]|\.? ?)")
_NOT_AN_AMOUNT = r"(?![\d%]|[.,]\d{3}|\.\d\d(?![.\d])|:\d\d)"
_YEAR = (
    rf"(?:(?P<to_year>\s*,\s*|\.?{_GAP}|[-/]|,?\s+(?:of|del?|in\s+the\s+year(?:\s+of(?:\s+our\s+lord)?)?|A\.D\.,?)\s+)"
    rf"(?P<year>[12]\d{{3}}){_NOT_AN_AMOUNT}"
    rf"|(?P<to_year>,? ?['’]|[-/.]|,? ?)(?P<year>\d\d){_NOT_AN_AMOUNT}(?![.,/]\d|_|\s?[\[_]|{LETTER}))"
)
_YEAR_AFTER = regex.compile(rf"(?i)\.?{_YEAR}")
_DAY_AFTER = regex.compile(
    rf"(?i)(?:[-/]|\.?{_GAP}(?:the\s+)?){_DAY}(?![%:]\d|\.\d\d(?!\d))"
    rf"(?:{_TO}(?P<last_day>\d\d?)(?:{_ENDING})?(?=,? [12]\d{{3}}))?(?:{_YEAR})?"
)
_BLANK_DAY = regex.compile(r"\s*(?:_+|\[[^\]\n]{0,9}\])")
_COUNTS = regex.compile(
    r"(?i) (?:[ap]\.?m\b|(?-i:people|(?!(?:wa|i|ha|a|thi|it|unles|plu)s\b)[a-z]+s)\b|[€£$](?! ?\d))"
)
_IN_A_SENTENCE = regex.compile(r"(?r)\b(?:\p{Ll}+|On|ON|OF|DATED|Dated?:?)\s+")
_WORD_AFTER = regex.compile(r" \p{Ll}")


def find_dates(text: str, order: str | None) -> list[Parsed]:
    """In the order of the text, and without overlaps."""
    found: list[Parsed] = []
    for each in sorted([*_in_figures(text, order), *_with_month_names(text, order)], key=_place):
        if found and each.span.start < found[-1].span.end:
            if found[-1].values or not each.values:
                continue
            found.pop()
        doubt = each.doubt or doubt_around(text, each)
        found.append(each._replace(doubt=doubt) if doubt else each)
    return found


def _place(parsed: Parsed) -> Span:
    return parsed.span


def _iso(year: str, month: str | int, day: str | int) -> tuple[str, ...]:
    """The date, if the calendar has it."""
    full = int(year) if len(year) != 2 else _FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100
    with suppress(ValueError):
        return (date(full, int(month), int(day)).isoformat(),) if full in _YEARS else ()
    return ()


def _in_figures(text: str, order: str | None) -> Iterator[Parsed]:
    at = 0
    while found := _IN_FIGURES.search(text, at):
        (start, end), mark = found.span(), found["mark"]
        # Part of a longer series, such as an address on a network.
        is_inside = mark and (
            (
                text[start - 1 : start] in (mark, ".")
                and text[start - 2 : start - 1].isdigit()
                and start != at + 1
            )
            or (
                text.startswith(mark, end)
                and text[end + 1 : end + 2].isdigit()
                and not _follows(text, end + 1)
            )
        )
        values, doubt = _read_figures(found[0], order)
        if is_inside or (not values and (not mark or (mark.strip() != "/" and end - start < 10))):
            at = found.end(1) + 1 if not is_inside else end + 1
            continue
        at = end
        if found["compact"]:
            doubt = doubt if "dat" in word_before(text, start) else "the figures may be a date or a code"
        elif mark and (_GOES_ON.match(text, end) or _JOINED_TO_A_WORD.match(text, 0, start)):
            doubt = "the figures may be a date or a code"
        elif mark == "." and end - start < 8:
            doubt = (
                doubt
                if order and word_before(text, start) not in LABELS
                else "the figures may number a clause"
            )
        if text[start - 1 : start] in ("-", "–") and (first := _DAY_OF_RANGE.match(text, 0, start)):
            start, doubt = first.start(), _RANGE
        yield Parsed(Span(start, end), values, doubt)


def _follows(text: str, at: int) -> bool:
    """Whether another date, or a time, starts here."""
    return bool(_IN_FIGURES.match(text, at) or re.compile(_TIME).match(text, at))


@lru_cache(4096)
def _read_figures(written: str, order: str | None) -> tuple[tuple[str, ...], str | None]:
    parts = re.findall(r"\d+", written)
    if len(parts) == 1:
        by_order = {"ymd": (written[:4], written[4:6], written[6:])} if written[:2] in ("19", "20") else {}
        if written[4:6] in ("19", "20"):
            by_order |= {"dmy": (written[4:], written[2:4], written[:2])}
            by_order |= {"mdy": (written[4:], written[:2], written[2:4])}
    else:
        first, second, third = parts
        by_order = {
            "dmy": (third, second, first),
            "mdy": (third, first, second),
            "ymd": (first, second, third),
        }
        if len(first) > 2 or not written[-1].isdigit():
            by_order = {"ymd": by_order["ymd"]} if len(first) == 4 and len(third) < 3 else {}
        elif "tháng" in written:
            order = "dmy"
        elif len(third) == 4:
            del by_order["ymd"]
    readings = {name: values for name, each in by_order.items() if (values := _iso(*each))}
    values = tuple(dict.fromkeys(value for each in readings.values() for value in each))
    if order in readings:
        return readings[order], None
    if not values:
        return (), _NO_SUCH_DATE
    if len(values) > 1 and (not order or max(map(len, parts)) >= 4):
        return values, "the order of day, month and year is unclear; set date_order"
    # With a short year, a slip such as 31/04/25 is a real date in another order.
    if max(map(len, parts)) < 4 and (order or (set(readings) == {"ymd"} and int(parts[0]) <= 31)):
        return values, f"{_NO_SUCH_DATE} in the order {order}" if order else _NO_SUCH_DATE
    return values, None


def _with_month_names(text: str, order: str | None) -> Iterator[Parsed]:
    names, floor = months(), 0
    for word in WORD.finditer(text):
        if (month := names.get(word[0].lower())) and (found := _at_month(text, word, month, floor, order)):
            floor = found.span.end if found.values else word.end()
            yield found


def _at_month(text: str, name: re.Match[str], month: int, floor: int, order: str | None) -> Parsed | None:
    """The fullest date around this name. What is before `floor` belongs to another date."""
    start, end = name.span()
    floor = max(floor, start - 80)
    before = _DAY_BEFORE.match(text, floor, start) if floor < start else None
    if before and (not _day(before) or word_before(text, before.start()) in LABELS - {"day"}):
        before = None
    after, year = _DAY_AFTER.match(text, end, end + 120), _YEAR_AFTER.match(text, end, end + 120)
    if after and not _day(after):
        after = None

    if after and after["year"] and (len(after["year"]) == 4 or not before):
        found = _whole(text, Span(start, after.end()), month, after, after)
        if after["last_day"]:
            return Parsed(found.span, found.values + _iso(after["year"], month, after["last_day"]), _RANGE)
        if before and year and not after["to_year"].strip():  # "28 MAR 18 1830"
            return Parsed(found.span, found.values + _iso(year["year"], month, _day(before)), _APART)
        return found
    if (
        before
        and year
        and not (len(year["year"]) == 2 and _WORD_AFTER.match(text, year.end()) and " " in year[0])
    ):
        return _day_first(text, month, before, year, floor, order)
    if after and (leading := _YEAR_BEFORE.match(text, floor, start)) and not before:
        values = _iso(leading["year"], month, _day(after))
        is_apart = leading[0][4:] == " " and name[0].lower() != name[0] and len(name[0]) > 3
        doubt = _NO_SUCH_DATE if not values else _APART if is_apart else None
        return Parsed(Span(leading.start(), after.end("day")), values, doubt)

    # Without a day and a year, "may" and "mars" are likelier to be ordinary words.
    if name[0].islower() and len(name[0]) < 5:
        return None
    blank = _BLANK_DAY.match(text, end)
    if (year := _YEAR_AFTER.match(text, blank.end()) if blank else year) and len(year["year"]) == 4:
        return Parsed(Span(start, year.end()), (), "the date has no day")
    if before:
        return Parsed(Span(before.start(), end), (), "the date has no year")
    if after:
        return Parsed(Span(start, max(after.end("day"), after.end("ending"))), (), "the date has no year")
    return None


def _day(found: regex.Match[str]) -> int:
    """0 for a word that only looks like an ordinal."""
    written = " ".join(found["day"].lower().split())
    if written.startswith("pr"):
        return 1
    digits = re.match(r"\d+", written if written.isdigit() else alpha2digit(written, "en", 0))
    return int(digits[0]) if digits else 0


def _whole(text: str, span: Span, month: int, day: regex.Match[str], year: regex.Match[str]) -> Parsed:
    values, link = _iso(year["year"], month, _day(day)), year["to_year"]
    if not values:
        return Parsed(span, (), _NO_SUCH_DATE)
    is_recent = len(year["year"]) == 4 and 1900 < int(year["year"]) != 2000
    may_count = (
        not is_recent and link.strip() in ("", ",") and _COUNTS.match(text, span.end)
    )  # "5 May 1500 men"
    is_another_day = (
        len(year["year"]) == 2 and day is year and link.strip() in ("", ",", "-") and "-" not in day[0][:1]
    )
    return Parsed(span, values, _APART if may_count or is_another_day else None)


def _day_first(
    text: str, month: int, day: regex.Match[str], year: regex.Match[str], floor: int, order: str | None
) -> Parsed:
    span = Span(day.start(), year.end())
    if order == "ymd" and len(year["year"]) == 2 and len(day["day"]) == 2 and not day["ending"]:
        values = _iso(day["day"], month, year["year"])
        return Parsed(span, values + _iso(year["year"], month, day["day"]), "the year may be first or last")
    found = _whole(text, span, month, day, year)
    first = _DAY_OF_RANGE.match(text, floor, span.start)
    if first and int(first[1]) < _day(day) and word_before(text, first.start()) not in LABELS:
        return Parsed(
            Span(first.start(), span.end), _iso(year["year"], month, first[1]) + found.values, _RANGE
        )
    # A bare number in the column or the line before a month is its day only in a sentence.
    is_bare = not (day["ending"] or day["link"]) and (len(day["gap"]) > 1 or day["gap"] == "\n")
    if is_bare and not _IN_A_SENTENCE.match(text, floor, span.start):
        return found._replace(doubt=found.doubt or _APART)
    return found
