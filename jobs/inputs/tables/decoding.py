"""From a text file's bytes to its lines. A byte that is not text spoils its row, and no other."""

import io
import re

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.tables.file_streams import OpenFile

BAD_BYTES = "line is not valid UTF-8 (for another encoding, pass --encoding)"
BAD_BYTE = re.compile("[\udc80-\udcff]")  # as `surrogateescape` keeps one


def open_text(file: OpenFile, encoding: str | None) -> io.TextIOWrapper:
    """Line ends are left as they are, so a file may mix them."""
    head = file.content.peek(2)[:2]
    if not encoding and (head in (b"\xff\xfe", b"\xfe\xff") or b"\0" in head):
        raise SpanmillError(f"{file.path} is not UTF-8; it looks like UTF-16: pass --encoding utf-16")
    return io.TextIOWrapper(file.content, encoding or "utf-8", "surrogateescape", newline="")


def has_bad_bytes(text: str) -> bool:
    return not text.isascii() and bool(BAD_BYTE.search(text))


def shown(text: str) -> str:
    return BAD_BYTE.sub("\ufffd", text)


def malformed(line: str) -> str:
    return f"malformed line: {shown(line).strip()}"


def wrong_encoding(file: OpenFile, encoding: str | None) -> SpanmillError:
    return SpanmillError(f"{file.path} is not {encoding}: correct --encoding")
