"""A text's terms as numbers. One such index serves every question that is asked of the text."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, pairwise

import numpy as np
import regex
from numpy.typing import ArrayLike, NDArray

from spanmill.reader.text.passages import Indices, Passages
from spanmill.reader.text.words import LETTER, UNSPACED

_STEM = 6  # "infected" matches "infection", in any language that inflects word endings
_ASCII_GAPS = {point: " " for point in range(128) if not chr(point).isalnum()}
_WORDS = regex.compile(rf"{LETTER}+|{UNSPACED}")
_SATURATION, _LENGTH_EFFECT = 1.2, 0.5  # BM25's k1 and b
_PAIR_WEIGHT = 0.5

Terms = NDArray[np.uint32]


def words_of(text: str) -> list[str]:
    """In a script without spaces, each character is one."""
    folded = text.casefold()
    return folded.translate(_ASCII_GAPS).split() if text.isascii() else _WORDS.findall(folded)


@lru_cache(1 << 16)
def _stem(word: str) -> int:
    singular = word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word
    return zlib.crc32(singular[:_STEM].encode())


def stems_of(words: list[str]) -> Terms:
    return np.fromiter(map(_stem, words), np.uint32, len(words))


def pairs_of(stems: Terms) -> Terms:
    """Each stem with the next."""
    return np.asarray(stems[:-1] * np.uint32(0x9E3779B1) + stems[1:] + np.uint32(1))


def rarity(holders: ArrayLike, units: int) -> NDArray[np.float64]:
    """BM25's weight for a term that so many of the units have."""
    return np.asarray(np.log1p((units - np.asarray(holders) + 0.5) / (np.asarray(holders) + 0.5)))


def damping(lengths: ArrayLike, usual_length: float) -> NDArray[np.float64]:
    """A term that stands `n` times in a unit of this length counts n / (n + damping)."""
    relative = np.asarray(lengths) / max(1.0, usual_length)
    return np.asarray(_SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * relative))


@dataclass(frozen=True)
class TermIndex:
    """Over units, which are sentences or passages."""

    words: list[str]
    stems: Terms  # [word]
    unit_of: Indices  # [word]
    unit_count: int

    @classmethod
    def of_sentences(cls, passages: Passages) -> "TermIndex":
        each = [
            words_of(passages.text[start:end]) for start, end in pairwise(passages.sentence_chars.tolist())
        ]
        words = list(chain.from_iterable(each))
        return cls(words, stems_of(words), np.repeat(np.arange(len(each)), list(map(len, each))), len(each))

    def by_passage(self, passages: Passages) -> "TermIndex":
        return replace(self, unit_of=passages.passage_of[self.unit_of], unit_count=len(passages))

    @cached_property
    def _pairs(self) -> Terms:
        return pairs_of(self.stems)

    @cached_property
    def _damping(self) -> NDArray[np.float64]:
        lengths = np.bincount(self.unit_of, minlength=self.unit_count)
        return damping(lengths, float(lengths.mean()))

    def bm25(self, question: str) -> NDArray[np.float64]:
        """[unit]. A term is as rare as it is within this one text."""
        asked, count = stems_of(words_of(question)), self.unit_count
        scores = np.zeros(count)
        for terms, wanted, weight in ((self.stems, asked, 1), (self._pairs, pairs_of(asked), _PAIR_WEIGHT)):
            distinct = np.unique(wanted)
            found = np.flatnonzero(np.isin(terms, distinct))
            # An entry for each term and each unit that has it.
            entries = distinct.searchsorted(terms[found]) * count + self.unit_of[found]
            entries, hits = np.unique(entries, return_counts=True)
            term_of, unit_of = np.divmod(entries, count)
            rarities = rarity(np.bincount(term_of), count)[term_of]
            scores += np.bincount(unit_of, weight * rarities * hits / (hits + self._damping[unit_of]), count)
        return scores
