"""A page of a PDF or of an image file as a picture for a person, with its words where their boxes are."""

import io
from contextlib import closing
from itertools import islice

from PIL import Image

from spanmill.configs.errors import SpanmillError
from spanmill.jobs.inputs.documents.pages.images import as_shown, open_image, pages_of
from spanmill.jobs.inputs.documents.pages.pdf import open_pdf

_PIXELS = 3_000_000  # sharp in a laptop's window at twice the density
_LONGEST_SIDE = 16_000  # pixels
_QUALITY = 85


def draw_page(content: bytes, extension: str, number: int) -> bytes:
    """As JPEG. Pages count from 0."""
    jpeg = io.BytesIO()
    try:
        picture = _pdf_page(content, number) if extension.lower() == "pdf" else _image_page(content, number)
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        picture.save(jpeg, "JPEG", quality=_QUALITY)
    except Exception as error:  # a damaged file can raise anything
        raise SpanmillError(f"page {number + 1} could not be drawn ({type(error).__name__})") from None
    return jpeg.getvalue()


def _pdf_page(content: bytes, number: int) -> Image.Image:
    with closing(open_pdf(content)) as document:
        page = document[number]
        width, height = page.get_size()
        picture: Image.Image = page.render((_PIXELS / (width * height)) ** 0.5).to_pil()
        return picture.convert("RGB")


def _image_page(content: bytes, number: int) -> Image.Image:
    with open_image(content) as image:
        return as_shown(next(islice(pages_of(image), number, None)), "RGB", _PIXELS)
