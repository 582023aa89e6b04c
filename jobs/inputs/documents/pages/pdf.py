"""The text of a PDF, page after page, through PDFium."""

from contextlib import closing

import pypdfium2 as pdfium

from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.pages.glyphs import Page
from spanmill.jobs.inputs.documents.pages.layout import laid_out
from spanmill.jobs.inputs.documents.pages.lines import page_lines
from spanmill.jobs.inputs.documents.pages.pdf_glyphs import PageSpace, text_layer
from spanmill.jobs.inputs.limits import UnreadableError


def pdf_text(file: DocumentFile) -> DocumentText:
    try:
        document = pdfium.PdfDocument(file.content)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UnreadableError("the file is encrypted: save it again without a password") from None
        raise
    pages = []
    with closing(document):
        for number, page in enumerate(document):
            with closing(page):
                space = PageSpace(page)
                pages.append(page_lines(Page(text_layer(page, space), space.width, space.height), number))
    return laid_out(pages)
