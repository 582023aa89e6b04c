"""Many files as one table: shards whose schemas differ."""

import json
import re
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql import types as spark

from spanmill.configs import SpanmillError
from spanmill.jobs.runtime.local_disk import linked_path
from spanmill.reader.finishing.layout import fold
from spanmill.udfs.columns import INTERNAL, column

PATH = INTERNAL + "path"  # of a row's file
PROBLEM = INTERNAL + "problem"  # why a line could not be read as a row
NOTE = INTERNAL + "note"  # what of a document was not read


class NoContextError(SpanmillError):
    """A file has no context column, so it may not be data at all."""


def distinct_names(header: Sequence[str], context_col: str, path: str) -> list[str]:
    """A column with no name, or with an earlier one's, is named after its place."""
    if header.count(context_col) > 1:
        raise SpanmillError(f"{path} has two columns called {context_col!r}: rename one")
    names: dict[str, None] = {}
    for place, name in enumerate(header):
        names[f"{name}_c{place}" if not name or name in names else name] = None
    return list(names)


def path_column() -> Column:
    """The URI of a row's file, with %XX escapes."""
    read = sql.input_file_name()
    return sql.coalesce(sql.regexp_replace(linked_path(read), "%", "%25"), read).alias(PATH)


class Shard(NamedTuple):
    """Files that Spark can read together."""

    frame: DataFrame
    paths: Sequence[str]


def unite(frames: Sequence[DataFrame], notes: list[str]) -> DataFrame:
    """All rows and all columns. Names that differ only in case or outer spaces are one column."""
    spelling: dict[str, str] = {}
    kinds: dict[str, set[spark.DataType]] = {}
    named = []
    for frame in frames:
        folded = [fold(name) for name in frame.columns]
        names = [
            spelling.setdefault(key, name) if folded.count(key) == 1 else name
            for key, name in zip(folded, frame.columns, strict=True)
        ]
        named.append(frame.toDF(*names))
        for field in named[-1].schema:
            kinds.setdefault(field.name, set()).add(field.dataType)

    common = {name: _common(found - {spark.NullType()}) for name, found in kinds.items()}
    notes += [
        f"column {name!r} has different types in different files: kept as {kind}"
        for name, kind in common.items()
        if kind
    ]
    conformed = (
        frame.select(*(_conform(field, common[field.name]) for field in frame.schema)) for frame in named
    )
    united = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), conformed)
    # Parquet, as Spark writes it, has no type for a column that is always null.
    return united.select(*(_without_void(field) for field in united.schema))


def _common(kinds: set[spark.DataType]) -> str | None:
    """The type to cast to, where Spark's own widening would change values or refuse."""
    if len(kinds) < 2:
        return None
    for family in (spark.IntegralType, spark.DecimalType, spark.StructType, spark.ArrayType, spark.MapType):
        if all(isinstance(kind, family) for kind in kinds):
            return None
    if all(isinstance(kind, spark.IntegralType | spark.FloatType | spark.DoubleType) for kind in kinds):
        return "double"  # pandas writes integers with a gap among them as floats
    return "binary" if spark.BinaryType() in kinds else "string"


def _conform(field: spark.StructField, kind: str | None) -> Column:
    value = column(field.name)
    if kind is None:
        return value
    if isinstance(field.dataType, spark.StructType | spark.ArrayType | spark.MapType):
        value = sql.to_json(value)
    elif kind == "double" and isinstance(field.dataType, spark.LongType):
        refusal = f"SpanmillError: column {field.name!r} mixes floats and huge integers: give it one type"
        value = sql.when(~value.between(-(2**53), 2**53), sql.raise_error(refusal)).otherwise(value)
    elif kind == "binary":
        value = value.cast("string")
    return value.cast(kind).alias(field.name)


def _without_void(field: spark.StructField) -> Column:
    written = field.json()
    filled = re.sub(r'("(?:type|elementType|valueType)":)"void"', r'\1"string"', written)
    if filled == written:
        return column(field.name)
    return column(field.name).cast(spark.StructField.fromJson(json.loads(filled)).dataType).alias(field.name)
