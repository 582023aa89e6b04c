"""A PDF page's text layer. PDFium is asked for each character's box, and for the rest once for each run."""

import ctypes
from contextlib import closing

import numpy as np
import pypdfium2 as pdfium
from numpy.typing import NDArray

from spanmill.jobs.inputs.documents.pages.glyphs import NO_GLYPHS, Floats, Glyphs, Indices, codes_of
from spanmill.jobs.inputs.documents.pages.pdfium_calls import address, call_each, places_in

UNKNOWN = 0xFFFD

# What each UTF-16 unit is read as: 0 is nothing, and all white space but a line break is a space.
_READ_AS = np.arange(0x10000, dtype=np.uint32)
_READ_AS[1:32] = _READ_AS[0xD800:0xE000] = UNKNOWN
_READ_AS[codes_of("\r\n")] = 0
_READ_AS[codes_of("\t\xa0\u2002\u2003\u2007\u2009\u202f\u3000")] = ord(" ")
_READ_AS[codes_of("\x02\ufffe\xad")] = ord("-")  # the first two are PDFium's for a hyphen that ends a line


class PageSpace:
    """From a PDF's coordinates, which rise from anywhere, to those of the page as it is shown."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        left, bottom, right, top = page.get_bbox()
        turn = np.radians(page.get_rotation())
        cos, sin = round(np.cos(turn)), round(np.sin(turn))
        self.linear = np.array([[cos, sin], [sin, -cos]], float)
        corners = np.array([[left, bottom], [right, top]]) @ self.linear
        self._corner = corners.min(axis=0)
        self.width, self.height = np.ptp(corners, axis=0).tolist()

    def points(self, points: Floats) -> Floats:
        shown: Floats = points @ self.linear - self._corner
        return shown

    def boxes(self, boxes: Floats) -> Floats:
        """Each is given by any two opposite corners."""
        first, second = self.points(boxes[:, :2]), self.points(boxes[:, 2:])
        return np.hstack([np.minimum(first, second), np.maximum(first, second)])


def text_layer(page: pdfium.PdfPage, space: PageSpace) -> Glyphs:
    with closing(page.get_textpage()) as text_page:
        code = _codes(text_page)
        is_space = code == ord(" ")
        inked = np.flatnonzero(code > ord(" "))
        if not len(inked):
            return NO_GLYPHS
        handle = address(text_page.raw)
        boxes = np.zeros((len(inked), 4), np.float32)
        call_each("FPDFText_GetLooseCharBox", handle, inked, places_in(boxes))
        run_starts = _run_starts(boxes)
        firsts, run = inked[run_starts], np.cumsum(run_starts) - 1
        matrices, origins = np.zeros((len(firsts), 6), np.float32), np.zeros((len(firsts), 2))
        call_each("FPDFText_GetMatrix", handle, firsts, places_in(matrices))
        call_each("FPDFText_GetCharOrigin", handle, firsts, places_in(origins), places_in(origins, 1))
        font_sizes = call_each("FPDFText_GetFontSize", handle, firsts)
        fonts = call_each("FPDFTextObj_GetFont", call_each("FPDFText_GetTextObject", handle, firsts))
        unmapped = _is_unmapped(text_page, inked, code[inked])
    along = matrices[:, :2] @ space.linear * np.where(font_sizes < 0, -1, 1)[:, None]
    area = np.abs(matrices[:, 0] * matrices[:, 3] - matrices[:, 1] * matrices[:, 2])
    sizes = np.abs(font_sizes) * area / np.maximum(np.hypot(*along.T), 1e-9)
    # A Type 3 font has units of its own, so that its nominal size may say nothing.
    extents = np.abs(boxes[run_starts, :2] - boxes[run_starts, 2:]).max(axis=1)
    sizes = np.where(sizes < extents / 4, extents, sizes)
    glyphs = Glyphs(
        np.full(len(inked), UNKNOWN, np.uint32) if unmapped else code[inked],
        np.diff(np.cumsum(is_space)[inked], prepend=0) > 0,
        space.boxes(boxes.astype(float)),
        space.points(origins)[run],
        np.arctan2(along[:, 1], along[:, 0])[run],
        sizes[run],
        fonts[run],
    )
    shown = glyphs.within((0, 0, space.width, space.height)) & (glyphs.size > 0)
    return glyphs if shown.all() else glyphs.take(shown)


def _codes(text_page: pdfium.PdfTextPage) -> NDArray[np.uint32]:
    """One for each of PDFium's characters."""
    count = text_page.count_chars()
    units = np.zeros(2 * count + 1, np.uint16)
    buffer = units.ctypes.data_as(ctypes.POINTER(ctypes.c_ushort))
    if count and pdfium.raw.FPDFText_GetText(text_page, 0, count, buffer) == count + 1:
        code = units[:count].astype(np.uint32)
    else:  # the text leaves out some characters that have an index
        each = call_each("FPDFText_GetUnicode", address(text_page.raw), np.arange(count))
        code = each.astype(np.uint32)
    read = np.where(code > 0xFFFF, code.clip(max=0x10FFFF), _READ_AS[code & 0xFFFF])
    pairs = np.flatnonzero((code[:-1] >> 10 == 0x36) & (code[1:] >> 10 == 0x37))
    read[pairs], read[pairs + 1] = 0x10000 + ((code[pairs] & 0x3FF) << 10) + (code[pairs + 1] & 0x3FF), 0
    return read


def _run_starts(boxes: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where a character's baseline, size or font may differ from the one before."""
    left, top, right, bottom = boxes.T
    height = np.abs(top - bottom)[1:]
    # An accent may raise a box's top, and a tail lower its bottom, but they do not move both.
    moved = np.minimum(np.abs(np.diff(top)), np.abs(np.diff(bottom))) > 0.002 * height
    resized = np.abs(np.diff(top - bottom)) > 0.15 * height
    return np.append(True, moved | resized | (np.abs(left[1:] - right[:-1]) > 0.6 * height))


def _is_unmapped(text_page: pdfium.PdfTextPage, inked: Indices, code: NDArray[np.uint32]) -> bool:
    """Whether the fonts do not say which letters they draw, and their own codes are not letters either."""
    sample = inked[:: 1 + len(inked) // 20]
    errors = call_each("FPDFText_HasUnicodeMapError", address(text_page.raw), sample)
    if np.count_nonzero(errors == 1) <= len(sample) / 2:
        return False
    return bool(np.isin(code, codes_of("aeiou0123456789")).mean() < 0.25)
