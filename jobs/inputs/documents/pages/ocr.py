"""Reading a picture: one of RapidOCR's bundled models finds the lines, and another reads each.

The models are opened here, since RapidOCR's own loader downloads what it misses, takes every core and logs.
"""

import os
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from spanmill.jobs.inputs.documents.pages.glyphs import SCANNED_FONT, Floats, Glyphs, joined, line_of_glyphs

Picture = NDArray[np.uint8]  # [row, column], grey

_DETECTION_PIXELS = 900_000  # enough for ordinary print, and time grows with it
_MOST_DETECTION_PIXELS = 4_000_000
_LEAST_LINE_HEIGHT = 13  # pixels, at which lines are still told apart
_LINE_HEIGHT = 48  # pixels, as the recogniser takes a line
_LONGEST_LINE = 6000  # pixels
_LEGIBLE, _CLEAR = 0.6, 0.9  # the recogniser's mean confidence in a line's characters
_NEAR = np.radians(10)
_HALF_WIDTHS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class _Strip(NamedTuple):
    """Where a line of text stands in the picture."""

    centre: Floats
    angle: float
    length: float
    height: float

    @property
    def is_long(self) -> bool:
        """Whether its shape shows which way it runs."""
        return self.length > 2 * self.height

    def turned(self) -> "_Strip":
        return self._replace(angle=self.angle + np.pi)


class _LineText(NamedTuple):
    strip: _Strip
    text: str
    places: Floats  # of each character's middle, as a share of the strip's length
    confidence: float


class Recognised(NamedTuple):
    glyphs: Glyphs  # in pixels
    illegible_lines: int


def recognise(picture: Picture) -> Recognised:
    corners = _detect(picture)
    if not len(corners):
        return Recognised(joined([]), 0)
    angle = _page_angle([_strip(each) for each in corners])
    strips = sorted((_strip(each, angle) for each in corners), key=lambda strip: -strip.length)

    # A page may be upside down, and so may a stamp on it.
    lines = [_read(picture, strip) for strip in strips[:3]]
    if _confidence(lines) < _CLEAR:
        turned = [_read(picture, line.strip.turned()) for line in lines]
        if _confidence(turned) > _confidence(lines):
            lines, strips, angle = turned, [strip.turned() for strip in strips], angle + np.pi
    lines += [_read(picture, strip) for strip in strips[3:]]
    for at, line in enumerate(lines):
        if line.strip.is_long and line.confidence < _CLEAR and not _is_near(line.strip.angle, angle):
            lines[at] = max(line, _read(picture, line.strip.turned()), key=lambda each: each.confidence)

    legible = [line for line in lines if line.confidence >= _LEGIBLE]
    illegible = sum(line.strip.is_long and line.confidence < _LEGIBLE for line in lines)
    return Recognised(joined([_glyphs(line, angle) for line in legible]), illegible)


@cache
def _model(task: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import
    import onnxruntime

    path = files("rapidocr") / "models" / f"PP-OCRv6_{task}_small.onnx"
    if not path.is_file():
        raise ImportError(f"{path} is missing: install the version of rapidocr that spanmill asks for")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))  # Spark's cores for a task
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # no two inputs have the same shape
    cv2.setNumThreads(1)
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


