"""One JSON file as rows: JSON Lines, an array, or SQuAD's format. This runs on the executors."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from spanmill.configs import JobSettings, SpanmillError
from spanmill.jobs.inputs.tables.decoding import (
    BAD_BYTES,
    has_bad_bytes,
    malformed,
    open_text,
    shown,
    wrong_encoding,
)
from spanmill.jobs.inputs.tables.file_streams import OpenFile, Parsed
from spanmill.jobs.inputs.tables.json_shapes import Shape
from spanmill.reader.finishing.layout import fold

MAX_DOCUMENT_BYTES = 256 << 20  # of a file that is not JSON Lines, and so is parsed whole


def too_large(path: str) -> SpanmillError:
    return SpanmillError(
        f"{path} is one JSON value of over {MAX_DOCUMENT_BYTES >> 20} MB: save it as JSON Lines"
    )


def parse_json(file: OpenFile, settings: JobSettings, shape: Shape, lines_only: bool) -> Iterator[Parsed]:
    """Each row as one field of JSON. What the rows hold is added to `shape`."""
    try:
        text = open_text(file, settings.encoding)
        first = next(filter(str.strip, text), "").removeprefix("\ufeff")
        lines: Iterable[str] = chain([first], text)
        if first and not lines_only and not _is_row(_value_of(first), settings):
            whole = first + text.read(MAX_DOCUMENT_BYTES + 1)
            if len(whole) > MAX_DOCUMENT_BYTES:
                raise too_large(file.path)
            if (values := _values_in(whole, first, file.path)) is not None:
                for row in (row for value in values for row in _rows_in(value, settings)):
                    yield as_row(file.uri, row, json.dumps(row, ensure_ascii=False), shape)
                return
            lines = whole.split("\n")
        for line in filter(str.strip, lines):
            yield as_row(file.uri, _value_of(shown(line) if has_bad_bytes(line) else line), line, shape)
    except UnicodeError:
        raise wrong_encoding(file, settings.encoding) from None


def as_row(uri: str, value: Any, text: str, shape: Shape) -> Parsed:
    if not isinstance(value, dict):
        return Parsed(uri, [None], BAD_BYTES if has_bad_bytes(text) else malformed(text))
    if has_bad_bytes(text):
        shape.add(json.loads(shown(text)))
        return Parsed(uri, [shown(text)], BAD_BYTES)
    shape.add(value)
    return Parsed(uri, [text])


def _value_of(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None


def _values_in(whole: str, first_line: str, path: str) -> list[Any] | None:
    """One value, or several in a row. None for JSON Lines whose first line is merely broken."""
    decoder, values, place = json.JSONDecoder(), [], 0
    try:
        while (place := json.decoder.WHITESPACE.match(whole, place).end()) < len(whole):  # type: ignore[attr-defined]
            value, place = decoder.raw_decode(whole, place)
            values.append(value)
    except (ValueError, RecursionError) as error:
        if first_line.lstrip().startswith("[") or first_line.strip() == "{":
            where = (
                f"line {error.lineno}, column {error.colno}"
                if isinstance(error, json.JSONDecodeError)
                else "too deep"
            )
            raise SpanmillError(f"{path} is not valid JSON ({where}): correct it") from None
        return None
    return values


def _is_row(value: Any, settings: JobSettings) -> bool:
    return isinstance(value, dict) and _wrapped_rows(value, settings) is None


def _wrapped_rows(value: dict[str, Any], settings: JobSettings) -> list[Any] | None:
    """The rows of an object such as `{"version": 1, "data": [...]}`."""
    wanted = fold(settings.context_col)
    if any(fold(key) in (wanted, wanted.partition(".")[0]) for key in value):
        return None
    for items in (items for items in value.values() if isinstance(items, list) and items):
        if isinstance(items[0], dict) and {wanted, "paragraphs"} & set(map(fold, items[0])):
            return items
    return None


def _rows_in(value: Any, settings: JobSettings) -> Iterator[Any]:
    items = (
        _wrapped_rows(value, settings)
        if isinstance(value, dict)
        else value
        if isinstance(value, list)
        else None
    )
    for item in [value] if items is None else items:
        yield from _squad_rows(item) or [item]


def _squad_rows(article: Any) -> list[dict[str, Any]]:
    """A row per question, with `answers` as the Hugging Face data sets have them. Other items give none."""
    rows = []
    try:
        for paragraph in article["paragraphs"]:
            for asked in paragraph["qas"]:
                given = asked.get("answers") or []
                answers = {key: [answer.get(key) for answer in given] for key in ("text", "answer_start")}
                row = article | paragraph | asked | {"answers": answers}
                rows.append({key: item for key, item in row.items() if key not in ("paragraphs", "qas")})
    except (KeyError, TypeError, AttributeError):
        return []
    return rows
