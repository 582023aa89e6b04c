"""An email reads as a mail client shows it, with its attachments."""

import base64
from email.message import EmailMessage

import compressed_rtf
import pytest
from aspose.email_foss.msg import MapiMessage
from documents import pdf, word
from office_files import extracted, picture

HEAD = "From: Bo <bo@example.com>\nSubject: Terms"
LEASE = "Attachment lease.docx:\nRent is €5."


def part(kind, content, headers=""):
    content = content.encode() if isinstance(content, str) else content
    encoded = base64.encodebytes(content).decode()
    return f"Content-Type: {kind}\n{headers}Content-Transfer-Encoding: base64\n\n{encoded}"


def multipart(kind, *parts):
    inside = "".join(f"--{kind}\n{each}\n" for each in parts)
    return f"Content-Type: multipart/{kind}; boundary={kind}\n\n{inside}--{kind}--\n"


def read(body, encoding=None):
    found = extracted("eml", f"{HEAD}\n{body}", encoding)
    return found.text.removeprefix(HEAD).strip(), found.note


PLAIN, PAGE = part("text/plain", "See the web."), part("text/html", "<p>Pay <b>$20</b>")
INLINE_LEASE = part(
    "application/octet-stream", word("Rent is €5."), "Content-Disposition: inline; filename=lease.docx\n"
)
LOGO = part("image/png", picture().read(), "Content-ID: <logo>\n")


@pytest.mark.parametrize(
    ("body", "text", "note"),
    [
        (multipart("alternative", PLAIN, PAGE), "Pay $20", None),
        (multipart("alternative", part("text/plain", " "), PAGE), "Pay $20", None),
        (multipart("alternative", PLAIN, part("text/html", "<p>")), "See the web.", None),
        (
            multipart("alternative", PLAIN, multipart("mixed", PAGE, INLINE_LEASE, part("text/html", "Bye"))),
            f"Pay $20\n\nBye\n\n{LEASE}",
            None,
        ),
        (INLINE_LEASE, LEASE, None),
        (part("application/pdf", pdf(["Rent is due."])), "Attachment :\nRent is due.", None),
        (
            multipart("mixed", PAGE, part("application/zip; name=a.zip", "PK")),
            "Pay $20",
            "attachments were not read whole: 1",
        ),
        (multipart("related", PAGE, LOGO), "Pay $20", "pictures were not read: 1"),
        (
            multipart("signed", PAGE, part("application/pkcs7-signature; name=smime.p7s", "x")),
            "Pay $20",
            None,
        ),
        (
            f"Content-Type: message/rfc822; name=Old\n\n{HEAD}\n{INLINE_LEASE}",
            f"Attachment Old:\n{HEAD}\n\n{LEASE}",
            None,
        ),
        (part("message/rfc822; name=Old", f"{HEAD}\n{PAGE}"), f"Attachment Old:\n{HEAD}\n\nPay $20", None),
        (
            part("text/plain; format=flowed", "Pay by 3 \nMay.\n> Or 4 \n> May?"),
            "Pay by 3 May.\n> Or 4 May?",
            None,
        ),
        (
            part("text/html", "Yes.<blockquote type=cite>Is it<br>due?</blockquote>"),
            "Yes.\n\n> Is it\n> due?",
            None,
        ),
        (part("text/plain; charset=iso-8859-1", "€5 ‘net’".encode("cp1252")), "€5 ‘net’", None),
        (part("text/plain; charset=us-ascii", "£5"), "£5", None),
        (part("text/plain; charset=unknown-8bit", b"\xa35"), "£5", None),
        (part("text/plain; charset=iso-2022-jp", "五千円".encode("iso-2022-jp")), "五千円", None),
        (part("text/plain; charset=utf-7", "£5".encode("utf-7")), "£5", None),
        (part("text/html; charset=koi8-r", "<meta charset=utf-8>Цена".encode("koi8-r")), "Цена", None),
        (part("text/csv; charset=latin1; name=a.csv", b"\xa35"), "Attachment a.csv:\n£5", None),
    ],
    ids=range(20),
)
def test_a_mail_reads_as_it_is_seen(body, text, note):
    assert read(body) == (text, note)


def test_the_encoding_setting_reaches_mail_that_names_none():
    assert read(part("text/plain", b"\xa35"), "cp1250") == ("Ł5", None)
    assert read(part("text/plain; name=a.txt", b"\xa35"), "cp1250") == ("Attachment a.txt:\nŁ5", None)
    assert read(part("text/plain; name=a.txt", b"\xa35")) == ("Attachment a.txt:\n£5", None)


def test_headers_are_shown_however_they_were_written():
    content = b"From: Zo\xeb <zoe@[>\r\nDate: soon\r\nSubject: =?iso-8859-1?q?=805?=\r\n net\r\n\r\nHi"
    assert extracted("eml", content).text == "From: Zoë <zoe@[>\nDate: soon\nSubject: €5 net\n\nHi"


def test_scans_among_the_attachments_are_counted_and_noted():
    scan = part("image/png", picture().read(), "Content-Disposition: attachment\n")
    found = extracted("eml", f"{HEAD}\n" + multipart("mixed", PAGE, scan, scan))
    assert (found.scanned_pages, found.note) == (2, "attachments were not read whole: 2")


def outlook(body, subtype="plain"):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "Zoë <zoe@example.com>", "bo@example.com", "Terms"
    message.set_content(body, subtype)
    return MapiMessage.from_email_message(message)


def test_an_outlook_message_has_its_headers_body_and_attachments():
    message = outlook("<p>Pay <s>£10</s>£20", "html")
    message.add_attachment("lease.docx", word("Rent is €5."))
    message.add_embedded_message_attachment(outlook("Pay £15."), filename="Old.msg")
    found = extracted("msg", message.to_bytes())
    head = "From: Zoë <zoe@example.com>\nTo: bo@example.com\nSubject: Terms"
    undated = "\n".join(line for line in found.text.splitlines() if not line.startswith("Date: "))
    assert undated == f"{head}\n\nPay £20\n\n{LEASE}\n\nAttachment Old.msg:\n{head}\n\nPay £15."
    assert found.note == "struck-out or deleted text was left out"


@pytest.mark.parametrize(
    "body",
    [
        rb"{\rtf1\ansi Pay {\strike \'a310}\'a320}",
        rb"{\rtf1\ansi\fromhtml1{\*\htmltag64 <p>}\htmlrtf x\htmlrtf0 Pay "
        rb"{\*\htmltag84 <s>}\'a310{\*\htmltag92 </s>}\'a320}",
    ],
    ids=["rich text", "wrapped HTML"],
)
def test_an_outlook_body_may_be_compressed_rich_text(body):
    message = outlook("Pay £10£20")
    message.set_property(0x1009, 0x0102, compressed_rtf.compress(body))
    assert extracted("msg", message.to_bytes()).text.endswith("\n\nPay £20")
