"""A caller's rows, checked, and putting results that were made group by group back in their order."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from spanmill.configs import SpanmillError
from spanmill.reader.request import Request


class _InvalidError(Exception):
    pass


class Row(NamedTuple):
    """A question about a context, with the settings that it is asked under."""

    question: str
    context: str
    request: Request
    problem: str | None = None  # why it is invalid; its context is then empty

    @classmethod
    def checked(cls, question: Any, context: Any, request: Request) -> Self:
        asked, limit = "", request.max_context_chars
        try:
            asked = _checked(question, "question", limit).strip()
            return cls(asked, _checked(context, "context", limit), request)
        except _InvalidError as error:
            return cls(asked, "", request, str(error))


def checked_rows(questions: Iterable[Any], contexts: Iterable[Any], requests: Iterable[Request]) -> list[Row]:
    """`requests` may be endless."""
    questions, contexts = as_list(questions, "questions"), as_list(contexts, "contexts")
    if len(questions) != len(contexts):
        raise SpanmillError(
            f"got {len(questions)} questions and {len(contexts)} contexts: pass one of each per row"
        )
    return list(map(Row.checked, questions, contexts, requests))


def as_list(values: Iterable[Any], name: str) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise SpanmillError(f"{name} must be a sequence with an item per row")
    return values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)


def _checked(value: Any, name: str, limit: int) -> str:
    try:
        if isinstance(value, bytes | bytearray):
            if len(value) > 4 * limit:
                raise _too_long(name, limit)
            value = value.decode()
        elif isinstance(value, str) and not value.isascii() and len(value) <= limit:
            value.encode()  # lone surrogates
    except UnicodeError:
        raise _InvalidError(f"{name} is not valid UTF-8") from None
    if not isinstance(value, str):
        missing = value is None or str(value) in ("nan", "<NA>")
        raise _InvalidError(f"{name} is null" if missing else f"{name} is not text")
    if len(value) > limit:
        raise _too_long(name, limit)
    if not value or value.isspace():
        raise _InvalidError(f"{name} is blank")
    return value


def _too_long(name: str, limit: int) -> _InvalidError:
    return _InvalidError(f"{name} is longer than max_context_chars ({limit:,})")


def groups_of(keys: Iterable[Hashable]) -> list[list[int]]:
    """The places that have each distinct key."""
    groups: dict[Hashable, list[int]] = {}
    for place, key in enumerate(keys):
        groups.setdefault(key, []).append(place)
    return list(groups.values())


def in_order(groups: Iterable[tuple[Sequence[int], pa.Table]]) -> pa.Table:
    """One table, from groups of ascending places and a table for each."""
    places, tables = zip(*groups, strict=True)
    if len(tables) == 1:
        return tables[0]
    return pa.concat_tables(tables).take(np.concatenate(places).argsort())


def for_every_place(table: pa.Table, groups: Sequence[Sequence[int]]) -> pa.Table:
    """From a result for each group of places to one for each place."""
    order = np.empty(sum(map(len, groups)), np.int64)
    order[[place for group in groups for place in group]] = np.repeat(
        np.arange(len(groups)), list(map(len, groups))
    )
    return table.take(order)
