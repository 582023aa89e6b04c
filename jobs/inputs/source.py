"""What INPUT names, read as one table."""

import os
import re
from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.cache.segment_cache import SegmentCache
from spanmill.jobs.inputs.documents.rows import read_documents
from spanmill.jobs.inputs.files import MANY_FILES, Listing, fixed_root, list_files
from spanmill.jobs.inputs.folder_columns import FolderColumns
from spanmill.jobs.inputs.formats import DOCUMENTS, DataFiles, data_files, documents_among
from spanmill.jobs.inputs.shards import NoContextError, Shard, path_column, unite
from spanmill.jobs.inputs.tables.arrow_files import read_arrow
from spanmill.jobs.inputs.tables.csv_files import read_csv
from spanmill.jobs.inputs.tables.file_streams import entry_path
from spanmill.jobs.inputs.tables.json_files import read_json
from spanmill.jobs.inputs.tables.parquet import read_parquet
from spanmill.jobs.inputs.tables.workbooks import read_workbooks
from spanmill.jobs.outputs.guards.conform import TypeConflictError, conform
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.udfs.columns import has_column

_TABLE_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`)){0,2}")
_SMALL_FILE = 1 << 20  # bytes; opening one costs more than reading it
_NAMED = 3  # skipped files in a note; run.json has them all


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    format: str = "table"
    listing: Listing | None = None  # its files are those that are read, as they were when listed
    notes: list[str] = field(default_factory=list)
    extracted: int | None = None  # documents whose text was not in the cache

    @property
    def skipped(self) -> dict[str, list[str]]:
        """The names of the files that are not read, by the reason."""
        return self.listing.skipped_names() if self.listing else {}

    @property
    def documents_folder(self) -> str | None:
        """The URI that a document's `path` is within."""
        if not self.listing or self.format != DOCUMENTS:
            return None
        root = fixed_root(self.listing.store)
        return root.rpartition("/")[0] if self.listing.files[0].path == root else root


class Input:
    """A catalog table, or the files at a location."""

    def __init__(self, session: JobSession, location: Location, settings: Settings) -> None:
        self._session, self._settings, self._name = session, settings, os.fspath(location)
        self._store = store = session.store(location)
        self._table = session.table(self._name) if self._is_table() else None
        if self._table:
            self.places = [entry_path(uri) for uri in self._table.inputFiles()]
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

    def list_files(self) -> Listing:
        return list_files(self._store)

    def read(self, table_columns: StructType | None = None, texts: SegmentCache | None = None) -> Source:
        """Rows that are to join an existing table must fit `table_columns`."""
        if self._table:
            source = Source(conform(self._table, table_columns, self._name) if table_columns else self._table)
        else:
            source = FileReader(self._session, self.list_files(), self._settings, table_columns, texts).read()
        if limit := self._settings.limit:  # fixed now, since each pass could otherwise take other rows
            return replace(source, frame=source.frame.limit(limit).localCheckpoint())
        return source


@dataclass(frozen=True)
class FileReader:
    session: JobSession
    listing: Listing
    settings: Settings
    table_columns: StructType | None = None
    texts: SegmentCache | None = None  # of documents that were extracted before

    def read(self) -> Source:
        data, settings = data_files(self.listing, self.settings), self.settings
        if not data.files:
            wanted = "table file or document" if settings.format == "auto" else f"{settings.format} file"
            refusal = f"{self.listing.store.root} holds no {wanted}: check INPUT, or set --format"
            raise SpanmillError("; ".join([refusal, *_skipped_notes(self.listing)]))
        documents = (
            documents_among(self.listing.files) if settings.format == "auto" and settings.questions else []
        )
        if data.format == DOCUMENTS or len(documents) <= len(data.files):
            return self._read(data)
        # A table with no contexts, among more documents, is only an index of them.
        try:
            source = self._read(data)
            if has_column(source.frame.schema, settings.context_col):
                return source
        except NoContextError:
            pass
        return self._read(DataFiles(DOCUMENTS, documents))

    def _read(self, data: DataFiles) -> Source:
        others = {file.path: f"not {data.format}" for file in set(self.listing.files) - set(data.files)}
        read = replace(self.listing, files=data.files, skipped={**self.listing.skipped, **others})
        notes, extracted = _skipped_notes(read), None
        if data.format == DOCUMENTS:
            shard, extracted = read_documents(
                self.session, self.listing, data.files, self.settings, self.texts
            )
            shards = [shard]
        else:
            shards = self._tables(data, notes)

        folders = FolderColumns(
            fixed_root(self.listing.store), [file.path for file in data.files], self.table_columns
        )
        frame = unite([self._conformed(folders.add_to(shard), shard, data) for shard in shards], notes)
        small_files = MANY_FILES < len(data.files) > sum(file.size for file in data.files) / _SMALL_FILE
        if small_files and data.format in ("parquet", "orc"):  # the other formats are kept as they are parsed
            frame = self.session.read_once(frame)
        return Source(frame, data.format, read, list(dict.fromkeys(notes)), extracted)

    def _tables(self, data: DataFiles, notes: list[str]) -> list[Shard]:
        session, listing, files = self.session, self.listing, data.files
        match data.format:
            case "parquet":
                return read_parquet(session.spark, listing, files, notes)
            case "csv" | "tsv":
                return read_csv(session, listing, files, self.settings, "\t" if data.format == "tsv" else ",")
            case "json" | "jsonl":
                return read_json(session, listing, files, self.settings, notes)
            case "xlsx":
                return read_workbooks(session, listing, files, self.settings, notes)
            case "arrow":
                return read_arrow(session, listing, files, notes)
            case _:
                rows = listing.load(session.spark.read.format("orc").option("mergeSchema", "true"), files)
                return [Shard(rows.select("*", path_column()), [file.path for file in files])]

    def _conformed(self, frame: DataFrame, shard: Shard, data: DataFiles) -> DataFrame:
        if self.table_columns is None:
            return frame
        try:
            return conform(frame, self.table_columns, shard.paths[0])
        except TypeConflictError:
            # JSON's types come from all its files at once, so the one to name is found by halves.
            if len(data.files) > 1 and data.format in ("json", "jsonl", "xlsx"):
                middle = len(data.files) // 2
                for half in (data.files[:middle], data.files[middle:]):
                    self._read(DataFiles(data.format, half))
            raise


def _skipped_notes(listing: Listing) -> list[str]:
    return [
        f"skipped {len(names)} file(s) that are {reason}: {', '.join(names[:_NAMED])}"
        + (", and others that run.json names" if len(names) > _NAMED else "")
        for reason, names in listing.skipped_names().items()
    ]


def check_unchanged(source: Source) -> None:
    """A run reads its input more than once, which is sound only if it stayed the same."""
    if not (then := source.listing):
        return
    now = set(list_files(then.store).files)
    for file in then.files:
        if file not in now:
            raise SpanmillError(f"{file.path} changed during the run: run again; finished rows are reused")
    late = sum(file.path not in then.skipped for file in now) - len(then.files)
    if late and then.is_whole:
        source.notes.append(f"{late} file(s) arrived during the run and were not read: run again for them")
