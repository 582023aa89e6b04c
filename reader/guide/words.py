"""A text's words as arrays, found without a tokenizer: where each stands, and its letters in a plain form.

A word is a run of letters, a run of digits, or one character of a script that is written without spaces.
"""

import sys
import unicodedata
from functools import cached_property

import numpy as np
import regex
from numpy.typing import NDArray

from spanmill.reader.text.passages import Indices
from spanmill.reader.text.words import LETTER, UNSPACED

Hashes = NDArray[np.uint64]

_UNSEEN, SPACE, TAB, LINE_BREAK, PUNCTUATION, DIGIT, LOWER, UPPER, SYLLABLE = range(9)
_KINDS = [
    (regex.compile(pattern).match, kind)
    for pattern, kind in (
        (r"[\n\f\v\u2028\u2029]", LINE_BREAK),
        (r"\t", TAB),
        (r"[\s\p{Cc}\u200b\u200e\u200f\u2060\ufeff]", SPACE),
        (r"\d", DIGIT),
        (UNSPACED, SYLLABLE),
        (r"[\p{Lu}\p{Lt}]", UPPER),
        (LETTER, LOWER),
        (r".", PUNCTUATION),
    )
]
# Accents go. Other marks, such as the vowel signs of Devanagari, make another word.
_DROPPED = regex.compile(r"[^\p{L}\p{N}\p{M}]|[\u0300-\u036f]")

_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse in 64-bit arithmetic

# By code point, and filled as characters turn up.
_kinds = np.zeros(sys.maxunicode + 1, np.uint8)
_plain_lengths = np.zeros(sys.maxunicode + 1, np.uint8)
_plain: dict[int, str | None] = {}


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _kinds_of(points: NDArray[np.uint32]) -> NDArray[np.uint8]:
    kinds = _kinds.take(points)
    if kinds.all():
        return kinds
    for point in np.unique(points[kinds == _UNSEEN]).tolist():
        character = chr(point)
        kind = next(kind for matches, kind in _KINDS if matches(character))
        if kind == DIGIT:
            letters = str(unicodedata.decimal(character, 0))
        elif kind > DIGIT:
            letters = _DROPPED.sub("", unicodedata.normalize("NFKD", character).casefold())
        else:
            letters = ""
        # The kind comes last, since another thread takes it to mean that the rest is there.
        _plain[point], _plain_lengths[point], _kinds[point] = letters or None, len(letters), kind
    return _kinds.take(points)


def plain_letters(text: str) -> str:
    """Without letter case, accents, spacing or punctuation."""
    _kinds_of(_code_points(text))
    return text.translate(_plain)


def _powers(base: int, count: int) -> Hashes:
    return np.cumprod(np.full(count, base, np.uint64), dtype=np.uint64)


class Words:
    def __init__(self, text: str) -> None:
        self.text = text
        # [character]
        self.points = _code_points(text)
        self.kinds = _kinds_of(self.points)
        runs = np.zeros(len(text) + 2, np.uint8)
        runs[1:-1] = np.where(self.kinds == UPPER, LOWER, self.kinds)
        changes = np.flatnonzero((runs[1:] != runs[:-1]) | (runs[1:] == SYLLABLE))
        # [word]
        self.starts: Indices = changes[runs[changes + 1] >= DIGIT]
        self.ends: Indices = changes[runs[changes] >= DIGIT]

        self.letters = text.translate(_plain)
        lengths = _plain_lengths.take(self.points[self.kinds >= DIGIT])
        before = np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))
        # [word + 1]: where each starts in `letters`
        self.edges: Indices = before[np.concatenate(([0], np.cumsum(self.ends - self.starts)))]

    def __len__(self) -> int:
        return len(self.starts)

    def covering(self, starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
        """The first and the last word that each range of characters touches."""
        return self.ends.searchsorted(starts, "right"), self.starts.searchsorted(ends) - 1

    def hash_of_run(self, first: Indices, last: Indices) -> Hashes:
        """Runs of words with the same plain letters have the same hash, however they are cut into words."""
        return self.hash_of_letters(self.edges[first], self.edges[last + 1])

    def hash_of_letters(self, starts: Indices, ends: Indices) -> Hashes:
        sums, inverses = self._rolling_hash
        return (sums[ends] - sums[starts]) * inverses[starts]

    @cached_property
    def _rolling_hash(self) -> tuple[Hashes, Hashes]:
        points = _code_points(self.letters)
        sums = np.zeros(len(points) + 1, np.uint64)
        np.cumsum(points * _powers(_BASE, len(points)), out=sums[1:])
        return sums, _powers(pow(_BASE, -1, 2**64), len(points) + 1) * np.uint64(_BASE)
