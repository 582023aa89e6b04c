"""The text of a PDF, page after page, through PDFium."""

from contextlib import closing

import numpy as np
import pypdfium2 as pdfium

from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.pages.glyphs import NO_GLYPHS, Glyphs, Page, joined
from spanmill.jobs.inputs.documents.pages.layout.lines import page_lines
from spanmill.jobs.inputs.documents.pages.ocr.scanner import Scanner
from spanmill.jobs.inputs.documents.pages.pdf_annotations import filled_glyphs, read_annotations
from spanmill.jobs.inputs.documents.pages.pdf_glyphs import PageSpace, text_layer
from spanmill.jobs.inputs.documents.pages.pdf_pictures import is_garbled, read_regions, unread_regions
from spanmill.jobs.inputs.limits import UnreadableError


def pdf_text(file: DocumentFile) -> DocumentText:
    scanner, pages = Scanner(file), []
    comments = characters = 0
    with closing(open_pdf(file.content)) as document:
        for number in range(len(document)):
            file.restart_clock()
            page = document[number]
            annotations = read_annotations(document, page)
            if annotations.flattened:
                page.close()
                page = document[number]
            with closing(page):
                space = PageSpace(page)
                glyphs = _printed(page, space, scanner, file.ocr == "always")
            if annotations.filled:
                glyphs = joined([glyphs, filled_glyphs(annotations.filled, space, glyphs)])
            pages.append(page_lines(Page(glyphs, space.width, space.height), number))
            comments += annotations.comments
            if (characters := characters + len(glyphs.code)) > 2 * file.max_chars:  # even without its headers
                too_long = f"the file's text is longer than max_context_chars ({file.max_chars:,})"
                return scanner.refusal(too_long)
        left_out = {"comments": comments, "attached files": document.count_attachments()}
    return scanner.text_of(
        pages, [f"{what} were not read: {count}" for what, count in left_out.items() if count]
    )


def open_pdf(content: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UnreadableError("the file is encrypted: save it again without a password") from None
        raise
    if document.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:  # its only page asks for another viewer
        raise UnreadableError("the file is a dynamic XFA form: print it to a PDF from Adobe Reader")
    document.init_forms()
    return document


def _printed(page: pdfium.PdfPage, space: PageSpace, scanner: Scanner, always: bool) -> Glyphs:
    """The text layer, and what OCR finds where that is missing or of no use."""
    glyphs = NO_GLYPHS if always else text_layer(page, space)
    if always or is_garbled(glyphs):
        glyphs, regions = NO_GLYPHS, [np.array([0, 0, space.width, space.height])]
    else:
        regions = unread_regions(page, space, glyphs)
    if regions and scanner.takes_page():
        return joined([glyphs, read_regions(page, space, regions, glyphs, scanner)])
    return glyphs
