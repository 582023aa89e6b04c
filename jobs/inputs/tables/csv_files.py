"""CSV and TSV files, grouped by their headers. Every column is text."""

import json
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import functions as sql

from spanmill.configs import JobSettings, SpanmillError
from spanmill.jobs.inputs.files import Listing
from spanmill.jobs.inputs.shards import PATH, PROBLEM, Shard, distinct_names
from spanmill.jobs.inputs.tables.csv_parser import header_tag, parse_csv
from spanmill.jobs.inputs.tables.file_streams import (
    Parsed,
    entry_path,
    lines_of,
    open_files,
    or_refusal,
    parse,
)
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo


def read_csv(
    session: JobSession,
    listing: Listing,
    files: Sequence[FileInfo],
    settings: JobSettings,
    usual_delimiter: str,
) -> list[Shard]:
    def parser(batches: Iterable[pa.RecordBatch]) -> Iterator[Parsed]:
        for file in open_files(batches, settings.encoding):
            yield from or_refusal(file.uri, parse_csv(file, settings, usual_delimiter))

    rows, headers = parse(session, (lines_of(session, listing, files), parser))
    groups: dict[str, list[str]] = {}
    for told in headers:
        groups.setdefault(told.about, []).append(entry_path(told[PATH]))
    if not groups:
        raise SpanmillError(f"{files[0].path} is empty: it needs a header")

    shards = []
    for header, paths in groups.items():
        names = distinct_names(json.loads(header), settings.context_col, paths[0])
        columns = (sql.col("fields")[place].alias(name) for place, name in enumerate(names))
        own = rows.where(sql.col("about") == header_tag(header))
        shards.append(Shard(own.select(*columns, sql.col("problem").alias(PROBLEM), PATH), paths))
    return shards
