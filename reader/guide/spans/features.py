"""What is known of a span: the words before, above and after it, those in it, and its value.

Each feature is hashed with its name to a slot among a lesson's weights. So a change to any of them needs a
new format of guide.
"""

import math
import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanmill.reader.guide.spans.layout import (
    CLOSES_PLACE,
    IN_PLACE,
    NEW_CELL,
    NEW_LINE,
    OPENS_PLACE,
    Layout,
    repeats,
    scrambled,
)
from spanmill.reader.guide.words import Hashes
from spanmill.reader.text.passages import Indices

SLOT_BITS = 20
ABSENT = 0  # the slot of a feature that a span lacks, whose weight stays zero

_MIX = np.uint64(0x9E3779B97F4A7C15)
Features = NDArray[np.int64]  # [feature, span]: slots
_Column = NDArray[Any]  # [span], or [span, several] for a bag


def slots_of(name: str, values: _Column) -> Indices:
    return _hashed({name: values}, "").ravel()


def _hashed(columns: Mapping[str, _Column], prefix: str) -> Features:
    """In one array, and in place: most of the time goes to memory."""
    blocks = [values.T if values.ndim > 1 else values[None] for values in columns.values()]
    mixed = np.concatenate(blocks, dtype=np.uint64, casting="unsafe")
    salts, in_bag = _rows(prefix, tuple(columns), tuple(each.shape[1:] for each in columns.values()))
    is_present = (mixed != 0) | ~in_bag
    mixed ^= salts
    mixed *= _MIX
    mixed >>= np.uint64(64 - SLOT_BITS)
    mixed *= is_present
    return mixed.view(np.int64)


@cache
def _rows(prefix: str, names: tuple[str, ...], bags: tuple[tuple[int, ...], ...]) -> tuple[Hashes, _Column]:
    """[feature, 1]: the salt of each, and whether it is of a bag, in which zero stands for nothing."""
    salts = scrambled(np.array([zlib.crc32((prefix + name).encode()) for name in names], np.uint64))
    widths = [math.prod(bag) for bag in bags]
    return np.repeat(salts, widths)[:, None], np.repeat(list(map(bool, bags)), widths)[:, None]


def _both(*columns: _Column) -> Hashes:
    joined = columns[0].astype(np.uint64)
    for column in columns[1:]:
        joined += np.uint64(1)
        joined *= _MIX
        joined += column.astype(np.uint64, copy=False)
    return joined


def _log(counts: _Column, steps: float = 1) -> Indices:
    """Small counts are told apart, and large ones only roughly."""
    return np.asarray(np.log2(counts + 1) * steps, np.int64)


def start_features(layout: Layout, at: Indices) -> Features:
    word, stem, shape, case, gap = layout.word, layout.stem, layout.shape, layout.case, layout.gap
    one, two, three = (layout.near(at, -step) for step in (1, 2, 3))
    opening = _both(gap[at], layout.last_mark[at])
    line, cell = layout.line[at], layout.cell[at]
    line_start = layout.line_starts[line]
    labels = layout.label_near(at, -np.arange(1, 13))
    label_stems, in_line = stem[labels], layout.line[labels] == line[:, None]
    nearest = labels[:, 0]
    above, header = layout.above[at], layout.header[at]
    (total, is_first, *_), pairs = layout.mentions, layout.pair_mentions
    return _hashed(
        {
            "word": word[at],
            "stem": stem[at],
            "pair": _both(word[at], word[at + 1]),
            "shape": shape[at],
            "shapes": _both(shape[at], layout.last_mark[at + 1], shape[at + 1]),
            "gap": gap[at],
            "cut": layout.cut[at],
            "place name": layout.place_name[at] & ~CLOSES_PLACE,
            "kind of line": layout.line_kind[line],
            "kind of line before": layout.line_kind[line - 1],
            "mark": layout.last_mark[at],
            "gap, case": _both(opening, case[at]),
            "case before": _both(case[one], np.minimum(gap[at], NEW_CELL), case[at]),
            "shape before": _both(shape[one], opening),
            "shapes before": _both(shape[two], layout.last_mark[one], shape[one], opening),
            "word before": word[one],
            "word before, gap": _both(word[one], opening),
            "second before": word[two],
            "two before": _both(stem[two], stem[one]),
            "three before": _both(stem[three], stem[two], stem[one]),
            "label": label_stems[:, 0],
            "label, distance": _both(word[nearest], np.minimum(at - nearest, 8)),
            "two labels": _both(label_stems[:, 1], label_stems[:, 0]),
            "near labels": label_stems[:, :4],
            "far labels": label_stems,
            "labels in line": (label_stems * in_line)[:, :6],
            "line so far": layout.phrase(line_start, at),
            "line's start": word[line_start],
            "cell before": layout.cell_phrase[cell - 1],
            "label's cell": _both(layout.cell_phrase[layout.cell[nearest]], np.minimum(at - nearest, 8)),
            "line before": layout.line_phrase[line - 1],
            "start of line before": stem[layout.line_starts[np.maximum(line - 1, 0)]],
            "above": stem[above],
            "shape above": _both(shape[above], gap[at]),
            "header": stem[header],
            "header's cell": layout.cell_phrase[layout.cell[header]],
            "below": stem[layout.below[at]],
            "place": _log(at),
            "rough place": _log(at, 0.5),
            "line": _log(line, 2),
            "rough line": _log(line + 1, 0.75),
            "share": at * 6 // layout.count,
            "lines left": _log(layout.line[-1] - line),
            "place in line": np.minimum(cell - layout.cell[line_start], 4),
            "mentions": _both(_log(total[at]), is_first[at]),
            "bound": _both(np.minimum(pairs[at], 3), np.sign(pairs[at] - pairs[at + 1]) + 1),
        },
        "start: ",
    )


