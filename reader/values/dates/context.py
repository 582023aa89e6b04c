"""The words beside a date that make it stand for another day, as in "30 days after 1 May 2025"."""

import re
from datetime import date

import regex

from spanmill.reader.values.excerpt import Parsed, Span

COUNTED_FROM = "the text counts from one date to another"

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_PERIOD = (
    rf"(?:(?:day|week|fortnight|month|quarter|year|hour|{'|'.join(_WEEKDAYS)})s?['’]?"
    r"|\p{L}*tage?n?|wochen?|monate?n?|jahre?n?|jours?|semaines?|mois|ans?|d[ií]as?|semanas?|mes(?:es|i|e)?"
    r"|a[ñn]os?|giorn[oi]|settiman[ae]|ann[oi]|\p{L}*dagen|weken|maanden|jaar|dagar|dager|dage|dni|дн(?:я|ей))"
)
_FROM = (
    r"after|before|from|following|preceding|prior\s+to|past|beyond|ahead\s+of|in\s+advance\s+of|subsequent\s+to"
    r"|(?:later|earlier)\s+than|nach|vor|ab|après|avant|suivant|à\s+(?:compter|partir)|después|antes|desde"
    r"|a\s+(?:partir|contar)|siguientes?|tras|após|depois|dopo|prima|dal|na|voor|vanaf|efter|etter|före|od|po"
    r"|после|до|с"
)
_OFFSET = (
    rf"\b(?:{_PERIOD}\)?\s+(?:\p{{L}}+\s+)?(?<!\b(?:or|and|period|term|ended|commencing|starting|beginning)\s+)(?:{_FROM})"
    rf"|(?:days|weeks|months|years|anniversary|eve)\s+of|veille|lendemain)\b"
)
_ARTICLE = r"(?:the|dem|den|le|du|del?|al?|el|il|do|day|of)"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)}),? (?:the )?"
# Patterns with (?r) are matched backwards, from where the date starts.
_OFFSET_BEFORE = regex.compile(rf"(?ri){_OFFSET}(?:\s+{_ARTICLE}){{0,2}}[,:]?\s+(?:{_WEEKDAY})?")
_WEEKDAY_BEFORE = regex.compile(rf"(?ri)\b{_WEEKDAY}")
_OFFSET_AFTER = regex.compile(
    rf"(?i),?\s?(?:\+|plus|minus|less)\s?(?:[\w()-]+\s){{1,3}}{_PERIOD}\b|(?:から|の|起|[之以]?[后後前]的?|より|로?부터\s?)\d+"
)
_ERA = re.compile(r" (?:B\.?C\.?E?|A\.?H|v\. ?Chr|av\. J|a\. ?C)\b")
_ANY_OFFSET = regex.compile(rf"(?i){_OFFSET}")
_REACH = 80  # characters


def doubt_around(text: str, found: Parsed) -> str | None:
    start, end = found.span
    floor = max(0, start - _REACH)
    if _OFFSET_AFTER.match(text, end, end + _REACH):
        return COUNTED_FROM
    if _ERA.match(text, end):
        return "the year is of another era"
    if _OFFSET_BEFORE.match(text, floor, start):
        return COUNTED_FROM
    if named := _WEEKDAY_BEFORE.match(text, floor, start):
        weekday = _WEEKDAYS[date.fromisoformat(found.values[0]).weekday()]
        return None if named["weekday"].lower() == weekday else "the date is not on the weekday that it names"
    return None


def counts_from_a_date(text: str, within: Span) -> bool:
    """As "30 days after delivery" does."""
    return bool(_ANY_OFFSET.search(text, *within))
