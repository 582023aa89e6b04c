"""How each Parquet type is read, including those that Spark refuses by itself."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql import types as spark
from pyspark.sql.pandas.types import from_arrow_type

HALF = "float16 as float32"

_MAX_DIGITS = 38
_UNSIGNED = {8: spark.ShortType(), 16: spark.IntegerType(), 32: spark.LongType(), 64: spark.DecimalType(20)}
_DIGITS = {"s": 3, "ms": 3, "us": 6, "ns": 9}  # Parquet stores seconds as milliseconds


class Conversion(NamedTuple):
    stored: spark.DataType  # the type to ask Spark's reader for
    convert: Callable[[Column], Column] | None = None
    changes: tuple[str, ...] = ()  # to tell the user


def conversion(kind: pa.DataType, from_parquet: bool = True) -> Conversion:
    """Otherwise it is from Arrow, whose values pyarrow casts to the stored type."""
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return Conversion(spark.BinaryType(), _uuid, ("UUID as text",))
        return conversion(kind.storage_type, from_parquet)
    if pa.types.is_dictionary(kind):
        return conversion(kind.value_type, from_parquet)
    if pa.types.is_struct(kind):
        return _struct(kind, from_parquet)
    if pa.types.is_map(kind):
        return _map(conversion(kind.key_type, from_parquet), conversion(kind.item_type, from_parquet))
    if pa.types.is_nested(kind):
        stored, convert, changes = conversion(kind.value_type, from_parquet)
        return Conversion(spark.ArrayType(stored), convert and (lambda c: sql.transform(c, convert)), changes)
    if not from_parquet and pa.types.is_float16(kind):
        return Conversion(spark.FloatType(), None, (HALF,))
    if not from_parquet and pa.types.is_timestamp(kind) and kind.unit == "s":
        return _leaf(pa.timestamp("us", kind.tz))
    if not from_parquet and kind == pa.time32("s"):
        return Conversion(
            spark.IntegerType(), lambda c: _clock(c * 1000, _DIGITS["ms"]), ("time of day as text",)
        )
    return _leaf(kind)


def change_notes(conversions: dict[str, Conversion]) -> list[str]:
    return [
        f"column {name!r} has a type that Spark lacks: kept {change}"
        for name, how in conversions.items()
        for change in how.changes
    ]


def _leaf(kind: pa.DataType) -> Conversion:
    if pa.types.is_null(kind):
        return Conversion(spark.IntegerType(), lambda c: sql.lit(None))
    if pa.types.is_unsigned_integer(kind):
        return Conversion(_UNSIGNED[kind.bit_width])
    if pa.types.is_float16(kind):
        return Conversion(spark.BinaryType(), _half, (HALF,))
    if pa.types.is_decimal(kind):
        if kind.precision > _MAX_DIGITS:
            return Conversion(
                spark.BinaryType(), None, (f"{kind} as the big-endian bytes of its unscaled value",)
            )
        return Conversion(spark.DecimalType(kind.precision, kind.scale))
    if pa.types.is_timestamp(kind):
        if kind.unit == "ns":
            return Conversion(spark.LongType(), None, ("timestamp[ns] as nanoseconds since 1970",))
        # The footer is read with INT96, which is an instant, marked as seconds.
        return Conversion(spark.TimestampType() if kind.tz or kind.unit == "s" else spark.TimestampNTZType())
    if pa.types.is_time(kind):
        stored = spark.IntegerType() if kind.bit_width == 32 else spark.LongType()
        return Conversion(stored, lambda c: _clock(c, _DIGITS[kind.unit]), ("time of day as text",))
    if pa.types.is_duration(kind):
        return Conversion(spark.LongType(), None, (f"duration as a count of {kind.unit}",))
    if pa.types.is_date(kind):
        return Conversion(spark.DateType())
    if "string" in str(kind) or "binary" in str(kind):  # large, fixed-size and view kinds too
        return Conversion(spark.StringType() if "string" in str(kind) else spark.BinaryType())
    return Conversion(from_arrow_type(kind))


def _struct(kind: pa.StructType, from_parquet: bool) -> Conversion:
    fields = {field.name: conversion(field.type, from_parquet) for field in kind}
    stored = spark.StructType([spark.StructField(name, field.stored) for name, field in fields.items()])

    def convert(value: Column) -> Column:
        parts = (apply(field, value.getField(name)).alias(name) for name, field in fields.items())
        return sql.when(value.isNotNull(), sql.struct(*parts))

    changes = tuple(change for field in fields.values() for change in field.changes)
    return Conversion(stored, convert if any(field.convert for field in fields.values()) else None, changes)


def _map(key: Conversion, item: Conversion) -> Conversion:
    def convert(value: Column) -> Column:
        return sql.transform_values(
            sql.transform_keys(value, lambda k, _: apply(key, k)), lambda _, v: apply(item, v)
        )

    stored = spark.MapType(key.stored, item.stored)
    return Conversion(stored, convert if key.convert or item.convert else None, key.changes + item.changes)


def apply(how: Conversion, value: Column) -> Column:
    return how.convert(value) if how.convert else value


def _uuid(raw: Column) -> Column:
    return sql.regexp_replace(sql.lower(sql.hex(raw)), "(.{8})(.{4})(.{4})(.{4})(.{12})", "$1-$2-$3-$4-$5")


def _half(raw: Column) -> Column:
    bits = sql.conv(sql.hex(sql.concat(sql.substring(raw, 2, 1), sql.substring(raw, 1, 1))), 16, 10).cast(
        "int"
    )
    exponent, fraction = sql.shiftright(bits, 10) % 32, bits % 1024
    size = (
        sql.when(exponent == 0, fraction * 2.0**-24)
        .when(exponent < 31, (fraction + 1024) * sql.pow(2.0, exponent - 25))
        .when(fraction == 0, float("inf"))
        .when(fraction > 0, float("nan"))
    )
    return sql.when(bits >= 32768, -size).otherwise(size).cast("float")


def _clock(ticks: Column, digits: int) -> Column:
    seconds = sql.floor(ticks / 10**digits)
    parts = sql.floor(seconds / 3600), sql.floor(seconds / 60) % 60, seconds % 60, ticks % 10**digits
    return sql.when(ticks.isNotNull(), sql.format_string(f"%02d:%02d:%02d.%0{digits}d", *parts))
