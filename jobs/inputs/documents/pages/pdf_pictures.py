"""The parts of a PDF page whose text, if they have any, is only a picture of it."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from spanmill.jobs.inputs.documents.pages.glyphs import Floats, Glyphs, Indices, joined
from spanmill.jobs.inputs.documents.pages.ocr.scanner import MOST_PIXELS, Scanner
from spanmill.jobs.inputs.documents.pages.pdf_glyphs import UNKNOWN, PageSpace
from spanmill.jobs.inputs.documents.pages.pdfium_calls import address, call_each

_PIXELS_PER_POINT = 240 / 72
_LEAST_SIDE = 2400  # pixels, of a page that is smaller than paper
_STAMP_LINES = 8  # more lines over a picture of a whole page make it a background, or a scan that was read
_FEWEST_OUTLINES = 40  # shapes on a page without text, which may be letters


def is_garbled(glyphs: Glyphs) -> bool:
    """Whether many of the page's characters are unknown, or are a font's private ones."""
    code = glyphs.code
    is_unknown = (code == UNKNOWN) | ((code >= 0xE000) & (code < 0xF900)) | ((code >= 0x80) & (code < 0xA0))
    return 4 * int(np.count_nonzero(is_unknown)) > len(code)


def unread_regions(page: pdfium.PdfPage, space: PageSpace, glyphs: Glyphs) -> list[Floats]:
    """Their boxes."""
    whole = np.array([0, 0, space.width, space.height])
    pictures, shapes = [], 0
    for objects, kinds, matrix in _objects(page):
        shapes += int(np.count_nonzero(kinds == raw.FPDF_PAGEOBJ_PATH))
        pictures += [
            matrix.on_rect(*_bounds(image)) for image in objects[kinds == raw.FPDF_PAGEOBJ_IMAGE].tolist()
        ]
    boxes = space.boxes(np.array(pictures).reshape(-1, 4)).clip(0, np.tile(whole[2:], 2))
    lines = _line_count(glyphs)
    if (not lines and len(boxes)) or (
        lines < _STAMP_LINES and shapes >= _FEWEST_OUTLINES + 2 * len(glyphs.code)
    ):
        return [whole]
    large = (box for box in _merged(boxes) if not _is_decoration(box / np.tile(whole[2:], 2)))
    return [box for box in large if not _is_written_on(glyphs, box, page, (box[3] - box[1]) / space.height)]


def _is_decoration(shares: Floats) -> bool:
    """A logo, a signature or a rule, by its size and place on the page."""
    left, top, right, bottom = shares.tolist()
    if right - left > 0.4:  # as wide as a line of text
        return bool(bottom - top < 0.015)
    return bool(bottom < 0.27 or (right - left) * (bottom - top) < 0.04)


def _line_count(glyphs: Glyphs) -> int:
    """Roughly, and of lines that run across or down: a watermark is no sign that a page has its text."""
    some = slice(None, None, 1 + len(glyphs.code) // 300)
    angle, (x, y) = glyphs.angle[some], glyphs.origin[some].T
    heights = (y * np.cos(angle) - x * np.sin(angle))[np.abs(np.sin(2 * angle)) < 0.15]
    return len(np.unique((heights / 6).round()))


def _is_written_on(glyphs: Glyphs, box: Floats, page: pdfium.PdfPage, height: float) -> bool:
    # Stamps stand at a scan's edges. Text in its middle is what it says, or has it for a background.
    inset = 0.1 * (box[2:] - box[:2])
    middle = glyphs.take(glyphs.within([*box[:2] + inset, *box[2:] - inset]))
    if _line_count(middle) >= _STAMP_LINES * height and len(middle.code) >= 30 * _STAMP_LINES * height:
        return True
    modes = call_each("FPDFTextObj_GetTextRenderMode", _text_objects(page))
    return len(middle.code) > 20 and bool(np.mean(modes == raw.FPDF_TEXTRENDERMODE_INVISIBLE) > 0.5)


def _objects(page: pdfium.PdfPage) -> Iterator[tuple[Indices, Indices, pdfium.PdfMatrix]]:
    """The page's objects and their kinds, and then those of each form in it, with its way to the page."""
    top = call_each("FPDFPage_GetObject", address(page.raw), np.arange(raw.FPDFPage_CountObjects(page)))
    waiting = [(top, pdfium.PdfMatrix())]
    while waiting:
        objects, matrix = waiting.pop()
        kinds = call_each("FPDFPageObj_GetType", objects)
        yield objects, kinds, matrix
        for form in objects[kinds == raw.FPDF_PAGEOBJ_FORM].tolist():
            own, count = raw.FS_MATRIX(), raw.FPDFFormObj_CountObjects(_pointer(form))
            raw.FPDFPageObj_GetMatrix(_pointer(form), own)
            inner = call_each("FPDFFormObj_GetObject", form, np.arange(count))
            waiting.append((inner, pdfium.PdfMatrix.from_raw(own).multiply(matrix)))


