"""Which message of a thread each line belongs to."""

import pytest

from spanmill.reader.inference.threads import Thread

HEADERS = "From: Bo <bo@example.com>\nDate: 3 May 2026\nSubject: Re: Rent\n\n"
WROTE = "On Tue, 10 Mar 2026 at 16:02, Ada <ada@example.com> wrote:"
OUTLOOK = "From: Ada\nSent: Monday, March 2, 2026 11:30 AM\nTo: Bo\nSubject: Rent\n"


@pytest.mark.parametrize(
    "text",
    [
        f"age0.\n\n{WROTE}\n> age1.\n>\n> {WROTE}\n>> age2.\n> > age2.",
        f"age0.\r\n\r\n{WROTE}\r\n> age1.\r\n",
        "age0.\nOn Tue, 10 Mar 2026 at 16:02, Ada Quill <\nada@example.com> wrote:\n\n> age1.",
        f"{WROTE}\n> age1.\n\nage0.\n\n> age1.\n\nage0.",
        f"age0.\n\n{WROTE}\n\nage1.\n\n{WROTE}\n\nage2.",
        f"age0.\n\n{OUTLOOK}\nage1.\n\n-----Original Message-----\n{OUTLOOK}\nage2.",
        f"age0.\n{WROTE}\n> age1.\n> {OUTLOOK.replace(chr(10), chr(10) + '> ')}\n> age2.\nage0.",
        "age0.\n---------- Forwarded message ---------\nFrom: Ada\nDate: 2 May\nSubject: Rent\n\nage1.",
        "age0.\n\nAm 10.03.2026 um 16:02 schrieb Ada Quill:\n> age1.",
        f"{HEADERS}age0.\n\n> age1.",
        f"{HEADERS}age0.\n\n{OUTLOOK}\nage1.\n\nAttachment a.eml:\n{HEADERS}age0.\n\n{OUTLOOK}\nage1.",
    ],
    ids=range(11),
)
def test_each_client_s_history_is_known(text):
    lines = [(text[line.start : line.end], line) for line in Thread.of(text).lines]
    found = [(written.strip("> \r\n"), line.age, line.is_body) for written, line in lines]
    assert [each for each in found if each[0].startswith("age")] == [
        (word, int(word[3]), True) for word in text.split() if word.startswith("age")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "One line > another",
        "# Notes\n\n> A quotation.\n\nAnd more.",
        "ACME LTD\n\nFrom: Bo\nDate: 3 May\nSubject: Rent\n\nRent is due.",
        "A life.\nOn 3 May 1851, Dickens wrote:\nI am tired.",
        f"{HEADERS}Your trip.\nFrom: Leeds\nTo: York\nDate: 4 May",
    ],
)
def test_other_texts_have_no_history(text):
    assert Thread.of(text) is None


def test_a_body_is_read_with_its_subject_and_without_greeting_or_signature():
    thread = Thread.of(
        f"{HEADERS}Hi Ada,\nIt is $5.\nKind regards,\nBo Marsh\nTel 555\nP.S. Or $6.\n{WROTE}\n> $4?"
    )
    assert thread.message(0, body_only=True).text == "Subject: Re: Rent\n\nIt is $5.\nP.S. Or $6.\n"
