"""Growing a span to the sentence that it stands in, or to its clause if that sentence is endless."""

import re

from spanmill.reader.text.passages import CLAUSE_END, SENTENCE_END, is_heading, paragraph_starts
from spanmill.reader.values.excerpt import Excerpt, Span, trimmed

# A bullet, or a number or letter in one of its usual dresses, at the start of a line.
MARKER = re.compile(
    r"^(?P<indent>[^\S\n]*)"
    r"(?P<marker>[-*+–—•·▪◦‣●○■□➢✓]|\(?(?:(?P<number>\d{1,5})|[A-Za-z]|[ivx]{1,5}|[IVX]{1,5})[.)])[^\S\n]+",
    re.MULTILINE,
)

_LINE = re.compile(r"([^\n]*)(?:\n\s*|\Z)")  # without \Z, a long last line costs its square
_WORD_END = re.compile(r"\s+")


def may_end_a_sentence(marker: re.Match[str]) -> bool:
    """As a year does that has been wrapped onto a new line."""
    return len(marker["number"] or "") > 2


def whole_sentence(context: str, span: Span, reach: int) -> Span:
    """At most `reach` characters more on each side."""
    excerpt = Excerpt(context, span, reach)
    text, (start, end) = excerpt.text, excerpt.span
    breaks = [
        *(found.end() for found in SENTENCE_END.finditer(text)),
        *paragraph_starts(text),
        *_line_breaks(text),
    ]
    if not excerpt.cut_before:
        breaks.append(0)
    if not excerpt.cut_after:
        breaks.append(len(text))
    clauses, words = ([found.end() for found in form.finditer(text)] for form in (CLAUSE_END, _WORD_END))

    before, after = [at for at in breaks if at <= start], [at for at in breaks if at >= end]
    first = max(before) if before else next((at for at in (*clauses, *words) if at <= start), start)
    last = min(after) if after else next((at for at in (*words, *clauses)[::-1] if at >= end), end)
    return excerpt.in_context(trimmed(text, first, last)).joined(span)


def without_heading(context: str, span: Span) -> Span:
    """A model often starts its answer in the heading over a clause."""
    text = context[slice(*span)]
    first_line = _LINE.match(text)
    if (
        first_line
        and first_line.end() in _line_breaks(text)
        and len(first_line[1]) < len(text) / 2
        and not MARKER.match(text, first_line.end())
    ):
        return Span(span.start + first_line.end(), span.end)
    return span


def _line_breaks(text: str) -> list[int]:
    """After a heading or a form's line, and between bullets that are not parts of one sentence."""
    breaks = []
    for found in _LINE.finditer(text):
        line, following = found[1].strip(), text[found.end() : found.end() + 40]
        runs_on = line.endswith((":", ";", ",", " and", " or"))
        stands_alone = following[:1].isupper() and is_heading(line)
        marker = MARKER.match(following)
        if line and not runs_on and (stands_alone or (marker and not may_end_a_sentence(marker))):
            breaks.append(found.end())
    return breaks
