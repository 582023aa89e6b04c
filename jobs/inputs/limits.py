"""Which documents are read, and how large and slow one may be."""

import io
import zipfile

IMAGE_EXTENSIONS = ("jpg", "jpeg", "png", "tif", "tiff", "webp", "bmp")
DOCUMENT_EXTENSIONS = (
    *("txt", "md", "markdown", "html", "htm", "mht", "mhtml", "pdf", "eml", "msg"),
    *("docx", "docm", "doc", "odt", "rtf", "pptx"),
    *IMAGE_EXTENSIONS,
)
# These get an invalid row, so that nobody takes them for read.
OTHER_DOCUMENT_EXTENSIONS = ("pages", "ppt", "odp", "heic", "heif")

MAX_FILE_BYTES = 100 << 20
MAX_EXPANDED_BYTES = 500 << 20  # of a zip archive, such as a .docx or .xlsx
MAX_PIXELS = 200_000_000  # of one image
MAX_SECONDS = 120  # for a file, an attachment, or a page of a PDF or an image
MAX_MEMORY_BYTES = 3 << 30

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # how Office stores an encrypted file, and its old formats


class UnreadableError(Exception):
    """Why a document has no text. The message quotes none of it."""


def too_large() -> str:
    return f"the file is larger than {MAX_FILE_BYTES >> 20} MB"


def check_archive(content: bytes) -> None:
    if content.startswith(COMPOUND_FILE):
        raise UnreadableError(
            "the file is encrypted, or in an old Office format: save it in today's format, with no password"
        )
    # zipfile never gives more of a member than its recorded size.
    if (
        sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        > MAX_EXPANDED_BYTES
    ):
        raise UnreadableError(f"the file expands to over {MAX_EXPANDED_BYTES >> 20} MB")
