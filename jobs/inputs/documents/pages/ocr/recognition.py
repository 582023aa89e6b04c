"""Reading the lines that were found in a picture."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from spanmill.jobs.inputs.documents.pages.glyphs import SCANNED_FONT, Floats, Glyphs, joined, line_of_glyphs
from spanmill.jobs.inputs.documents.pages.ocr.detection import Strip, detect
from spanmill.jobs.inputs.documents.pages.ocr.models import Picture, alphabet, resized, run

_LINE_HEIGHT = 48  # pixels, as the recogniser takes a line
_LONGEST_LINE = 6000  # pixels
_REMEMBERED_PIXELS = 1_500_000
_LEGIBLE, _CLEAR = 0.6, 0.9  # the recogniser's mean confidence in a line's characters
_WAVERING = 0.1  # its probability for a second reading
_LOOK_ALIKES: dict[tuple[str | None, str], str] = {
    ("small", "1"): "l",
    ("small", "0"): "o",
    ("digit", "O"): "0",
}
_NEAR = np.radians(10)
_HALF_WIDTHS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class _LineText(NamedTuple):
    strip: Strip
    text: str
    places: Floats  # of each character's middle, as a share of the strip's length
    confidence: float


class Recognised(NamedTuple):
    glyphs: Glyphs  # in pixels
    illegible_lines: int


def recognise(picture: Picture) -> Recognised:
    """Small pictures are remembered, as a letterhead comes again on page after page."""
    if picture.size > _REMEMBERED_PIXELS:
        return _recognise(picture)
    return _remembered(picture.tobytes(), picture.shape[1])


@lru_cache(16)
def _remembered(pixels: bytes, width: int) -> Recognised:
    return _recognise(np.frombuffer(pixels, np.uint8).reshape(-1, width))


def _recognise(picture: Picture) -> Recognised:
    angle, strips, marks = detect(picture)
    # The longest lines show whether the page is upside down.
    lines = [_read(picture, strip) for strip in strips[:3]]
    if lines and _confidence(lines) < _CLEAR:
        turned = [_read(picture, line.strip.turned()) for line in lines]
        if _confidence(turned) > _confidence(lines):
            lines, angle = turned, angle + np.pi
            strips, marks = ([strip.turned() for strip in each] for each in (strips, marks))
    lines += [_read(picture, strip) for strip in strips[3:]]
    for at, line in enumerate(lines):
        if line.confidence < _CLEAR and not _is_near(line.strip.angle, angle):  # it may run up or down
            lines[at] = max(line, _read(picture, line.strip.turned()), key=lambda each: each.confidence)

    lone = (_read(picture, mark) for mark in marks)
    legible = [
        *(line for line in lines if line.confidence >= _LEGIBLE),
        *(line for line in lone if line.confidence >= _CLEAR and line.text.isascii() and line.text.isalnum()),
    ]
    illegible = sum(map(_is_illegible, lines))
    return Recognised(joined([_glyphs(line, angle) for line in legible]), illegible)


def _is_illegible(line: _LineText) -> bool:
    """Of a script that it does not know, the model gives a few letters, and is sure of them."""
    is_sparse = len(line.text.replace(" ", "")) < 0.6 * line.strip.length / line.strip.height
    return line.strip.is_long and (line.confidence < _LEGIBLE or is_sparse)


def _is_near(angle: float, other: float) -> bool:
    return bool(np.cos(angle - other) > np.cos(_NEAR))


def _read(picture: Picture, strip: Strip) -> _LineText:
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
    scores = run("rec", resized(upright, width, _LINE_HEIGHT))[0]  # [step, character]
    best = scores.argmax(axis=1)
    steps = np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0))  # CTC: no blanks, and no repeats
    text = _spelled(scores[steps])
    confidence = float(scores[steps, best[steps]].mean()) if text.strip() else 0.0
    return _LineText(strip, text, (steps + 0.5) / len(best), confidence)


def _spelled(scores: NDArray[np.float32]) -> str:
    """Where the model wavers between look-alikes, as in "Leve1" or "3O", the character before decides."""
    text = ""
    for chances in scores:
        character = alphabet()[chances.argmax()]
        before = "digit" if text[-1:].isdigit() else "small" if text[-1:].islower() else None
        other = _LOOK_ALIKES.get((before, character))
        text += other if other and chances[alphabet().index(other)] > _WAVERING else character
    return text


def _confidence(lines: Sequence[_LineText]) -> float:
    return sum(line.confidence for line in lines) / len(lines)


def _glyphs(line: _LineText, page_angle: float) -> Glyphs:
    strip, text = line.strip, line.text
    if not any("\u2e80" <= character < "\uff00" for character in text):
        text = text.translate(_HALF_WIDTHS)  # the model may give Chinese punctuation in any text
    angle = page_angle if _is_near(strip.angle, page_angle) else strip.angle
    size = 0.75 * strip.height  # a strip has a margin
    # Characters reach halfway to their neighbours, unless there is a wide gap.
    middles = (line.places - 0.5) * strip.length
    pitch = np.diff(middles, prepend=-np.inf, append=np.inf)
    usual = np.median(pitch[1:-1]) if len(text) > 1 else size / 2
    is_space = np.array([True, *map(str.isspace, text), True])
    is_gap = (pitch > 2 * usual) & (is_space[1:] | is_space[:-1] | (pitch > usual + size))
    reach = np.where(is_gap, 1.2 * usual, pitch) / 2
    edges = np.column_stack([middles - reach[:-1], middles + reach[1:]])
    middle_of_baseline = strip.centre + 0.35 * size * np.array([-np.sin(angle), np.cos(angle)])
    return line_of_glyphs(text, edges, middle_of_baseline, angle, size, SCANNED_FONT)
