"""The text of an image file, such as a scan or a photograph of a page."""

from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText


def image_text(file: DocumentFile) -> DocumentText:
    return DocumentText(problem="the file is a scan with no text: run it through OCR first", scanned_pages=1)
