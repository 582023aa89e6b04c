"""The text of an image file, such as a scan or a photograph of a page."""

import io
from collections.abc import Iterator
from typing import Literal

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.pages.glyphs import NO_GLYPHS, Page
from spanmill.jobs.inputs.documents.pages.layout.lines import page_lines
from spanmill.jobs.inputs.documents.pages.ocr.scanner import MOST_PIXELS, Scanner
from spanmill.jobs.inputs.limits import MAX_PIXELS, UnreadableError

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")  # Pillow would hand some others to outside programs
_SUBFILE_TYPE, _IS_THUMBNAIL = 254, 1  # in TIFF

Image.MAX_IMAGE_PIXELS = None  # ours is checked for each page, with a message of its own


def image_text(file: DocumentFile) -> DocumentText:
    scanner, pages = Scanner(file), []
    with open_image(file.content) as image:
        for number, frame in enumerate(pages_of(image)):
            file.restart_clock()
            if frame.width * frame.height > MAX_PIXELS:
                raise UnreadableError(f"the image has over {MAX_PIXELS // 10**6} million pixels")
            page = Page(NO_GLYPHS, *frame.size)
            if scanner.takes_page():
                picture = as_shown(frame, "L", MOST_PIXELS)
                page = Page(scanner.read(np.asarray(picture)), *picture.size)
            pages.append(page_lines(page, number))
    return scanner.text_of(pages)


def open_image(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def pages_of(image: Image.Image) -> Iterator[Image.Image]:
    """Only a TIFF's frames are pages. Those of other formats are previews, depth maps or an animation."""
    if image.format != "TIFF":
        yield image
        return
    for frame in ImageSequence.Iterator(image):
        if not frame.getexif().get(_SUBFILE_TYPE, 0) & _IS_THUMBNAIL:
            yield frame


def as_shown(frame: Image.Image, mode: Literal["L", "RGB"], most_pixels: int) -> Image.Image:
    """Upright by its EXIF data, on white paper, and with square pixels, which a fax does not have."""
    across, down = (float(dpi) for dpi in frame.info.get("dpi", (1, 1)))
    stretch = across / down if down > 0 and 0.25 <= across / down <= 4 else 1
    shrink = min(1, (most_pixels / (frame.width * frame.height * stretch)) ** 0.5)
    frame.draft(mode, (round(frame.width * shrink), round(frame.height * shrink)))  # a JPEG decodes smaller
    if frame.mode.startswith(("I", "F")):  # more than 8 bits
        levels = np.asarray(frame, np.float32)
        flat = Image.fromarray((levels * (255 / max(levels.max(), 1))).clip(0).astype(np.uint8))
    elif frame.has_transparency_data:
        ink = frame.convert("RGBA").convert(mode + "A")
        flat = Image.new(mode, frame.size, "white")
        flat.paste(ink, mask=ink)
    else:
        flat = frame.convert(mode)
    shrink = min(1, (most_pixels / (flat.width * flat.height * stretch)) ** 0.5)
    flat = flat.resize((max(1, round(flat.width * shrink)), max(1, round(flat.height * shrink * stretch))))
    flat.info["exif"] = frame.getexif().tobytes() if frame.format != "TIFF" else b""
    return ImageOps.exif_transpose(flat)
