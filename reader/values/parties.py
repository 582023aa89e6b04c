"""Names with descriptions, as contracts give their parties: Acme Ltd, a company of Leeds ("Acme"), and..."""

import re
from collections.abc import Iterator
from itertools import pairwise

from spanmill.reader.text.terms import words_of
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.names import NAME, is_company, name_at
from spanmill.reader.values.prose import BLANK, HIDDEN, Prose, Series

_DESCRIPTION = 700  # characters, at most

_ITEM_START = rf"""[\s\0:"“]*(?:\d[.)]{BLANK}+)?"""
_OPENING = re.compile(rf"(?i)\b(?:between|among|amongst)\b(?! and among){_ITEM_START}")
_LINK = re.compile(
    rf"(?:(?P<mark>[,;.]){BLANK}*)?(?<=[\s\0,;-])(?P<and>and|AND|And|&(?={BLANK}*\n))\b-?{_ITEM_START}"
    rf"|(?P<only>[,;]|\0(?=[^\0])){_ITEM_START}"
)
_KIND = re.compile(r"""["”]?[\s\0]*,?[\s\0]*(?:an?|A|AN) """)  # "a Delaware corporation"
_DESCRIBES = re.compile(
    r"""["”]?\s*,?\s*(?:\0|\d|(?:an?|of|with|having|whose|which|located|organi[sz]ed|incorporated|together"""
    r"|including|hereinafter|residing|dba|d/b/a|f/k/a)\b)"
)
_ENDS = re.compile(
    r"\b(?:WHEREAS|Whereas|RECITALS?|Recitals?|WITNESSETH|BACKGROUND|NOW,? THEREFORE|between|among)\b"
)
_FULL_STOP = re.compile(r"\0\s*\.\s+(?!(?:and|AND)\b|\0)")
_DEFINED = re.compile(r"""["“]\s*([^"“”]{1,60}?)[\s,.]*["”]""")
_SHARED = re.compile(r"(?i)together|collectively|jointly|\beach\b|s[\"”]\W*\Z")

Term = tuple[str, ...]


def term_of(words: str) -> Term:
    return tuple(word for word in words_of(words) if word != "the")


def is_described(prose: Prose, name: Span) -> bool:
    return bool(_DESCRIBES.match(prose.masked, name.end))


def defines_a_name(text: str, within: Span) -> bool:
    return bool(_DEFINED.search(text, *within))


def clauses(prose: Prose, within: Span) -> Iterator[Series]:
    """Each "between A and B" that opens here."""
    done = 0
    for opening in _OPENING.finditer(prose.masked, *within):
        first = name_at(prose.text, opening.end(), len(prose.text)) if opening.start() >= done else None
        if first and len((series := described_names(prose, first)).items) > 1:
            done = series.extent.end
            yield series


def described_names(prose: Prose, first: Span) -> Series:
    """The names from this one on."""
    names, is_closed = [first], False
    while following := _next_name(prose, names[-1], is_closed):
        name, closes = following
        names.append(name)
        is_closed = is_closed or closes
    end = names[-1].end
    if is_described(prose, names[-1]):
        limit = _description_limit(prose, names[-1], True)
        aside = prose.aside_at(prose.masked.find(HIDDEN, end, limit))
        end = aside.end if aside else limit
    return Series(_rejoined(prose, names), Span(first.start, end))


def _description_limit(prose: Prose, name: Span, is_closed: bool) -> int:
    """An address has full stops and blank lines, so a sentence's end counts only after the "and"."""
    limit = min(len(prose.text), name.end + _DESCRIPTION)
    if is_closed or not is_described(prose, name):
        limit = min(limit, prose.sentence(name).end + (0 if is_closed else len("\n\nand\n\n") + 100))
    for pattern in (_ENDS, _FULL_STOP):
        if found := pattern.search(prose.masked, name.end, limit):
            limit = found.start() + 1
    return limit


def _next_name(prose: Prose, name: Span, is_closed: bool) -> tuple[Span, bool] | None:
    """With whether "and" stands before it. An address has commas, "and" and names of its own."""
    text, masked = prose.text, prose.masked
    unsure = None
    for link in _LINK.finditer(masked, name.end, _description_limit(prose, name, is_closed)):
        following = name_at(text, link.end(), len(text))
        if not following:
            continue
        passed = masked[name.end : link.start() + 1].rstrip(' \t\r\n,;.aA&"”')
        is_next, after_aside = not passed.strip(), passed.endswith(HIDDEN)
        is_strong = bool(link["and"] or link["only"] == ";")
        is_party = is_company(text, following) or bool(_KIND.match(masked, following.end))
        if is_next:
            is_party = is_party or is_strong or not is_company(text, name)
        elif after_aside:
            is_party = is_party or (is_strong and (not is_closed or is_described(prose, following)))
        else:
            is_party = is_party and is_strong and not is_closed
        if is_party:
            return following, bool(link["and"])
        if link["and"] and not is_closed and (not unsure or link["mark"]):
            unsure = following
    return (unsure, True) if unsure else None


def _rejoined(prose: Prose, names: list[Span]) -> list[Span]:
    """A bare name among described ones is the start of the next: Town of Vinton, Virginia ("Grantor")."""
    joined = names[:1]
    for first, second in pairwise(names):
        aside = prose.aside_at(prose.masked.find(HIDDEN, second.end, second.end + _DESCRIPTION))
        is_bare = not is_described(prose, first) and not is_company(prose.text, first)
        is_one = is_described(prose, second) and aside and not _SHARED.search(prose.text, *aside)
        if is_bare and is_one and second.start - first.end < 8 and (len(joined) > 1 or second != names[-1]):
            joined[-1] = joined[-1].joined(second)
        else:
            joined.append(second)
    return joined


def full_names(prose: Prose) -> dict[Term, Span | None]:
    """For each short name that the text defines in brackets, the company or person that it stands for."""
    defined: dict[Term, Span | None] = {}
    floor = 0
    for aside in prose.asides:
        terms = [term_of(each) for each in _DEFINED.findall(prose.text, *aside)]
        if any(term not in defined for term in terms):
            name = _name_before(prose, Span(max(floor, aside.start - _DESCRIPTION // 2), aside.start))
            defined.update({term: name for term in terms if term not in defined})
        floor = aside.end if terms else floor
    return defined


def _name_before(prose: Prose, within: Span) -> Span | None:
    text = prose.text
    for found in NAME.finditer(text, *within):
        name = name_at(text, *found.span())
        is_party = name and (is_company(text, name) or _KIND.match(prose.masked, name.end))
        if name and is_party and is_described(prose, name):
            return name
    return None
