"""Numbers that stand together: "ninety (90)", "10 to 20", "3万5千", "2 hours 30 minutes"."""

import re
from itertools import pairwise

import regex

from spanmill.reader.values.locales import word_set
from spanmill.reader.values.numbers.money import is_money
from spanmill.reader.values.numbers.number import MAY_BE_TWO, NOT_READ, Number

_STATED_SCALE_REACH = 300  # characters after "(in thousands)"
_NEAR = 40  # characters between two numbers that may bear on each other

_AND = "and|und|et|y|e|en|och|og|и"
_WORD = r"[^\W\d]+"
_UNIT_WORDS = re.compile(r"[-\s]*(?:(?:[^\W\d]|\.)+\s*){0,3}+")  # "ten| US dollars |($10)"
_OPENS = re.compile(rf"(?i)\s*(?:{_WORD}\s*)?\(\s*(?:(?:in words|in Worten):?\s)?(?:{_WORD} )?")
_CLOSES = re.compile(r"[^()\d\n]{0,30}\)")
_RANGE = re.compile(
    rf"(?i)(?:\s{_WORD}(?=\s))??(?: ?(?P<dash>[-‐‑‒–—~〜～至到]) ?"
    rf"|\s(?:to|through|or|bis|oder|à|ou|a|o|tot|till|до|(?P<and>{_AND}))\s)"
)
# Patterns with (?r) are matched backwards, from where the first number starts.
_BETWEEN = regex.compile(r"(?ri)\b(?:between|zwischen|entre|tra|fra|tussen|mellan|между)\s")
_CHANGE = regex.compile(
    r"(?ri)\b(?:(?:ros|ris|fell|fall|gr[eo]w|increas|decreas|reduc|rais|lower|drop|cut|chang|climb|declin|jump"
    r"|went|up|down|extend|shorten|amend|stieg|sank|pass[ée]|aument|subi)\w*\s(?:\S+\s){0,5}(?:from|von|de)|by)\s"
)
_LISTED = re.compile(rf",? (?:{_AND}|or|&) ")
_SHORT_LIST = re.compile(r"\d\d?,\d\d?")
_BREAKS = (". ", ", ", " .", " ,", " ", "\n")
_UNIT_AND = re.compile(rf"(?i)(?:[-\s]?(?:{_WORD}\.?|['’′°]))?,?\s?(?:(?:{_AND}|con|avec)\s)?")
# Units, with the smaller ones that may follow them in one measure.
_MEASURES = {
    "year years yr yrs jahr jahre an ans año años": "month months days monate mois meses",
    "month months week weeks": "day days",
    "day days": "hour hours",
    "hour hours hr hrs h stunde stunden heure heures horas": "minute minutes min mins m minuten minutos",
    "minute minutes min": "second seconds sec s",
    "foot feet ft": "inch inches in",
    "pound pounds lb lbs stone st": "ounce ounces oz lb lbs pounds",
    "kg m metres meters": "g cm",
}
_SMALLER = {large: word_set(small) for units, small in _MEASURES.items() for large in units.split()}
_CENTS = word_set("cent cents pence centimes centavos céntimos centesimi paise sen rappen")
_STATED_SCALE = regex.compile(
    r"(?i)\((?:[^()\n]{0,30} )?"
    r"(?:(?:\p{Sc}|USD|EUR|GBP|RM|Rs\.?) ?(?:in )?(?:['’]?000s?|k|m|mn|mm|bn)|['’]000s?|000s|TEUR"
    r"|(?<=\(|(?:\b(?:in|USD|EUR|GBP|RM|Rs\.?)|\p{Sc}) )(?:thousands|[mb]illions|lakhs|crores|Mio\.?|Tsd\.?))"
    r"(?:[ ,][^()\n]{0,60})?\)"
)


def read_together(text: str, numbers: list[Number]) -> list[Number]:
    """Join those that are one number, and question those that depend on each other."""
    joined: list[Number] = []
    for number in numbers:
        last = joined[-1] if joined and _is_near(text, joined[-1], number) else None
        if not (last and (_join_repeat(text, last, number) or _join_sum(text, last, number))):
            joined.append(number)
    for number in joined:
        if number.in_brackets and number.figures:
            number.may_multiply(-1, "brackets may mean that the number is negative")
    for first, second in pairwise(joined):
        if _is_near(text, first, second):
            _question_pair(text, first, second)
    _question_stated_scales(text, joined)
    return joined


