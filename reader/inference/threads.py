"""An email thread, known from its text alone: which message each line belongs to, and what it is there."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from spanmill.reader.text.offsets import EditedText

_OLDEST = 8  # messages this far back, and older ones, count as one
_LONGEST_INTRODUCTION = 300  # characters
_HEADER_LINES = 8

_FROM = r"\*?(?:From|Von|De|Van|Da|Från|Fra)\s?:"
_SENT = r"\*?(?:Sent|Gesendet|Envoyé|Enviado(?: el)?|Enviada em|Verzonden|Inviato|Skickat|Sendt)\s?:"
_SUBJECT = r"\*?(?:Subject|Betreff|Objet|Asunto|Assunto|Onderwerp|Oggetto|Ämne|Emne)\s?:"
_ON = r"(?:On|Am|Le|El|Em|Op|Il giorno|Den) "
_WROTE = r"\b(?:wrote|schrieb|a écrit|escribió|escreveu|schreef|ha scritto|skrev)\b"
_SEPARATOR = (
    r"-{2,}+ ?(?i:original message|forwarded (?:message|by .*)|ursprüngliche nachricht|message d'origine"
    r"|mensaje original|oorspronkelijk bericht) ?-*|Begin forwarded message:"
)

# Most texts fail this at once.
_MAY_QUOTE = re.compile(rf"\n[ \t]*+(?:>|{_FROM}|{_ON}.{{0,80}}\d|{_SEPARATOR})")
_EMAIL_START = re.compile(r"\s*(?:From|To|Cc|Date|Subject): .*\n(?:From|To|Cc|Date|Sent|Subject): ")
_QUOTE_MARKS = re.compile(r"(?:[ \t]*+>)*\s*")
_INTRODUCTION = re.compile(rf"{_SEPARATOR}|(?:{_ON}(?=.*\d[:/]\d)|(?=.*@)).*{_WROTE}.*:")
_ATTACHMENT = re.compile(r"Attachment .*:")  # as the text of an email file introduces one
_HEADER = re.compile(rf"{_FROM}|{_SENT}|{_SUBJECT}|\*?(?:To|Cc|Bcc|Date|Reply-To|Importance|An|À)\s?:")
_GREETING = re.compile(r"(?:Hi|Hello|Hey|Dear|Good \w+)\b(?: [\w.'-]+){0,4}[,:!]?")
_SIGN_OFF = re.compile(
    r"--|(?i:(?:\w+ )?(?:regards|wishes|sincerely|thanks|thank you|cheers|best)),?|(?:[A-Z][a-z]+ ?){1,3}"
)


class Line(NamedTuple):
    start: int
    end: int
    age: int  # how many replies back it was written; an attachment is as new as its message
    is_body: bool  # not a header, a greeting or a signature
    is_subject: bool


@dataclass(frozen=True)
class Thread:
    text: str
    lines: list[Line]

    @classmethod
    def of(cls, text: str) -> "Thread | None":
        """None for a text with no quoted history."""
        if "\n" not in text or not (_MAY_QUOTE.search(text) or ("@" in text and "> wrote:" in text)):
            return None
        lines = list(_lines(text))
        return cls(text, lines) if any(line.age for line in lines) else None

    def line_at(self, place: int) -> Line:
        return self.lines[bisect_right(self.lines, place, key=lambda line: line.start) - 1]

    def message(self, age: int, body_only: bool) -> EditedText:
        """A body keeps its subject, which often says what "it" is."""
        others = (
            line
            for line in self.lines
            if line.age != age or (body_only and not (line.is_body or line.is_subject))
        )
        return EditedText(self.text).edited((line.start, line.end, "") for line in others)


def _lines(whole: str) -> Iterator[Line]:
    """History is marked by `>` on each line, or else runs on from a line that introduces it.

    Outside an email `>` alone marks none, since Markdown quotes with it too.
    """
    written = whole.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in written)]
    unmarked = [_QUOTE_MARKS.sub("", line, count=1) for line in written]
    depths = [line.count(">") - text.count(">") for line, text in zip(written, unmarked, strict=True)]
    texts = [text.rstrip() for text in unmarked]
    in_thread = is_email = bool(_EMAIL_START.match(whole))
    introduced = Counter[int]()  # messages that run on, by the depth of the line that introduced them
    begun: set[int] = set()  # ages whose bodies have begun
    signed: set[int] = set()
    age, introduction_end, introduces_quote = 0, 0, False
    for at, (depth, text) in enumerate(zip(depths, texts, strict=True)):
        if is_email and not depth and _ATTACHMENT.fullmatch(text) and not texts[at - 1]:
            introduced, begun, signed, introduction_end = Counter(), set(), set(), at + 1
            introduces_quote = False
        elif at >= introduction_end and (length := _introduction(texts, at, in_thread, age in begun)):
            in_thread, introduction_end = True, at + length
            following = next((each for each in range(at + length, len(texts)) if texts[each]), at)
            introduces_quote = depths[following] > depth
            if not introduces_quote:
                introduced[min(depth, _OLDEST)] += 1
        introduces = at < introduction_end
        if text and in_thread:
            earlier = sum(count for outer, count in introduced.items() if outer <= depth)
            age = depth + earlier + (introduces and introduces_quote)
        is_header = age not in begun and bool(_HEADER.match(text))
        if age in begun and _SIGN_OFF.fullmatch(text):
            signed.add(age)
        is_signature = age in signed and not text.endswith((".", "!", "?"))
        is_body = not (introduces or is_header or is_signature or _GREETING.fullmatch(text))
        if is_body and text:
            begun.add(age)
        is_subject = is_header and bool(re.match(_SUBJECT, text))
        yield Line(starts[at], min(starts[at + 1], len(whole)), min(age, _OLDEST), is_body, is_subject)


def _introduction(texts: list[str], at: int, in_thread: bool, after_body: bool) -> int:
    """How many lines from here introduce an older message: 0, 1 or, where one was wrapped, 2."""
    text = texts[at]
    if not 0 < len(text) < _LONGEST_INTRODUCTION:
        return 0
    if _INTRODUCTION.fullmatch(text):
        return 1
    may_be_wrapped = re.match(_ON, text) and not text.endswith(".")
    if may_be_wrapped and _INTRODUCTION.fullmatch(" ".join(texts[at : at + 2])[:_LONGEST_INTRODUCTION]):
        return 2
    if after_body and re.match(_FROM, text):  # a memo has From and Subject too, but not Sent
        wanted = f"{_SENT}|{_SUBJECT}" if in_thread else _SENT
        return int(any(re.match(wanted, each) for each in texts[at + 1 : at + _HEADER_LINES]))
    return 0
