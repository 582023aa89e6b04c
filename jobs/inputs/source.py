"""What INPUT names: finding its files, telling their format, and reading them as one table."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.inputs.conform import conform
from spanmill.jobs.inputs.files import MANY_FILES, Listing, fixed_root, for_each_file, list_files
from spanmill.jobs.inputs.folder_columns import FolderColumns
from spanmill.jobs.inputs.parquet import MAGIC, read_parquet
from spanmill.jobs.inputs.shards import unite
from spanmill.jobs.inputs.text_tables import read_csv, read_json_lines
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Entry, Location, Store

_FORMATS = {
    "parquet": "parquet",
    "parq": "parquet",
    "pq": "parquet",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
}
_EXTENSION = re.compile(r"\.(\w+)(?:\.(?:gz|bz2|deflate|zst|snappy|lz4))?$")
_TABLE_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`)){0,2}")
_NOTICE = re.compile("readme|licen[cs]e", re.IGNORECASE)
_SMALL_FILE = 1 << 20  # bytes; opening one costs more than reading it
_NAMED = 3  # skipped files in a note


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    files: Sequence[Entry] = ()  # as they were when listed, skipped ones too
    notes: list[str] = field(default_factory=list)
    slow_to_read: bool = False


class Input:
    """A catalog table, or the files at a location."""

    def __init__(self, session: JobSession, location: Location, settings: Settings) -> None:
        self._session, self._settings, self._name = session, settings, os.fspath(location)
        self._store = store = session.store(location)
        self._table = session.table(self._name) if self._is_table() else None
        if self._table:
            self.places = [unquote(path).replace(":///", ":/") for path in self._table.inputFiles()]
        elif store.exists(store.root):
            self.places = [store.root]
        else:
            self.places = [entry.path for entry in store.matching(store.root)]

    def _is_table(self) -> bool:
        if self._settings.format != "auto":
            return self._settings.format == "table"
        return (
            bool(_TABLE_NAME.fullmatch(self._name))
            and not self._store.exists(self._store.root)
            and self._session.shared.catalog.tableExists(self._name)
        )

    def list_files(self) -> list[Entry]:
        return list_files(self._store)

    def read(self, table_columns: StructType | None = None) -> Source:
        """Rows that are to join an existing table must fit `table_columns`."""
        if self._table:
            source = Source(conform(self._table, table_columns, self._name) if table_columns else self._table)
        else:
            listing = Listing(self._store, self.list_files())
            source = read_files(self._session.spark, listing, self._settings, table_columns)
        if limit := self._settings.limit:  # fixed now, since each pass could otherwise take other rows
            return replace(source, frame=source.frame.limit(limit).localCheckpoint())
        return replace(source, frame=self._session.read_once(source.frame)) if source.slow_to_read else source


def read_files(
    spark: SparkSession, listing: Listing, settings: Settings, table_columns: StructType | None = None
) -> Source:
    store, notes = listing.store, []
    kind, chosen = data_files(store, listing.files, settings)
    if not chosen:
        wanted = "Parquet, JSON Lines, CSV or TSV" if settings.format == "auto" else kind
        raise SpanmillError(f"{store.root} holds no {wanted} file: check INPUT, or set --format")
    if skipped := sorted(file.name for file in set(listing.files) - set(chosen)):
        notes.append(f"skipped {len(skipped)} file(s) that are not {kind}: {', '.join(skipped[:_NAMED])}")
    if kind == "parquet":
        shards = read_parquet(spark, listing, chosen, notes)
    elif kind == "jsonl":
        shards = read_json_lines(spark, store, chosen, settings)
    else:
        shards = read_csv(spark, store, chosen, settings, tabs=kind == "tsv")
    if not shards:
        raise SpanmillError(f"{chosen[0].path} is empty: it needs a header")

    folders = FolderColumns(fixed_root(store), [file.path for file in chosen], table_columns)
    frames = [folders.add_to(shard) for shard in shards]
    if table_columns:
        frames = [
            conform(frame, table_columns, shard.paths[0]) for frame, shard in zip(frames, shards, strict=True)
        ]
    small_files = len(chosen) > MANY_FILES and sum(file.size for file in chosen) < len(chosen) * _SMALL_FILE
    return Source(unite(frames, notes), listing.files, list(dict.fromkeys(notes)), small_files)


def _format_of(store: Store, file: Entry) -> str | None:
    extension = _EXTENSION.search(file.name.lower())
    if extension and extension[1] in _FORMATS:
        return _FORMATS[extension[1]]
    if extension and extension[1] == "json":
        return "json"
    return "parquet" if store.read(file.path, 0, len(MAGIC)) == MAGIC else None  # Hive gives no extension


def data_files(store: Store, files: Sequence[Entry], settings: Settings) -> tuple[str, list[Entry]]:
    """The format of these files, and those of them that are data. There may be none."""
    by_format: dict[str | None, list[Entry]] = {}
    for file, kind in zip(files, for_each_file(lambda file: _format_of(store, file), files), strict=True):
        by_format.setdefault(kind, []).append(file)
    unknown = [file for file in by_format.pop(None, []) if not _NOTICE.match(file.name)]
    json_files = by_format.pop("json", [])
    if json_files and (not by_format or settings.format == "jsonl"):  # beside other data, they describe it
        by_format.setdefault("jsonl", []).extend(json_files)

    if settings.format == "auto":
        if len(by_format) > 1:
            found = " and ".join(map(str, by_format))
            raise SpanmillError(f"{store.root} holds {found} files: check INPUT, or set --format")
        return next(((str(kind), chosen) for kind, chosen in by_format.items()), ("data", []))
    # --format also overrules an extension, where that cannot mistake one kind of data for another.
    misnamed = [file for file in files if file.path == store.root]
    misnamed += by_format.get({"csv": "tsv", "tsv": "csv"}.get(settings.format), [])
    return settings.format, by_format.get(settings.format) or list(dict.fromkeys(misnamed + unknown))


def check_unchanged(source: Source, files: Sequence[Entry]) -> None:
    """A run reads its input more than once, which is sound only if it stayed the same."""
    now = set(files)
    for file in source.files:
        if file not in now:
            raise SpanmillError(f"{file.path} changed during the run: run again; finished rows are reused")
    if late := len(now) - len(source.files):
        source.notes.append(f"{late} file(s) arrived during the run and were not read: run again for them")
