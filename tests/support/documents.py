"""Documents, written by the libraries that people make them with."""

import io
from email.message import EmailMessage

import docx
import pypdfium2 as pdfium
from PIL import Image
from reportlab.lib.pagesizes import A4
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

PLANS = [["Plan", "Monthly price", "Seats"], ["Solo", "$19", "1"], ["Team", "$95", "10"]]


def pdf(*pages, header=None, **options):
    """A page is a list of lines, where a line is a text or a row of cells. Or it is a function that draws on
    a canvas, a picture, or None for a blank scan."""
    content = io.BytesIO()
    canvas = Canvas(content, **options)
    for number, page in enumerate(pages, 1):
        if header:
            canvas.drawString(72, 800, header)
            canvas.drawString(280, 40, f"Page {number} of {len(pages)}")
        if page is None or isinstance(page, Image.Image):
            canvas.drawImage(ImageReader(page or Image.new("L", (40, 40), 200)), 0, 0, *A4)
        elif callable(page):
            page(canvas)
        else:
            draw_lines(canvas, page)
        canvas.showPage()
    canvas.save()
    return content.getvalue()


def draw_lines(canvas, lines, left=72, top=700, column_width=140):
    for row, line in enumerate(lines):
        for column, cell in enumerate([line] if isinstance(line, str) else line):
            canvas.drawString(left + column_width * column, top - 16 * row, cell)


def picture(content):
    """A PDF's first page, as if scanned."""
    return pdfium.PdfDocument(content)[0].render(2, grayscale=True).to_pil().copy()


def saved(image, format, **options):
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def word(*blocks):
    """A block is a paragraph, or a table's rows."""
    document, content = docx.Document(), io.BytesIO()
    for block in blocks:
        if isinstance(block, str):
            document.add_paragraph(block)
            continue
        for row, texts in zip(document.add_table(len(block), len(block[0])).rows, block, strict=True):
            for cell, text in zip(row.cells, texts, strict=True):
                cell.text = text
    document.save(content)
    return content.getvalue()


def email(body, subtype="plain", **attachments):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.com>", "Terms"
    message.set_content(body, subtype)
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name.replace("_", "."))
    return message.as_bytes()
