"""Words and letters that multiply a number: "million", "Mio.", "lakh", "万", "k"."""

import re
from functools import lru_cache

import regex

from spanmill.reader.values.locales import LETTER, scales, word_set
from spanmill.reader.values.numbers.money import is_money
from spanmill.reader.values.numbers.number import MAY_BE_SCALED, Number

# The gap after a number, and the word or sign that follows it.
NEXT_WORD = regex.compile(
    r"([^\S\n]{0,80}+\n?[^\S\n]{0,80}+|-)"
    rf"(\p{{Sc}}(?:US|CA|AU)?|{LETTER}{{1,40}}\p{{Sc}}?|[%％‰十百千万萬億亿兆천만억조円元원])"
)
SPACES = ("", " ", "\u00a0", "\u202f")


def _by_word(words_by_power: dict[int, str]) -> dict[str, int]:
    return {word: power for power, words in words_by_power.items() for word in words.split()}


# Beside those of CLDR.
_WORDS = _by_word(
    {
        1: "十",
        2: "hundred 百",
        3: "tsd nghìn 千 천",
        4: "万 萬 만",
        5: "lakh lakhs lac lacs",
        6: "triệu",
        7: "crore crores करोड़",
        8: "億 亿 억",
        9: "bn mds tỷ",
        12: "trn 兆 조",
        15: "quadrillion",
    }
)
# These have other meanings too: 5m is a length, a time or five million.
_LETTERS = _by_word({3: "k rb grand", 5: "l", 6: "m mm mn mi mill jt", 7: "cr", 9: "b bi md", 12: "t tn"})
_ENGLISH_WORDS = word_set("bin mie bill bio mia tis tri")  # that are scales in other languages
_DECIMAL_COMMA = re.compile(r",\d\d?\Z")
_RUPEES = word_set("₹ ₨ Rs RS INR")
METRES = re.compile(r"[²³23]\b|/s| (?:long|high|wide|deep|tall|away|above|below|[x×])\b")


@lru_cache(8192)
def powers_of(word: str, language: str | None) -> tuple[int, ...]:
    """Those of ten that this word, in lower case, may stand for. A German "Billion" is a million million."""
    if power := _WORDS.get(word) or _LETTERS.get(word):
        return (power,)
    if word == "bln" and language in ("en", None):  # in Dutch and Polish it is a million million
        return (9,) if language else (9, 12)
    if word in ("billions", "trillions") and language != "fr":
        word = word.removesuffix("s")
    by_language = scales("long").get(word, {}) | (scales("short").get(word, {}) if len(word) > 2 else {})
    if power := by_language.get(language or "en"):
        return (power,)
    return tuple(sorted(set(by_language.values())))


def read_scale(text: str, number: Number, found: regex.Match[str], language: str | None) -> bool:
    """Returns whether the word that was found is a scale, or may be one."""
    gap, word = found.groups()
    powers = powers_of(word.lower(), language)
    if not powers or number.power > min(powers[-1], 12):
        return False
    following = NEXT_WORD.match(text, found.end() + text.startswith(". ", found.end()))
    next_word = following[2] if following and following[1] in SPACES else ""
    before_money = is_money(next_word)
    if (
        word == "mil"
        and language != "en"
        and (next_word.startswith("mil") or (next_word.islower() and before_money))
    ):
        powers = (3,)  # Spanish or Portuguese; the Czech million has a full stop

    is_billion = word[0] in "bB" and powers == (9,) and language in ("en", None)
    if is_billion and _DECIMAL_COMMA.search(number.figures):
        powers = (9, 12)  # "2,5 Billion" is not English

    is_scale: bool | None  # None if the text leaves it open
    if word.lower() in _LETTERS:
        is_scale = gap in SPACES and _is_scale_letter(text, number, found, before_money)
    elif word.lower() in _ENGLISH_WORDS and language in ("en", None) and not before_money:
        is_scale = False if word.lower() == "bill" else None
    elif gap not in SPACES and number.figures and not word.islower():  # it may start a column or a line
        is_scale = None if len(word) > 3 else False
    else:
        is_scale = True if len(powers) == 1 else None
    if is_scale is False:
        return False

    number.end = (
        following.start() if following and before_money and len(word) < 5 else found.end()
    )  # "Mio. €"
    if is_scale:
        number.scale(powers[0])
    else:
        number.meanings = tuple(each.scaleb(power) for power in (0, *powers) for each in number.meanings)
        number.question(MAY_BE_SCALED)
    return True


def _is_scale_letter(text: str, number: Number, found: regex.Match[str], before_money: bool) -> bool | None:
    gap, word = found.groups()
    letters, is_amount = word.lower(), bool(number.currency) or before_money
    may_be_tax_code = number.looks_like_a_price and word[0].isupper()
    if letters == "grand":
        return None if word.islower() else False
    if not number.figures or (text[found.end() : found.end() + 1].isdigit() and word != "M"):
        return False
    if letters in ("cr", "l"):  # crore and lakh, or a credit and litres
        if number.currency not in _RUPEES or word == "CR":
            return None if word in ("L", "Cr") and not gap else False
        return None if may_be_tax_code or "," in number.figures else True
    if letters == "t" and (gap or (word == "t" and not is_amount)):
        return False
    if is_amount:
        may_be_a_name = gap and word in ("MD", "MI", "MN", "TN", "Mill")  # Maryland, Mill Road
        return None if may_be_a_name or (may_be_tax_code and (gap or letters == "t")) else True
    if letters == "k":
        return True if word == "k" or not gap else None
    is_length = word in ("mm", "mi") or (word == "m" and (gap or METRES.match(text, found.end())))
    return False if is_length or (gap and may_be_tax_code and letters != "m") else None
