"""Where the words of a PDF or scan stand on its pages, stored beside its text."""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_STEPS = 10_000  # across a page, and down it
_FIELDS = 7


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
    pages: NDArray[np.int64]
    boxes: NDArray[np.float64]  # [word, 4], as in Box

    def around(self, spans: Iterable[tuple[int, int]]) -> list[Box]:
        """A rectangle for each line of each span. It takes in whole words."""
        found: list[Box] = []
        for start, end in spans:
            words = slice(np.searchsorted(self.ends, start, "right"), np.searchsorted(self.starts, end))
            before = None
            for page, edges in zip(self.pages[words].tolist(), self.boxes[words].tolist(), strict=True):
                word = Box(page, *edges)
                if before and _are_neighbours(before, word):
                    line = found.pop()
                    found.append(Box(page, *map(min, line[1:3], word[1:3]), *map(max, line[3:], word[3:])))
                else:
                    found.append(word)
                before = word
        return found


def _are_neighbours(first: Box, second: Box) -> bool:
    """Whether they are side by side in a line, which may run across the page or down it."""
    across = min(first.right, second.right) - max(first.left, second.left)  # negative for a gap
    down = min(first.bottom, second.bottom) - max(first.top, second.top)
    width, height = first.right - first.left, first.bottom - first.top
    is_across = down > height / 2 and across > -3 * height
    is_down = height > width and abs(first.left - second.left) + abs(first.right - second.right) < width / 4
    return first.page == second.page and (is_across or (is_down and down > -width))


def packed(starts: NDArray[Any], lengths: NDArray[Any], pages: NDArray[Any], boxes: NDArray[Any]) -> bytes:
    """Each field is stored as its change from the word before, which is small and compresses well."""
    fields = np.vstack([starts, lengths, pages, (boxes.T.clip(0, 1) * _STEPS).round()])
    return zlib.compress(np.diff(fields, prepend=0).astype("<i4").tobytes(), 1)


def unpacked(stored: bytes) -> WordBoxes:
    fields = np.frombuffer(zlib.decompress(stored), "<i4").reshape(_FIELDS, -1).cumsum(axis=1, dtype=np.int64)
    return WordBoxes(fields[0], fields[0] + fields[1], fields[2], fields[3:].T / _STEPS)
