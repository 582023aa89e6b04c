"""Where the words of a PDF or scan stand on its pages, stored beside its text."""

import zlib
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_STEPS = 10_000  # across a page, and down it
_FIELDS = 8


class Box(NamedTuple):
    """Shares of the width and height of the page as it is shown, from its top left corner."""

    page: int  # from 1
    left: float
    top: float
    right: float
    bottom: float


class WordBoxes(NamedTuple):
    """In the order of the text."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    phrases: NDArray[np.int64]  # equal for words of one line with no wide gap between them
    pages: NDArray[np.int64]
    boxes: NDArray[np.float64]  # [word, 4], as in Box

    def around(self, spans: Iterable[tuple[int, int]]) -> list[Box]:
        """A rectangle for each phrase of each span. It takes in whole words."""
        found = []
        for start, end in spans:
            touched = range(np.searchsorted(self.ends, start, "right"), np.searchsorted(self.starts, end))
            for _, phrase in groupby(touched, self.phrases.__getitem__):
                words = list(phrase)
                edges = [*self.boxes[words, :2].min(axis=0), *self.boxes[words, 2:].max(axis=0)]
                found.append(Box(int(self.pages[words[0]]), *map(float, edges)))
        return found


def packed(words: WordBoxes) -> bytes:
    """Each field is stored as its change from the word before, which is small and compresses well."""
    fields = np.vstack([*words[:4], (words.boxes.T.clip(0, 1) * _STEPS).round()])
    return zlib.compress(np.diff(fields, prepend=0).astype("<i4").tobytes(), 1)


def unpacked(stored: bytes) -> WordBoxes:
    changes = np.frombuffer(zlib.decompress(stored), "<i4").reshape(_FIELDS, -1)
    starts, ends, phrases, pages, *edges = changes.cumsum(axis=1, dtype=np.int64)
    return WordBoxes(starts, ends, phrases, pages, np.column_stack(edges) / _STEPS)
