"""Growing a span to the sentence that it stands in, or to its clause if that sentence is endless."""

import re

from spanmill.reader.text.passages import CLAUSE_END, SENTENCE_END, is_heading, paragraph_starts
from spanmill.reader.values.excerpt import Excerpt, Span

# A bullet, or a number or letter in one of its usual dresses, at the start of a line.
MARKER = re.compile(
    r"^(?P<indent>[^\S\n]*)(?P<marker>[-*+–—•·▪◦‣●○■□➢✓]|\(?(?:\d{1,2}|[A-Za-z]|[ivx]{1,5}|[IVX]{1,5})[.)])[^\S\n]+",
    re.MULTILINE,
)

_LINE = re.compile(r"([^\n]*)\n\s*")
_WORD_END = re.compile(r"\s+")


def whole_sentence(context: str, span: Span, reach: int) -> Span:
    """At most `reach` characters more on each side."""
    excerpt = Excerpt(context, span, reach)
    text, (start, end) = excerpt.text, excerpt.span
    breaks = [
        *(found.end() for found in SENTENCE_END.finditer(text)),
        *paragraph_starts(text),
        *_line_breaks(text),
    ]
    breaks += [0] * (not excerpt.cut_before) + [len(text)] * (not excerpt.cut_after)
    clauses, words = ([found.end() for found in form.finditer(text)] for form in (CLAUSE_END, _WORD_END))

    before, after = [at for at in breaks if at <= start], [at for at in breaks if at >= end]
    first = max(before) if before else next((at for at in (*clauses, *words) if at <= start), start)
    last = min(after) if after else next((at for at in (*words, *clauses)[::-1] if at >= end), end)
    return excerpt.in_context(excerpt.trimmed(first, last)).joined(span)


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
        if line and not runs_on and (stands_alone or MARKER.match(following)):
            breaks.append(found.end())
    return breaks
