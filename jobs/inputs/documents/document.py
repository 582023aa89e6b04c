"""What goes into extraction, and what comes out of it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from spanmill.jobs.inputs.limits import IMAGE_EXTENSIONS

PAGED_EXTENSIONS = ("pdf", *IMAGE_EXTENSIONS)


def _no_time_limit() -> None:
    pass


class DocumentFile(NamedTuple):
    """A file with the settings that bear on its text. An attachment is `_replace` of its email."""

    content: bytes
    extension: str
    encoding: str | None  # of text that does not name its own
    max_chars: int
    ocr: Literal["auto", "off", "always"] = "auto"
    max_ocr_pages: int | None = None  # for a dry run, which only counts the others
    restart_clock: Callable[[], object] = _no_time_limit  # the time limit is for each page


class DocumentText(NamedTuple):
    text: str | None = None
    page_starts: list[int] | None = None
    note: str | None = None  # what was not read
    problem: str | None = None  # why there is no text
    may_pass: bool = False  # the problem may be the machine's, so it is not remembered
    word_boxes: bytes | None = None  # where the words of `text` stand on their pages
    scanned_pages: int = 0  # that need OCR, whether or not they got it; with those of attachments
