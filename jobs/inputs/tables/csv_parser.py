"""One CSV file, through Python's strict parser. This runs on the executors.

Spark's own parser fixes one kind of line end per file, and lets an unclosed quote swallow the rows after it.
"""

import csv
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from spanmill.configs import JobSettings, SpanmillError
from spanmill.configs.errors import suggest
from spanmill.jobs.inputs.shards import NoContextError
from spanmill.jobs.inputs.tables.decoding import (
    BAD_BYTES,
    has_bad_bytes,
    malformed,
    open_text,
    shown,
    wrong_encoding,
)
from spanmill.jobs.inputs.tables.file_streams import OpenFile, Parsed
from spanmill.reader.finishing.layout import fold

_DELIMITERS = ",;\t|"
_SEARCHED_LINES = 20
_MISSPELT = 0.8  # how alike a field must be to the column's name for a message to quote it


def header_tag(header: str) -> str:
    """Short, since every row carries it."""
    return f"{zlib.crc32(header.encode()):x}-{len(header)}"


def parse_csv(file: OpenFile, settings: JobSettings, usual_delimiter: str) -> Iterator[Parsed]:
    """First the header, as JSON, and then the rows."""
    csv.field_size_limit(sys.maxsize)
    try:
        lines = islice(open_text(file, settings.encoding), settings.skip_lines, None)
        head = [line.removeprefix("\ufeff") for line in islice(lines, _SEARCHED_LINES)]
        if title := next(filter(str.strip, head), None):
            delimiter = _delimiter(head, file.path, settings, usual_delimiter)
            spaced = title.count(delimiter + " ") == title.count(delimiter) > 0  # as people type it
            quoting = csv.QUOTE_NONE if settings.no_quotes else csv.QUOTE_MINIMAL
            dialect = {"delimiter": delimiter, "skipinitialspace": spaced, "quoting": quoting, "strict": True}
            yield from _rows(file, _Records(chain(head, lines), dialect, file.path, settings), settings)
        elif any(map(str.strip, lines)):
            raise SpanmillError(f"{file.path} starts with many empty lines: pass --skip-lines")
    except UnicodeError:
        raise wrong_encoding(file, settings.encoding) from None


def _rows(file: OpenFile, records: "_Records", settings: JobSettings) -> Iterator[Parsed]:
    width = first_bad = 0
    tag, has_good_multibyte = "", False
    for fields, text in records:
        problem = None
        if has_bad_bytes(text):
            fields, problem, first_bad = list(map(shown, fields)), BAD_BYTES, first_bad or records.line_number
        else:
            has_good_multibyte |= not text.isascii()
        if not width:
            width, header = len(fields), json.dumps(fields)
            tag = header_tag(header)
            yield Parsed(file.uri, about=header)
            continue
        if len(fields) != width:
            records.refuse_backslash_escapes(text, width)
            fields, problem = (fields + [""] * width)[:width], problem or malformed(text)
        yield Parsed(file.uri, [field or None for field in fields], problem, tag)
    # Bad bytes among good multi-byte ones are damage. With none of those, it may be another encoding.
    if first_bad and not has_good_multibyte and not settings.encoding:
        raise SpanmillError(
            f"{file.path} is not UTF-8 (line {first_bad}): pass its encoding, such as --encoding cp1252, "
            "or --encoding utf-8 to mark such rows invalid"
        )


class _Records:
    """Each record that is not blank: its fields, and the text that they came from."""

    def __init__(
        self, lines: Iterable[str], dialect: dict[str, Any], path: str, settings: JobSettings
    ) -> None:
        self._dialect, self._path, self._settings = dialect, path, settings
        self._taken: list[str] = []
        self.line_number = settings.skip_lines + 1  # on which the current record starts
        self._reader = csv.reader(_with_doubled_quotes(self._noting(lines), settings.escape), **dialect)

    def _noting(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self._taken.append(line)
            yield line

    def __iter__(self) -> Iterator[tuple[list[str], str]]:
        while True:
            try:
                fields = next(self._reader)
            except StopIteration:
                return
            except csv.Error:
                fields = self._with_stray_quotes()
            text = "".join(self._taken)
            if len(self._taken) > 1 and "\r\n" in text and text.count("\r\n") == text.count("\n"):
                fields = [field.replace("\r\n", "\n") for field in fields]  # the whole record was converted
            if any(map(str.strip, fields)):
                yield fields, text
            self.line_number += len(self._taken)
            self._taken.clear()

    def _with_stray_quotes(self) -> list[str]:
        """Within one line, a quote that opens a value but does not end it is text."""
        self.refuse_backslash_escapes("".join(self._taken))
        if len(self._taken) > 1:
            raise SpanmillError(
                f"{self._path} has a quote on line {self.line_number} that is not closed properly: "
                "correct it, or pass --no-quotes if quotes in this file are plain text"
            )
        delimiter = re.escape(self._dialect["delimiter"])
        field = rf'(?:^|{delimiter})(?:"((?:[^"]|"")*+)"(?={delimiter}|$)|([^{delimiter}]*))'
        found = re.findall(field, self._taken[0].rstrip("\r\n"))
        return [quoted.replace('""', '"') or plain for quoted, plain in found]

    def refuse_backslash_escapes(self, text: str, width: int | None = None) -> None:
        """Spark writes `\\"` where others write `""`. A value that ends in a backslash looks the same."""
        if self._settings.escape or self._settings.no_quotes or '\\"' not in text:
            return
        lenient: dict[str, Any] = self._dialect | {"strict": False}
        fields = next(csv.reader(_with_doubled_quotes([text], "\\"), **lenient))
        if width in (None, len(fields)):
            raise SpanmillError(
                f"{self._path} has a backslash before a quote (line {self.line_number}), as Spark writes: "
                """pass --escape '\\', or --escape '"' if the backslash is text"""
            )


def _with_doubled_quotes(lines: Iterable[str], escape: str | None) -> Iterator[str]:
    """The parser's own `escapechar` also acts outside quotes, where it would drop a path's backslashes."""
    if escape in (None, '"'):
        yield from lines
        return
    quoted = False

    def rewritten(found: re.Match[str]) -> str:
        nonlocal quoted
        if found[0] == '"':
            quoted = not quoted
        elif quoted:
            return '""' if found[0].endswith('"') else found[0][1]
        return found[0]

    pattern = re.compile(rf'{re.escape(escape or "")}["{re.escape(escape or "")}]|"')
    yield from (pattern.sub(rewritten, line) for line in lines)


def _delimiter(head: list[str], path: str, settings: JobSettings, usual: str) -> str:
    """The one with which the header has the context column, so that nothing is guessed."""
    choices = [settings.delimiter] if settings.delimiter else [usual, *_DELIMITERS]
    filled, seen = [(number, line) for number, line in enumerate(head) if line.strip()], []
    for number, line in filled:
        for delimiter in choices:
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            seen += names if number == filled[0][0] else []
            if fold(settings.context_col) not in map(fold, names):
                continue
            if number == filled[0][0]:
                return delimiter
            raise SpanmillError(
                f"{path} has lines above its header: pass --skip-lines {settings.skip_lines + number}"
            )
    # The first line may be a row, so it is not quoted.
    hint = suggest(settings.context_col, map(shown, seen), _MISSPELT)
    raise NoContextError(
        f"{path} has no header with {settings.context_col!r}{hint}: add one, or set --context-col"
    )
