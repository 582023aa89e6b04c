"""Arrow files, as a saved Hugging Face data set has them. Their types are read as Parquet's are."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StringType, StructField, StructType

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.files import Listing, for_each_file
from spanmill.jobs.inputs.shards import PATH, Shard, path_column
from spanmill.jobs.inputs.tables.file_streams import entry_path
from spanmill.jobs.inputs.tables.parquet_types import apply, change_notes, conversion
from spanmill.jobs.runtime.local_disk import SCHEME
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo
from spanmill.udfs.columns import column
from spanmill.udfs.sessions import is_local

MAX_REMOTE_BYTES = 1 << 30  # Spark holds a binary file whole, and copies it on the way to Python

_FILE_MAGIC = b"ARROW1\0\0"  # the file format is this, the stream format, and a footer
_HEAD_BYTES = 4 << 20  # which hold the schema


def read_arrow(
    session: JobSession, listing: Listing, files: Sequence[FileInfo], notes: list[str]
) -> list[Shard]:
    def schema_of(file: FileInfo) -> pa.Schema:
        head = pa.py_buffer(listing.store.read(file.path, 0, _HEAD_BYTES))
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
        rows = _contents(session, listing, group).mapInArrow(
            partial(_batches, to_arrow_schema(stored)), stored
        )
        columns = (apply(how, column(name)).alias(name) for name, how in conversions.items())
        shards.append(Shard(session.read_once(rows).select(*columns, PATH), [file.path for file in group]))
        notes += change_notes(conversions)
    return shards


def _contents(session: JobSession, listing: Listing, files: Sequence[FileInfo]) -> DataFrame:
    """Each file's bytes or, where the workers share our disk, its place there, which takes no memory."""
    loaded = listing.load(session.spark.read.format("binaryFile"), files)
    if listing.store.root.startswith(SCHEME) and is_local(session.spark.sparkContext.master):
        return loaded.select(path_column(), sql.input_file_name().alias("place"))
    for file in files:
        if file.size > MAX_REMOTE_BYTES:
            raise SpanmillError(
                f"{file.path} is over {MAX_REMOTE_BYTES >> 20} MB, the most for an Arrow file that is not "
                "on this machine: save it in smaller shards, or as Parquet"
            )
    return loaded.select(path_column(), "content")


def _open(content: pa.Buffer, path: str) -> pa.RecordBatchStreamReader:
    if content[: len(_FILE_MAGIC)].to_pybytes() == _FILE_MAGIC:
        content = content[len(_FILE_MAGIC) :]
    try:
        return pa.ipc.open_stream(content)
    except (pa.ArrowException, OSError):
        raise _corrupt(path) from None


def _batches(schema: pa.Schema, contents: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for files in contents:
        for uri, source in zip(files[PATH].to_pylist(), files.column(1), strict=True):
            try:
                if "place" in files.schema.names:
                    content = pa.memory_map(entry_path(source.as_py()).removeprefix(SCHEME)).read_buffer()
                else:
                    content = source.as_buffer()
                for batch in _open(content, entry_path(uri)):
                    yield batch.append_column(PATH, pa.repeat(uri, len(batch))).cast(schema)
            except (pa.ArrowInvalid, OSError):
                raise _corrupt(entry_path(uri)) from None


def _corrupt(path: str) -> SpanmillError:
    return SpanmillError(f"{path} is corrupt, cut short or not Arrow: replace or remove it")