def end_features(layout: Layout, at: Indices) -> Features:
    word, stem, shape, case, gap = layout.word, layout.stem, layout.shape, layout.case, layout.gap
    one, two = at + 1, layout.near(at, 2)
    closing = _both(gap[one], layout.first_mark[one])
    line, pairs = layout.line[at], layout.pair_mentions
    labels = layout.label_near(one, np.arange(8))
    label_stems, in_line = stem[labels], layout.line[labels] == line[:, None]
    return _hashed(
        {
            "word": word[at],
            "stem": stem[at],
            "pair": _both(word[at - 1], word[at]),
            "shape": shape[at],
            "shapes": _both(shape[at - 1], layout.last_mark[at], shape[at]),
            "gap": gap[one],
            "cut": layout.cut[one],
            "place name": layout.place_name[at] & ~OPENS_PLACE,
            "kind of line": layout.line_kind[line],
            "kind of line after": layout.line_kind[line + 1],
            "mark": layout.first_mark[one],
            "last mark": layout.last_mark[one],
            "gap, case": _both(closing, case[at]),
            "case after": _both(case[at], np.minimum(gap[one], NEW_CELL), case[one]),
            "shape after": _both(closing, shape[one]),
            "shapes after": _both(gap[one], shape[one], layout.last_mark[two], shape[two]),
            "word after": word[one],
            "word after, gap": _both(closing, word[one]),
            "second after": word[two],
            "two after": _both(stem[one], stem[two]),
            "label": label_stems[:, 0],
            "near labels": label_stems[:, :3],
            "far labels": label_stems,
            "labels in line": (label_stems * in_line)[:, :4],
            "rest of line": layout.phrase(one, layout.line_starts[line + 1]),
            "line after": layout.line_phrase[line + 1],
            "bound": _both(np.minimum(pairs[one], 3), np.sign(pairs[one] - pairs[at]) + 1),
            "start of line after": stem[layout.line_starts[line + 1]],
        },
        "end: ",
    )


def inside_features(layout: Layout, at: Indices) -> Features:
    line_start = layout.line_starts[layout.line[at]]
    return _hashed(
        {
            "word": layout.word[at],
            "stem": layout.stem[at],
            "shape": layout.shape[at],
            "place name": layout.place_name[at] & IN_PLACE,
            "line's start": layout.stem[line_start],
            "kind of line": layout.line_kind[layout.line[at]],
            "name": _both(layout.case[at], layout.is_ever_small[at]),
        },
        "inside: ",
    )


def join_features(layout: Layout, at: Indices) -> Features:
    """Of the gap before each word, for a span that goes on across it."""
    gap, line = layout.gap[at], layout.line[at]
    # As bags of one, these are absent between the words of one cell, or of one line.
    in_new_cell, in_new_line = (gap >= NEW_CELL)[:, None], (gap >= NEW_LINE)[:, None]
    return _hashed(
        {
            "gap": gap,
            "mark": layout.last_mark[at],
            "gap, marks": _both(gap, layout.first_mark[at], layout.last_mark[at]),
            "cases": _both(np.minimum(gap, NEW_CELL), layout.case[at - 1], layout.case[at]),
            "word before": layout.stem[at - 1, None] * in_new_cell,
            "word after": layout.stem[at, None] * in_new_cell,
            "shapes": _both(layout.shape[at - 1], layout.shape[at])[:, None] * in_new_cell,
            "kind of line": (layout.line_kind[line, None] + 1) * in_new_line,
            "kind of line before": (layout.line_kind[line - 1, None] + 1) * in_new_line,
        },
        "join: ",
    )


