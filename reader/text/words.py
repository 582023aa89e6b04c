"""Where words begin and end, in scripts written with spaces and without."""

import sys

import numpy as np
import regex
from numpy.typing import NDArray

UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Yi}"
    r"\u3099\u309a\u30fc\uff70\uff9e\uff9f]"
)
# Soft hyphens and joiners stand inside words.
LETTER = rf"(?:(?!{UNSPACED})[\p{{L}}\p{{N}}\p{{M}}\u00ad\u200c\u200d])"

_UNSEEN, _SPACE, _LETTER, _OTHER = range(4)
_kinds = np.zeros(sys.maxunicode + 1, np.uint8)  # filled as characters turn up
_is_letter = regex.compile(LETTER).match


def _kinds_of(text: str) -> NDArray[np.uint8]:
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    kinds = _kinds.take(points)
    if kinds.all():
        return kinds
    for point in np.unique(points[kinds == _UNSEEN]).tolist():
        _kinds[point] = _SPACE if chr(point).isspace() else _LETTER if _is_letter(chr(point)) else _OTHER
    return _kinds.take(points)


def answer_bounds(
    text: str, starts: NDArray[np.int32], ends: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each token's range with outer white space dropped, then widened to whole words.

    A token with nothing left gets an empty range.
    """
    kinds = _kinds_of(f" {text} ")
    inside_word = (kinds[:-1] == _LETTER) & (kinds[1:] == _LETTER)  # [gap between characters]
    visible = kinds[1:] != _SPACE
    first = _nearest(visible, starts, after=True)
    last = _nearest(kinds[:-1] != _SPACE, ends, after=False)
    blank = first >= last
    first, last = _nearest(~inside_word, first, after=False), _nearest(~inside_word, last, after=True)
    last[blank] = first[blank]
    return first, last


def _nearest(allowed: NDArray[np.bool_], gaps: NDArray[np.int32], after: bool) -> NDArray[np.int32]:
    """Move each gap to the nearest allowed one on one side, or to the end of the text."""
    gaps = gaps.copy()
    moving = np.flatnonzero(~allowed[gaps])
    if len(moving):
        stops = np.concatenate(([0], np.flatnonzero(allowed), [len(allowed) - 1]))
        gaps[moving] = stops[np.searchsorted(stops[1:-1], gaps[moving]) + after]
    return gaps
