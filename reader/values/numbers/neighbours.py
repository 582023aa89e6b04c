"""Numbers that stand together: "ninety (90)", "10 to 20", "3万5千", "2 hours 30 minutes"."""

import re
from itertools import pairwise

import regex

from spanmill.reader.values.locales import word_set
from spanmill.reader.values.numbers.number import NOT_READ, Number

_NEAR = 40  # characters between two numbers that may bear on each other
_REPEATS = re.compile(r"(?i)[-\s]*(?:(?:[^\W\d]|\.)+\s*){0,3}", re.ASCII)  # "ten | US dollars | ($10)"
_OPENS = re.compile(r"(?i)\s*(?:[^\W\d]+\s*)?\(\s*(?:(?:in words|say|in Worten):?\s)?(?:[^\W\d]+ )?")
_CLOSES = re.compile(r"[^()\d\n]{0,30}\)")
_AND = r"and|und|et|y|e|en|och|og|и"
_RANGE = re.compile(
    r"(?i)(?:\s[^\W\d]+(?=\s[^\W\d]))??"
    rf"(?: ?(?P<dash>[-‐‑‒–—~〜～至到]) ?"
    rf"|\s(?:to|through|or|bis|oder|à|ou|a|o|tot|till|до|(?P<and>{_AND}))\s)"
)
_BETWEEN = regex.compile(r"(?ri)\b(?:between|zwischen|entre|tra|fra|tussen|mellan|между)\s")
_CHANGE = regex.compile(
    r"(?ri)\b(?:(?:ros|ris|fell|fall|gr[eo]w|increas|decreas|reduc|rais|lower|drop|cut|chang|climb|declin|jump"
    r"|went|up|down|extend|shorten|amend|stieg|sank|pass[ée]|aument|subi)\w*\s(?:\S+\s){0,5}(?:from|von|de)|by)\s"
)
_LISTED = re.compile(rf",? (?:{_AND}|or|&) ")
_SPLIT = re.compile(r"[.,] | [.,]| |\n")
_ADDS = re.compile(rf",?\s?(?:(?:{_AND}|con|avec)\s)?", re.IGNORECASE)
_UNIT_AND = re.compile(rf"(?:[-\s]?(?:[^\W\d]+\.?|['’′°]))?{_ADDS.pattern}", re.IGNORECASE)
# Each unit with the smaller ones that may follow it in one measure.
_MEASURES = [
    ("year years yr yrs jahr jahre an ans año años", "month months days monate mois meses"),
    ("month months week weeks", "day days"),
    ("day days", "hour hours"),
    ("hour hours hr hrs h stunde stunden heure heures horas", "minute minutes min mins m minuten minutos"),
    ("minute minutes min", "second seconds sec s"),
    ("foot feet ft", "inch inches in"),
    ("pound pounds lb lbs stone st", "ounce ounces oz lb lbs pounds"),
    ("kg m metres meters", "g cm"),
]
_SMALLER = {(large, small) for each in _MEASURES for large in each[0].split() for small in each[1].split()}
_CENTS = word_set("cent cents pence centimes centavos céntimos centesimi paise sen rappen")
_STATED_SCALE = regex.compile(
    r"(?i)\((?:[^()\n]{0,30} )?(?:in )?"
    r"(?:(?:\p{Sc}|USD|EUR|GBP|RM|Rs\.?) ?(?:in )?['’]?(?:000s?|k|m|mn|mm|bn)"
    r"|['’]000s?|000s|(?<![a-z] |\d )(?:thousands|millions|billions|lakhs|crores|Mio\.?|Tsd\.?|TEUR))"
    r"(?:[ ,][^()\n]{0,60})?\)"
)
STATED_SCALE_REACH = 300  # characters after "(in thousands)"


def read_together(text: str, numbers: list[Number]) -> list[Number]:
    """Join those that are one number, and question those that depend on each other."""
    joined: list[Number] = []
    for number in numbers:
        if not (joined and _is_near(text, joined[-1], number) and _join(text, joined[-1], number)):
            joined.append(number)
    for number in joined:
        if number.in_brackets and number.figures:
            number.may_multiply(-1, "brackets may mean that the number is negative")
    for first, second in pairwise(joined):
        if _is_near(text, first, second) and (doubt := _shared_doubt(text, first, second)):
            first.question(doubt)
            second.question(doubt)
    _question_stated_scales(text, joined)
    return joined


def _is_near(text: str, first: Number, second: Number) -> bool:
    if second.start - first.end > _NEAR or not (first.meanings and second.meanings):
        return False
    return not (first.figures and second.figures and "  " in text[first.end : second.start])


