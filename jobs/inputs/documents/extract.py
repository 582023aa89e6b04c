"""From a document's bytes to its text. Each parser is imported when its first file comes."""

import codecs
import email
import email.policy
import io
from email.message import EmailMessage
from typing import NamedTuple

from spanmill.jobs.inputs.documents.table_text import table_lines
from spanmill.jobs.inputs.limits import DOCUMENT_EXTENSIONS, UnreadableError, check_archive

VERSION = 1  # raise when the same file should give a different text

_EMAIL_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_DEEPEST_ATTACHMENT = 3


class Request(NamedTuple):
    content: bytes
    extension: str
    encoding: str | None  # of plain text and Markdown
    max_chars: int


class Extracted(NamedTuple):
    text: str | None = None
    page_starts: list[int] | None = None
    note: str | None = None  # what was not read
    problem: str | None = None  # why there is no text
    may_pass: bool = False  # the problem may be the machine's, so it is not remembered


def extract(request: Request, depth: int = 0) -> Extracted:
    try:
        found = _extract(request, depth)
    except UnreadableError as error:
        return Extracted(problem=str(error))
    except MemoryError:
        return Extracted(problem="the file needs too much memory to read", may_pass=True)
    except ImportError:
        raise
    except Exception as error:  # a damaged file can raise anything
        return Extracted(
            problem=f"the file is corrupt, or is not .{request.extension} ({type(error).__name__})"
        )
    if not (found.text or "").strip():
        return Extracted(problem="the file has no text")
    if len(found.text or "") > request.max_chars:
        return Extracted(problem=f"the file's text is longer than max_context_chars ({request.max_chars:,})")
    # A lone surrogate cannot be stored. Its replacement takes its place, so pages still start where they did.
    return found._replace(text=(found.text or "").encode(errors="replace").decode())


def _extract(request: Request, depth: int) -> Extracted:
    match request.extension:
        case "txt":
            return Extracted(_decoded(request))
        case "md" | "markdown":
            return Extracted(_markdown(_decoded(request)))
        case "html" | "htm":
            return Extracted(_html(request.content))
        case "docx":
            return Extracted(_word(request.content))
        case "eml":
            return _email(
                email.message_from_bytes(request.content, policy=email.policy.default), request, depth
            )
        case _:
            from spanmill.jobs.inputs.documents.pdf import pdf_text

            text, page_starts, scanned = pdf_text(request.content, request.max_chars)
            note = f"scanned pages were not read: {scanned} of {len(page_starts)}" if scanned else None
            return Extracted(text, page_starts, note)


def _decoded(request: Request) -> str:
    """A byte-order mark says what a file is, whatever the others in its folder are."""
    marks = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
    marked = next((name for mark, name in marks.items() if request.content.startswith(mark)), None)
    encoding = marked or request.encoding or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(request.content), encoding).read()
    except UnicodeError:
        text = None
    if text is None or "\0" in text[:100]:
        raise UnreadableError(
            f"the file is not {encoding} text: pass its encoding, such as --encoding cp1252"
        )
    return text


def _html(page: str | bytes) -> str:
    from spanmill.jobs.inputs.documents.web_pages import html_text

    return html_text(page)


def _markdown(text: str) -> str:
    """As it is written, but for its tables."""
    if "|" not in text:
        return text
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    lines = text.split("\n")
    nodes = SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).walk()
    for table in reversed([node for node in nodes if node.type == "table"]):
        rows = [
            [
                "".join(part.content for part in cell.walk() if not part.children and part.token)
                for cell in row.children
            ]
            for row in table.walk()
            if row.type == "tr"
        ]
        lines[slice(*table.map or ())] = table_lines(rows, has_headings=True)
    return "\n".join(lines)


def _word(content: bytes) -> str:
    import mammoth

    check_archive(content)
    return _html(mammoth.convert_to_html(io.BytesIO(content), convert_image=lambda image: []).value)


def _email(message: EmailMessage, request: Request, depth: int) -> Extracted:
    """Its headers, its body, and then each attached document."""
    headers = [f"{name}: {message[name]}" for name in _EMAIL_HEADERS if message[name]]
    if not headers:
        raise UnreadableError("the file is not an email: it has no headers")
    sections, unread = ["\n".join(headers)], 0
    if body := message.get_body(("plain", "html")):
        text = body.get_content().replace("\r\n", "\n")
        sections.append(_html(text) if body.get_content_subtype() == "html" else text.strip())
    for part in message.iter_attachments():
        name, found = part.get_filename() or "", Extracted()
        extension = name.rpartition(".")[2].lower()
        if part.get_content_type() == "message/rfc822" and depth < _DEEPEST_ATTACHMENT:
            found = extract(request._replace(content=part.get_content().as_bytes()), depth + 1)
        elif extension in DOCUMENT_EXTENSIONS and depth < _DEEPEST_ATTACHMENT:
            content: bytes = part.get_payload(decode=True)  # type: ignore[assignment]
            found = extract(
                Request(content, extension, part.get_content_charset(), request.max_chars), depth + 1
            )
        if found.text:
            sections.append(f"Attachment {name}:\n{found.text}")
        is_decoration = part.get_content_maintype() == "image" and not part.is_attachment()
        unread += not is_decoration and (not found.text or bool(found.note))
    return Extracted(
        "\n\n".join(sections), note=f"attachments were not read whole: {unread}" if unread else None
    )
