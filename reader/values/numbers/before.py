"""What stands before a number: its sign, its currency, a bracket, or words such as "half of"."""

import regex

from spanmill.reader.values.locales import LETTER, currencies, word_set
from spanmill.reader.values.numbers.money import is_currency, scale_of_currency
from spanmill.reader.values.numbers.number import A_LIMIT, DASHES, IN_A_CODE, MAY_BE_NEGATIVE, Number

_LIMITS = "±<>≤≥"
_SIGNS = frozenset(f"{DASHES}{_LIMITS}△▲")  # Japanese accounts mark a loss with a triangle
_REACH = 40  # characters

# Patterns with (?r) are matched backwards, from where the number starts.
_WORD = regex.compile(
    rf"(?r)(?:(?P<word>[A-Z]{{0,3}}\p{{Sc}}|\bS/\.?)[^\S\n]*|(?P<word>{LETTER}+)\.?[^\S\n]?)\(?"
)
_AFTER_A_LABEL = regex.compile(r"(?r)(?:[:=]|\S  |\b(?:is|was|of)) *")
_PART_OF = regex.compile(
    r"(?ri)\b(?:(?:half|(?:a|one|two|three|four)[-\s](?:third|quarter|fifth|tenth)s?|fraction|root)\sof"
    r"|half|twice|double|triple|Hälfte\svon|moitié\sde|mitad\sde)\s(?:the\s)?"
)
_ENDS_A_PART = word_set("of half twice double triple the von de")
_SUBTRACTS = regex.compile(r"(?r)[\d%]\s")
_PLUS_OR = regex.compile(r"(?ri)plus(?:\sor\s|/)")


def read_before(text: str, number: Number, floor: int) -> None:
    """Grow the number over it. What is before `floor` belongs to another number."""
    first_digit = number.start
    sign = _take_sign(text, number, floor)
    found = _WORD.match(text, max(floor, number.start - _REACH), number.start)
    if found and _is_its_currency(found, number, sign):
        number.start, number.currency = found.start(), found["word"]
        if power := scale_of_currency(number.currency):
            number.scale(power)
        sign = sign or _take_sign(text, number, floor)
        found = _WORD.match(text, max(floor, number.start - _REACH), number.start)
    elif found and found.end("word") == number.start:
        number.question(IN_A_CODE)
        return
    if found:
        sign = _read_word(text, number, found) or sign
    if sign:
        _read_sign(text, number, sign)
    bracket = text.find("(", max(floor, number.start - 1), first_digit)
    number.in_brackets = bracket >= 0


def _is_its_currency(found: regex.Match[str], number: Number, sign: str) -> bool:
    word = found["word"]
    if is_currency(word) or word.startswith("S/") or scale_of_currency(word):
        return True
    # "R500" and "P1,200" are money, but "Q1" and "F-16" are not.
    is_amount = word == "R" or (found[0] == word and not number.figures.isdigit())
    return word in currencies() and is_amount and not sign


def _read_word(text: str, number: Number, found: regex.Match[str]) -> str:
    """Returns the sign that it stands for, if any."""
    word = found["word"].lower()
    if word in _ENDS_A_PART and _PART_OF.match(text, 0, number.start):
        number.question("the text gives a part or a multiple of the number")
    elif word in ("minus", "negative") and not _SUBTRACTS.match(text, 0, found.start()):
        number.start = found.start()
        return "±" if _PLUS_OR.match(text, 0, found.start()) else "−"
    return ""


def _take_sign(text: str, number: Number, floor: int) -> str:
    """With any space after it."""
    at = number.start - 1
    if at > floor and text[at] == " ":
        at -= 1
    if at < floor or text[at] not in _SIGNS:
        return ""
    sign, before = text[at : number.start], text[at - 1] if at else "\n"
    if sign[0] == ">" and before in "\n>-=":  # a quoted email, or an arrow
        return ""
    if sign[0] in DASHES and (0 < at == floor or before in DASHES):  # a range, or a ruled line
        return ""
    if sign[0] in DASHES and sign[0] != "−" and sign[1:] and not _is_where_a_sign_goes(text, at):
        return ""  # a bullet, or a dash in a sentence
    number.start = at
    return sign


def _is_where_a_sign_goes(text: str, at: int) -> bool:
    word = _WORD.match(text, max(0, at - _REACH), at)
    return bool(_AFTER_A_LABEL.match(text, 0, at) or (word and is_currency(word["word"])))


def _read_sign(text: str, number: Number, sign: str) -> None:
    after_colon = text[number.start - 1 : number.start] == ":"  # Indian forms write "Total:-500"
    if sign[0] in _LIMITS:
        number.question(A_LIMIT)
    elif sign[0] == "−" or (sign in DASHES and not after_colon):
        number.multiply(-1)
    else:
        number.may_multiply(-1, MAY_BE_NEGATIVE)
