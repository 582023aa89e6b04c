"""From a document's bytes to its text. Each parser is imported when its first file comes."""

import codecs
import re
from collections.abc import Callable
from functools import partial

from spanmill.jobs.inputs.documents.charsets import decode_plain_text
from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.flowing.writer import Writer
from spanmill.jobs.inputs.limits import COMPOUND_FILE, IMAGE_EXTENSIONS, UnreadableError, check_archive

VERSION = 2  # raise when the same file should give a different text

_DEEPEST_ATTACHMENT = 4
# Programs save any of these under Word's extensions, and Word opens them all.
_WORD_EXTENSIONS = ("docx", "docm", "doc", "rtf")
_STARTS = {
    "docx": re.compile(rb"PK|" + re.escape(COMPOUND_FILE)),
    "rtf": re.compile(rb"\s*\{\\rtf"),
    "html": re.compile(rb"\s*<"),
    "mht": re.compile(rb"(?is).*\bMIME-Version:"),
}

_ReadInner = Callable[[DocumentFile], DocumentText]


def extract(file: DocumentFile, depth: int = 0) -> DocumentText:
    """`depth` counts the emails and documents around this one."""
    if depth > _DEEPEST_ATTACHMENT:
        return DocumentText(problem="the file is inside too many others")
    try:
        found = _extract(file, partial(extract, depth=depth + 1))
    except UnreadableError as error:
        return DocumentText(problem=str(error))
    except MemoryError:
        return DocumentText(problem="the file needs too much memory to read", may_pass=True)
    except ImportError:
        raise
    except Exception as error:  # a damaged file can raise anything
        return DocumentText(
            problem=f"the file is corrupt, or is not .{file.extension} ({type(error).__name__})"
        )
    text, problem = found.text or "", None
    if found.problem:
        return found
    if not text.strip():
        problem = "the file has no text" + (f" ({found.note})" if found.note else "")
    elif len(text) > file.max_chars:
        problem = f"the file's text is longer than max_context_chars ({file.max_chars:,})"
    if problem:
        return DocumentText(problem=problem, scanned_pages=found.scanned_pages)
    # A lone surrogate cannot be stored. Its replacement takes its place, so pages still start where they did.
    return found._replace(text=text.encode(errors="replace").decode())


def _format_by_content(content: bytes) -> str | None:
    start = content[:1000].removeprefix(codecs.BOM_UTF8).replace(b"\0", b"").removeprefix(codecs.BOM_UTF16_LE)
    return next((name for name, pattern in _STARTS.items() if pattern.match(start)), None)


def _extract(file: DocumentFile, read_inner: _ReadInner) -> DocumentText:
    kind = _format_by_content(file.content) if file.extension in _WORD_EXTENSIONS else file.extension
    match kind:
        case "txt":
            return DocumentText(decode_plain_text(file.content, file.encoding))
        case "md" | "markdown":
            from spanmill.jobs.inputs.documents.markdown import markdown_text

            return DocumentText(markdown_text(decode_plain_text(file.content, file.encoding)))
        case "pdf":
            from spanmill.jobs.inputs.documents.pages.pdf import pdf_text

            return pdf_text(file)
        case _ if kind in IMAGE_EXTENSIONS:
            from spanmill.jobs.inputs.documents.pages.images import image_text

            return image_text(file)
        case "pptx":
            from spanmill.jobs.inputs.documents.flowing.slides import slides_text

            check_archive(file.content)
            return slides_text(file.content)
        case "eml" | "mht" | "mhtml" | "msg":
            from spanmill.jobs.inputs.documents.mail import message, mime, outlook

            read = outlook.read_outlook if file.content.startswith(COMPOUND_FILE) else mime.read_mime
            return message.message_text(read(file.content, file.encoding), file, read_inner)
        case _:
            return _flowing_text(kind, file, read_inner)


def _flowing_text(kind: str | None, file: DocumentFile, read_inner: _ReadInner) -> DocumentText:
    def read_inserted(content: bytes) -> DocumentText:
        return read_inner(file._replace(content=content, extension=_format_by_content(content) or "txt"))

    writer = Writer()
    match kind:
        case "html" | "htm":
            from spanmill.jobs.inputs.documents.flowing.web_page import decode_page, write_page

            write_page(decode_page(file.content, file.encoding), writer)
        case "docx":
            from spanmill.jobs.inputs.documents.flowing.word import write_word

            check_archive(file.content)
            write_word(file.content, writer, read_inserted)
        case "odt":
            from spanmill.jobs.inputs.documents.flowing.open_document import write_open_document

            check_archive(file.content)
            write_open_document(file.content, writer)
        case "rtf":
            from spanmill.jobs.inputs.documents.flowing.rich_text import write_rich_text

            write_rich_text(file.content, writer)
        case _:
            raise UnreadableError(f"the file is corrupt, or is not .{file.extension}")
    return writer.document()