@cache
def _alphabet() -> list[str]:
    return ["", *_model("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


def _run(task: str, picture: Picture) -> NDArray[np.float32]:
    model, scaled = _model(task), picture.astype(np.float32) / 127.5 - 1
    output: NDArray[np.float32] = model.run(
        None, {model.get_inputs()[0].name: np.tile(scaled, (1, 3, 1, 1))}
    )[0]
    return output


def _detect(picture: Picture) -> Floats:
    """[line, corner, 2]. A first look is at a small copy, and only small print gets a second."""
    scale = min(2.0, (_DETECTION_PIXELS / picture.size) ** 0.5)
    corners = _detect_at(picture, scale)
    if not len(corners):
        return corners
    height = np.percentile([_strip(each).height for each in corners], 25) * scale
    larger = min(scale * 1.4 * _LEAST_LINE_HEIGHT / height, (_MOST_DETECTION_PIXELS / picture.size) ** 0.5)
    return _detect_at(picture, larger) if height < _LEAST_LINE_HEIGHT else corners


def _detect_at(picture: Picture, scale: float) -> Floats:
    height, width = (max(32, round(side * scale / 32) * 32) for side in picture.shape)
    small = cv2.resize(
        picture, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    )
    to_boxes = DBPostProcess(box_thresh=0.5, max_candidates=10_000, unclip_ratio=1.8, use_dilation=True)
    return np.array(to_boxes(_run("det", small), picture.shape)[0], float)


def _is_near(angle: float, other: float) -> bool:
    return bool(np.cos(angle - other) > np.cos(_NEAR))


def _strip(corners: Floats, page_angle: float | None = None) -> _Strip:
    """It runs along its longer side, or if it is short, the way that the page does."""
    sides = sorted(
        [
            corners[1] + corners[2] - corners[0] - corners[3],
            corners[2] + corners[3] - corners[0] - corners[1],
        ],
        key=lambda side: -np.hypot(*side),
    )
    angle = float(np.arctan2(sides[0][1], sides[0][0]))
    strip = _Strip(corners.mean(axis=0), angle, *(float(np.hypot(*side)) / 2 for side in sides))
    if page_angle is None:
        return strip
    if strip.is_long:
        return strip if np.cos(angle - page_angle) > 0 else strip.turned()
    cos, sin = np.cos(page_angle), np.sin(page_angle)
    return _Strip(strip.centre, page_angle, *np.ptp(corners @ [[cos, -sin], [sin, cos]], axis=0).tolist())


def _page_angle(strips: Sequence[_Strip]) -> float:
    """The direction of most of the text, but for a half turn. Long lines show it best."""
    long = [strip for strip in strips if strip.is_long]
    if not long:
        return 0.0
    angles = (np.array([strip.angle for strip in long]) + np.pi / 4) % np.pi - np.pi / 4
    order = np.argsort(angles)
    weights = np.cumsum(np.array([strip.length for strip in long])[order] ** 2)
    return float(angles[order][np.searchsorted(weights, weights[-1] / 2)])


def _read(picture: Picture, strip: _Strip) -> _LineText:
    """Each line goes alone, so that none is padded, and none depends on the others."""
    length, height = max(1, round(strip.length)), max(1, round(strip.height))
    cos, sin = np.cos(strip.angle), np.sin(strip.angle)
    turn = np.array([[cos, -sin], [sin, cos]])
    to_picture = np.column_stack([turn, strip.centre - turn @ [length / 2, height / 2]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    upright = cv2.warpAffine(
        picture, to_picture, (length, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    width = 8 * int(np.clip(length * _LINE_HEIGHT / height, 32, _LONGEST_LINE) / 8)
    how = cv2.INTER_AREA if height > _LINE_HEIGHT else cv2.INTER_LINEAR
    scores = _run("rec", cv2.resize(upright, (width, _LINE_HEIGHT), interpolation=how))[
        0
    ]  # [step, character]
    best = scores.argmax(axis=1)
    steps = np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0))  # CTC: no blanks, and no repeats
    text = "".join(_alphabet()[at] for at in best[steps])
    confidence = float(scores[steps, best[steps]].mean()) if text.strip() else 0.0
    return _LineText(strip, text, (steps + 0.5) / len(best), confidence)


def _confidence(lines: Sequence[_LineText]) -> float:
    return sum(line.confidence for line in lines) / len(lines)


def _glyphs(line: _LineText, page_angle: float) -> Glyphs:
    strip, text = line.strip, line.text
    if not any("\u2e80" <= character < "\uff00" for character in text):
        text = text.translate(_HALF_WIDTHS)  # the model may give Chinese punctuation in any text
    angle = page_angle if _is_near(strip.angle, page_angle) else strip.angle
    size = 0.75 * strip.height  # a strip has a margin
    middles = (line.places - 0.5) * strip.length
    pitch = np.diff(middles, prepend=-np.inf, append=np.inf)
    usual = np.median(pitch[1:-1]) if len(text) > 1 else size / 2
    is_space = np.array([True, *map(str.isspace, text), True])
    is_gap = (pitch > 2 * usual) & (is_space[1:] | is_space[:-1] | (pitch > usual + size))
    reach = np.where(is_gap, 1.2 * usual, pitch) / 2
    edges = np.column_stack([middles - reach[:-1], middles + reach[1:]])
    middle_of_baseline = strip.centre + 0.35 * size * np.array([-np.sin(angle), np.cos(angle)])
    return line_of_glyphs(text, edges, middle_of_baseline, angle, size, SCANNED_FONT)
