"""Each kind of document's text, and each kind of bad file's reason."""

import io
import os
import signal
import threading
import zipfile

import pytest
from documents import PLANS, email, pdf, word
from office_files import extracted

from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.isolation import IsolatedExtractor

TEAM = "Plan: Team, Monthly price: $95, Seats: 10."


def html_table(rows, first="td"):
    tags = [first, *["td"] * len(rows)]
    cells = ("".join(f"<{tag}>{cell}" for cell in row) for tag, row in zip(tags, rows, strict=False))
    return "<table><tr>" + "<tr>".join(cells) + "</table>"


@pytest.mark.parametrize(
    ("content", "encoding"),
    [("utf-8", None), ("utf-8-sig", None), ("utf-16", None), ("cp1252", "cp1252"), ("utf-8-sig", "cp1252")],
)
def test_plain_text_is_the_same_however_it_was_saved(content, encoding):
    assert extracted("txt", "Inès\r\npays €5.".encode(content), encoding).text == "Inès\npays €5."


@pytest.mark.parametrize(
    ("extension", "content"),
    [
        ("html", html_table(PLANS, "th")),
        ("html", "<table><tr><td>" + html_table(PLANS) + "</table>"),
        (
            "md",
            "# Prices\n\n| Plan | Monthly price | Seats |\n"
            "|--|--|--|\n| Solo | $19 | 1 |\n| **Team** | $95 | 10 |\n",
        ),
        ("docx", word("Prices", PLANS)),
        ("pdf", pdf(["Prices are below.", *PLANS, "That is all."])),
        ("eml", email(html_table(PLANS), "html")),
    ],
    ids=range(6),
)
def test_a_table_row_is_read_with_its_headings(extension, content):
    assert TEAM in extracted(extension, content).text.splitlines()


def test_an_email_has_its_headers_body_and_attachments():
    found = extracted("eml", email("See the lease.", lease_docx=word("Rent is €5."), photo_zip=b"PK"))
    assert (
        found.text == "From: Zoë <zoe@example.com>\nSubject: Terms\n\n"
        "See the lease.\n\nAttachment lease.docx:\nRent is €5."
    )
    assert found.note == "attachments were not read whole: 1"


def bomb():
    content = io.BytesIO()
    with (
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("word/document.xml", "w") as member,
    ):
        for _ in range(501):
            member.write(bytes(1 << 20))
    return content.getvalue()


@pytest.mark.parametrize(
    ("extension", "make", "reason"),
    [
        ("txt", lambda: b" \n", "has no text"),
        ("txt", lambda: "Inès".encode("cp1252"), "not utf-8 text: pass its encoding"),
        ("txt", lambda: b"x" * 100_001, "longer than max_context_chars"),
        ("pdf", lambda: pdf(["a secret"], encrypt="password"), "encrypted"),
        ("doc", lambda: b"\xd0\xcf\x11\xe0 secret", "old Office format"),
        ("pdf", lambda: pdf(["a secret"])[:300], "corrupt"),
        ("docx", lambda: b"\xd0\xcf\x11\xe0 secret", "encrypted"),
        ("docx", lambda: b"a secret", "corrupt"),
        ("docx", bomb, "expands to over 500 MB"),
        *[(extension, lambda: b"a secret", "corrupt") for extension in ("rtf", "odt", "pptx")],
        ("msg", lambda: b"\xd0\xcf\x11\xe0 secret", "corrupt"),
        ("eml", lambda: b"a secret", "not an email"),
    ],
    ids=range(14),
)
def test_a_bad_file_gets_a_reason_that_quotes_none_of_it(extension, make, reason):
    found = extracted(extension, make())
    assert (found.text, reason in found.problem, "secret" in found.problem) == (None, True, False)


def test_a_parser_that_hangs_or_crashes_costs_only_its_file():
    extractor, good = IsolatedExtractor(seconds=1), DocumentFile(b"fine", "txt", None, 100)
    endless = DocumentFile(b"|a|b|\n|-|-|\n" + b"|*a*|b|\n" * 1_000_000, "md", None, 10**8)
    assert extractor(endless).problem == "the file took over 1 s to read"
    assert extractor(good).text == "fine"
    threading.Timer(0.3, os.kill, (extractor._child.process.pid, signal.SIGSEGV)).start()
    crashed = extractor(endless)
    assert (crashed.problem, crashed.may_pass) == ("the file crashed its parser", True)
    assert extractor(good).text == "fine"