def _text_objects(page: pdfium.PdfPage) -> Indices:
    return np.concatenate([objects[kinds == raw.FPDF_PAGEOBJ_TEXT] for objects, kinds, _ in _objects(page)])


def _pointer(page_object: int) -> Any:
    return ctypes.cast(page_object, raw.FPDF_PAGEOBJECT)


def _bounds(page_object: int) -> list[float]:
    edges = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(_pointer(page_object), *edges)
    return [edge.value for edge in edges]


def _merged(boxes: Floats) -> Floats:
    """Pictures that touch are one, as a scanner may store a page in strips or layers."""
    merged = np.zeros((0, 4))
    for box in boxes:
        while (
            touching := ((merged[:, :2] <= box[2:] + 1) & (merged[:, 2:] >= box[:2] - 1)).all(axis=1)
        ).any():
            group, merged = np.vstack([merged[touching], box]), merged[~touching]
            box = np.append(group[:, :2].min(axis=0), group[:, 2:].max(axis=0))
        merged = np.vstack([merged, box])
    return merged


def read_regions(
    page: pdfium.PdfPage, space: PageSpace, regions: Sequence[Floats], known: Glyphs, scanner: Scanner
) -> Glyphs:
    """What OCR finds there, other than the text that is `known`."""
    if len(known.code):
        call_each("FPDFPageObj_SetIsActive", _text_objects(page), False)
    scale = max(_PIXELS_PER_POINT, _LEAST_SIDE / max(space.width, space.height))
    scale = min(scale, (MOST_PIXELS / (space.width * space.height)) ** 0.5)
    found = []
    for region in regions:
        left, top, right, bottom = region
        cut_off = left, space.height - bottom, space.width - right, top
        with closing(
            page.render(scale, crop=cut_off, grayscale=True, draw_annots=False, may_draw_forms=False)
        ) as bitmap:
            glyphs = scanner.read(bitmap.to_numpy().reshape(bitmap.height, bitmap.width).copy())
        glyphs = glyphs._replace(
            box=glyphs.box / scale + np.tile(region[:2], 2),
            origin=glyphs.origin / scale + region[:2],
            size=glyphs.size / scale,
        )
        found.append(_without_repeats(glyphs, known.take(known.within(region))))
    return joined(found)


def _without_repeats(read: Glyphs, known: Glyphs) -> Glyphs:
    """A picture may show the very words that lie over it or under it."""
    is_repeat = np.zeros(len(read.code), bool)
    for code in np.intersect1d(read.code, known.code):
        ours, theirs = read.code == code, known.code == code
        distance = np.abs(read.centre[ours, None] - known.centre[theirs]).max(axis=2).min(axis=1)
        is_repeat[ours] = distance < 0.6 * read.size[ours]
    word = np.cumsum(read.spaced)
    return read.take((2 * np.bincount(word, is_repeat) <= np.bincount(word))[word])
