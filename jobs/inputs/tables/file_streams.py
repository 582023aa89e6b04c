"""Handing files to a Python parser on the executors, and its rows back to Spark.

Only the JVM has the credentials and the codecs for a file. Its text reader streams one of any size, as lines,
and those are joined again here.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.files import Listing
from spanmill.jobs.inputs.shards import PATH, NoContextError, path_column
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo

_BATCH_ROWS = 2000
_BATCH_CHARS = 8 << 20


class OpenFile(NamedTuple):
    uri: str  # as the PATH column has it
    content: io.BufferedReader

    @property
    def path(self) -> str:
        return entry_path(self.uri)


def entry_path(uri: str) -> str:
    return unquote(uri).replace(":///", ":/", 1)


def lines_of(
    session: JobSession, listing: Listing, files: Sequence[FileInfo], whole: bool = True
) -> DataFrame:
    """Each file's lines, together and in order. Unless `whole`, a large file comes as several blocks."""
    lines = listing.load(session.spark.read.format("text").option("lineSep", "\n"), files).select(
        path_column(),
        sql.input_file_block_start().alias("block"),
        sql.monotonically_increasing_id().alias("order"),
        sql.col("value").cast("binary").alias("line"),
    )
    if whole:
        # Each partition calls Python, even an empty one.
        by_file = lines.repartition(PATH) if files[1:] else lines.repartition(1)
        lines = by_file.sortWithinPartitions(PATH, "block", "order")
    return lines.select(PATH, "line")


def open_files(batches: Iterable[pa.RecordBatch], encoding: str | None = None) -> Iterator[OpenFile]:
    """From `lines_of` back to files."""
    character_bytes = len("aa".encode(encoding or "utf-8")) - len("a".encode(encoding or "utf-8"))

    def pieces() -> Iterator[tuple[str, bytes]]:
        for batch in batches:
            runs, first = pc.run_end_encode(batch[PATH]), 0
            for uri, last in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
                yield uri, b"\n".join(batch["line"][first:last].to_pylist())
                first = last

    def joined(blocks: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
        size = 0
        for index, (_, block) in enumerate(blocks):
            yield b"\n" + block if index else block
            size += len(block) + bool(index)
        if size % character_bytes:  # the last line's end was dropped, and in UTF-16 that is half a character
            yield b"\n"

    for uri, blocks in groupby(pieces(), key=lambda piece: piece[0]):
        yield OpenFile(uri, io.BufferedReader(_Blocks(joined(blocks)), 1 << 20))


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._block.readinto(buffer)) and (block := next(self._blocks, None)) is not None:
            self._block = io.BytesIO(block)
        return count


class Parsed(NamedTuple):
    """A row of a file. Or, where `fields` is None, something that the driver must learn about the file."""

    uri: str
    fields: list[str | None] | None = None
    problem: str | None = None  # that makes the row invalid
    about: str | None = None  # whatever the format needs to tell the driver, or to tag its rows with
    error: str | None = None  # that stops the run
    lacks_context: bool = False


_PARSED = pa.schema(
    [
        (PATH, pa.string()),
        ("fields", pa.list_(pa.string())),
        *((name, pa.string()) for name in ("problem", "about", "error")),
        ("lacks_context", pa.bool_()),
    ]
)

Parser = Callable[[Iterable[pa.RecordBatch]], Iterator[Parsed]]


def or_refusal(uri: str, rows: Iterator[Parsed]) -> Iterator[Parsed]:
    """Raised on an executor, a refusal would have its task tried again and again."""
    try:
        yield from rows
    except SpanmillError as error:
        yield Parsed(uri, error=str(error), lacks_context=isinstance(error, NoContextError))


def parse(session: JobSession, *sources: tuple[DataFrame, Parser]) -> tuple[DataFrame, list[Row]]:
    """Runs each parser once. Gives the rows, kept on the executors, and what they said about the files."""
    first, *others = (
        frame.mapInArrow(_batched(parser), from_arrow_schema(_PARSED)) for frame, parser in sources
    )
    for other in others:
        first = first.union(other)
    parsed = session.read_once(first)
    told = sorted(parsed.where("fields is null").collect(), key=lambda row: row[PATH])
    if refusal := next((row for row in told if row.error), None):
        raise (NoContextError if refusal.lacks_context else SpanmillError)(refusal.error)
    return parsed.where("fields is not null"), told


def _batched(parser: Parser) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows, size = [], 0
        for row in parser(batches):
            rows.append(row)
            size += sum(map(len, filter(None, row.fields or ())))
            if len(rows) >= _BATCH_ROWS or size >= _BATCH_CHARS:
                yield pa.record_batch(list(zip(*rows, strict=True)), schema=_PARSED)
                rows, size = [], 0
        if rows:
            yield pa.record_batch(list(zip(*rows, strict=True)), schema=_PARSED)

    return run
