"""Numbers in figures: their groups, decimals, fractions and exponents."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache

import regex

from spanmill.reader.values.locales import LABELS, months, word_before, word_set
from spanmill.reader.values.numbers.number import MAY_BE_TWO, NOT_READ, Number

_VULGAR = "¼-¾⅐-⅞"
# All that is joined to a digit is one token, so that no part of a time or a code passes for a number.
_TOKEN = re.compile(
    rf"[\d{_VULGAR}]\d*"
    r"(?:(?<!\d{4})(?:[ \u00a0\u2007\u2009\u202f]\d{3}(?![\d/:]|-\d))+)?"
    r"(?:[-.,:/⁄'’`´·٫٬．_^]\d+|，\d{3}(?!\d)|[eE][-+]?\d\d?\b)*"
    rf"(?: ?[{_VULGAR}]| \d\d?[/⁄]\d\d?(?![-./]?\d))?"
)
_USUAL_MARKS = str.maketrans("٫．·٬，’`´⁄\u00a0\u2007\u2009\u202f", "...,,'''/    ")
_PLAIN = re.compile(r"(?P<figures>[\d., ']+)(?:[eE](?P<exponent>[-+]?\d+))?")
_FRACTION = re.compile(rf"(?P<whole>\d*?)[- ]?(?:(?P<vulgar>[{_VULGAR}])|(?<!\d)(?P<over>\d\d?/[1-9]\d?))")
# India groups by twos, above the last three.
_GROUPED = re.compile(r"\d*|(?!0)(?:\d{1,3}(\D)\d{3}(?:\1\d{3})*|\d\d?(?:,\d\d)+,\d{3})")
_LONGEST = 40  # characters of a number

_STARTS_WITH_POINT = regex.compile(r"(?<=(?:^|[\s(=:+−\p{Sc}-])\.)(?<!\. \.)")

# Forms that only one convention writes. A lone 7.20 or 10,11 is not among them: they number clauses.
_SHOWS = {
    ".": regex.compile(
        r"\d,\d{3}(?:,\d{3}|\.\d)|(?<=(?:\p{Sc}|[A-Z]{3}|RM) ?\d{1,3})\.\d\d(?![.,]?\d)|\d\.\d\d ?(?:€|EUR)"
    ),
    ",": regex.compile(
        r"\d\.\d{3}(?:\.\d{3}|,\d)|(?<=(?:\p{Sc}|[A-Z]{3}) ?\d{1,3}),\d\d(?![.,]?\d)"
        r"|\d,\d\d(?: ?(?:\p{Sc}|%|[A-Z]{3}\b|Euro|kr|zł)|  |[^\S\n]*(?:\n|\Z))"
    ),
}
_WITH_DECIMAL_POINT = word_set("$ US$ USD £ GBP ¥ ￥ JPY 円 元 ₹ Rs INR RM A$ AU$ HK$ NZ$ S$ ₩")


def in_figures(text: str) -> Iterator[Number]:
    at = 0
    while token := _TOKEN.search(text, at):
        (start, at), figures = token.span(), token[0]
        if " " in figures and _is_a_day(text, start, figures):  # "May 5 250 people"
            figures = figures.partition(" ")[0]
            at = start + len(figures)
        if text[start - 1] == "." and _STARTS_WITH_POINT.match(text, start):
            start, figures = start - 1, f".{figures}"
        meanings, doubt = _meanings(figures) if len(figures) <= _LONGEST else ((), NOT_READ)
        yield Number(start, at, meanings, doubt, figures, mark_is_open=len(meanings) == 2)


def _is_a_day(text: str, start: int, figures: str) -> bool:
    return " " in figures[:3] and " 000" not in figures and word_before(text, start) in months()


def question_spaces(text: str, number: Number) -> None:
    """A space may group thousands, or stand between a quantity and a price: 2 150.00."""
    if " " not in number.figures or "/" in number.figures or " 0" in number.figures:
        return
    has_currency_first = number.currency and not text[number.start].isdigit()
    if not has_currency_first and ("." in number.figures or word_before(text, number.start) in LABELS):
        for part in number.figures.split(" ", 1):
            number.meanings += _meanings(part)[0]
        number.question(MAY_BE_TWO)


@lru_cache(8192)
def _meanings(token: str) -> tuple[tuple[Decimal, ...], str | None]:
    """With any doubt. Two meanings are those of a decimal point and of a decimal comma."""
    token = token.translate(_USUAL_MARKS)
    if plain := _PLAIN.fullmatch(token):
        readings = (_with_mark(plain["figures"], mark, plain["exponent"] or "0") for mark in ".,")
        meanings = tuple(dict.fromkeys(each for each in readings if each is not None))
        return meanings, None if meanings else NOT_READ
    if not (found := _FRACTION.fullmatch(token)):
        return (), "the figures are a range, a date, a time or a code"
    part = Fraction(found["over"] or unicodedata.normalize("NFKC", found["vulgar"]).replace("⁄", "/"))
    if part >= 1 or 10**6 % part.denominator:  # a third has no exact decimals
        return (), NOT_READ
    meaning = int(found["whole"] or 0) + Decimal(part.numerator) / part.denominator
    is_clear = found["vulgar"] or (found["whole"] and re.fullmatch(r"[13579]/[248]", found["over"]))
    return (meaning,), None if is_clear else "the figures may be a fraction, a date or a count"


def _with_mark(figures: str, mark: str, exponent: str) -> Decimal | None:
    whole, found, decimals = figures.partition(mark)
    if not _GROUPED.fullmatch(whole) or (found and not decimals.isdigit()):
        return None
    return Decimal(f"{''.join(filter(str.isdigit, whole))}.{decimals}E{exponent}")


class DecimalMark:
    """Settles whether 1,250 is over a thousand: by the setting, its currency, or the rest of the text."""

    def __init__(self, text: str, setting: str | None, language: str | None) -> None:
        self._text, self._setting, self._language = text, setting, language

    def settle(self, number: Number) -> None:
        if not number.mark_is_open:
            return
        if mark := self._setting or self._mark_of(number):
            number.meanings = number.meanings[".,".index(mark) :: 2]
        else:
            number.question("the mark may start decimals or thousands; set decimal_mark")

    def _mark_of(self, number: Number) -> str | None:
        has_comma, is_english = "." not in number.figures, self._language == "en"
        if has_comma and number.currency in _WITH_DECIMAL_POINT and (is_english or not self._language):
            return "."
        if self._shown:
            return self._shown[0] if len(self._shown) == 1 else None
        if not is_english:  # the other languages that are known all write a decimal comma
            return "," if self._language and not has_comma and number.currency not in ("$", "US$") else None
        # English text has no decimal comma, but its writer may have kept a continental 1.250.
        is_native = has_comma or number.currency in _WITH_DECIMAL_POINT or number.power or number.unit == "%"
        return "." if is_native else None

    @cached_property
    def _shown(self) -> list[str]:
        return [mark for mark, form in _SHOWS.items() if form.search(self._text)]
