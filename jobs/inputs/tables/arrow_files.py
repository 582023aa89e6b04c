"""Arrow files, as a saved Hugging Face data set has them. Their types are read as Parquet's are."""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StringType, StructField, StructType

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.files import Listing, for_each_file
from spanmill.jobs.inputs.shards import PATH, Shard
from spanmill.jobs.inputs.tables.file_streams import lines_of, open_files
from spanmill.jobs.inputs.tables.parquet_types import apply, change_notes, conversion
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo
from spanmill.udfs.columns import column

_FILE_MAGIC = b"ARROW1\0\0"  # the file format is this, the stream format, and a footer
_HEAD_BYTES = 4 << 20  # which hold the schema


def read_arrow(
    session: JobSession, listing: Listing, files: Sequence[FileInfo], notes: list[str]
) -> list[Shard]:
    def schema_of(file: FileInfo) -> pa.Schema:
        head = io.BufferedReader(io.BytesIO(listing.store.read(file.path, 0, _HEAD_BYTES)))
        return _open(head, file.path).schema.remove_metadata()

    groups: dict[pa.Schema, list[FileInfo]] = {}
    for file, schema in zip(files, for_each_file(schema_of, files), strict=True):
        groups.setdefault(schema, []).append(file)
    shards = []
    for schema, group in groups.items():
        conversions = {field.name: conversion(field.type, from_parquet=False) for field in schema}
        stored = StructType([StructField(name, how.stored) for name, how in conversions.items()]).add(
            PATH, StringType()
        )
        rows = lines_of(session, listing, group).mapInArrow(
            partial(_batches, to_arrow_schema(stored)), stored
        )
        columns = (apply(how, column(name)).alias(name) for name, how in conversions.items())
        shards.append(Shard(session.read_once(rows).select(*columns, PATH), [file.path for file in group]))
        notes += change_notes(conversions)
    return shards


def _open(content: "io.BufferedReader[Any]", path: str) -> pa.RecordBatchStreamReader:
    if content.peek(len(_FILE_MAGIC)).startswith(_FILE_MAGIC):
        content.read(len(_FILE_MAGIC))
    try:
        return pa.ipc.open_stream(content)
    except (pa.ArrowException, OSError):
        raise _corrupt(path) from None


def _batches(schema: pa.Schema, lines: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for file in open_files(lines):
        try:
            for batch in _open(file.content, file.path):
                yield batch.append_column(PATH, pa.repeat(file.uri, len(batch))).cast(schema)
        except (pa.ArrowInvalid, OSError):
            raise _corrupt(file.path) from None


def _corrupt(path: str) -> SpanmillError:
    return SpanmillError(f"{path} is corrupt, cut short or not Arrow: replace or remove it")
