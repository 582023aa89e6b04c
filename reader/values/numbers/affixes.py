"""What stands before and after one number: its sign, currency, scale, unit and brackets."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

import regex

from spanmill.reader.values.locales import LETTER, currencies, scales, word_set
from spanmill.reader.values.numbers.figures import may_be_two
from spanmill.reader.values.numbers.number import NOT_READ, Number
from spanmill.reader.values.numbers.words import AND_A_HALF

IN_A_CODE = "the figures are part of a word or a code"
_MAY_BE_NEGATIVE = "the number may be negative"
_MAY_BE_SCALED = "the word after the number may be a scale"

_DASHES = "-‐‑‒–−－"
_SIGNS = frozenset(f"{_DASHES}±<>≤≥△▲")
# Patterns with (?r) are matched backwards, from where the number starts.
_BEFORE = regex.compile(rf"(?r)(?:([A-Z]{{0,3}}\p{{Sc}})[^\S\n]*|({LETTER}+)(\.|(?<=\bS)/\.?)?([^\S\n]?))\(?")
_DASH_IS_OPEN = regex.compile(r"(?r)(?:[:=]|\S  |\b(?:is|was|of)) *")
_PART_OF = regex.compile(
    r"(?ri)\b(?:(?:half|thirds?|quarters?|fifths?|tenths?|fraction|multiples?|root)\sof|half|twice|double"
    r"|triple|Hälfte\svon|moitié\sde|mitad\sde)\s(?:the\s)?"
)
_BEFORE_PART = word_set("of half twice double triple the von de")
_MINUS = word_set("minus negative")
_ARITHMETIC = regex.compile(r"(?ri)(?:\d|%|\bor)\s")

_AFTER = regex.compile(
    rf"([^\S\n]*\n?[^\S\n]*|-)(\p{{Sc}}(?:US|CA|AU)?|{LETTER}+\p{{Sc}}?|[%％‰十百千万萬億亿兆천만억조円元원])"
)
_MARKS_AFTER = frozenset(f"{_DASHES}.,/+ ⁰¹²³⁴⁵⁶⁷⁸⁹⁻^*多余半割成")
_NO_DECIMALS = re.compile(r"[.,][-–—]{1,2}(?![-\w])|/[-=]")  # 12.- in Switzerland, 500/- in India
_MINUS_AFTER = re.compile(rf"( ?)[{_DASHES}](?![-\w(]|[^\w\s.,;)])( ?(?=\S))?")
_NOT_READ_AFTER = re.compile(
    r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁻^多余半割成]+|\*\*\d+| ?[x×*] ?10(?:\^\S+|[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+|[-−]\d+)| ?(?:±|\+/-) ?[\d.,]*\d"
)
_HUNDREDTHS = re.compile(r"(?i)\s+(?:dollars\s+)?(?:and|&)\s+(\d\d|no|xx)/100(?:ths)?\b")
_TWO_DECIMALS = re.compile(r"[.,]\d\d\Z")
_CLOSES = re.compile(r" ?\)")

_SCALES = {
    "hundred": 2,
    "lakh": 5,
    "lac": 5,
    "crore": 7,
    "quadrillion": 15,
    "करोड़": 7,
    "nghìn": 3,
    "triệu": 6,
}
_SCALES |= {"tỷ": 9, "十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8, "兆": 12}
_SCALES |= {"천": 3, "만": 4, "억": 8, "조": 12}
_SHORT_SCALES = {"tsd": 3, "thou": 3, "mn": 6, "mill": 6, "bn": 9, "bln": 9, "mds": 9, "tn": 12, "trn": 12}
_LETTER_SCALES = {"k": 3, "m": 6, "mm": 6, "b": 9, "t": 12, "l": 5, "cr": 7, "md": 9, "mi": 6, "bi": 9}
_LETTER_SCALES |= {"grand": 3, "rb": 3, "jt": 6}
_SCALED_CURRENCY = {
    "k": 3,
    "K": 3,
    "t": 3,
    "T": 3,
    "M": 6,
    "m": 6,
    "Md": 9,
    "Mds": 9,
    "Mio": 6,
}  # k€, TEUR, mkr
_LIKE_A_SCALE = re.compile(
    r"(?:m|b|tr|quadr|quint|z)il+[ijy]?(?:[oó]n|ard|oen|oon)|(?:м|б|тр)ил+и[ао]|тысяч|hundert\Z|tausend"
    r"|(?:thousand|hundred)(?:s|ths?)\Z|(?:dutzend|douzaines?|docenas?|squared|cubed|milliers|score)\Z"
)
_ALSO_WORDS = word_set("bin mie mii bil bill bio mia tis tri mil")  # scales only outside English
_RUPEES = word_set("₹ ₨ Rs RS INR")
_CURRENCY_NAMES = word_set(
    "dollar dollars euro euros pound pounds sterling yen yuan rupees francs pesos reais dólares usd eur"
)
# That may be written with no space after a number. Any whole word may be, too.
_UNITS = word_set(
    "st nd rd th er e x g kg mg lb lbs oz t ml cl l ltr gal mm cm km ft in yd mi sq ha s ms sec min h"
    " hr hrs d day wk wks mo yr yrs kb mb gb tb w kw kwh mw mwh gw gwh v kv hz khz mhz ghz hp mph kph"
    " rpm psi bar pc pcs ea pax pt pts bp bps pp pct p c ct cts"
)
_METRES = re.compile(r"[²³23]\b|/s| (?:long|high|wide|deep|tall|away|above|below|[x×])\b")


def read_affixes(text: str, number: Number, floor: int, language: str | None) -> None:
    """Grow the number over them. What is before `floor` belongs to another number."""
    opened = _read_before(text, number, floor)
    if text[number.end : number.end + 1] in _MARKS_AFTER:
        _read_marks_after(text, number)
    closed = opened and _close(text, number)
    _read_words_after(text, number, language)
    if closed or (opened and _close(text, number)):
        number.start, number.in_brackets = min(number.start, text.rindex("(", floor, number.end)), True
    if " " in number.figures and "." in number.figures and not number.currency:  # a quantity and a price
        may_be_two(number)


def _close(text: str, number: Number) -> bool:
    if closing := _CLOSES.match(text, number.end):
        number.end = closing.end()
    return bool(closing)


@lru_cache(4096)
def _is_currency(word: str) -> bool:
    return word in currencies() or any(unicodedata.category(each) == "Sc" for each in word)


def _read_before(text: str, number: Number, floor: int) -> bool:
    """Returns whether a bracket opens there."""
    figures_start = number.start
    sign = _take_sign(text, number, floor)
    if found := _BEFORE.match(text, max(floor, number.start - 40), number.start):
        symbol, word, stop, space = found.groups()
        # "Q1" and "F-16" are not money.
        is_money = symbol or (
            word in currencies()
            and (len(word) > 1 or (not sign and (word == "R" or not (space or number.figures.isdigit()))))
        )
        if is_money or (stop and stop[0] == "/"):
            number.start, number.currency = found.start(), symbol or word
            if scaled := _scaled_currency(number.currency):
                _scale(number, scaled)
            sign = sign or _take_sign(text, number, floor)
        elif found.end(2) == number.start:
            if number.figures or sign:
                number.question(IN_A_CODE)
            return False
        elif word.lower() in _MINUS and not _ARITHMETIC.match(text, 0, found.start()):
            number.start, sign = found.start(), "−"
        elif scaled := _scaled_currency(word):
            number.start, number.currency = found.start(), word
            _scale(number, scaled)
        elif word.lower() in _BEFORE_PART:
            _question_part(text, number)
    if number.currency and text[number.start - 2 : number.start - 1].isalpha():
        _question_part(text, number)
    if sign:
        _read_sign(text, number, sign)
    return "(" in text[max(floor, number.start - 1) : figures_start]


def _question_part(text: str, number: Number) -> None:
    if _PART_OF.match(text, 0, number.start):
        number.question("the text gives a part or a multiple of the number")


def _take_sign(text: str, number: Number, floor: int) -> str:
    """With any space after it."""
    at = number.start - 1
    if at > floor and text[at] == " ":
        at -= 1
    if at < floor or text[at] not in _SIGNS:
        return ""
    sign, before = text[at : number.start], text[max(0, at - 1) : at]
    if sign[0] in _DASHES and sign[0] != "−":
        is_minus = sign[1:] != " " or _DASH_IS_OPEN.match(text, 0, at) or _follows_currency(text, at)
        if (
            not is_minus or (at == floor and at) or (before and before in _DASHES)
        ):  # a bullet, a range, a rule
            return ""
    elif sign[0] == ">" and before in ("", "\n", ">", "-", "="):  # a quoted email, or an arrow
        return ""
    number.start = at
    return sign


def _follows_currency(text: str, at: int) -> bool:
    found = _BEFORE.match(text, max(0, at - 8), at)
    return bool(found and (found[1] or found[2] in currencies()))


def _read_sign(text: str, number: Number, sign: str) -> None:
    if sign[0] in "±<>≤≥":
        number.question("the number is a limit or a margin")
    elif sign[0] == "−" or (sign in _DASHES and text[number.start - 1 : number.start] != ":"):
        number.multiply(-1)
    else:
        number.may_multiply(-1, _MAY_BE_NEGATIVE)


def _read_marks_after(text: str, number: Number) -> None:
    if text[number.end] == " " and text[number.end + 1 : number.end + 2] not in "-–−x×*±+":
        return
    if found := _NO_DECIMALS.match(text, number.end):
        number.end, number.currency = found.end(), number.currency or found[0]
    elif found := _NOT_READ_AFTER.match(text, number.end):
        number.end = found.end()
        number.question(NOT_READ)
    elif number.figures and (found := _MINUS_AFTER.match(text, number.end)):
        if not found[1] and _TWO_DECIMALS.search(number.figures) and number.meanings[0] >= 0:
            number.multiply(-1)
        elif found[2] is None or not found[1]:  # else it is a dash in a sentence
            number.may_multiply(-1, _MAY_BE_NEGATIVE)
        else:
            return
        number.end = found.end(1) + 1


def _read_words_after(text: str, number: Number, language: str | None) -> None:
    """Fractions and scales, and then one currency or unit."""
    while found := _AFTER.match(text, number.end, number.end + 60):
        _gap, word = found.groups()
        lower = word.lower()
        if lower in ("and", "et", "y", "e", "und", "en", "dollars") and _read_fraction(text, number):
            continue
        if powers := _powers(lower, language):
            if not _read_scale(text, number, found, powers):
                return
        elif lower in ("dozen", "dozens"):
            number.end = found.end()
            number.multiply(12)
        else:
            _read_unit(text, number, found)
            return


def _read_fraction(text: str, number: Number) -> bool:
    if found := AND_A_HALF.match(text, number.end):
        part = Decimal("0.5").scaleb(number.power)
        if not number.power and number.meanings[0] > 999:  # "a thousand and a half"
            number.question(NOT_READ)
    elif found := _HUNDREDTHS.match(text, number.end):
        part = Decimal(found[1] if found[1].isdigit() else 0) / 100
    else:
        return False
    number.end, number.meanings = found.end(), tuple(each + part.copy_sign(each) for each in number.meanings)
    return True


@lru_cache(8192)
def _powers(word: str, language: str | None) -> tuple[int, ...]:
    """Those of ten that this word may stand for."""
    if power := _SCALES.get(word.removesuffix("s")) or _SHORT_SCALES.get(word) or _LETTER_SCALES.get(word):
        return (power,)
    by_language = scales("long").get(word, {}) | (scales("short").get(word, {}) if len(word) > 2 else {})
    if word in ("billions", "trillions") and language != "fr":
        return _powers(word[:-1], language)
    if power := by_language.get(language or "en"):
        return (power,)
    if word in _ALSO_WORDS and language in ("en", None) and word not in ("mil", "bil", "bio"):
        return (0, *by_language.values()) if language is None and word != "bill" else ()
    return tuple(sorted(set(by_language.values())))


def _read_scale(text: str, number: Number, found: regex.Match[str], powers: tuple[int, ...]) -> bool:
    """Returns whether more may follow."""
    gap, word = found.groups()
    lower, is_near = word.lower(), gap in ("", " ", "\u00a0", "\u202f")
    if lower in _LETTER_SCALES:
        if gap == "-":
            number.question(IN_A_CODE)
        is_scale = _is_letter_scale(text, number, found) if is_near and number.figures else False
        if is_scale is False:
            if is_near:
                _read_unit(text, number, found)
            return False
    elif not is_near and len(word) <= 3 and not word.islower():  # the next column, or line
        return False
    else:
        is_scale = (len(powers) == 1 and (is_near or word.islower() or not number.figures)) or None
    if number.power > powers[-1] or number.power > 12:
        return False
    number.end = found.end()
    if is_scale:
        _scale(number, powers[0])
    else:
        number.meanings = tuple(each.scaleb(power) for power in (0, *powers) for each in number.meanings)
        number.question(_MAY_BE_NEGATIVE + " or a credit" if word == "CR" else _MAY_BE_SCALED)
        return False
    following = _AFTER.match(text, number.end + 1) if text.startswith(". ", number.end) else None
    if following and len(word) < 5 and _is_money(following[2]):  # "2 Mio. Euro"
        number.end += 1
    return True


def _is_letter_scale(text: str, number: Number, found: regex.Match[str]) -> bool | None:
    """None if the text leaves it open. 5m is a length, a time or five million."""
    gap, word = found.groups()
    lower, following = word.lower(), _AFTER.match(text, found.end())
    is_money = bool(number.currency or (following and len(following[1]) == 1 and _is_money(following[2])))
    # After a price, a capital is often a tax code.
    is_price = bool(_TWO_DECIMALS.search(number.figures)) and word[0].isupper()
    if text[found.end() : found.end() + 1].isdigit() and lower != "m":
        return False
    if lower in ("cr", "l"):
        is_scale = number.currency in _RUPEES and not is_price and "," not in number.figures
        return is_scale or (None if number.currency in _RUPEES and word != "CR" else False)
    if lower == "grand":
        return None if word == lower else False
    if lower == "t" and (gap or not is_money):
        return False
    if is_money:
        return None if is_price and (gap or lower == "t") else True
    if lower == "k":
        return True if word == "k" or not gap else None
    is_unit = word in ("mm", "mi") or (word == "m" and (gap or _METRES.match(text, found.end())))
    return False if is_unit or (gap and lower != "m" and is_price) else None


def _is_money(word: str) -> bool:
    return ((len(word) > 1 or not word.isalpha()) and _is_currency(word)) or word.lower() in _CURRENCY_NAMES


@lru_cache(4096)
def _scaled_currency(word: str) -> int:
    """The power of ten in "k€", "TEUR" or "mkr", and else 0."""
    for prefix, power in _SCALED_CURRENCY.items():
        if word.startswith(prefix) and word[len(prefix) :] in ("€", "$", "£", "kr", *_COMMON_CODES):
            return power if word != "K$" else 3
    return 0


_COMMON_CODES = word_set("EUR USD GBP CHF SEK NOK DKK PLN CZK")


def _scale(number: Number, power: int) -> None:
    number.power += power
    number.multiply(10**power)


def _read_unit(text: str, number: Number, found: regex.Match[str]) -> None:
    gap, word = found.groups()
    lower, end = word.lower(), found.end()
    if _LIKE_A_SCALE.match(lower):
        number.end = end
        number.question(_MAY_BE_SCALED)
    if gap == "-":
        if number.figures and not ((lower in _UNITS and len(lower) > 2) or len(lower) > 3):
            number.question(IN_A_CODE)
    elif word in ("CR", "DR", "Cr", "Dr", "cr", "dr") and "\n" not in gap:
        number.end = end
        number.may_multiply(-1, "a credit or a debit may be negative")
    elif (len(gap) > 1 and number.figures) or gap == "\n":
        pass
    elif power := _scaled_currency(word):
        number.end, number.currency = end, word
        _scale(number, power)
    elif word in "%％‰":
        number.end = end
    elif (_is_currency(word) and _is_money(word)) or word in "円元원":
        if not gap or not _starts_a_number(text, end):
            number.end, number.currency = end, number.currency or word
            if text[end : end + 1] in ("-", " ") and not number.power:
                _read_mark_after_currency(text, number)
    elif not gap and number.figures:
        number.end = end
        if not (lower in _UNITS or word == "m" or (len(word) > 3 and word[1:].islower())) or (
            text[end : end + 1].isdigit() and not _METRES.match(text, end)
        ):
            number.question(IN_A_CODE)
    number.unit = lower
    if gap != "-" and text[end + 1 : end + 2] in "aeyu" and (half := AND_A_HALF.match(text, end)):
        number.end = half.end()  # "two years and a half"
        number.question(NOT_READ)


def _starts_a_number(text: str, at: int) -> bool:
    return text[at : at + 3].lstrip(" -")[:1].isdigit()


def _read_mark_after_currency(text: str, number: Number) -> None:
    if found := re.compile(r"-(?!\S)| (?:CR|DR)\b").match(text, number.end):
        number.end = found.end()
        number.may_multiply(-1, _MAY_BE_NEGATIVE)
