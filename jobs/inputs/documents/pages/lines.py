"""From a page's glyphs to its lines and their cells, by where they stand and not by the order of drawing."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spanmill.jobs.inputs.documents.pages.glyphs import (
    Floats,
    Glyphs,
    Indices,
    Mask,
    Page,
    codes_of,
    index_ranges,
)

# Distances are in ems.
_WORD_GAP = 0.17
_CELL_GAP = 0.8  # over one space of a typewriter, and under two
_SAME_LINE = 0.55
_LONGEST_MARK = 8  # characters
_SAME_DIRECTION = np.radians(4)
_SUPERSCRIPTS = codes_of("⁰¹²³⁴⁵⁶⁷⁸⁹")
_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)


class Cell(NamedTuple):
    """Words with no wide gap between them. Its place is that on the page turned until it reads across."""

    left: float
    right: float
    baseline: float
    size: float
    font: int
    text: str
    words: "Words"
    start: int  # of its text in that of its `words`


class Words(NamedTuple):
    """Those of one page that run in one direction."""

    page: int  # from 0
    starts: Indices
    ends: Indices
    boxes: Floats  # [word, 4]: left, top, right and bottom, as shares of the page's width and height


Line = list[Cell]  # from left to right


class PageLines(NamedTuple):
    body: list[Line]
    asides: list[list[Line]]  # what stands across the body or beside it at an angle, such as a watermark
    top: float  # of the page, measured as baselines are
    bottom: float


def page_lines(page: Page, number: int) -> PageLines:
    glyphs, found = _with_vertical_writing(page.glyphs), []
    while len(glyphs.code):
        angle, which = _main_direction(glyphs.angle)
        if not found:
            which &= ~_is_watermark(glyphs)
        found.append((angle, _lines(glyphs if which.all() else glyphs.take(which), angle, page, number)))
        glyphs = glyphs.take(~which)
    if not found:
        return PageLines([], [], 0, page.height)
    angle, body = found[0]
    corners = np.array([[0, 0], [page.width, 0], [0, page.height], [page.width, page.height]])
    heights = corners @ [-np.sin(angle), np.cos(angle)]
    return PageLines(body, [lines for _, lines in found[1:]], heights.min(), heights.max())


def regrouped(cells: Iterable[Cell]) -> list[Line]:
    """The lines of a part of a page, whose baselines need not be those of the part beside it."""
    cells = list(cells)
    numbers = _line_numbers(
        np.array([cell.baseline for cell in cells]), np.array([cell.size for cell in cells])
    )
    lines: list[Line] = [[] for _ in range(numbers.max(initial=-1) + 1)]
    for number, cell in zip(numbers.tolist(), cells, strict=True):
        lines[number].append(cell)
    return [sorted(line, key=lambda cell: cell.left) for line in lines]


def step(above: Line, below: Line) -> float:
    """From one line down to another, in ems."""
    return (below[0].baseline - above[0].baseline) / min(above[0].size, below[0].size)


def _with_vertical_writing(glyphs: Glyphs) -> Glyphs:
    """Chinese and Japanese may be set in upright characters that run down the page."""
    if 2 * np.count_nonzero(glyphs.code >= 0x3000) <= len(glyphs.code):
        return glyphs
    across, down = np.diff(glyphs.centre, axis=0).T / glyphs.size[1:]
    is_below = (
        (np.abs(across) < 0.3) & (np.abs(down - 1) < 0.3) & (np.abs(glyphs.angle[1:]) < _SAME_DIRECTION)
    )
    if 2 * is_below.sum() <= len(is_below):
        return glyphs
    return glyphs._replace(angle=glyphs.angle + np.pi / 2, origin=glyphs.centre)


def _main_direction(angles: Floats) -> tuple[float, Mask]:
    if not angles.any():
        return 0.0, np.ones(len(angles), bool)
    commonest = np.radians(np.bincount(np.degrees(angles).round().astype(int) % 360).argmax())
    off = (angles - commonest + np.pi) % (2 * np.pi) - np.pi
    which = np.abs(off) < _SAME_DIRECTION
    return float(commonest + np.median(off[which])), which


def _is_watermark(glyphs: Glyphs) -> Mask:
    """Large letters of one size, if ordinary text is printed through them."""
    is_large = glyphs.size > 2.5 * np.median(glyphs.size)
    found = np.zeros(len(is_large), bool)
    for size in np.unique(glyphs.size[is_large].round())[-4:]:
        which = is_large & (glyphs.size.round() == size)
        letters = glyphs.centre[which][:12]
        near = np.abs(glyphs.centre[~is_large, None] - letters).max(axis=2) < size / 4
        if near.any(axis=0).sum() > 1:
            found |= which
    return found


class _Placed(NamedTuple):
    """Glyphs on the page turned until they read across."""

    glyphs: Glyphs
    left: Floats
    right: Floats
    baseline: Floats

    def take(self, which: Indices | Mask) -> "_Placed":
        return _Placed(self.glyphs.take(which), self.left[which], self.right[which], self.baseline[which])


def _lines(glyphs: Glyphs, angle: float, page: Page, number: int) -> list[Line]:
    placed = _with_marks_in_line(_with_accents_on(_without_double_letters(_placed(glyphs, angle))))
    order, spaced, cell_starts, line_starts = _reading_order(placed)
    glyphs, left, right, baseline = placed.take(order)

    # The cells' texts stand in one text, with a line break before each and a space between words.
    spaced |= cell_starts
    places = np.arange(len(order)) + np.cumsum(spaced)
    codes = np.full(places[-1] + 1, ord(" "), np.uint32)
    codes[places], codes[places[cell_starts] - 1] = glyphs.code, ord("\n")
    # Chinese and Japanese have no spaces, so each of their characters has a box.
    is_ideograph = glyphs.code >= 0x2E80
    firsts = np.flatnonzero(spaced | is_ideograph | np.roll(is_ideograph, 1))
    boxes = np.hstack(
        [np.minimum.reduceat(glyphs.box[:, :2], firsts), np.maximum.reduceat(glyphs.box[:, 2:], firsts)]
    )
    ends = places[np.append(firsts[1:], len(order)) - 1] + 1
    words = Words(number, places[firsts], ends, boxes / ([page.width, page.height] * 2))

    firsts = np.flatnonzero(cell_starts)
    middles = (firsts + np.append(firsts[1:], len(order))) // 2
    cells = list(
        map(
            Cell,
            np.minimum.reduceat(left, firsts).tolist(),
            np.maximum.reduceat(right, firsts).tolist(),
            baseline[middles].tolist(),
            glyphs.size[middles].tolist(),
            glyphs.font[firsts].tolist(),
            codes.tobytes().decode("utf-32-le").split("\n")[1:],
            [words] * len(firsts),
            places[firsts].tolist(),
        )
    )
    edges = [*np.flatnonzero(line_starts[firsts]).tolist(), len(cells)]
    return [cells[start:end] for start, end in pairwise(edges)]


def _placed(glyphs: Glyphs, angle: float) -> _Placed:
    cos, sin = np.cos(angle), np.sin(angle)
    width, height = (glyphs.box[:, 2:] - glyphs.box[:, :2]).T
    # The box of a slanting glyph is wider than the glyph, by some of its height.
    if abs(cos) > abs(sin):
        length = (width - 1.1 * glyphs.size * abs(sin)) / abs(cos)
    else:
        length = (height - 1.1 * glyphs.size * abs(cos)) / abs(sin)
    middle = glyphs.centre @ [cos, sin]
    return _Placed(glyphs, middle - length / 2, middle + length / 2, glyphs.origin @ [-sin, cos])


def _without_double_letters(placed: _Placed) -> _Placed:
    """Bold type may be made by printing each letter again. The letters of a ligature share one box."""
    glyphs, left, right, baseline = placed
    shift = np.abs(np.diff(left)) + np.abs(np.diff(baseline))
    is_again = (np.diff(glyphs.code) == 0) & (shift > 0) & (shift < 0.45 * (right - left)[1:])
    return placed.take(np.append(True, ~is_again)) if is_again.any() else placed


def _with_accents_on(placed: _Placed) -> _Placed:
    """TeX draws a letter and its accent apart."""
    glyphs, left, right, baseline = placed
    is_accent = np.isin(glyphs.code, codes_of("".join(_ACCENTS)))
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


def _with_marks_in_line(placed: _Placed) -> _Placed:
    """Superscripts and drop caps join their lines. Raised digits stay raised, so as to join no number."""
    glyphs, left, right, baseline = placed
    code, size, baseline = glyphs.code.copy(), glyphs.size.copy(), baseline.copy()
    larger = np.maximum(size[1:], size[:-1])
    rise, gap = -np.diff(baseline) / larger, (left[1:] - right[:-1]) / larger
    growth = size[1:] / size[:-1]
    is_step = (glyphs.font[1:] >= 0) & (np.abs(gap) < 0.45) & (np.abs(rise) > 0.15) & (np.abs(rise) < 0.9)
    changes = np.flatnonzero(
        np.concatenate([[True], (np.abs(rise) > 0.05) | (np.abs(gap) > _CELL_GAP), [True]])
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
            digits = mark.start + np.flatnonzero((code[mark] >= ord("0")) & (code[mark] <= ord("9")))
            code[digits] = _SUPERSCRIPTS[code[digits] - ord("0")]
            baseline[mark], size[mark] = baseline[line], size[line]
    return _Placed(glyphs._replace(code=code, size=size), left, right, baseline)


def _reading_order(placed: _Placed) -> tuple[Indices, Mask, Mask, Mask]:
    """The glyphs line by line, and for each whether it starts a word, a cell and a line.

    Runs, which were drawn letter after letter, stay whole. So text that overlaps other text is not mixed.
    """
    glyphs = placed.glyphs
    starts = np.flatnonzero(_run_starts(placed))
    ends = np.append(starts[1:], len(glyphs.code))
    left, right = np.minimum.reduceat(placed.left, starts), np.maximum.reduceat(placed.right, starts)
    size = glyphs.size[starts]
    line = _line_numbers(placed.baseline[starts], size)
    runs = np.lexsort((left, line))
    runs = _without_overprinted(runs, line, left, right, [starts, ends], glyphs)

    new_line = np.diff(line[runs], prepend=-1) > 0
    gap = (left[runs] - np.roll(right[runs], 1)) / np.minimum(size[runs], np.roll(size[runs], 1))
    order = index_ranges(starts[runs], ends[runs])
    lengths = (ends - starts)[runs]
    firsts = np.cumsum(lengths) - lengths
    spaced, cell_starts, line_starts = (
        glyphs.spaced[order],
        np.zeros(len(order), bool),
        np.zeros(len(order), bool),
    )
    spaced[firsts] = (gap > _WORD_GAP) | (spaced[firsts] & (lengths > 1))
    cell_starts[firsts] = new_line | (gap > _CELL_GAP) | (gap < -0.4)
    line_starts[firsts] = new_line
    return order, spaced, cell_starts, line_starts


def _run_starts(placed: _Placed) -> Mask:
    glyphs, left, right, baseline = placed
    size = np.minimum(glyphs.size[1:], glyphs.size[:-1])
    gap = (left[1:] - right[:-1]) / size
    is_apart = (gap > np.where(glyphs.spaced[1:], _CELL_GAP, 0.45)) | (np.diff(left) < -0.3 * size)
    # Hebrew and Arabic keep the order in which they come.
    is_leftward = ((glyphs.code >= 0x590) & (glyphs.code < 0x900)) | (
        (glyphs.code >= 0xFB1D) & (glyphs.code < 0xFEFD)
    )
    is_apart &= ~(is_leftward[1:] | is_leftward[:-1])
    is_blank = glyphs.code == ord("_")
    is_blank &= np.roll(is_blank, 1) | np.roll(is_blank, -1)
    return np.append(True, is_apart | np.diff(is_blank) | (np.abs(np.diff(baseline)) > 0.3 * size))


def _line_numbers(baselines: Floats, sizes: Floats) -> Indices:
    """Baselines that are near each other are one line. Where too many are, the widest gap parts them."""
    order = np.argsort(baselines, kind="stable")
    heights, sizes = baselines[order], sizes[order]
    gaps = np.diff(heights, prepend=-np.inf)
    starts = gaps > _SAME_LINE * np.minimum(sizes, np.roll(sizes, 1))
    while len(order):
        firsts = np.flatnonzero(starts)
        ends = np.append(firsts[1:], len(order))
        too_tall = heights[ends - 1] - heights[firsts] > 0.7 * np.minimum.reduceat(sizes, firsts)
        if not too_tall.any():
            break
        for first, end in zip(firsts[too_tall].tolist(), ends[too_tall].tolist(), strict=True):
            starts[first + 1 : end] = gaps[first + 1 : end] > 0.9 * gaps[first + 1 : end].max()
    numbers = np.zeros(len(order), np.intp)
    numbers[order] = np.cumsum(starts) - 1
    return numbers


def _without_overprinted(
    runs: Indices, line: Indices, left: Floats, right: Floats, edges: Sequence[Indices], glyphs: Glyphs
) -> Indices:
    """Leaves out the second printing of a run, and a line of underscores that has been written on."""
    starts, ends = edges
    kept = np.ones(len(runs), bool)
    overlaps = (np.diff(line[runs]) == 0) & (left[runs[1:]] < (right - 0.15 * glyphs.size[starts])[runs[:-1]])
    for at in np.flatnonzero(overlaps).tolist():
        first, second = (glyphs.code[starts[run] : ends[run]] for run in runs[at : at + 2])
        shift = (left[runs[at + 1]] - left[runs[at]]) / glyphs.size[starts[runs[at]]]
        if shift < 0.2 and np.array_equal(first[: len(second)], second[: len(first)]):
            kept[at + (len(second) <= len(first))] = False
        elif (first == ord("_")).all():
            kept[at] = False
        elif (second == ord("_")).all():
            kept[at + 1] = False
    return runs[kept]
