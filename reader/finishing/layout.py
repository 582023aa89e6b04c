"""The columns that users get, and laying results out in them where there is no Spark to do it."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spanmill.configs import Settings, SpanmillError
from spanmill.reader.schema import answer_schema

DETAILS = "details"
NAMING_FIELDS = ("question_name", "question")  # beside the result's own, where questions are named
_VALUE_TYPES = {
    "text": pa.string(),
    "date": pa.date32(),
    "number": pa.float64(),
    "list": pa.list_(pa.string()),
    "passage": pa.string(),
    "yes_no": pa.bool_(),
}


class WideColumn(NamedTuple):
    """A question's own column. Arrow and Spark each fill it from a field of its answer, which is text."""

    name: str
    field: str
    type: pa.DataType  # a list is JSON in the field; any other is a cast of it


def wide_columns(settings: Settings) -> list[WideColumn]:
    types = settings.types if settings.wide else {}
    return [
        WideColumn(name, "answer" if kind == "text" else "value", _VALUE_TYPES[kind])
        for name, kind in types.items()
    ]


def fold(name: str) -> str:
    return name.strip().casefold()


def output_names(settings: Settings) -> list[str]:
    if settings.wide:
        names = [*settings.questions, DETAILS]
    else:
        names = [*(NAMING_FIELDS if settings.questions else ()), *answer_schema(settings.typed).names]
    return [settings.prefix + name for name in names]


def check_names(columns: Iterable[str], settings: Settings) -> None:
    taken, ours = set(map(fold, columns)), output_names(settings)
    for name in ours:
        if fold(name) in taken:
            raise SpanmillError(f"the input already has a column {name!r}: choose another --prefix")
    if len(set(map(fold, ours))) < len(ours):
        raise SpanmillError(f"question names must differ from each other and from {DETAILS!r}: rename one")


def laid_out(results: pa.Table, settings: Settings) -> pa.Table:
    """From an answer for each context and named question, in that order."""
    if not (count := len(settings.questions)):
        return results
    which = np.arange(len(results)) % count
    naming = list(settings.questions), [question.text for question in settings.questions.values()]
    columns = [pa.array(values).take(which) for values in naming]
    long = pa.table([*columns, *results.columns], [*NAMING_FIELDS, *results.column_names])
    if not settings.wide:
        return long
    own = [long.take(np.flatnonzero(which == at)) for at in range(count)]
    values = list(map(_filled, wide_columns(settings), own))
    structs = [rows.to_struct_array().combine_chunks() for rows in own]
    details = pa.StructArray.from_arrays(structs, list(settings.questions))
    return pa.table([*values, details], [*settings.questions, DETAILS])


def _filled(wide: WideColumn, answers: pa.Table) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_list(wide.type):
        return pa.array([text and json.loads(text) for text in answers[wide.field].to_pylist()], wide.type)
    return answers[wide.field].cast(wide.type)
