"""An .eml file, or a web page saved as .mht, as a mail client shows it."""

import codecs
import email
import email.policy
import re
from email.message import EmailMessage
from typing import cast

from spanmill.jobs.inputs.documents.charsets import decode_as_browser
from spanmill.jobs.inputs.documents.flowing.web_page import decode_page, write_page
from spanmill.jobs.inputs.documents.flowing.writer import Writer
from spanmill.jobs.inputs.documents.mail.message import HEADERS, Attachment, Message
from spanmill.jobs.inputs.limits import UnreadableError

_BODIES = ("text/plain", "text/html")
_ENCODED_WORD_CHARSET = re.compile(r"(?<==\?)([\w-]+)(?=\?[bq]\?)", re.IGNORECASE)
_QUOTE_MARKS = re.compile(r">* ?")


def read_mime(content: bytes, encoding: str | None) -> Message:
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()
    parsed = email.message_from_bytes(content, policy=email.policy.default)
    if not any(name in parsed for name in (*HEADERS, "MIME-Version")):
        raise UnreadableError("the file is not an email: it has no headers")
    return _message(parsed, encoding)


def shown_headers(parsed: EmailMessage, encoding: str | None) -> dict[str, str]:
    """As plain text, since an address or a date that breaks the rules is still shown."""
    headers: dict[str, str] = {}
    for name, raw in parsed.raw_items():
        if name.title() in HEADERS:
            value = decode_as_browser(str(raw).encode(errors="surrogateescape"), None, encoding)
            value = _ENCODED_WORD_CHARSET.sub(r"whatwg-\1", " ".join(value.split()))
            headers.setdefault(name.title(), str(email.policy.default.header_factory("Subject", value)))
    return headers


def _message(parsed: EmailMessage, encoding: str | None) -> Message:
    message = _shown(parsed, encoding, in_related=False)
    message.headers = shown_headers(parsed, encoding)
    return message


def _shown(part: EmailMessage, encoding: str | None, in_related: bool) -> Message:
    """The body and the attachments within one part, however deep."""
    shown, kind, name = Message(), part.get_content_type(), part.get_filename() or ""
    if kind in ("message/rfc822", "message/global") and part.is_multipart():
        shown.attachments.append(Attachment(name, kind, _attached_message(part, encoding)))
    elif part.get_content_maintype() == "multipart" and part.is_multipart():
        is_related = kind == "multipart/related"
        inside = [_shown(cast(EmailMessage, each), encoding, is_related) for each in part.iter_parts()]
        shown.attachments = [attachment for each in inside for attachment in each.attachments]
        if kind == "multipart/alternative":  # the last that has anything to show is the richest
            inside = [each for each in inside if each.body.text()][-1:] or inside[-1:]
        for each in inside:
            shown.body.add_block(each.body.text())
            shown.body.omissions.update(each.body.omissions)
    elif (kind in _BODIES or kind.startswith("multipart/")) and not part.is_attachment() and not name:
        _write_body(part, encoding, shown.body)
    elif not (in_related and kind == "text/css"):
        is_picture = kind.startswith("image/")
        in_body = is_picture and (in_related or ("Content-ID" in part and not part.is_attachment()))
        shown.attachments.append(Attachment(name, kind, _payload(part), in_body, part.get_content_charset()))
    return shown


def _payload(part: EmailMessage) -> bytes:
    return cast(bytes | None, part.get_payload(decode=True)) or b""


def _attached_message(part: EmailMessage, encoding: str | None) -> Message:
    attached = cast(EmailMessage, part.get_payload(0))
    if not attached.keys():  # it is in base64, which the standard forbids and the parser does not expect
        attached["Content-Transfer-Encoding"] = part.get("Content-Transfer-Encoding", "8bit")
        attached = email.message_from_bytes(_payload(attached), policy=email.policy.default)
    return _message(attached, encoding)


def _write_body(part: EmailMessage, encoding: str | None, writer: Writer) -> None:
    content, label = _payload(part), part.get_content_charset()
    if part.get_content_type() == "text/html":
        write_page(
            decode_as_browser(content, label, encoding) if label else decode_page(content, encoding), writer
        )
        return
    lines = decode_as_browser(content, label, encoding).splitlines()
    if str(part.get_param("format")).lower() == "flowed":
        lines = _unwrapped(lines, drops_space=str(part.get_param("delsp")).lower() == "yes")
    writer.add_block("\n".join(lines))


def _unwrapped(lines: list[str], drops_space: bool) -> list[str]:
    """RFC 3676: a line that ends in a space goes on in the next, if both are quoted as deeply."""
    paragraphs: list[list[str]] = []
    open_depth = None
    for line in lines:
        text = _QUOTE_MARKS.sub("", line, count=1)
        depth, goes_on = len(line) - len(line.lstrip(">")), text.endswith(" ") and text != "-- "
        if depth != open_depth:
            paragraphs.append([">" * depth + " " if depth else ""])
        paragraphs[-1].append(text[:-1] if goes_on and drops_space else text)
        open_depth = depth if goes_on else None
    return ["".join(parts) for parts in paragraphs]
