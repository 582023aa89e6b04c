"""Where a picture's lines of text are, and which way they run."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from spanmill.jobs.inputs.documents.pages.glyphs import Floats
from spanmill.jobs.inputs.documents.pages.ocr.models import Picture, resized, run

_PIXELS = 900_000  # enough for ordinary print, and the detector's time grows with it
_MOST_PIXELS = 4_000_000
_LEAST_SIDE = 640  # to which a tiny picture is enlarged
_LEAST_LINE_HEIGHT = 13  # pixels, at which lines are still told apart
_INK_LINE_HEIGHT = 24  # pixels, at which ink is looked at
_SKEWS = np.radians(np.arange(-30, 31) / 10)


class Strip(NamedTuple):
    """Where a line of text stands in the picture."""

    centre: Floats
    angle: float
    length: float
    height: float

    @property
    def is_long(self) -> bool:
        """Whether its shape shows which way it runs."""
        return self.length > 2 * self.height

    def turned(self) -> "Strip":
        return self._replace(angle=self.angle + np.pi)


class Detected(NamedTuple):
    """Any of it may be upside down."""

    angle: float  # of most of the text
    lines: list[Strip]  # the longest first
    marks: list[Strip]  # which may be characters that stand alone


def detect(picture: Picture) -> Detected:
    corners = _corners(picture)
    if not len(corners):
        return Detected(0.0, [], [])
    shapes = [_strip(each) for each in corners]
    height = float(np.median([shape.height for shape in shapes]))
    scale = min(1.0, _INK_LINE_HEIGHT / height)
    small = resized(picture, *(max(1, round(side * scale)) for side in picture.shape[::-1]))
    ink = cv2.adaptiveThreshold(small, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 40)
    covered = np.zeros_like(ink)
    for each in (corners * scale).round().astype(np.int32):
        cv2.fillConvexPoly(covered, each, 1)
    angle = _sharpest_angle(ink & covered, _rough_angle(shapes))
    lines = [
        _facing(shape, angle) if shape.is_long and shape.length > 2 * height else _level(each, angle)
        for each, shape in zip(corners, shapes, strict=True)
    ]
    # The detector often misses a digit that stands alone, as in a column of quantities.
    marks = _letter_sized(ink, covered, height * scale)[: 3 * len(lines)] / scale
    down = [-np.sin(angle), np.cos(angle)]
    off_line = np.abs((marks @ down)[:, None] - corners.mean(axis=1) @ down).min(axis=1)
    return Detected(
        angle,
        sorted(lines, key=lambda strip: -strip.length),
        [Strip(centre, angle, 0.8 * height, height) for centre in marks[off_line < 0.25 * height]],
    )


def _corners(picture: Picture) -> Floats:
    """[line, corner, 2]. A first look is at a small copy, and only small print gets a second."""
    scale = min(max(1.0, _LEAST_SIDE / max(picture.shape)), (_PIXELS / picture.size) ** 0.5)
    corners = _corners_at(picture, scale)
    if not len(corners):
        return corners
    height = np.percentile([_strip(each).height for each in corners], 25) * scale
    larger = min(scale * 1.4 * _LEAST_LINE_HEIGHT / height, (_MOST_PIXELS / picture.size) ** 0.5)
    return _corners_at(picture, larger) if height < _LEAST_LINE_HEIGHT else corners


def _corners_at(picture: Picture, scale: float) -> Floats:
    height, width = (int(np.clip(round(side * scale / 32), 1, 400)) * 32 for side in picture.shape)
    to_boxes = DBPostProcess(
        thresh=0.2, box_thresh=0.4, max_candidates=10_000, unclip_ratio=1.6, use_dilation=True
    )
    return np.array(to_boxes(run("det", resized(picture, width, height)), picture.shape)[0], float)


def _strip(corners: Floats) -> Strip:
    """Along its longer side."""
    sides = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) @ corners / 2
    along, across = sorted(sides, key=lambda side: -np.hypot(*side))
    return Strip(corners.mean(axis=0), np.arctan2(along[1], along[0]), np.hypot(*along), np.hypot(*across))


def _facing(strip: Strip, angle: float) -> Strip:
    return strip if np.cos(strip.angle - angle) > 0 else strip.turned()


def _level(corners: Floats, angle: float) -> Strip:
    """Text too short to show its direction runs the way that the page does."""
    cos, sin = np.cos(angle), np.sin(angle)
    return Strip(corners.mean(axis=0), angle, *np.ptp(corners @ [[cos, -sin], [sin, cos]], axis=0).tolist())


def _rough_angle(strips: Sequence[Strip]) -> float:
    """The median direction, in which long lines count most."""
    long = [strip for strip in strips if strip.is_long]
    if not long:
        return 0.0
    angles = (np.array([strip.angle for strip in long]) + np.pi / 4) % np.pi - np.pi / 4
    order = np.argsort(angles)
    weights = np.cumsum(np.array([strip.length for strip in long])[order] ** 2)
    return float(angles[order][np.searchsorted(weights, weights[-1] / 2)])


def _sharpest_angle(ink: Picture, rough: float) -> float:
    """That along which the ink falls into the fewest rows. Half a degree off would part a row's far cells."""
    points = np.argwhere(ink)
    if not len(points):
        return rough
    y, x = points[:: 1 + len(points) // 30_000].T

    def sharpness(angle: float) -> int:
        rows = y * np.cos(angle) - x * np.sin(angle)
        return int((np.bincount((rows - rows.min() + 0.5).astype(int)) ** 2).sum())

    return float(max(rough + _SKEWS, key=sharpness))


def _letter_sized(ink: Picture, covered: Picture, line_height: float) -> Floats:
    """The centres of such blots as no line covers, other than solid bars."""
    blots = cv2.connectedComponentsWithStats(ink)[2][1:]  # left, top, width, height and area
    sides = blots[:, 2:4]
    centres: Floats = blots[:, :2] + sides / 2
    is_letter = (sides.max(axis=1) > 0.35 * line_height) & (sides.max(axis=1) < line_height)
    is_letter &= blots[:, 4] < 0.8 * sides.prod(axis=1)
    is_letter &= covered[centres[:, 1].astype(int), centres[:, 0].astype(int)] == 0
    return np.compress(is_letter, centres, axis=0)