def _join(text: str, first: Number, second: Number) -> bool:
    """Make the first number hold the second too, if they are one."""
    between = text[first.end : second.start]
    if bool(first.figures) != bool(second.figures) and (end := _end_of_repeat(text, first, second)):
        words, figures = (second, first) if first.figures else (first, second)
        if words.meanings[0] not in figures.meanings:
            first.meanings, first.doubt = (
                words.meanings + figures.meanings,
                "the words and the figures differ",
            )
        else:
            first.meanings, first.doubt = (
                words.meanings,
                words.doubt or (first.doubt if first.figures else None),
            )
        first.end, first.figures, first.unit = end, figures.figures, second.unit or first.unit
        return True
    if first.doubt or second.doubt or second.in_brackets or second.meanings[0] < 0:
        return False
    part = second.meanings[0]
    if first.power and part < 10**first.power and (not between or (second.power and between == " ")):
        first.power = second.power  # "1億2000万", "1 lakh 50 thousand"
    elif second.unit in _CENTS and first.unit not in _CENTS and part < 100 and _is_money_and(first, between):
        part, first.unit = part / 100, second.unit
    else:
        return False
    first.end, first.meanings = second.end, (first.meanings[0] + part.copy_sign(first.meanings[0]),)
    return True


def _is_money_and(first: Number, between: str) -> bool:
    return bool(first.meanings[0] % 1 == 0 and between.strip(", ") and _UNIT_AND.fullmatch(between)) and (
        bool(first.currency) or first.unit not in [*_AND.split("|"), "or", "to"]
    )


def _end_of_repeat(text: str, first: Number, second: Number) -> int | None:
    """As contracts write them: "ninety (90)", or "$10 (ten dollars)"."""
    between = text[first.end : second.start]
    if second.in_brackets and len(between.split()) <= 3 and not re.search(r"[^-\w\s.]|\d", between):
        is_alike = first.meanings[0] in second.meanings or len(between.split()) <= 1
        return second.end if is_alike else None
    closing = _CLOSES.match(text, second.end) if _OPENS.fullmatch(between) else None
    is_alike = bool(set(first.meanings) & set(second.meanings)) or (closing and second.unit in _MONEY)
    return closing.end() if closing and is_alike else None


_MONEY = word_set("dollars euros euro pounds only")


def _shared_doubt(text: str, first: Number, second: Number) -> str | None:
    between = text[first.end : second.start]
    if not between:
        return NOT_READ  # "12€50"
    if (link := _RANGE.fullmatch(between)) and _is_range(text, first, second, link):
        return "the number is one end of a range"
    if second.power and not first.power and (link or _LISTED.fullmatch(between)) and _lacks_scale(first):
        first.question("the scale of the next number may be this one's too")
    if _is_enumeration(first, second) and _LISTED.fullmatch(between):
        first.question("the figures may be one number or two")
    if _SPLIT.fullmatch(between) and first.figures and _is_split(first, second, between):
        return "the figures may be one number or two"
    is_measure = (first.unit, second.unit) in _SMALLER or between.strip() in ("'", "’", "′", "°")
    if is_measure and _UNIT_AND.fullmatch(between):
        return "the measure is in more than one unit"
    if first.power and between == " " and not second.currency and not first.currency:
        return NOT_READ  # "2 million 500"
    return None


def _is_range(text: str, first: Number, second: Number, link: re.Match[str]) -> bool:
    if link["and"]:
        return bool(_BETWEEN.match(text, 0, first.start))
    if link["dash"] and " " not in link[0]:
        return True
    if _CHANGE.match(text, max(0, first.start - 100), first.start):  # "rose from 5 to 10"
        return False
    has_own_currency = second.currency and not first.currency and not text[second.start].isdigit()
    has_own_unit = len(link[0].split()) > 1 and first.unit != second.unit
    return first.meanings[0] < second.meanings[0] and not has_own_currency and not has_own_unit


def _lacks_scale(number: Number) -> bool:
    return number.meanings[0] < 1000


def _is_enumeration(first: Number, second: Number) -> bool:
    """As in "items 10,11 and 12"."""
    return (
        bool(re.fullmatch(r"\d\d?,\d\d?", first.figures)) and not first.currency and second.figures.isdigit()
    )


def _is_split(first: Number, second: Number, between: str) -> bool:
    """A scan or a line's end may break a number: "$1, 200", "9. 00"."""
    if not first.figures[-1].isdigit() or first.power or second.currency:
        return False
    digits = len(re.split(r"\D", second.figures)[0])
    if (second.figures.startswith("00") and digits <= 3) or (between[0] == " " and between != " "):
        return True
    has_decimals = "." in first.figures
    return bool(first.currency) and not has_decimals and (between, digits) in ((", ", 3), (". ", 2))


def _question_stated_scales(text: str, numbers: list[Number]) -> None:
    """A heading such as "(in thousands)" may apply to the numbers after it, and to the one before it."""
    headings = _STATED_SCALE.finditer(text)
    heading = next(headings, None)
    for number in numbers if heading else ():
        while heading and heading.end() + STATED_SCALE_REACH < number.start:
            heading = next(headings, None)
        if heading and heading.start() <= number.end + 1 and not number.power and number.unit != "%":
            number.question("a heading states a scale that may apply")
