"""What INPUT names: finding its files, telling their format, and reading them as one table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.inputs.parquet import MAGIC, read_parquet
from spanmill.jobs.inputs.shards import add_folder_columns, folder_values, unite
from spanmill.jobs.inputs.text_tables import read_csv, read_json_lines
from spanmill.jobs.runtime.store import Entry, Store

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
_NAMED = 3  # skipped files in a note


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    files: Sequence[Entry] = ()  # as they were when listed, skipped ones too
    notes: list[str] = field(default_factory=list)


def is_table(spark: SparkSession, store: Store, location: str, settings: Settings) -> bool:
    if settings.format != "auto":
        return settings.format == "table"
    return (
        bool(_TABLE_NAME.fullmatch(location))
        and not store.exists(store.root)
        and spark.catalog.tableExists(location)
    )


def list_files(store: Store) -> list[Entry]:
    """A path that exists is taken as it is, so brackets in a name are not a pattern."""
    if store.exists(store.root):
        tops = [store.entry(store.root)]
    else:
        tops = [top for top in store.matching(store.root) if not top.name.startswith((".", "_"))]
    if not tops:
        raise SpanmillError(f"no file, folder or table at {store.root}: check INPUT")
    return [file for top in tops for file in store.walk(top)]


def fixed_root(store: Store) -> str:
    """The input's path, up to any pattern in it."""
    if store.exists(store.root):
        return store.root
    return re.sub(r"/[^/]*[*?\[{].*", "", store.root)


def read_files(spark: SparkSession, store: Store, files: Sequence[Entry], settings: Settings) -> Source:
    notes: list[str] = []
    kind, chosen = data_files(store, files, settings)
    if not chosen:
        wanted = "Parquet, JSON Lines, CSV or TSV" if settings.format == "auto" else kind
        raise SpanmillError(f"{store.root} holds no {wanted} file: check INPUT, or set --format")
    if skipped := sorted(file.name for file in set(files) - set(chosen)):
        notes.append(f"skipped {len(skipped)} file(s) that are not {kind}: {', '.join(skipped[:_NAMED])}")
    if kind == "parquet":
        shards = read_parquet(spark, store, chosen, notes)
    elif kind == "jsonl":
        shards = read_json_lines(spark, store, chosen, settings)
    else:
        shards = read_csv(spark, store, chosen, settings, tabs=kind == "tsv")
    if not shards:
        raise SpanmillError(f"{chosen[0].path} is empty: it needs a header")
    root = fixed_root(store)
    folders = [folder_values(file.path, root) for file in chosen]
    frame = unite([add_folder_columns(shard, root, folders) for shard in shards], notes)
    return Source(frame, files, list(dict.fromkeys(notes)))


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
    for file in files:
        by_format.setdefault(_format_of(store, file), []).append(file)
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
