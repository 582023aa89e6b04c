"""An Outlook .msg file."""

import email.parser
import email.policy
import io
from email.utils import format_datetime

import compressed_rtf
import oxmsg
from olefile import OleFileIO
from oxmsg.attachment import Attachment as OutlookAttachment
from oxmsg.domain import constants
from oxmsg.properties import Properties
from oxmsg.storage import Storage

from spanmill.jobs.inputs.documents.charsets import decode_as_browser
from spanmill.jobs.inputs.documents.flowing.rich_text import write_rich_text
from spanmill.jobs.inputs.documents.flowing.web_page import write_page
from spanmill.jobs.inputs.documents.mail.message import Attachment, Message
from spanmill.jobs.inputs.documents.mail.mime import shown_headers

_RECIPIENT_TYPES = {"To": 1, "Cc": 2}
_ATTACHED_MESSAGE = "__substg1.0_3701000D"
_SHOWN_BY_HTML = 4  # among an attachment's flags


class _AttachedMessage(oxmsg.Message):
    """Its properties, of 16 bytes each, follow a header of 24 bytes or, from some programs, a file's 32."""

    @property
    def properties(self) -> Properties:
        return Properties(self._storage, 32 - len(self._storage.properties_stream_bytes) % 16)


def read_outlook(content: bytes, encoding: str | None) -> Message:
    with OleFileIO(io.BytesIO(content)) as compound_file:
        storage = Storage.from_ole(compound_file)
    return _message(oxmsg.Message(storage), storage, encoding)


def _message(saved: oxmsg.Message, storage: Storage, encoding: str | None) -> Message:
    message = Message(_headers(saved, encoding))
    properties = saved.properties
    if html := properties.binary_prop_value(constants.PID_HTML):
        has_code_page = properties.int_prop_value(constants.PID_INTERNET_CODEPAGE)
        label = properties.body_encoding if has_code_page else None
        write_page(decode_as_browser(html, label, encoding), message.body)
    elif page := _string(properties, constants.PID_BODY_HTML):
        write_page(page, message.body)
    elif packed := properties.binary_prop_value(constants.PID_RTF_COMPRESSED):
        write_rich_text(compressed_rtf.decompress(packed), message.body)
    if not message.body.text():
        message.body.add_block("\n".join(_string(properties, constants.PID_BODY).splitlines()))
    message.attachments = [_attachment(each, encoding) for each in storage.iter_attachment_storages()]
    return message


def _string(properties: Properties, *ids: int) -> str:
    """The first that is there. Some writers store a string with its terminator."""
    return next((text for each in ids if (text := (properties.str_prop_value(each) or "").rstrip("\0"))), "")


def _address(name: str, address: str) -> str:
    """Inside a company an address may be Exchange's own, which Outlook does not show."""
    if "@" not in address or name == address:
        return name
    return f"{name} <{address}>" if name else address


def _headers(saved: oxmsg.Message, encoding: str | None) -> dict[str, str]:
    properties = saved.properties
    sender = _string(properties, constants.PID_SENDER_SMTP_ADDRESS, constants.PID_SENDER_EMAIL_ADDRESS)
    headers = {
        "From": _address(_string(properties, constants.PID_SENDER_NAME), sender),
        "Date": format_datetime(saved.sent_date) if saved.sent_date else "",
        "Subject": _string(properties, constants.PID_SUBJECT),
    }
    for name, kind in _RECIPIENT_TYPES.items():
        headers[name] = ", ".join(
            _address(each.name.rstrip("\0"), each.email_address.rstrip("\0"))
            for each in saved.recipients
            if each.properties.int_prop_value(constants.PID_RECIPIENT_TYPE) == kind
        )
    # Mail that came over the internet keeps its own headers, whose date is in the sender's time zone.
    sent_with = _string(properties, constants.PID_TRANSPORT_MESSAGE_HEADERS)
    parsed = email.parser.HeaderParser(policy=email.policy.default).parsestr(sent_with)
    return headers | shown_headers(parsed, encoding)


def _attachment(storage: Storage, encoding: str | None) -> Attachment:
    saved = OutlookAttachment(storage)
    properties = saved.properties
    name = _string(
        properties,
        constants.PID_ATTACH_LONG_FILENAME,
        constants.PID_ATTACH_FILENAME,
        constants.PID_DISPLAY_NAME,
    )
    kind = _string(properties, constants.PID_ATTACH_MIME_TAG)
    for inner in storage.storages:
        if inner.name == _ATTACHED_MESSAGE and any("__properties" in each.name for each in inner.streams):
            return Attachment(name, kind, _message(_AttachedMessage(inner), inner, encoding))
    flags = properties.int_prop_value(constants.PID_ATTACH_FLAGS) or 0
    return Attachment(name, kind, saved.file_bytes or b"", in_body=bool(flags & _SHOWN_BY_HTML))
