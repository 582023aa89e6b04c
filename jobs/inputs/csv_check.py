"""One strict pass over a CSV file, for the faults that Spark's reader would pass over in silence.

It replaces bytes that it cannot decode, and lets an unclosed quote swallow the lines after it.
"""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from spanmill.configs import Settings, SpanmillError
from spanmill.udfs.columns import fold

_DELIMITERS = ",;\t|"
_SEARCHED_LINES = 20
_BAD_BYTE = re.compile("[\udc80-\udcff]")


class Dialect(NamedTuple):
    header: tuple[str, ...]
    delimiter: str
    spaced: bool  # a space follows each delimiter, as people type it
    leading_rows: int  # that are not blank, above the header
    bad_bytes: bool


def refuse_wide_encoding(head: bytes, path: str, settings: Settings) -> None:
    if not settings.encoding and (head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in head[:2]):
        raise SpanmillError(f"{path} is not UTF-8; it looks like UTF-16: pass --encoding utf-16")


def check_csv(file: BinaryIO, path: str, settings: Settings, usual: str) -> Dialect | None:
    """None for a file with nothing in it."""
    refuse_wide_encoding(file.peek(2), path, settings)  # type: ignore[attr-defined]
    csv.field_size_limit(sys.maxsize)
    lines = _Lines(io.TextIOWrapper(file, settings.encoding or "utf-8", "surrogateescape", newline=""))
    try:
        source = iter(lines)
        leading = sum(bool(line.strip("\r\n")) for line in islice(source, settings.skip_lines))
        head = list(islice(source, _SEARCHED_LINES))
        delimiter = _delimiter(head, path, settings, usual)
        title = next(filter(str.strip, head), "")
        spaced = title.count(delimiter + " ") == title.count(delimiter) > 0
        rows = _rows(chain(head, source), delimiter, spaced, path, settings)
        header = next(rows, None)
        for _ in rows:
            pass
    except UnicodeError:
        raise SpanmillError(f"{path} is not {settings.encoding}: correct --encoding") from None
    # Bad bytes among good multi-byte ones are damage. With none of those, it may be another encoding.
    if lines.first_bad and not lines.multibyte and not settings.encoding:
        raise SpanmillError(
            f"{path} is not UTF-8 (line {lines.first_bad}): pass its encoding, such as --encoding cp1252, "
            "or --encoding utf-8 to mark such rows invalid"
        )
    return Dialect(tuple(header), delimiter, spaced, leading, bool(lines.first_bad)) if header else None


class _Lines:
    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self.first_bad, self.multibyte = lines, 0, False

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(self._lines, 1):
            if not line.isascii():
                if _BAD_BYTE.search(line):
                    self.first_bad = self.first_bad or number
                else:
                    self.multibyte = True
            yield line.removeprefix("\ufeff") if number == 1 else line


def _delimiter(head: list[str], path: str, settings: Settings, usual: str) -> str:
    """The one with which the header has the context column, so that nothing is guessed."""
    choices = [settings.delimiter] if settings.delimiter else [usual, *_DELIMITERS]
    filled = [(number, line) for number, line in enumerate(head) if line.strip()]
    for number, line in filled:
        for delimiter in choices:
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if fold(settings.context_col) in map(fold, names):
                if number == filled[0][0]:
                    return delimiter
                raise SpanmillError(
                    f"{path} has lines above its header: pass --skip-lines {settings.skip_lines + number}"
                )
    if filled:  # its first line may be a row, so it is not quoted
        raise SpanmillError(
            f"{path} has no header with {settings.context_col!r}: add one, or set --context-col"
        )
    return usual


def _rows(
    lines: Iterable[str], delimiter: str, spaced: bool, path: str, settings: Settings
) -> Iterator[list[str]]:
    quoting = csv.QUOTE_NONE if settings.no_quotes else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, quoting=quoting, strict=True)  # type: ignore[arg-type]
    while True:
        first = reader.line_num + 1
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num > first:  # within one line, Spark keeps a stray quote as text
                raise SpanmillError(
                    f"{path} has a quote on line {settings.skip_lines + first} that is not closed properly: "
                    "correct it, or pass --no-quotes if quotes in this file are plain text"
                ) from None
        else:
            if row:
                yield row
