"""The parts of a PDF page whose text, if they have any, is only a picture of it."""

import ctypes
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from spanmill.jobs.inputs.documents.pages.glyphs import Floats, Glyphs, joined
from spanmill.jobs.inputs.documents.pages.ocr.scanner import MOST_PIXELS, Scanner
from spanmill.jobs.inputs.documents.pages.pdf_glyphs import UNKNOWN, PageSpace, address, call_each

_PIXELS_PER_POINT = 240 / 72
_LEAST_SIDE = 2400  # pixels, of a page that is smaller than paper
_LEAST_SHARE = 0.04  # of the page; a smaller picture is a logo or a signature, unless it is as wide as a line
_STAMP_LINES = 8  # more lines over a picture of a whole page make it a background, or a scan that was read
_FEWEST_OUTLINES = 40  # shapes on a page without text, which may be letters
_DEEPEST_FORM = 8


def is_garbled(glyphs: Glyphs) -> bool:
    """Whether many of the page's characters are unknown, or are a font's private ones."""
    code = glyphs.code
    is_unknown = (code == UNKNOWN) | ((code >= 0xE000) & (code < 0xF900)) | ((code >= 0x80) & (code < 0xA0))
    return 4 * np.count_nonzero(is_unknown) > len(code)


def unread_regions(page: pdfium.PdfPage, space: PageSpace, glyphs: Glyphs) -> list[Floats]:
    """Their boxes."""
    whole = np.array([0, 0, space.width, space.height])
    pictures, shapes = [], 0
    for objects, kinds, matrix in _objects(page):
        shapes += kinds.count(raw.FPDF_PAGEOBJ_PATH)
        if raw.FPDF_PAGEOBJ_IMAGE in kinds:
            images = (
                each for each, kind in zip(objects, kinds, strict=True) if kind == raw.FPDF_PAGEOBJ_IMAGE
            )
            pictures += [matrix.on_rect(*_bounds(image)) for image in images]
    boxes = space.boxes(np.array(pictures).reshape(-1, 4)).clip(0, [space.width, space.height] * 2)
    lines = _line_count(glyphs)
    if (not lines and len(boxes)) or (
        lines < _STAMP_LINES and shapes >= _FEWEST_OUTLINES + 2 * len(glyphs.code)
    ):
        return [whole]
    regions = []
    for box in _merged(boxes):
        width, height = (box[2:] - box[:2]) / whole[2:]
        is_large = width * height >= _LEAST_SHARE or (width > 0.4 and height > 0.015)
        if is_large and not _is_written_on(glyphs.take(glyphs.within(box)), box, page, height):
            regions.append(box)
    return regions


def _line_count(glyphs: Glyphs) -> int:
    """Roughly, and of lines that run across or down: a watermark is no sign that a page has its text."""
    straight = glyphs.take(np.abs(np.sin(2 * glyphs.angle)) < 0.15)
    x, y = straight.origin.T
    return len(np.unique(((y * np.cos(straight.angle) - x * np.sin(straight.angle)) / 6).round()))


def _is_written_on(over: Glyphs, box: Floats, page: pdfium.PdfPage, height: float) -> bool:
    if not len(over.code):
        return False
    # Stamps stand at a scan's edges. Text in its middle is what it says, or has it for a background.
    inset = 0.1 * (box[2:] - box[:2])
    middle = over.take(over.within([*box[:2] + inset, *box[2:] - inset]))
    if _line_count(middle) >= _STAMP_LINES * height and len(middle.code) >= 30 * _STAMP_LINES * height:
        return True
    modes = call_each("FPDFTextObj_GetTextRenderMode", _text_objects(page))
    return 2 * modes.count(raw.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes) and len(middle.code) > 20


def _objects(page: pdfium.PdfPage) -> Iterator[tuple[list[int], list[int], pdfium.PdfMatrix]]:
    """The page's objects and their kinds, and then those of each form in it, with its way to the page."""
    count = raw.FPDFPage_CountObjects(page)
    top = call_each("FPDFPage_GetObject", repeat(address(page.raw)), range(count))
    waiting = [(top, pdfium.PdfMatrix(), 0)]
    while waiting:
        objects, matrix, depth = waiting.pop()
        kinds = call_each("FPDFPageObj_GetType", objects)
        yield objects, kinds, matrix
        if depth < _DEEPEST_FORM and raw.FPDF_PAGEOBJ_FORM in kinds:
            for form in (
                each for each, kind in zip(objects, kinds, strict=True) if kind == raw.FPDF_PAGEOBJ_FORM
            ):
                own = raw.FS_MATRIX()
                raw.FPDFPageObj_GetMatrix(_pointer(form), own)
                count = raw.FPDFFormObj_CountObjects(_pointer(form))
                inner = call_each("FPDFFormObj_GetObject", repeat(form), range(count))
                waiting.append((inner, pdfium.PdfMatrix.from_raw(own).multiply(matrix), depth + 1))


def _text_objects(page: pdfium.PdfPage) -> list[int]:
    return [
        each
        for objects, kinds, _ in _objects(page)
        for each, kind in zip(objects, kinds, strict=True)
        if kind == raw.FPDF_PAGEOBJ_TEXT
    ]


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
        call_each("FPDFPageObj_SetIsActive", _text_objects(page), repeat(False))
    scale = max(_PIXELS_PER_POINT, _LEAST_SIDE / max(space.width, space.height))
    scale = min(scale, (MOST_PIXELS / (space.width * space.height)) ** 0.5)
    bitmap = page.render(scale, grayscale=True, draw_annots=False, may_draw_forms=False)
    picture, found = bitmap.to_numpy().reshape(bitmap.height, bitmap.width), []
    for region in regions:
        left, top, right, bottom = (region * scale).round().astype(int)
        glyphs = scanner.read(picture[top:bottom, left:right].copy())
        glyphs = glyphs._replace(
            box=(glyphs.box + [left, top] * 2) / scale,
            origin=(glyphs.origin + np.array([left, top])) / scale,
            size=glyphs.size / scale,
        )
        found.append(_without_repeats(glyphs, known.take(known.within(region))))
    bitmap.close()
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
