"""Documents, written by the libraries that people make them with."""

import io
from email.message import EmailMessage

import docx
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

PLANS = [["Plan", "Monthly price", "Seats"], ["Solo", "$19", "1"], ["Team", "$95", "10"]]


def pdf(*pages, header=None, **options):
    """A page is a list of lines, a line is a text or a row of cells, and a page of None is a scan."""
    content = io.BytesIO()
    canvas = Canvas(content, **options)
    for number, lines in enumerate(pages, 1):
        if header:
            canvas.drawString(72, 800, header)
            canvas.drawString(280, 40, f"Page {number} of {len(pages)}")
        if lines is None:
            canvas.drawImage(ImageReader(Image.new("L", (40, 40), 200)), 50, 100, 500, 650)
        for row, line in enumerate(lines or ()):
            for column, cell in enumerate([line] if isinstance(line, str) else line):
                canvas.drawString(72 + 140 * column, 700 - 16 * row, cell)
        canvas.showPage()
    canvas.save()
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
