"""Parquet files, grouped by the schemas in their footers."""

import io
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql.types import StructField, StructType

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.parquet_types import HALF, Reading, apply, reading
from spanmill.jobs.inputs.shards import Shard, path_column
from spanmill.jobs.runtime.store import Entry, Store, literal
from spanmill.udfs.columns import column

MAGIC = b"PAR1"
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_TAIL = 16_384  # bytes, which hold most footers whole
_READERS = 16


def read_parquet(spark: SparkSession, store: Store, files: Sequence[Entry], notes: list[str]) -> list[Shard]:
    groups: dict[tuple[pa.Schema, bytes | None], list[str]] = {}
    with ThreadPoolExecutor(_READERS) as pool:
        for file, schema in zip(files, pool.map(lambda file: _schema(store, file), files), strict=True):
            declared = (schema.metadata or {}).get(_SPARK_SCHEMA)
            groups.setdefault((schema.remove_metadata(), declared), []).append(file.path)

    shards = []
    for (schema, declared), paths in groups.items():
        readings = {field.name: reading(field.type) for field in schema}
        if len(readings) < len(schema):
            raise SpanmillError(f"{paths[0]} has two columns of one name: rename one")
        if spark.version < "4" and any(HALF in how.changes for how in readings.values()):
            raise SpanmillError(f"{paths[0]} has a float16 column, which Spark 3.5 cannot open: use Spark 4")
        # Spark's own types, such as vectors, are recorded only there. A rewrite can leave the record stale.
        for field in StructType.fromJson(json.loads(declared)) if declared else ():
            if field.name in readings and not readings[field.name].changes and _is_spark_only(field):
                readings[field.name] = Reading(field.dataType)
        stored = StructType([StructField(name, how.stored) for name, how in readings.items()])
        reader = spark.read.schema(stored).option("parquet.page.verify-checksum.enabled", "true")
        frame = reader.option("recursiveFileLookup", "true").parquet(*map(literal, paths))
        columns = (apply(how, column(name)).alias(name) for name, how in readings.items())
        shards.append(Shard(frame.select(*columns, path_column()), paths))
        notes += [
            f"column {name!r} has a type that Spark lacks: kept {change}"
            for name, how in readings.items()
            for change in how.changes
        ]
    return shards


def _is_spark_only(field: StructField) -> bool:
    return any(mark in field.dataType.json() for mark in ('"udt"', '"variant"', '"interval '))


def _schema(store: Store, file: Entry) -> pa.Schema:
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
