"""Parquet files, grouped by the schemas in their footers."""

import io
import json
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.types import StructField, StructType

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.files import MANY_FILES, Listing, for_each_file
from spanmill.jobs.inputs.shards import Shard, path_column
from spanmill.jobs.inputs.tables.parquet_types import HALF, Conversion, apply, change_notes, conversion
from spanmill.jobs.runtime.store import FileInfo, Store
from spanmill.udfs.columns import column

MAGIC = b"PAR1"
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_TAIL = 16_384  # bytes, which hold most footers whole


def read_parquet(
    spark: SparkSession, listing: Listing, files: Sequence[FileInfo], notes: list[str]
) -> list[Shard]:
    if len(files) > MANY_FILES and _share_a_schema(spark, listing, files):
        schemas = [_schema(listing.store, files[0])] * len(files)
    else:
        schemas = for_each_file(lambda file: _schema(listing.store, file), files)
    groups: dict[tuple[pa.Schema, bytes | None], list[FileInfo]] = {}
    for file, schema in zip(files, schemas, strict=True):
        declared = (schema.metadata or {}).get(_SPARK_SCHEMA)
        groups.setdefault((schema.remove_metadata(), declared), []).append(file)

    shards = []
    for (schema, declared), group in groups.items():
        paths = [file.path for file in group]
        conversions = {field.name: conversion(field.type) for field in schema}
        if len(conversions) < len(schema):
            raise SpanmillError(f"{paths[0]} has two columns of one name: rename one")
        if spark.version < "4" and any(HALF in how.changes for how in conversions.values()):
            raise SpanmillError(f"{paths[0]} has a float16 column, which Spark 3.5 cannot open: use Spark 4")
        # Spark's own types, such as vectors, are recorded only there. A rewrite can leave the record stale.
        for field in StructType.fromJson(json.loads(declared)) if declared else ():
            if field.name in conversions and not conversions[field.name].changes and _is_spark_only(field):
                conversions[field.name] = Conversion(field.dataType)
        stored = StructType([StructField(name, how.stored) for name, how in conversions.items()])
        reader = spark.read.schema(stored).option("parquet.page.verify-checksum.enabled", "true")
        frame = listing.load(reader.format("parquet"), group)
        columns = (apply(how, column(name)).alias(name) for name, how in conversions.items())
        shards.append(Shard(frame.select(*columns, path_column()), paths))
        notes += change_notes(conversions)
    return shards


def _share_a_schema(spark: SparkSession, listing: Listing, files: Sequence[FileInfo]) -> bool:
    """The executors read the footers. Only if they differ, or Spark refuses one, must we look at each."""
    with suppress(Py4JError, PySparkException):
        merged = listing.load(spark.read.format("parquet").option("mergeSchema", "true"), files).schema
        first = listing.load(spark.read.format("parquet"), files[:1]).schema
        return merged == first and all(file.size for file in files)  # Spark passes over an empty file
    return False


def _is_spark_only(field: StructField) -> bool:
    return any(mark in field.dataType.json() for mark in ('"udt"', '"variant"', '"interval '))


def _schema(store: Store, file: FileInfo) -> pa.Schema:
    try:
        tail = store.read(file.path, max(0, file.size - _TAIL))
        size = int.from_bytes(tail[-8:-4], "little") + 8
        if tail.endswith(MAGIC) and len(tail) < size <= file.size:
            tail = store.read(file.path, file.size - size)
        return pq.ParquetFile(io.BytesIO(MAGIC + tail), coerce_int96_timestamp_unit="s").schema_arrow
    except (pa.ArrowException, OSError):
        raise SpanmillError(
            f"{file.path} is corrupt, cut short or not Parquet: replace or remove it, or set --format"
        ) from None
