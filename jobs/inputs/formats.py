"""Which of INPUT's files are data, and in what format. A run and a stream both ask here."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from spanmill.configs import JobSettings, SpanmillError
from spanmill.jobs.inputs.files import Listing, for_each_file
from spanmill.jobs.inputs.limits import DOCUMENT_EXTENSIONS, OTHER_DOCUMENT_EXTENSIONS
from spanmill.jobs.inputs.tables.parquet import MAGIC
from spanmill.jobs.runtime.store import FileInfo, Store

DOCUMENTS = "documents"

_TABLE_EXTENSIONS = {
    "parquet": ("parquet", "parq", "pq"),
    "jsonl": ("jsonl", "ndjson"),
    "csv": ("csv",),
    "tsv": ("tsv", "tab"),
    "orc": ("orc",),
    "arrow": ("arrow", "feather"),
    "json": ("json",),
    "xlsx": ("xlsx", "xlsm"),
}
_FORMATS = {extension: kind for kind, extensions in _TABLE_EXTENSIONS.items() for extension in extensions}
# Beside files of an earlier group, those of a later one describe the data or are copies of it.
_PRECEDENCE = (("parquet", "jsonl", "csv", "tsv"), ("orc", "arrow"), ("json",), ("xlsx",))
_SIBLINGS = {"csv": "tsv", "tsv": "csv", "jsonl": "json", "json": "jsonl"}
_EXTENSION = re.compile(r"\.(\w+)(?:\.(?:gz|bz2|deflate|zst|snappy|lz4))?$")
_NOTICE = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)
_DERIVED = re.compile(r"cache-\w+\.arrow")  # what `Dataset.map` leaves beside a saved data set


class DataFiles(NamedTuple):
    format: str
    files: list[FileInfo]


def data_files(listing: Listing, settings: JobSettings) -> DataFiles:
    """There may be none. A stream's files of other formats are left for its next micro-batch."""
    if settings.format == DOCUMENTS:
        return DataFiles(DOCUMENTS, documents_among(listing.files))
    files = [file for file in listing.files if not file.hidden and not _DERIVED.fullmatch(file.name)]
    by_format: dict[str | None, list[FileInfo]] = {}
    for file, kind in zip(
        files, for_each_file(lambda file: _table_format(listing.store, file), files), strict=True
    ):
        by_format.setdefault(kind, []).append(file)

    if (kind := settings.format) != "auto":
        siblings = by_format.get(_SIBLINGS.get(kind, kind), [])
        if kind in ("json", "jsonl"):
            by_format[kind] = by_format.get(kind, []) + siblings
        # It also overrules an extension, where that cannot mistake one kind of data for another.
        named = [file for file in files if file.path == listing.store.root]
        unknown = [file for file in by_format.get(None, []) if not _NOTICE.match(file.name)]
        if kind == "parquet":  # which is known by its content
            unknown = []
        return DataFiles(kind, by_format.get(kind) or named or siblings + unknown)
    for group in _PRECEDENCE:
        found = [kind for kind in group if kind in by_format]
        if len(found) > 1 and listing.is_whole:
            raise SpanmillError(
                f"{listing.store.root} holds {' and '.join(found)} files: check INPUT, or set --format"
            )
        if found:
            return DataFiles(found[0], by_format[found[0]])
    documents = documents_among(listing.files)
    only_notices = all(_NOTICE.fullmatch(file.name) and file.path != listing.store.root for file in documents)
    return DataFiles(DOCUMENTS, [] if only_notices else documents)


def documents_among(files: Sequence[FileInfo]) -> list[FileInfo]:
    return [file for file in files if file.extension in (*DOCUMENT_EXTENSIONS, *OTHER_DOCUMENT_EXTENSIONS)]


def _table_format(store: Store, file: FileInfo) -> str | None:
    extension = _EXTENSION.search(file.name.lower())
    if extension and extension[1] in _FORMATS:
        return _FORMATS[extension[1]]
    if file.extension in DOCUMENT_EXTENSIONS:
        return None
    return "parquet" if store.read(file.path, 0, len(MAGIC)) == MAGIC else None  # Hive gives no extension
