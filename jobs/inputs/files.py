"""Finding INPUT's files, and pointing Spark at some of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.inputs.limits import DOCUMENT_EXTENSIONS, IMAGE_EXTENSIONS
from spanmill.jobs.runtime.local_disk import linked_path
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.store import FileInfo, Location, Store, literal

MANY_FILES = 32  # above this, a request per file from the driver starts to show

_THREADS = 16
_BINARY_FILE_COLUMNS = ["path", "modificationTime", "length", "content"]
_TABLE_LOG = re.compile(r"/(_delta_log|\.hoodie|metadata/(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json)$")
_PAGE_IMAGE = "images of a saved web page"
_HIDDEN = "hidden by an underscore"
# What file browsers, Office, copies under way and Spark's own writers leave. It is never anyone's data.
_LITTER = re.compile(
    r"\..*|Thumbs\.db|desktop\.ini|~\$.*|.*\._COPYING_|__MACOSX|__magic.*"
    r"|_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)"
)

_Found = TypeVar("_Found")


@dataclass(frozen=True)
class Listing:
    store: Store
    files: Sequence[FileInfo]
    skipped: Mapping[str, str] = field(default_factory=dict)  # by path, as `FileInfo.problem` words it
    is_whole: bool = True  # all that INPUT holds, and not one micro-batch of it

    def load(self, reader: DataFrameReader, chosen: Sequence[FileInfo]) -> DataFrame:
        """Spark lists a folder in bulk, but asks about each file that is named to it."""
        reader = reader.option("recursiveFileLookup", "true")
        extensions = {file.name.rpartition(".")[2] if "." in file.name else "" for file in chosen}
        ending = f".{min(extensions)}" if len(extensions) == 1 and min(extensions).isalnum() else ""
        is_all = len(chosen) == sum(file.name.endswith(ending) for file in self.files)
        if len(chosen) > MANY_FILES and is_all and self._spark_lists_alike():
            frame = reader.load(literal(self.store.root), pathGlobFilter=f"*{ending}")
            if len(frame.inputFiles()) == len(chosen):  # or else files have come since we looked
                return frame
        frame = reader.load([literal(self.store.for_spark(file.path)) for file in chosen])
        if frame.columns == _BINARY_FILE_COLUMNS:
            return frame.withColumn("path", sql.coalesce(linked_path(sql.col("path")), "path"))
        return frame

    def skipped_names(self) -> dict[str, list[str]]:
        """Their names within INPUT, by the reason."""
        root, names = fixed_root(self.store), defaultdict(list)
        for path, reason in sorted(self.skipped.items()):
            names[reason].append(path.removeprefix(f"{root}/"))
        return dict(names)

    def _spark_lists_alike(self) -> bool:
        return (
            self.is_whole
            and set(self.skipped.values()) <= {_HIDDEN, _PAGE_IMAGE}
            and all(self.store.for_spark(file.path) == file.path for file in self.files)
            and self.store.exists(self.store.root)
        )


def list_files(store: Store) -> Listing:
    """A path that exists is taken as it is, so brackets in a name are not a pattern."""
    if not store.exists(store.root):
        if not (tops := store.matching(store.root)):
            raise _absent(store.root)
        entries = store.expand(tops)
    elif (top := store.entry(store.root)).folder:
        entries = store.walk(store.root)
    else:
        return Listing(store, [], {top.path: top.problem}) if top.problem else Listing(store, [top])

    files, skipped = [], {}
    # A browser saves a page's dozens of icons in a folder beside it.
    page_folders = {
        f"{page.path.rpartition('.')[0]}_files" for page in entries if page.extension in ("html", "htm")
    }
    for entry in entries:
        if log := _TABLE_LOG.search(entry.path):
            raise SpanmillError(
                f"{entry.path[: log.start()]} is a table that keeps old files: pass its catalog name"
            )
        if _LITTER.fullmatch(entry.name):
            continue
        # Spark's rule is for tables. People start a document's name with an underscore to sort it first.
        is_document = entry.extension in DOCUMENT_EXTENSIONS and not entry.folder
        if entry.problem or (entry.hidden and not is_document):
            skipped[entry.path] = entry.problem or _HIDDEN
        elif entry.extension in IMAGE_EXTENSIONS and entry.path.rpartition("/")[0] in page_folders:
            skipped[entry.path] = _PAGE_IMAGE
        else:
            files.append(entry)
    return Listing(store, files, skipped)


def _absent(path: str) -> SpanmillError:
    return SpanmillError(f"no file, folder or table at {path}: check INPUT")


def refuse_absent(location: Location, settings: Settings) -> None:
    """A mistyped local path need not wait for Spark to start."""
    if path := surely_absent(location, settings):
        raise _absent(f"file:{path}")


def fixed_root(store: Store) -> str:
    """The input's path, up to any pattern in it."""
    if store.exists(store.root):
        return store.root
    return re.sub(r"/[^/]*[*?\[{].*", "", store.root)


def for_each_file(probe: Callable[[FileInfo], _Found], files: Sequence[FileInfo]) -> list[_Found]:
    """Several at a time, since on an object store each one mostly waits."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(probe, files))
