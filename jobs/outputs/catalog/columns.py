"""Comparing our columns with a catalog table's, at any depth."""

import re
from collections.abc import Iterator, Sequence

from pyspark.sql.types import ArrayType, DataType, MapType, StructField, StructType

_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")

ColumnPath = tuple[str, ...]


def all_fields(kind: DataType, path: ColumnPath = ()) -> Iterator[tuple[ColumnPath, DataType]]:
    """Every column and nested field, by the path that ALTER TABLE knows it by."""
    inner = []
    if isinstance(kind, StructType):
        inner = kind.fields
    elif isinstance(kind, ArrayType):
        inner = [StructField("element", kind.elementType)]
    elif isinstance(kind, MapType):
        inner = [StructField("key", kind.keyType), StructField("value", kind.valueType)]
    for field in inner:
        yield (*path, field.name), field.dataType
        yield from all_fields(field.dataType, (*path, field.name))


def only_adds(ours: StructType, theirs: StructType) -> bool:
    """Whether our columns are theirs, and perhaps more."""

    def kinds(schema: StructType) -> set[tuple[ColumnPath, str]]:
        return {(path, _stored_type(kind)) for path, kind in all_fields(schema)}

    return kinds(theirs) <= kinds(ours)


def _stored_type(kind: DataType) -> str:
    """Without its fields. Iceberg stores small integers as `int`."""
    return re.sub("^(tiny|small)int$", "int", kind.simpleString().partition("<")[0])


def names_that_need_mapping(paths: Sequence[ColumnPath]) -> list[str]:
    """Delta refuses these, unless the table maps its columns by name."""
    return [path[-1] for path in paths if _NEEDS_MAPPING.search(path[-1])]
