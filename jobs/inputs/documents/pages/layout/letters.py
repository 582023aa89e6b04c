"""Glyphs along their baselines, with what typesetters draw in pieces put together again."""

import unicodedata
from typing import NamedTuple

import numpy as np

from spanmill.jobs.inputs.documents.flowing.writer import shifted
from spanmill.jobs.inputs.documents.pages.glyphs import Floats, Glyphs, Indices, Mask, codes_of

CELL_GAP = 0.8  # ems; over one space of a typewriter, and under two
_LONGEST_MARK = 8  # characters
_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)


class Placed(NamedTuple):
    """Glyphs on the page turned until they read across."""

    glyphs: Glyphs
    left: Floats
    right: Floats
    baseline: Floats

    def take(self, which: Indices | Mask) -> "Placed":
        return Placed(self.glyphs.take(which), self.left[which], self.right[which], self.baseline[which])


def letters(glyphs: Glyphs, angle: float) -> Placed:
    return _with_marks_in_line(_with_accents_on(_without_double_letters(_placed(glyphs, angle))))


def _placed(glyphs: Glyphs, angle: float) -> Placed:
    cos, sin = np.cos(angle), np.sin(angle)
    width, height = (glyphs.box[:, 2:] - glyphs.box[:, :2]).T
    # The box of a slanting glyph is wider than the glyph, by some of its height.
    if abs(cos) > abs(sin):
        length = (width - 1.1 * glyphs.size * abs(sin)) / abs(cos)
    else:
        length = (height - 1.1 * glyphs.size * abs(cos)) / abs(sin)
    middle = glyphs.centre @ [cos, sin]
    return Placed(glyphs, middle - length / 2, middle + length / 2, glyphs.origin @ [-sin, cos])


def _without_double_letters(placed: Placed) -> Placed:
    """Bold type may be made by printing each letter again. The letters of a ligature share one box."""
    glyphs, left, right, baseline = placed
    shift = np.abs(np.diff(left)) + np.abs(np.diff(baseline))
    is_again = (np.diff(glyphs.code) == 0) & (shift > 0) & (shift < 0.45 * (right - left)[1:])
    return placed.take(np.append(True, ~is_again)) if is_again.any() else placed


def _with_accents_on(placed: Placed) -> Placed:
    """TeX draws a letter and its accent apart."""
    glyphs, left, right, baseline = placed
    is_accent = np.isin(glyphs.code, codes_of("".join(_ACCENTS)), kind="table")
    if not is_accent.any():
        return placed
    code, kept = glyphs.code.copy(), np.ones(len(left), bool)
    for at in np.flatnonzero(is_accent).tolist():
        near, middle = slice(max(0, at - 100), at + 100), (left[at] + right[at]) / 2
        is_under = (left[near] < middle) & (middle < right[near]) & ~is_accent[near]
        for letter in (
            near.start
            + np.flatnonzero(is_under & (np.abs(baseline[near] - baseline[at]) < glyphs.size[at] / 2))[:1]
        ):
            both = unicodedata.normalize("NFC", chr(code[letter]).replace("ı", "i") + _ACCENTS[chr(code[at])])
            if len(both) == 1:
                code[letter], kept[at] = ord(both), False
    return placed._replace(glyphs=glyphs._replace(code=code)).take(kept)


def _with_marks_in_line(placed: Placed) -> Placed:
    """Superscripts and drop caps join their lines. Raised digits stay raised, so as to join no number."""
    glyphs, left, right, baseline = placed
    code, spaced, size, baseline = (
        glyphs.code.copy(),
        glyphs.spaced.copy(),
        glyphs.size.copy(),
        baseline.copy(),
    )
    larger = np.maximum(size[1:], size[:-1])
    rise, gap = -np.diff(baseline) / larger, (left[1:] - right[:-1]) / larger
    growth = size[1:] / size[:-1]
    is_step = (glyphs.font[1:] >= 0) & (np.abs(gap) < 0.45) & (np.abs(rise) > 0.15) & (np.abs(rise) < 0.9)
    changes = np.flatnonzero(
        np.concatenate([[True], (np.abs(rise) > 0.05) | (np.abs(gap) > CELL_GAP), [True]])
    )
    for at in np.flatnonzero(is_step & np.where(rise > 0, growth < 0.87, growth > 1 / 0.87)).tolist():
        change = np.searchsorted(changes, at + 1)
        before, after = slice(changes[change - 1], at + 1), slice(at + 1, changes[change + 1])
        mark, line = (after, at) if rise[at] > 0 else (before, at + 1)
        if (
            growth[at] < 0.55
            and before.start == at
            and chr(code[at]).isalpha()
            and chr(code[at + 1]).isalpha()
        ):
            mark, line = before, at + 1
        # A word that is set apart and only a little smaller is no mark: a hidden text layer has many.
        is_apart = glyphs.spaced[at + 1] and 0.75 < growth[at] < 1 / 0.75
        if mark.stop - mark.start <= _LONGEST_MARK and not is_apart:
            before_mark = "".join(map(chr, code[max(0, mark.start - 12) : mark.start])) if line == at else ""
            text = shifted("".join(map(chr, code[mark])), "raised", before_mark)
            code[mark], spaced[mark.start] = codes_of(text.strip()), spaced[mark.start] or text[0] == " "
            baseline[mark], size[mark] = baseline[line], size[line]
    return Placed(glyphs._replace(code=code, spaced=spaced, size=size), left, right, baseline)
