"""An email's text, in whichever format it was saved: its headers, its body, and then each attachment."""

import mimetypes
from collections.abc import Callable
from dataclasses import dataclass, field

from spanmill.jobs.inputs.documents.charsets import decode_as_browser
from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.flowing.writer import Writer
from spanmill.jobs.inputs.documents.omissions import Omission
from spanmill.jobs.inputs.limits import DOCUMENT_EXTENSIONS, IMAGE_EXTENSIONS

HEADERS = ("From", "To", "Cc", "Date", "Subject")

_LARGEST_DECORATION = 100_000  # bytes; a smaller picture in the body is taken for a logo, and gets no OCR
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")


@dataclass
class Attachment:
    name: str
    media_type: str
    content: "bytes | Message"
    in_body: bool = False  # the HTML shows it
    charset: str | None = None

    @property
    def extension(self) -> str:
        """By its name or, where that tells nothing, its type."""
        named = self.name.rpartition(".")[2].strip().lower()
        if named in DOCUMENT_EXTENSIONS:
            return named
        if named in ("csv", "tsv") or self.media_type == "text/csv":
            return "txt"
        return (mimetypes.guess_extension(self.media_type) or "").removeprefix(".")


@dataclass
class Message:
    headers: dict[str, str] = field(default_factory=dict)
    body: Writer = field(default_factory=Writer)
    attachments: list[Attachment] = field(default_factory=list)


def message_text(
    message: Message, file: DocumentFile, read_attached: Callable[[DocumentFile], DocumentText]
) -> DocumentText:
    """The reader knows an attachment from the quoted history by the line that introduces it here."""
    writer, scanned_pages, length = message.body.inner(), 0, 0
    headers = {name: " ".join(message.headers.get(name, "").split()) for name in HEADERS}
    writer.add_block("\n".join(f"{name}: {value}" for name, value in headers.items() if value))
    writer.add_block(message.body.text())
    for attachment in message.attachments:
        content, extension, found = attachment.content, attachment.extension, DocumentText()
        if attachment.media_type in _SIGNATURES:
            continue
        if isinstance(content, Message):
            found = message_text(content, file, read_attached)
        elif attachment.in_body and (extension not in IMAGE_EXTENSIONS or len(content) < _LARGEST_DECORATION):
            writer.omit(Omission.PICTURE)
            continue
        elif extension in DOCUMENT_EXTENSIONS and length <= file.max_chars:
            if extension in ("txt", "md", "markdown") or (
                extension in ("html", "htm") and attachment.charset
            ):
                content = decode_as_browser(content, attachment.charset, file.encoding).encode("utf-8-sig")
            file.restart_clock()
            found = read_attached(file._replace(content=content, extension=extension))
        if found.may_pass:  # or the email would be remembered without it
            return found
        scanned_pages, length = scanned_pages + found.scanned_pages, length + len(found.text or "")
        if found.text:
            writer.add_block(f"Attachment {' '.join(attachment.name.split())}:\n{found.text}")
        if found.note or not found.text:
            writer.omit(Omission.ATTACHMENT)
    return writer.document()._replace(scanned_pages=scanned_pages)
