"""What goes into extraction, and what comes out of it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

# As the setting. "count" is for a dry run: pages are chosen as by "auto", but are only counted.
Ocr = Literal["auto", "off", "always", "count"]


def _no_time_limit() -> None:
    pass


class DocumentFile(NamedTuple):
    """A file with the settings that bear on its text. An attachment is `_replace` of its email."""

    content: bytes
    extension: str
    encoding: str | None  # of text that does not name its own
    max_chars: int
    ocr: Ocr = "auto"
    restart_clock: Callable[[], object] = _no_time_limit  # the time limit is for each page


class DocumentText(NamedTuple):
    text: str | None = None
    page_starts: list[int] | None = None
    note: str | None = None  # what was not read
    problem: str | None = None  # why there is no text
    may_pass: bool = False  # the problem may be the machine's, so it is not remembered
    word_boxes: bytes | None = None  # where the words of `text` stand on their pages
    scanned_pages: int = 0  # that need OCR, whether or not they got it; with those of attachments
