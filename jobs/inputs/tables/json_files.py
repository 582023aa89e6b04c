"""JSON files as a table. Workbooks come this way too, since their cells have the same few types."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from spanmill.configs import JobSettings, SpanmillError
from spanmill.jobs.inputs.files import Listing
from spanmill.jobs.inputs.shards import PATH, PROBLEM, NoContextError, Shard
from spanmill.jobs.inputs.tables.file_streams import Parsed, Parser, lines_of, open_files, or_refusal, parse
from spanmill.jobs.inputs.tables.json_parser import MAX_DOCUMENT_BYTES, parse_json, too_large
from spanmill.jobs.inputs.tables.json_shapes import MANY_COLUMNS, Shape
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo


def read_json(
    session: JobSession, listing: Listing, files: Sequence[FileInfo], settings: JobSettings, notes: list[str]
) -> list[Shard]:
    def parser(lines_only: bool) -> Parser:
        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[Parsed]:
            shape = Shape()
            for file in open_files(batches, settings.encoding):
                yield from or_refusal(file.uri, parse_json(file, settings, shape, lines_only))
            yield Parsed("", about=shape.model_dump_json())

        return run

    # A large file must be JSON Lines, which many tasks can then share.
    large = [
        file
        for file in files
        if file.size > MAX_DOCUMENT_BYTES and file.name.endswith(("json", "jsonl")) and not settings.encoding
    ]
    for file in large:
        if (
            listing.store.read(file.path, 0, 64)
            .lstrip(b"\xef\xbb\xbf \t\r\n")
            .startswith((b"[", b"{\n", b"{\r"))
        ):
            raise too_large(file.path)
    groups = ((large, True), ([file for file in files if file not in large], False))
    sources = [
        (lines_of(session, listing, group, not split), parser(split)) for group, split in groups if group
    ]
    return [typed_rows(session, sources, files, notes)]


def typed_rows(
    session: JobSession,
    sources: Sequence[tuple[DataFrame, Parser]],
    files: Sequence[FileInfo],
    notes: list[str],
) -> Shard:
    """From parsers that give rows of JSON, and then tell their `Shape`."""
    rows, told = parse(session, *sources)
    shape = Shape()
    for each in told:
        shape.merge(Shape.model_validate_json(each.about))
    schema = shape.spark_type()
    if shape.is_mixed and shape.most_keys:
        raise SpanmillError(
            f"{files[0].path} has over {MANY_COLUMNS:,} keys that differ from row to row: "
            "nest them under one key"
        )
    if not isinstance(schema, StructType):
        raise NoContextError(
            f"{files[0].path} has no rows: it needs JSON objects, one on each line or in an array"
        )
    notes += [
        f"column {name!r} has no single type: kept as text"
        for name, each in shape.fields.items()
        if each.is_mixed
    ]
    parsed = rows.select(sql.from_json(sql.col("fields")[0], schema).alias("row"), "problem", PATH)
    return Shard(
        parsed.select("row.*", sql.col("problem").alias(PROBLEM), PATH), [file.path for file in files]
    )
