"""A page as characters with their places: the one form in which text layers, form fields and OCR arrive."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


SCANNED_FONT, FIELD_FONT = -1, -2  # of text that OCR has read, and of what was typed into a form


class Glyphs(NamedTuple):
    """An array for each property. Places are measured from the top left of the page as it is shown."""

    code: NDArray[np.uint32]  # never white space
    spaced: Mask  # whether a space comes before it
    box: Floats  # [glyph, 4]: left, top, right and bottom
    origin: Floats  # [glyph, 2]: a point on its baseline
    angle: Floats  # of its baseline, clockwise, in radians
    size: Floats  # of its font
    font: NDArray[np.int64]  # equal for equal fonts

    def take(self, which: Indices | Mask) -> "Glyphs":
        indices = np.flatnonzero(which) if which.dtype == bool else which  # several times quicker
        return Glyphs(*(values.take(indices, axis=0) for values in self))  # type: ignore[arg-type]

    @property
    def centre(self) -> Floats:
        return (self.box[:, :2] + self.box[:, 2:]) / 2

    def within(self, box: Sequence[float] | Floats) -> Mask:
        x, y = self.centre.T
        inside: Mask = (box[0] <= x) & (x <= box[2]) & (box[1] <= y) & (y <= box[3])
        return inside


class Page(NamedTuple):
    glyphs: Glyphs
    width: float
    height: float


def codes_of(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def line_of_glyphs(text: str, edges: Floats, start: Floats, angle: float, size: float, font: int) -> Glyphs:
    """`edges` [character, 2] are how far along the baseline from `start` each begins and ends."""
    along, up = np.array([np.cos(angle), np.sin(angle)]), np.array([np.sin(angle), -np.cos(angle)])
    feet = start + edges[:, :, None] * along  # [character, edge, 2]
    corners = np.concatenate([feet + 0.9 * size * up, feet - 0.2 * size * up], axis=1)
    is_space = np.array([character.isspace() for character in text], bool)
    return Glyphs(
        codes_of(text),
        np.append(True, is_space)[:-1],
        np.hstack([corners.min(axis=1), corners.max(axis=1)]),
        feet[:, 0],
        np.full(len(text), angle),
        np.full(len(text), size),
        np.full(len(text), font),
    ).take(~is_space)


NO_GLYPHS = line_of_glyphs("", np.zeros((0, 2)), np.zeros(2), 0.0, 1.0, 0)


def joined(parts: Sequence[Glyphs]) -> Glyphs:
    if len(parts) == 1:
        return parts[0]
    return Glyphs(*map(np.concatenate, zip(NO_GLYPHS, *parts, strict=True)))


def index_ranges(starts: Indices, ends: Indices) -> Indices:
    """The indices of each range, one range after another."""
    counts = ends - starts
    return np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
