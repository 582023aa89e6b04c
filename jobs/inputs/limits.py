"""Which documents are read, and how large and slow one may be."""

import io
import zipfile

DOCUMENT_EXTENSIONS = ("txt", "md", "markdown", "html", "htm", "pdf", "docx", "eml")
# These get an invalid row, so that nobody takes them for read.
OTHER_DOCUMENT_EXTENSIONS = ("doc", "rtf", "odt", "pages", "msg", "ppt", "pptx", "tif", "tiff")

MAX_FILE_BYTES = 100 << 20
MAX_EXPANDED_BYTES = 500 << 20  # of a .docx or .xlsx, which is a zip archive
MAX_SECONDS = 120
MAX_MEMORY_BYTES = 3 << 30

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # how Office stores an encrypted file, and its old formats


class UnreadableError(Exception):
    """Why a document has no text. The message quotes none of it."""


def too_large() -> str:
    return f"the file is larger than {MAX_FILE_BYTES >> 20} MB"


def check_archive(content: bytes) -> None:
    if content.startswith(_COMPOUND_FILE):
        raise UnreadableError(
            "the file is encrypted, or in an old Office format: save it again without a password"
        )
    # zipfile never gives more of a member than its recorded size.
    if (
        sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        > MAX_EXPANDED_BYTES
    ):
        raise UnreadableError(f"the file expands to over {MAX_EXPANDED_BYTES >> 20} MB")
