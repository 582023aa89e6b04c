"""Rows that join an existing table must fit its columns, or the table could no longer be read as one."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql import types as spark

from spanmill.configs import SpanmillError
from spanmill.reader.finishing.layout import fold
from spanmill.udfs.columns import column

# Each holds every value of those before it.
_WIDENING: list[spark.DataType] = [spark.ByteType(), spark.ShortType(), spark.IntegerType(), spark.LongType()]
_EXACT_IN_DOUBLE = 2**53


class TypeConflictError(SpanmillError):
    pass


def conform(frame: DataFrame, table: spark.StructType, origin: str) -> DataFrame:
    """The frame with the table's spellings and types, if that changes no value. It may add columns."""
    known = {fold(field.name): field for field in table} | {field.name: field for field in table}
    columns = []
    for field in frame.schema:
        value, theirs = column(field.name), known.get(field.name) or known.get(fold(field.name))
        if theirs is None:
            columns.append(value)
        elif kind := _fitted(field.dataType, theirs.dataType):
            columns.append(value.cast(kind).alias(theirs.name))
        elif _values_fit(frame, field, theirs.dataType):
            columns.append(_recast(field, theirs.dataType).alias(theirs.name))
        else:
            raise TypeConflictError(
                f"{origin} has {field.dataType.simpleString()[:60]} in column {field.name!r}, "
                f"where the table has {theirs.dataType.simpleString()[:60]}: "
                "correct it or remove it, or use another OUTPUT"
            )
    return frame.select(*columns)


def _fitted(ours: spark.DataType, theirs: spark.DataType) -> spark.DataType | None:
    """Our type with their leaves, if any value of ours survives that."""
    if isinstance(ours, spark.StructType) and isinstance(theirs, spark.StructType):
        fields = spark.StructType()
        for field in ours:
            kind = field.dataType
            if not (
                fitted := _fitted(kind, theirs[field.name].dataType if field.name in theirs.names else kind)
            ):
                return None
            fields.add(field.name, fitted)
        return fields
    if isinstance(ours, spark.ArrayType) and isinstance(theirs, spark.ArrayType):
        element = _fitted(ours.elementType, theirs.elementType)
        return element and spark.ArrayType(element)
    widens = ours in _WIDENING and theirs in _WIDENING[_WIDENING.index(ours) :]
    widens |= ours in (*_WIDENING[:-1], spark.FloatType()) and theirs == spark.DoubleType()
    same = ours.simpleString() == theirs.simpleString()
    return theirs if same or widens or ours == spark.NullType() else None


def _values_fit(frame: DataFrame, field: spark.StructField, theirs: spark.DataType) -> bool:
    """JSON's types are guessed from values: 2 among decimals is an integer, and a column of nulls is text."""
    value = column(field.name)
    if (field.dataType, theirs) == (spark.LongType(), spark.DoubleType()):
        return frame.where(~value.between(-_EXACT_IN_DOUBLE, _EXACT_IN_DOUBLE)).isEmpty()
    if isinstance(field.dataType, spark.ArrayType) and isinstance(theirs, spark.ArrayType):
        return frame.where(sql.size(value) > 0).isEmpty()
    return frame.where(value.isNotNull()).isEmpty()


def _recast(field: spark.StructField, theirs: spark.DataType) -> Column:
    value = column(field.name)
    if isinstance(theirs, spark.ArrayType) and isinstance(field.dataType, spark.ArrayType):
        return sql.when(value.isNotNull(), sql.array().cast(theirs))
    return (
        value if field.dataType == spark.LongType() and theirs == spark.DoubleType() else sql.lit(None)
    ).cast(theirs)
