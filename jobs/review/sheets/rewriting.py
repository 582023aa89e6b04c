"""Telling a spreadsheet's own rewriting of a cell that nobody touched from a person's correction.

On opening a CSV file, a spreadsheet takes whatever looks like a number, a date or a time for one, and
saves it in its own form: `007` as `7`, `May 2021` as `May-21`, twelve digits as `1.23457E+11`.
"""

import re
from collections import Counter
from decimal import Decimal

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STRAIGHT = str.maketrans("‘’“”–", "''\"\"-")
_ESCAPE = re.compile(r"_x00[01][0-9A-F]_")  # how a workbook holds a control character
_NUMBER = re.compile(r"([-+(]?) ?[$£€¥]? ?(-?)(\d[\d ,.]*|[.,]\d+)([eE][-+]?\d{1,3})? ?([%$£€¥]?)\)?")
_MONTH, _TIME = r"[^\W\d]{3,5}\.?", r"\d{1,2}(?::\d\d){1,2}(?:\.\d+)?(?: [ap]m)?"
_WHOLE_DATE = re.compile(rf"\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}(?:[ t]{_TIME})?")
_SHORT_DATE = re.compile(rf"\d{{1,2}}\.?[- ]{_MONTH}(?:[- ]\d{{2,4}})?|{_MONTH}[- ]\d\d|{_TIME}")
_TWO_DECIMALS = re.compile(r"[$£€¥].*[.,]\d\d|[.,]\d\d ?[%$£€¥]")  # as money and percentages are shown
_PRECISE_DIGITS = 9  # a spreadsheet shows at least so many, unless it writes an exponent or two decimals


def is_rewritten(shown: str, now: str) -> bool:
    """Whether a cell that showed one text may hold the other although nobody typed in it."""
    shown, now = (
        " ".join(text.translate(_STRAIGHT).casefold().split()) for text in (shown, _ESCAPE.sub(" ", now))
    )
    return _is_same_text(shown, now) or _is_same_number(shown, now) or _is_same_moment(shown, now)


def _is_same_text(shown: str, now: str) -> bool:
    if len(now) > 16_000 and now.endswith("…"):  # cut to fit a workbook's cell
        return shown.startswith(now[:-1])
    # Plain "CSV" has a question mark, or a plainer letter, for each character that its code page lacks.
    return len(shown) == len(now) and all(
        old == new or (not old.isascii() and (new == "?" or (new.isascii() and ord(old) > 0xFF)))
        for old, new in zip(shown, now, strict=True)
    )


def _is_same_number(shown: str, now: str) -> bool:
    for new in _numbers(now):
        _, digits, exponent = new.as_tuple()
        is_rounded = "e" in now or len(digits) >= _PRECISE_DIGITS or _TWO_DECIMALS.search(now)
        slack = Decimal(5).scaleb(int(exponent) - 1) if is_rounded else 0
        if len(digits) > 15:  # which is all that a spreadsheet keeps
            slack = Decimal(1).scaleb(new.adjusted() - 14)
        if any(abs(old - new) <= slack for old in _numbers(shown)):
            return True
    return False


def _numbers(text: str) -> list[Decimal]:
    """What it is with a decimal point, and with a decimal comma."""
    if not (found := _NUMBER.fullmatch(text)):
        return []
    sign = "-" if found[1] in ("-", "(") or found[2] else ""
    numbers = []
    for group, mark in (",.", ".,"):
        if written := re.fullmatch(
            rf"(\d*|\d{{1,3}}(?:[ {group}]\d{{3}})+)(?:[{mark}](\d*))?", found[3].strip()
        ):
            whole = re.sub(r"\D", "", written[1])
            number = Decimal(f"{sign}0{whole}.{written[2] or ''}{found[4] or ''}")
            numbers.append(number.scaleb(-2) if found[5] == "%" else number)
    return numbers


def _is_same_moment(shown: str, now: str) -> bool:
    is_whole = _WHOLE_DATE.fullmatch(now)
    if not (is_whole or _SHORT_DATE.fullmatch(now)):
        return False
    old, new = _parts(shown), _parts(now)
    lost, gained = old - new, new - old
    if any(isinstance(part, str) for part in gained):  # a month in another language, for its number
        return lost.total() == gained.total() == 1 and all(part in range(1, 13) for part in lost)
    if ":" in shown and ":" in now and lost.total() == gained.total() == 1:  # by the other clock
        return all(isinstance(hour, int) and gained[hour + 12] and "pm" in shown for hour in lost)
    # A whole date is filled up with the first of the month, or with this year.
    return not lost and bool(old) and gained.total() <= (bool(is_whole) and old.total() == 2)


def _parts(text: str) -> Counter[int | str]:
    """A date's or a time's numbers, with a month as its number and a year without its century."""
    parts: Counter[int | str] = Counter()
    for part in re.findall(r"\d{1,4}|[^\W\d]+", text):
        if part.isdecimal():
            parts[int(part) % 100] += 1
        elif part[:3] in _MONTHS:
            parts[_MONTHS.index(part[:3]) + 1] += 1
        elif part not in ("am", "pm", "t"):
            parts[part[:3]] += 1
    del parts[0]
    return parts
