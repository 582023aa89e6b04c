"""From a page's glyphs to its lines and their cells, by where they stand and not by the order of drawing."""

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
    index_ranges,
)
from spanmill.jobs.inputs.documents.pages.layout.letters import CELL_GAP, Placed, letters

# Distances are in ems.
_WORD_GAP = 0.17
_RUN_GAP = 0.45  # too narrow for other text to stand in
_SAME_LINE = 0.55
_SAME_DIRECTION = np.radians(4)


class PrintedCell(NamedTuple):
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


Line = list[PrintedCell]  # from left to right


class PageLines(NamedTuple):
    body: list[Line]
    asides: list[list[Line]]  # what stands across the body or beside it at an angle, such as a watermark
    top: float  # of the page, measured as baselines are
    bottom: float


def page_lines(page: Page, number: int) -> PageLines:
    glyphs = _with_vertical_writing(page.glyphs)
    found: list[tuple[float, list[Line]]] = []  # the main direction first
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


def regrouped(cells: Iterable[PrintedCell]) -> list[Line]:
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


def _lines(glyphs: Glyphs, angle: float, page: Page, number: int) -> list[Line]:
    placed = letters(glyphs, angle)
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
            PrintedCell,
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


def _reading_order(placed: Placed) -> tuple[Indices, Mask, Mask, Mask]:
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
    spaced[firsts] = (gap > _WORD_GAP) | (spaced[firsts] & (np.diff(runs, prepend=0) == 1))
    cell_starts[firsts] = new_line | (gap > CELL_GAP) | (gap < -0.4)
    line_starts[firsts] = new_line
    return order, spaced, cell_starts, line_starts


def _run_starts(placed: Placed) -> Mask:
    glyphs, left, right, baseline = placed
    size = np.minimum(glyphs.size[1:], glyphs.size[:-1])
    gap = (left[1:] - right[:-1]) / size
    is_apart = (gap > _RUN_GAP) | (np.diff(left) < -0.3 * size)
    # Scripts from Hebrew to Khmer are not simply set from left to right, so they keep their order.
    code = glyphs.code
    is_shaped = ((code >= 0x590) & (code < 0x1800)) | ((code >= 0xFB1D) & (code < 0xFEFD))
    is_apart &= ~(is_shaped[1:] | is_shaped[:-1]) | (gap > 3)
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
