"""Finding users' columns, whatever they are called."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.types import BinaryType, DataType, NullType, StringType, StructField, StructType

from spanmill.configs import SpanmillError
from spanmill.configs.errors import suggest
from spanmill.reader.finishing.layout import fold

INTERNAL = "_spanmill_"  # starts the names of working columns, which never reach users

_LISTED = 20  # column names in a message


def quoted(name: str) -> str:
    """Dots and backticks in the name are just characters."""
    return "`" + name.replace("`", "``") + "`"


def column(*path: str) -> Column:
    return sql.col(".".join(map(quoted, path)))


def find(schema: StructType, name: str, option: str) -> tuple[Column, DataType]:
    """The column of this name, or else the nested field at this path."""
    path = _path(schema, name, option)
    return column(*(field.name for field in path)), path[-1].dataType


def has_column(schema: StructType, name: str) -> bool:
    return bool(_walk(schema, name, "the column"))


def find_name(schema: StructType, name: str, option: str) -> str:
    """The exact name of a top-level column."""
    top, *nested = _path(schema, name, option)
    if nested:
        raise SpanmillError(f"{name!r} is a nested field: set {option} to a column")
    return top.name


def _path(schema: StructType, name: str, option: str) -> Sequence[StructField]:
    path = _walk(schema, name, option)
    if not path:
        theirs = [name for name in schema.names if not name.startswith(INTERNAL)]
        names = ", ".join(map(repr, theirs[:_LISTED]))
        raise SpanmillError(
            f"no column {name!r}{suggest(name, theirs)}: set {option} to one of {names or 'none'}"
        )
    return path


def find_text(schema: StructType, name: str, option: str) -> Column:
    found, kind = find(schema, name, option)
    if not isinstance(kind, StringType | BinaryType | NullType):
        raise SpanmillError(
            f"column {name!r} holds {kind.simpleString()[:60]}: set {option} to a text column"
        )
    return found


def _walk(schema: DataType, name: str, option: str) -> Sequence[StructField]:
    if not isinstance(schema, StructType):
        return []
    for cut in [len(name), *(at for at, char in enumerate(name) if char == ".")]:
        head = name[:cut]
        matches = [field for field in schema if field.name == head]
        matches = matches or [field for field in schema if fold(field.name) == fold(head)]
        if len(matches) > 1:
            names = " and ".join(repr(field.name) for field in matches)
            raise SpanmillError(
                f"{head!r} could mean {names}: set {option} to the exact name of a single column"
            )
        if matches and cut == len(name):
            return matches
        if matches and (rest := _walk(matches[0].dataType, name[cut + 1 :], option)):
            return [*matches, *rest]
    return []
