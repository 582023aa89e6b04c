"""Dates in figures: 25/03/2025, 2025-03-25, 2025年3月25日."""

import re
from collections.abc import Iterator
from functools import lru_cache

import regex

from spanmill.reader.values.dates.days import A_RANGE, FIRST_DAY, NO_SUCH_DATE, iso_date
from spanmill.reader.values.excerpt import Parsed, Span
from spanmill.reader.values.locales import LABELS, LETTER, word_before

_MAY_BE_A_CODE = "the figures may be a date or a code"

# The first digit stands before the look-behind, so that the search can skip from digit to digit.
_DATE = re.compile(
    r"(?P<first>\d(?<!\d\d)\d{0,3}+)(?:"
    r"(?:(?P<mark>[-.‐‑–／]|\. | [-.] )\d\d?(?P=mark)| ?(?P<slash>/) ?\d\d? ?/ ?)(?:\d{4}|\d\d?)"
    r"| ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일号]"
    r"| tháng \d\d? năm \d{4}"
    r"|(?P<unmarked>\d{4}))(?!\d)"
)
_CLAUSE = re.compile(r"\d\d?\.\d\d?\.\d")
_TIME = re.compile(r"\d\d?:\d\d")
_GOES_ON = re.compile(rf"[.,]\d(?!\d?[-/.]\d)|:\d\d(?![\d:])|%|(?!T\d|[Tt]o\d|г\b|r\b){LETTER}")
# With (?r) it is matched backwards, from where the date starts.
_AFTER_LETTERS = regex.compile(rf"(?ri){LETTER}(?<!date|dated|datum|on|\dto)[/_]?|(?-i:[A-Z]-)(?<!DATE-)")


def in_figures(text: str, order: str | None) -> Iterator[Parsed]:
    at = last_end = 0
    while found := _DATE.search(text, at):
        (start, end), mark = found.span(), found["mark"] or found["slash"]
        values, doubt = _meanings(found[0], order)
        looks_like_one = values or found["slash"] or (end - start >= 10 and not found["unmarked"])
        if not looks_like_one or (mark and _is_in_a_longer_series(text, found.span(), mark, last_end)):
            at = found.end("first")
            continue
        at = last_end = end
        if (found["unmarked"] and "dat" not in word_before(text, start)) or (
            mark and (_GOES_ON.match(text, end) or _AFTER_LETTERS.match(text, 0, start))
        ):
            doubt = _MAY_BE_A_CODE
        elif mark == "." and end - start < 8 and (not order or word_before(text, start) in LABELS):
            doubt = "the figures may number a clause"
        elif text[start - 1] in "-–" and (first_day := FIRST_DAY.match(text, 0, start)):
            start, doubt = first_day.start(), A_RANGE
        yield Parsed(Span(start, end), values, doubt)


def _is_in_a_longer_series(text: str, span: tuple[int, int], mark: str, last_end: int) -> bool:
    """Such as 192.168.1.10. Another date, or a time, may be joined to a date."""
    start, end = span
    if start > 1 and text[start - 1] in (mark, ".") and text[start - 2].isdigit() and start != last_end + 1:
        return True
    goes_on = text.startswith(mark, end) and text[end + 1 : end + 2].isdigit()
    return goes_on and not (_DATE.match(text, end + 1) or _TIME.match(text, end + 1))


@lru_cache(4096)
def _meanings(written: str, order: str | None) -> tuple[tuple[str, ...], str | None]:
    """With any doubt."""
    readings = _readings(written)
    values = tuple(dict.fromkeys(readings.values()))
    if order in readings:
        return (readings[order],), None
    if not values:
        return (), NO_SUCH_DATE
    # With a short year, a slip such as 31/04/25 is a real date in another order.
    is_short = not re.search(r"\d{4}", written)
    if is_short and order:
        return values, f"{NO_SUCH_DATE} in the order {order}"
    if len(values) > 1:
        return values, "the order of day, month and year is unclear; set date_order"
    is_slip = is_short and set(readings) == {"ymd"} and int(written[:2]) <= 31
    return values, NO_SUCH_DATE if is_slip else None


def _readings(written: str) -> dict[str, str]:
    """The date in each order that gives one."""
    if written.isdigit():
        year_first = [written[:4], written[4:6], written[6:]]
        year_last = [written[:2], written[2:4], written[4:]]
    else:
        year_first = year_last = re.findall(r"\d+", written)
    by_order = {"ymd": year_first, "dmy": year_last[::-1], "mdy": [year_last[2], *year_last[:2]]}
    if "tháng" in written:
        by_order = {"dmy": by_order["dmy"]}
    elif _CLAUSE.fullmatch(written):
        by_order = {}
    elif not written[-1].isdigit():  # a short year before 年 is that of an era
        by_order = {"ymd": year_first} if len(year_first[0]) == 4 else {}
    return {
        order: value
        for order, (year, month, day) in by_order.items()
        for value in iso_date(year, month, day)
        if len(day) < 3 and len(month) < 3 and (not written.isdigit() or year[:2] in ("19", "20"))
    }