def _whole_columns(layout: Layout, first: Indices, last: Indices) -> dict[str, _Column]:
    size, lines = last - first + 1, layout.line[last] - layout.line[first]
    opening, closing = (np.minimum(layout.gap[at], NEW_LINE) for at in (first, last + 1))
    return {
        "size": _log(size, 2),
        "rough size": _log(size + 1),
        "lines": np.minimum(lines, 4),
        "cells": np.minimum(layout.cell[last] - layout.cell[first] - lines, 2),
        "edges": _both(opening, closing),
        "edges, lines": _both(opening, closing, np.minimum(lines, 2)),
        "pattern": layout.pattern(first, last + 1),
        "cases": _both(layout.case[first], layout.case[last]),
    }


def run_features(layout: Layout, first: Indices, last: Indices) -> Features:
    """Of a run of words as a whole."""
    total, pairs = layout.mentions.total, layout.pair_mentions
    return _hashed(
        _whole_columns(layout, first, last)
        | {
            "place name": _both(
                layout.place_name[first] & OPENS_PLACE, layout.place_name[last] & CLOSES_PLACE
            ),
            "phrase": layout.phrase(first, last + 1),
            "mentions": _log(np.minimum(total[first], total[last])),
            "pair mentions": _log(np.minimum(pairs[first + 1], pairs[last]) * (last > first)),
        },
        "run: ",
    )


def value_features(
    layout: Layout, first: Indices, last: Indices, keys: Hashes, sizes: NDArray[np.float64]
) -> Features:
    """Of all the dates or all the numbers of a text. A date's size is its day's number."""
    total, is_first, is_last, _ = repeats(keys)
    order = np.arange(len(keys))
    # An amount is ranked among amounts, and not among the codes and telephone numbers beside it.
    form = _both(layout.last_mark[last] * (last > first), layout.shape[last] * (last > first))
    smaller, larger = _ranks(sizes, form)
    commonest = len(counts := np.unique(total)) - 1 - counts.searchsorted(total)

    def neighbour(step: int) -> NDArray[np.float64]:
        return sizes.take(order + step, mode="clip")

    def is_sum(one: _Column, other: _Column, whole: _Column) -> NDArray[np.bool_]:
        return np.asarray((one != 0) & (other != 0) & (np.abs(one + other - whole) < 1e-6))

    return _hashed(
        _whole_columns(layout, first, last)
        | {
            "form": form,
            "mentions": _log(total, 1.5),
            "repeated": total > 1,
            "commonest": np.minimum(commonest, 3),
            "mention": _both(is_first, is_last),
            "order": _log(order, 1.5),
            "order from end": _log(order[::-1], 1.5),
            "larger": _both(form, _log(larger, 1.5)),
            "smaller": _both(form, _log(smaller, 1.5)),
            "rank": _both(np.minimum(larger, 2), np.minimum(smaller, 2)),
            "share": 4 * smaller // (smaller + larger + 1),
            "magnitude": _log(np.abs(sizes), 0.4),
            "sign": np.sign(sizes) + 1,
            "beside": _both(np.sign(sizes - neighbour(-1)) + 1, np.sign(sizes - neighbour(1)) + 1),
            "sum of those before": is_sum(neighbour(-1), neighbour(-2), sizes),
            "sum of those after": is_sum(neighbour(1), neighbour(2), sizes),
            "difference of those after": is_sum(sizes, neighbour(2), neighbour(1)),
            "no value": keys == 0,
        },
        "value: ",
    )


def _ranks(sizes: NDArray[np.float64], groups: Hashes) -> tuple[Indices, Indices]:
    """How many distinct sizes of its group are smaller than each, and how many larger."""
    (distinct, size), group = np.unique(sizes, return_inverse=True), np.unique(groups, return_inverse=True)[1]
    pairs, rank = np.unique(group * len(distinct) + size, return_inverse=True)
    first, after = pairs.searchsorted([group * len(distinct), (group + 1) * len(distinct)])
    return rank - first, after - 1 - rank
