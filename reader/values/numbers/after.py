"""What stands after a number: a sign, a fraction, its scale, its currency or unit, and a bracket."""

import re
from decimal import Decimal

import regex

from spanmill.reader.values.locales import word_set
from spanmill.reader.values.numbers.money import is_currency, scale_of_currency
from spanmill.reader.values.numbers.number import (
    A_LIMIT,
    DASHES,
    IN_A_CODE,
    MAY_BE_NEGATIVE,
    MAY_BE_SCALED,
    NOT_READ,
    Number,
)
from spanmill.reader.values.numbers.scales import METRES, NEXT_WORD, SPACES, read_scale
from spanmill.reader.values.numbers.words import AND, fraction_after

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_MARKS = re.compile(
    r"(?P<no_decimals>[.,][-–—]{1,2}(?![-\w])|/[-=])"  # 12.- in Switzerland, 500/- in India
    rf"|(?P<raised>[{_RAISED}]+)"
    rf"|(?P<not_read>[多余半割成]|(?:\^|\*\*)\S+| ?[x×*] ?10(?:\^\S+|[{_RAISED}]+|[-−]\d+))"
    r"|(?P<limit> ?(?:±|\+/-) ?[\d.,]*\d|\+(?![^\s.,;)]))"
    rf"|(?P<minus>[{DASHES}](?:(?![^\s.,;)])|(?=[A-Z]{{3}}\b)))"
    rf"|(?P<dash> [{DASHES}](?=  |[^\S\n]*(?:\n|\Z)))"
)
_CREDIT_OR_DEBIT = re.compile(r"[^\S\n]{0,4}(?:(?i:cr|dr)\b(?!\.? [A-Z][a-z])|(?:(?<=,\d\d )|(?<=€ ))[SH]\b)")
_HUNDREDTHS = re.compile(r"(?i)\s+(?:dollars\s+)?(?:and|&)\s+(\d\d|no|xx)/100(?:ths)?\b")
_BRACKET = re.compile(r" ?\)")
_NUMBER_FOLLOWS = re.compile(r" ?-?\d")

_CHANGES_IT = re.compile(
    r"(?:m|b|tr|quadr|quint|z)il+[ijy]?(?:[oó]n|ard|oen|oon)|(?:м|б|тр)ил+и[ао]|тысяч|tausend"
    r"|(?:thousands|hundreds|thousandths?|hundredths?|hundert|dutzend|douzaines?|docenas?|milliers"
    r"|thou|squared|cubed|halves|thirds|fifths|tenths)\Z"
)
# That may be written with no space after a number. Any whole word in lower case may be, too.
_UNITS = word_set(
    "st nd rd th er e x g kg mg lb lbs oz t ml cl l ltr gal m mm cm km ft in yd mi sq ha ms sec min h"
    " hr hrs d day wk wks mo yr yrs kb mb gb tb w kw kwh mw mwh gw gwh v kv hz khz mhz ghz hp mph kph"
    " rpm psi bar pc pcs ea pax pt pts bp bps pp pct p c ct cts"
)


def read_after(text: str, number: Number, language: str | None) -> None:
    """Grow the number over it. A bracket may close before a scale or after it: (2.5) million, (5%)."""
    _read_marks(text, number)
    is_closed = number.in_brackets and _take_bracket(text, number)
    while found := NEXT_WORD.match(text, number.end):
        word = found[2].lower()
        if word in ("dozen", "dozens"):
            number.end = found.end()
            number.multiply(12)
        elif not _read_fraction(text, number, word) and not read_scale(text, number, found, language):
            _read_unit(text, number, found)
            break
    if number.in_brackets:
        number.in_brackets = is_closed or _take_bracket(text, number)
        if number.in_brackets and text[number.start - 1 : number.start] == "(":
            number.start -= 1
    if found and number.figures and (side := _CREDIT_OR_DEBIT.match(text, number.end)):
        number.end = side.end()
        number.may_multiply(-1, "a credit or a debit may be negative")


def _take_bracket(text: str, number: Number) -> bool:
    if bracket := _BRACKET.match(text, number.end):
        number.end = bracket.end()
    return bool(bracket)


def _read_marks(text: str, number: Number) -> None:
    found = _MARKS.match(text, number.end) if number.figures else None
    if not found:
        return
    kind = found.lastgroup
    if kind == "raised" and (number.currency or number.meanings[0] > 10):
        return  # the mark of a footnote, not a power
    number.end = found.end()
    if kind == "minus" and number.looks_like_a_price and number.meanings[0] >= 0:
        number.multiply(-1)
    elif kind in ("minus", "dash"):
        number.may_multiply(-1, MAY_BE_NEGATIVE)
    elif kind != "no_decimals":
        number.question(A_LIMIT if kind == "limit" else NOT_READ)


def _read_fraction(text: str, number: Number, word: str) -> bool:
    if word not in AND and word != "dollars":
        return False
    if fraction := fraction_after(text, number.end):
        number.end, part = fraction
        if part and (number.power or number.meanings[0] < 100):  # not "a thousand and a half"
            number.add(part.scaleb(number.power))
        else:
            number.question(NOT_READ)
    elif found := _HUNDREDTHS.match(text, number.end):
        number.end = found.end()
        number.add(Decimal(found[1] if found[1].isdigit() else 0) / 100)
    else:
        return False
    return True


def _read_unit(text: str, number: Number, found: regex.Match[str]) -> None:
    gap, word = found.groups()
    number.unit = word.lower()
    if _CHANGES_IT.match(number.unit):
        number.end = found.end()
        number.question(MAY_BE_SCALED)
    elif gap == "-":
        if (
            number.figures and len(word) < (3 if word.islower() else 4) and number.unit != "day"
        ):  # "789417-W", but "30-day"
            number.question(IN_A_CODE)
    elif gap not in SPACES:
        return
    elif word in "%％‰":
        number.end = found.end()
    elif is_currency(word) or scale_of_currency(word):
        if not gap or not _NUMBER_FOLLOWS.match(text, found.end()):  # else it is that number's
            number.end, number.currency = found.end(), number.currency or word
            number.scale(scale_of_currency(word))
            _read_marks(text, number)
    elif not gap and number.figures and number.unit not in ("cr", "dr"):
        number.end = found.end()
        goes_on = text[number.end : number.end + 1].isdigit() and not METRES.match(text, number.end)
        if goes_on or not (number.unit in _UNITS or (len(word) > 3 and word.islower())):
            number.question(IN_A_CODE)
    if fraction := fraction_after(text, found.end()):  # "two years and a half"
        number.end = fraction[0]
        number.question(NOT_READ)
