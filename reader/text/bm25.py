"""Rank a document's windows against a question, for `max_windows`."""

import numpy as np
import regex
from numpy.typing import NDArray

from spanmill.reader.text.words import LETTER, UNSPACED

_SATURATION = 1.2  # BM25's k1. Windows are equally long, so its b has nothing to correct.
_STEM = 6  # "infected" matches "infection", in any language that inflects word endings
_WORDS = regex.compile(rf"{LETTER}+")
_UNSPACED_TERMS = regex.compile(UNSPACED), regex.compile(UNSPACED * 2)


def term_positions(text: str) -> dict[str, list[int]]:
    """Where each term starts. Terms are word stems or, in unspaced scripts, characters and pairs."""
    positions: dict[str, list[int]] = {}
    for word in _WORDS.finditer(text):
        positions.setdefault(word[0][:_STEM].casefold(), []).append(word.start())
    for pattern in _UNSPACED_TERMS:
        for term in pattern.finditer(text, overlapped=True):
            positions.setdefault(term[0], []).append(term.start())
    return positions


def best_windows(
    question: str, document: dict[str, list[int]], ranges: NDArray[np.int32], count: int
) -> NDArray[np.intp]:
    """The best windows, in reading order, given their [2, window] character ranges. Ties go to the first."""
    scores = np.zeros(ranges.shape[1])
    for term in term_positions(question):
        hits = np.diff(np.searchsorted(document.get(term, []), ranges), axis=0)[0]
        holders = np.count_nonzero(hits)
        scores += np.log1p((len(scores) - holders + 0.5) / (holders + 0.5)) * hits / (hits + _SATURATION)
    return np.sort(np.argsort(-scores, kind="stable")[:count])
