"""The text of a PDF, page after page, through PDFium."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from typing import NamedTuple

import pypdfium2 as pdfium

from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.pages.pdf_layout import Cell, Line, with_tables, without_running_lines
from spanmill.jobs.inputs.limits import UnreadableError

_LINE = re.compile(r"[^\r\n]+")
_HYPHEN = re.compile("[\x02\ufffe]")  # PDFium's mark where it has joined two lines at a hyphen
_FEWEST_CHARS = 60  # on a page with an image; fewer are only a stamp on a scan


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


def pdf_text(file: DocumentFile) -> DocumentText:
    try:
        document = pdfium.PdfDocument(file.content)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UnreadableError("the file is encrypted: save it again without a password") from None
        raise
    pages: list[list[Line]] = []
    scanned = size = 0
    with closing(document):
        for page in document:
            with closing(page):
                pages.append(list(_lines(page, len(pages))))
                characters = sum(len(line.text) for line in pages[-1])
                scanned += characters < _FEWEST_CHARS and any(
                    page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
                )
            if (size := size + characters) > file.max_chars:
                break  # the text is refused for its length in any case
    if scanned == len(pages) > 0:
        raise UnreadableError("the file is a scan with no text: run it through OCR first")
    texts: list[list[str]] = [[] for _ in pages]
    for line in with_tables(without_running_lines([line for lines in pages for line in lines], len(pages))):
        texts[line.page].append(f"{line.text}\n")
    joined = list(map("".join, texts))
    note = f"scanned pages were not read: {scanned} of {len(pages)}" if scanned else None
    return DocumentText("".join(joined).rstrip(), [0, *accumulate(map(len, joined[:-1]))], note)


def _lines(page: pdfium.PdfPage, number: int) -> Iterator[Line]:
    _, bottom, _, top = page.get_bbox()
    with closing(page.get_textpage()) as characters:
        lines: list[tuple[str, list[_Box]]] = []
        for text, boxes in _runs(characters):
            # PDFium ends a line before a narrow character that stands alone, such as a 1 in a table.
            if lines and lines[-1][1] and boxes and _is_beside(lines[-1][1][-1], boxes[0]):
                earlier_text, earlier_boxes = lines.pop()
                text, boxes = f"{earlier_text} {text}", earlier_boxes + boxes
            lines.append((text, boxes))
        for text, boxes in lines:
            height = (boxes[0].bottom - bottom) / (top - bottom) if boxes else 0.5
            yield Line(_HYPHEN.sub("-\n", text), number, height, _cells(characters, boxes, text))


def _runs(characters: pdfium.PdfTextPage) -> Iterator[tuple[str, list[_Box]]]:
    """What PDFium takes for lines, with the boxes that their ink is in."""
    text, units, place = characters.get_text_range(), 0, 0
    for found in (found for found in _LINE.finditer(text) if found[0].strip()):
        # PDFium counts in UTF-16, and leaves out of the text some characters that it counts.
        units += len(text[place : found.start()].encode("utf-16-le", "surrogatepass")) // 2
        place = found.start()
        first = max(0, pdfium.raw.FPDFText_GetCharIndexFromTextIndex(characters, units))
        count = characters.count_rects(first, len(found[0]))
        yield found[0].strip(), [_Box(*characters.get_rect(at)) for at in range(count)]


def _is_beside(first: _Box, second: _Box) -> bool:
    return second.left > first.right and first.bottom < (second.bottom + second.top) / 2 < first.top


def _cells(characters: pdfium.PdfTextPage, boxes: list[_Box], line: str) -> list[Cell]:
    """A gap wider than the line is tall separates cells."""
    if not boxes:
        return []
    bottom, top = min(box.bottom for box in boxes), max(box.top for box in boxes)
    spans = boxes[:1]
    for box in boxes[1:]:
        if box.left - spans[-1].right > top - bottom:
            spans.append(box)
        else:
            spans[-1] = spans[-1]._replace(right=max(box.right, spans[-1].right))
    if len(spans) == 1:
        return [Cell(spans[0].left, spans[0].right, line)]
    texts = [characters.get_text_bounded(span.left, bottom, span.right, top).strip() for span in spans]
    if "".join(texts).replace(" ", "") != line.replace(" ", ""):  # the boxes miss something
        return []
    return [Cell(span.left, span.right, text) for span, text in zip(spans, texts, strict=True)]