def _is_near(text: str, first: Number, second: Number) -> bool:
    """Figures in different columns are not."""
    if second.start - first.end > _NEAR or not (first.meanings and second.meanings):
        return False
    return not (first.figures and second.figures and "  " in text[first.end : second.start])


def _join_repeat(text: str, first: Number, second: Number) -> bool:
    """As contracts write them: "ninety (90)", or "$10 (ten dollars)"."""
    if bool(first.figures) == bool(second.figures):
        return False
    words, figures = (second, first) if first.figures else (first, second)
    between, agree = text[first.end : second.start], words.meanings[0] in figures.meanings
    closing = _CLOSES.match(text, second.end) if _OPENS.fullmatch(between) else None
    if second.in_brackets and _UNIT_WORDS.fullmatch(between) and (agree or len(between.split()) < 2):
        first.end = second.end
    elif closing and (agree or is_money(second.unit) or not between.strip("( ")):
        first.end = closing.end()
    else:
        return False
    if agree:  # the words settle what the figures leave open
        first.meanings, first.doubt = words.meanings, words.doubt
    else:
        first.meanings, first.doubt = words.meanings + figures.meanings, "the words and the figures differ"
    first.figures, first.unit = figures.figures, second.unit or first.unit
    return True


def _join_sum(text: str, first: Number, second: Number) -> bool:
    """As in "1億2000万", "1 lakh 50 thousand" and "five dollars and fifty cents"."""
    between, part = text[first.end : second.start], second.meanings[0]
    if first.doubt or second.doubt or second.in_brackets or part < 0:
        return False
    if first.power and part < 10**first.power and (not between or (second.power and between == " ")):
        first.power, first.end = second.power, second.end
    elif second.unit in _CENTS and part < 100 and _is_whole_money(first) and _UNIT_AND.fullmatch(between):
        part, first.end = part / 100, second.end
        if text[second.end : second.end + 20].lower().startswith(f" {second.unit}"):
            first.end += 1 + len(second.unit)
    else:
        return False
    first.add(part)
    first.unit = second.unit
    return True


def _is_whole_money(number: Number) -> bool:
    is_whole = number.meanings[0] == number.meanings[0].to_integral()
    return is_whole and bool(number.currency or is_money(number.unit))


def _question_pair(text: str, first: Number, second: Number) -> None:
    between = text[first.end : second.start]
    link, doubt = _RANGE.fullmatch(between), None
    if not between or (first.power and between == " " and not first.currency and not second.currency):
        doubt = NOT_READ  # "12€50", "2 million 500"
    elif link and _is_range(text, first, second, link):
        doubt = "the number is one end of a range"
    elif between in _BREAKS and _is_broken(first, second, between):
        doubt = MAY_BE_TWO
    elif _is_one_measure(first, second, between):
        doubt = "the measure is in more than one unit"
    elif link or _LISTED.fullmatch(between):
        if second.power and not first.power and first.meanings[0] < 1000 and first.unit != "%":
            # "from 2 to 3 million"
            first.question("the scale of the next number may be this one's too")
        elif _SHORT_LIST.fullmatch(first.figures) and not first.currency and second.figures.isdigit():
            first.question(MAY_BE_TWO)  # "items 10,11 and 12"
    if doubt:
        first.question(doubt)
        second.question(doubt)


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


def _is_broken(first: Number, second: Number, between: str) -> bool:
    """A scan or a line's end may break a number: "$1, 200", "9. 00"."""
    if not (first.figures and second.figures) or first.power or second.currency:
        return False
    digits = len(re.split(r"\D", second.figures)[0])
    if (second.figures.startswith("00") and digits <= 3) or between in (" .", " ,"):
        return True
    return bool(first.currency) and "." not in first.figures and (between, digits) in ((", ", 3), (". ", 2))


def _is_one_measure(first: Number, second: Number, between: str) -> bool:
    is_smaller = second.unit in _SMALLER.get(first.unit, ()) or between.strip() in ("'", "’", "′", "°")
    return is_smaller and bool(_UNIT_AND.fullmatch(between))


def _question_stated_scales(text: str, numbers: list[Number]) -> None:
    """A heading such as "(in thousands)" may apply to the numbers after it, and to the one before it."""
    headings = _STATED_SCALE.finditer(text)
    heading = next(headings, None)
    for number in numbers:
        while heading and heading.end() + _STATED_SCALE_REACH < number.start:
            heading = next(headings, None)
        if not heading:
            return
        if heading.start() <= number.end + 1 and not number.power and number.unit != "%":
            number.question("a heading states a scale that may apply")
