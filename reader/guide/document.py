"""A document as a guide sees it. Each view of it is worked out once, for all the questions that need it."""

import re
from collections.abc import Callable
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache, cached

from spanmill.reader.guide.sentences.features import Features
from spanmill.reader.guide.spans.candidates import Page
from spanmill.reader.guide.sure import Sketch, sketch_of
from spanmill.reader.guide.words import LOWER, SYLLABLE, Words
from spanmill.reader.text import pairs
from spanmill.reader.text.offsets import EditedText
from spanmill.reader.text.passages import CLAUSE_HEADING, Passages, cut
from spanmill.reader.values.excerpt import Span

if TYPE_CHECKING:
    from spanmill.reader.values.lists import Lists

_LONGEST_PASSAGE = 125  # words
_HEADING_REACH = 200  # characters
_NUMBERED_HEADING = re.compile(r"\d[\d.]* (?:(?:[A-Z][A-Za-z/-]+[,;]?|of|and) ){0,5}[A-Z][A-Za-z/-]+\. ")
_KEPT_CHARACTERS = 2_000_000  # of documents whose features stay in memory; each takes about 250 bytes
_RECENT_CHARACTERS, _FIXED_CHARACTERS = 400_000, 1000  # the same, in reading; even a short one has a cost
_PROSE = 0.4  # the share of words without a capital or a digit


class Document:
    def __init__(self, text: str) -> None:
        self.text, self.words = text, Words(text)

    @cached_property
    def page(self) -> Page:
        return Page(self.words)

    @cached_property
    def sentence_features(self) -> Features:
        return Features.of(self._cut)

    @cached_property
    def sketch(self) -> Sketch:
        return sketch_of(self.page.layout)

    @cached_property
    def lists(self) -> "Lists":
        from spanmill.reader.values.lists import Lists  # its patterns take a while to compile

        return Lists(self.text)

    @property
    def passages(self) -> Passages:
        return self._cut.passages

    @property
    def is_prose(self) -> bool:
        return is_prose(self.words)

    def sentence(self, at: int) -> Span:
        """Without its heading, and with the marks that close it."""
        first, after = self._cut.sentence(at)
        # The text is not cleaned as a model's is, so its spacing may hide a heading.
        start = int(self.words.starts[first])
        opening = " ".join(self.text[start : start + _HEADING_REACH].split())
        if heading := CLAUSE_HEADING.match(opening) or _NUMBERED_HEADING.match(opening):
            past = first + len(Words(heading[0]))
            first = past if past < after - 1 else first
        end = self.words.starts[after] if after < len(self.words) else len(self.text)
        start, last = int(self.words.starts[first]), int(self.words.ends[after - 1])
        marks = self.text[last:end]
        return Span(start, last + (0 if marks[:1].isspace() or not marks else len(marks.split()[0])))

    def sentence_at(self, place: int) -> int:
        edges = self.passages.sentence_chars
        return min(int(edges.searchsorted(place, "right")), len(edges) - 1) - 1

    @cached_property
    def _cut(self) -> pairs.CutText:
        """Words stand in for a model's tokens."""
        text, starts = EditedText(self.text), self.words.starts.astype(np.int32)
        return pairs.CutText(text, cut(self.text, text, starts, _LONGEST_PASSAGE), starts, overhang=0)


def is_prose(words: Words) -> bool:
    return bool(np.isin(words.kinds[words.starts], (LOWER, SYLLABLE)).sum() >= _PROSE * len(words))


@cached(
    LRUCache(_RECENT_CHARACTERS, getsizeof=lambda document: len(document.text) + _FIXED_CHARACTERS),
    lock=Lock(),
)
def recent_document(text: str) -> Document:
    """A document's questions may come in separate batches or requests, and it is still cut up only once."""
    return Document(text)


def remembered_documents() -> Callable[[str], Document]:
    """Teaching goes through its documents again and again, so it keeps the first ones, as far as they fit."""
    kept: dict[str, Document] = {}
    room = _KEPT_CHARACTERS
    last = Document("")

    def document_of(text: str) -> Document:
        nonlocal room, last
        if text in kept:
            return kept[text]
        if text != last.text:
            last = Document(text)
        if len(text) <= room:
            kept[text], room = last, room - len(text)
        return last

    return document_of
