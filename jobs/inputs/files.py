"""Finding INPUT's files, and pointing Spark at some of them."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from pyspark.sql import DataFrame, DataFrameReader

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.inputs.limits import DOCUMENT_EXTENSIONS
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.store import FileInfo, Location, Store, literal

MANY_FILES = 32  # above this, a request per file from the driver starts to show

_THREADS = 16
_LITTER = re.compile(r"Thumbs\.db|desktop\.ini|~\$.*")  # the last is Office's lock on an open file

_Found = TypeVar("_Found")


def _absent(path: str) -> SpanmillError:
    return SpanmillError(f"no file, folder or table at {path}: check INPUT")


def refuse_absent(location: Location, settings: Settings) -> None:
    """A mistyped local path need not wait for Spark to start."""
    if path := surely_absent(location, settings):
        raise _absent(f"file:{path}")


def list_files(store: Store) -> list[FileInfo]:
    """A path that exists is taken as it is, so brackets in a name are not a pattern."""
    if store.exists(store.root):
        tops = [store.entry(store.root)]
    else:
        tops = [top for top in store.matching(store.root) if not top.hidden]
    if not tops:
        raise _absent(store.root)
    files = [top for top in tops if not top.folder]
    for entry in (entry for top in tops if top.folder for entry in store.walk(top.path)):
        if entry.name in ("_delta_log", ".hoodie"):
            table = entry.path.rpartition("/")[0]
            raise SpanmillError(f"{table} is a table that keeps old files: pass its catalog name")
        # Spark's rule is for tables. People start a document's name with an underscore to sort it first.
        is_document = (
            entry.name.startswith("_") and entry.extension in DOCUMENT_EXTENSIONS and not entry.folder
        )
        if (is_document or not entry.hidden) and not _LITTER.fullmatch(entry.name):
            files.append(entry)
    return files


def fixed_root(store: Store) -> str:
    """The input's path, up to any pattern in it."""
    if store.exists(store.root):
        return store.root
    return re.sub(r"/[^/]*[*?\[{].*", "", store.root)


def for_each_file(probe: Callable[[FileInfo], _Found], files: Sequence[FileInfo]) -> list[_Found]:
    """Several at a time, since on an object store each one mostly waits."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(probe, files))


@dataclass(frozen=True)
class Listing:
    store: Store
    files: Sequence[FileInfo]  # all that INPUT holds, or all of a micro-batch

    def load(self, reader: DataFrameReader, chosen: Sequence[FileInfo]) -> DataFrame:
        """Spark lists a folder in bulk, but asks about each file that is named to it."""
        reader = reader.option("recursiveFileLookup", "true")
        extensions = {file.name.rpartition(".")[2] if "." in file.name else "" for file in chosen}
        ending = f".{min(extensions)}" if len(extensions) == 1 and min(extensions).isalnum() else ""
        is_all = len(chosen) == sum(file.name.endswith(ending) for file in self.files)
        if len(chosen) > MANY_FILES and is_all and self.store.exists(self.store.root):
            frame = reader.load(literal(self.store.root), pathGlobFilter=f"*{ending}")
            if len(frame.inputFiles()) == len(chosen):  # or else files have come since we looked
                return frame
        return reader.load([literal(file.path) for file in chosen])
