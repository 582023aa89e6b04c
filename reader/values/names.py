"""How the names of people, places and companies are written."""

import re

from spanmill.reader.values.excerpt import Span

COMPANY_FORM = (
    r"\b(?i:inc|incorporated|corp|corporation|ltd|limited|plc|llc|llp|lp|ag|gmbh|co|pty|kg|jr|sr"
    r"|l\.l\.c|l\.p|n\.a|s\.a\.s|s\.a|s\.p\.a|b\.v|n\.v)\b"
)
_GAP = r"(?:[^\S\n]+|[^\S\n]*\n[^\S\n]*)"  # no blank line
_WORD = r"[A-ZÀ-ÖØ-Þ][\w&'’./\u00ad-]*"
_INSIDE = rf"(?:(?:of|de|van|von|der|AND|&|\([A-Z]\w+\)){_GAP})?"
_FORMS = rf"(?:,?{_GAP}(?:&{_GAP})?(?![a-z]){COMPANY_FORM}\.?)+"
# A company's name ends with its legal form, and may start as it likes.
NAME = re.compile(
    rf"(?:the{_GAP})?(?:(?:{_WORD}|[\w.-]*[\d.-][\w.-]*)(?:{_GAP}{_INSIDE}(?:{_WORD}|\d+)){{0,9}}?{_FORMS}"
    rf"|{_WORD}(?:{_GAP}{_INSIDE}{_WORD}){{0,9}}(?:{_GAP}\d{{1,4}}\b(?!{_GAP}\w))?)"
)

_ABBREVIATED = re.compile(r"(?i)\b(?:inc|corp|ltd|co|jr|sr|\w\.\w)\.\Z")


def name_at(text: str, start: int, limit: int) -> Span | None:
    name = NAME.match(text, start, limit)
    return name and without_full_stop(text, Span(*name.span()))


def is_company(text: str, name: Span) -> bool:
    return bool(re.search(rf"\s{COMPANY_FORM}\.?\Z", text[slice(*name)]))


def without_full_stop(text: str, span: Span) -> Span:
    """The one that ends "Ltd." stays."""
    words = text[slice(*span)]
    return Span(span.start, span.end - (words.endswith(".") and not _ABBREVIATED.search(words)))
