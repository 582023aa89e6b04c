"""How the names of people, places and companies are written."""

import re

from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.locales import countries

COMPANY_FORM = (
    r"\b(?i:inc|incorporated|corp|corporation(?:\sof\s\w+)?|limited(?:\spartnership|\sliability\scompany)?"
    r"|ltd|plc|llc|llp|lp|ulc|pllc|ag|gmbh|co|pty|pte|pvt|sdn|bhd|kg|oy|sarl|srl|a/s|l\.l\.c|l\.l\.p|l\.p"
    r"|n\.a|p\.c|s\.a\.s|s\.a(?:\.?\sde\sc\.v)?|s\.p\.a|s\.r\.l|s\.l|b\.v|n\.v|k\.k)\b"
)
# What follows a name, often after a comma, and is no name of its own.
SUFFIX = rf"(?:{COMPANY_FORM}|\b(?:(?i:jr|sr|esq|ph\.\s?d)|M\.\s?D|D\.D\.S|PhD|CPA|III)\b)"
# These have a capital where they start a sentence or a part of a contract.
NOT_A_NAME = (
    r"(?i:whereas|recitals?|witnesseth|preamble|now|therefore|however|accordingly|and|or|between|among|each"
    r"|either|both|this|these|such|its|hereinafter|ladies|gentlemen|dated|parties"
    r"|party(?! [A-Z]\b))\b(?![-'’])"
)

_GAP = r"(?:[^\S\n]+|[^\S\n]*\n[^\S\n]*)"  # no blank line
# A full stop is part of an initial, of "St." and of "Co.". After a longer word it ends the sentence.
_LETTERS = r"(?:[\w&'’/@!+-]|\.(?=\w)){0,40}(?:(?<!\w{4})\.|(?<=Bros)\.)?"
_DATE = rf"\w{{3,9}}\.?{_GAP}\d{{1,2}},{_GAP}\d{{4}}\b"  # whose month has a capital too
_WORD = (
    rf"(?!{NOT_A_NAME}|{_DATE})(?:\d{{1,3}}|[a-z]{{1,2}}-?)?[A-ZÀ-ÖØ-ÞĀ-ŽΑ-ΩЁ-Я]{_LETTERS}"  # 3M and eBay too
)
_INSIDE = rf"(?:(?:of(?: the)?|for|de|du|van|von|der|&|\([A-Z][\w. ]{{1,20}}\)){_GAP})?"
_SUFFIXES = rf"(?:,?{_GAP}(?:&{_GAP})?(?![a-z]){SUFFIX}\.?){{1,5}}"
# A company's name ends with its legal form, and may start as it likes.
NAME = re.compile(
    rf"(?<!\w)(?:the{_GAP})?(?:(?:{_WORD}|[a-z]{{0,20}}(?:\d|[.-]\w){_LETTERS})(?:{_GAP}{_INSIDE}(?:{_WORD}|\d+)){{0,9}}?"
    rf"(?:{_GAP}\([A-Z][\w. ]{{1,20}}\))?{_SUFFIXES}"
    rf"|{_WORD}(?:{_GAP}{_INSIDE}{_WORD}){{0,9}}(?:{_GAP}\d{{1,4}}\b(?!{_GAP}\w))?)"
)

_COMPANY = re.compile(rf"\s(?:{COMPANY_FORM}|Company|COMPANY)\.?\Z")
_ABBREVIATED = re.compile(r"(?i)\b(?:inc|corp|ltd|co|jr|sr|esq|bhd|\w{1,2}\.\w)\.\Z")


def name_at(text: str, start: int, limit: int) -> Span | None:
    name = NAME.match(text, start, limit)
    return name and without_full_stop(text, Span(*name.span()))


def is_company(text: str, name: Span) -> bool:
    words = text[slice(*name)]
    return bool(_COMPANY.search(words)) and words.lower() != "the company"


def is_one_name(text: str, first: Span, second: Span) -> bool:
    """As are "Trinidad and Tobago" and "Keefe, Bruyette & Woods"."""
    if text[first.end : second.start] == ", " and " " not in text[slice(*first)]:
        return " & " in text[slice(*second)] and is_company(text, second)
    return text[first.start : second.end].replace(" and ", " & ") in countries()


def without_full_stop(text: str, span: Span) -> Span:
    """The one that ends "Ltd." stays."""
    if not text.endswith(".", *span) or _ABBREVIATED.search(text, max(span.start, span.end - 6), span.end):
        return span
    return Span(span.start, span.end - 1)
