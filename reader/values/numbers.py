"""Finding numbers in text, in figures or in English words. One that reads two ways has no value."""

import re
import sys
from collections.abc import Iterator
from decimal import Decimal

import regex
from text_to_num import alpha2digit

from spanmill.reader.values.excerpt import Parsed, Span

_POWERS = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_SHORT_POWERS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9}  # only of money: 5m is a length

_MINUS = r"(?:(?<![\w)%])[-−–]|\bminus\s)"
_CURRENCY = r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|CAD|AUD|INR|SEK|NOK|DKK|PLN)"
_IN_FIGURES = regex.compile(
    rf"(?P<minus>{_MINUS})?(?:(?P<currency>{_CURRENCY})\s*(?P<minus>[-−–])?|(?<![\p{{Latin}}\d]))"
    r"(?P<figures>\d{1,3}(?:[ '’\u00a0\u202f\u2009]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?P<exponent>[eE][-+]?\d{1,2}\b)?"
    rf"(?:\s*(?i:(?P<power>{'|'.join(_POWERS)})s?)\b|\s?(?i:(?P<short>{'|'.join(_SHORT_POWERS)}))\b)?"
    rf"(?:\s?(?:%|(?P<currency>{_CURRENCY})(?!\s*\d|\p{{L}})))?"
    r"(?P<fraction>\s?[\p{No}万萬億亿千百])?"
)
_WORDS = re.compile(r"[A-Za-z]+")
_JOINERS = ("and", "point")
_FRACTION = re.compile(
    r"[\s-]+(?:and\s+(?:a|one)[\s-]+)?(?:half|halves|thirds?|quarters?|fifths?|dozen)\b", re.I
)
_REPEATS = re.compile(r"[\sA-Za-z%./]{0,30}\(\s*")  # between "ten dollars" and "($10)"

# Forms that only one convention writes. A lone 7.2 is not among them: it numbers a clause in any country.
_SHOWS = {
    ".": re.compile(r"\d,\d{3}(?:,\d{3}|\.\d)"),
    ",": re.compile(r"\d\.\d{3}(?:\.\d{3}|,\d)|\d,\d\d(?![\d,])"),
}
_ENGLISH = re.compile(r"\b(?:the|and|with|was|are|shall|for)\b", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}(?:\D\d{2,3})*\D\d{3}|\d*")  # India groups by twos


def find_numbers(text: str, decimal_mark: str | None) -> list[Parsed]:
    """In the order of the text."""
    figures = [_in_figures(match, decimal_mark) for match in _IN_FIGURES.finditer(text)]
    words = [each for each in _in_words(text) if not any(each.span.overlaps(other.span) for other in figures)]
    found: list[Parsed] = []
    for each in sorted(figures + words):
        start, end = each.span
        in_brackets = text[start - 1 : start] == "(" and text[end : end + 1] == ")"
        if (
            in_brackets
            and found
            and found[-1] in words
            and _REPEATS.fullmatch(text, found[-1].span.end, start)
        ):
            found[-1] = _with_repeat(found[-1], each)
        elif in_brackets and each.value and not each.value.startswith("-"):
            doubt = "brackets may mean that the number is negative"
            found.append(Parsed(Span(start - 1, end + 1), (each.value, f"-{each.value}"), doubt))
        else:
            found.append(each)
    return found


def _with_repeat(words: Parsed, figures: Parsed) -> Parsed:
    """As contracts write them: ninety (90)."""
    span = Span(words.span.start, figures.span.end + 1)
    if words.value and words.value not in figures.values:
        return Parsed(span, (words.value, *figures.values), "the words and the figures differ")
    return (words if words.value else figures)._replace(span=span)


def _in_figures(match: regex.Match[str], decimal_mark: str | None) -> Parsed:
    span, figures, currency = Span(*match.span()), match["figures"], match["currency"]
    power = _POWERS.get((match["power"] or "").lower(), 0) + int((match["exponent"] or "e0")[1:])
    power += _SHORT_POWERS[match["short"].lower()] if match["short"] and currency else 0
    readings = {}
    for mark in ".,":
        whole, _, decimals = figures.partition(mark)
        grouped = _GROUPED.fullmatch(whole) and (whole.isdigit() or not whole.startswith("0"))
        if grouped and (decimals.isdigit() or mark not in figures):
            digits = "".join(filter(str.isdigit, whole))
            readings[mark] = Decimal(f"{'-' if match['minus'] else ''}{digits}.{decimals}E{power}")
    if not readings or match["fraction"]:
        return Parsed(span, (), "the number is in a form that is not read")
    if len(set(readings.values())) > 1:
        if shown := decimal_mark or _mark_shown(match.string, figures, currency):
            return _parsed(span, readings[shown])
        values = tuple(map(_plain, readings.values()))
        return Parsed(span, values, "the mark may start decimals or thousands; set decimal_mark")
    return _parsed(span, next(iter(readings.values())))


def _mark_shown(text: str, figures: str, currency: str | None) -> str | None:
    shown = [mark for mark, form in _SHOWS.items() if form.search(text)]
    if shown:
        return shown[0] if len(shown) == 1 else None
    # English text has no decimal comma, but its writer may have kept a continental 1.250.
    return "." if currency in ("$", "US$", "£") or ("," in figures and _ENGLISH.search(text)) else None


def _in_words(text: str) -> Iterator[Parsed]:
    words, first = list(_WORDS.finditer(text)), 0
    while first < len(words):
        number, last = None, first
        for at in range(first, len(words)):
            spelt = " ".join(text[words[first].start() : words[at].end()].lower().split())
            if (digits := alpha2digit(spelt, "en", 0)).replace(".", "", 1).isdigit():
                number, last = Decimal(digits), at
            elif number is None or words[at][0].lower() not in _JOINERS:
                break
        if number is not None:
            span = Span(words[first].start(), words[last].end())
            if fraction := _FRACTION.match(text, span.end):
                yield Parsed(Span(span.start, fraction.end()), (), "the number is in a form that is not read")
                last += len(_WORDS.findall(fraction[0]))
            else:
                yield _parsed(span, number)
        first = last + 1


def _parsed(span: Span, number: Decimal) -> Parsed:
    if (
        len("".join(map(str, number.as_tuple().digits)).strip("0")) > sys.float_info.dig
        or number.adjusted() > 99
    ):
        return Parsed(span, (), "the number has more digits than a double holds")
    return Parsed(span, (_plain(number),))


def _plain(number: Decimal) -> str:
    return format(number.normalize() + 0, "f")  # the sum makes minus zero plain zero
