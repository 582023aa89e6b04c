"""From a document's bytes to its text. Each parser is imported when its first file comes."""

import codecs
import email
import email.policy
import io
from email.message import EmailMessage

from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.table_text import table_lines
from spanmill.jobs.inputs.limits import DOCUMENT_EXTENSIONS, UnreadableError, check_archive

VERSION = 2  # raise when the same file should give a different text

_EMAIL_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_DEEPEST_ATTACHMENT = 3


def extract(file: DocumentFile, depth: int = 0) -> DocumentText:
    try:
        found = _extract(file, depth)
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
    if not (found.text or "").strip():
        return DocumentText(problem="the file has no text")
    if len(found.text or "") > file.max_chars:
        return DocumentText(problem=f"the file's text is longer than max_context_chars ({file.max_chars:,})")
    # A lone surrogate cannot be stored. Its replacement takes its place, so pages still start where they did.
    return found._replace(text=(found.text or "").encode(errors="replace").decode())


def _extract(file: DocumentFile, depth: int) -> DocumentText:
    match file.extension:
        case "txt":
            return DocumentText(_decoded(file))
        case "md" | "markdown":
            return DocumentText(_markdown(_decoded(file)))
        case "html" | "htm":
            return DocumentText(_html(file.content))
        case "docx":
            return DocumentText(_word(file.content))
        case "eml":
            return _email(email.message_from_bytes(file.content, policy=email.policy.default), file, depth)
        case _:
            from spanmill.jobs.inputs.documents.pages.pdf import pdf_text

            return pdf_text(file)


def _decoded(file: DocumentFile) -> str:
    """A byte-order mark says what a file is, whatever the others in its folder are."""
    marks = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
    marked = next((name for mark, name in marks.items() if file.content.startswith(mark)), None)
    encoding = marked or file.encoding or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(file.content), encoding).read()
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


def _email(message: EmailMessage, file: DocumentFile, depth: int) -> DocumentText:
    """Its headers, its body, and then each attached document."""
    headers = [f"{name}: {message[name]}" for name in _EMAIL_HEADERS if message[name]]
    if not headers:
        raise UnreadableError("the file is not an email: it has no headers")
    sections, unread = ["\n".join(headers)], 0
    if body := message.get_body(("plain", "html")):
        text = body.get_content().replace("\r\n", "\n")
        sections.append(_html(text) if body.get_content_subtype() == "html" else text.strip())
    for part in message.iter_attachments():
        name, found = part.get_filename() or "", DocumentText()
        extension = name.rpartition(".")[2].lower()
        if part.get_content_type() == "message/rfc822" and depth < _DEEPEST_ATTACHMENT:
            found = extract(file._replace(content=part.get_content().as_bytes()), depth + 1)
        elif extension in DOCUMENT_EXTENSIONS and depth < _DEEPEST_ATTACHMENT:
            content: bytes = part.get_payload(decode=True)  # type: ignore[assignment]
            found = extract(
                DocumentFile(content, extension, part.get_content_charset(), file.max_chars), depth + 1
            )
        if found.text:
            sections.append(f"Attachment {name}:\n{found.text}")
        is_decoration = part.get_content_maintype() == "image" and not part.is_attachment()
        unread += not is_decoration and (not found.text or bool(found.note))
    return DocumentText(
        "\n\n".join(sections), note=f"attachments were not read whole: {unread}" if unread else None
    )
