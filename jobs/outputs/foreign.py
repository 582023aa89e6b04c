"""Refusing to replace files that spanmill did not write."""

import re
from collections.abc import Iterable

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.names import ANSWERS, CHANGES, METRICS, PRIVATE, REPORT, RUN, STATS
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.table import WRITE_ID
from spanmill.jobs.runtime.store import Store

_OURS = re.compile(rf"(batch-\d+-)?(part-\d+-.*{WRITE_ID.pattern}.*|workers)\.parquet")
# What commit protocols, file browsers and notebooks leave behind.
_LITTER = re.compile(
    r"_SUCCESS|_(started|committed)_.*|\..*\.crc|.*_\$folder\$"
    r"|\.DS_Store|\._.*|\.ipynb_checkpoints|\.nfs\w+|Thumbs\.db|desktop\.ini"
)


def refuse_foreign_files(store: Store, record: RunRecord | None, folders: Iterable[str]) -> None:
    """Looks at the top of OUTPUT, and all through `folders`, which are about to be replaced."""
    names = [entry.name for entry in store.children(store.root) if not _LITTER.fullmatch(entry.name)]
    ours = (ANSWERS, CHANGES, STATS, RUN, METRICS, REPORT, PRIVATE) if PRIVATE in names else ()
    foreign = [name for name in names if name not in ours]
    if not foreign:
        foreign = [
            path for folder in folders for path in files_in(store, folder) if not is_ours(path, record)
        ]
    if foreign:
        raise SpanmillError(
            f"{store.root} holds {foreign[0]!r}, which spanmill did not write: move it, or use another OUTPUT"
        )


def files_in(store: Store, folder: str) -> list[str]:
    """Their paths within OUTPUT."""
    files = store.walk(f"{store.root}/{folder}")
    return [file.path.removeprefix(f"{store.root}/") for file in files if not _LITTER.fullmatch(file.name)]


def is_ours(path: str, record: RunRecord | None) -> bool:
    """Spark names one write's files with one id, which tells ours from those that a user's job added."""
    top, *folders, name = path.split("/")
    if not _OURS.fullmatch(name):
        return False
    if top != ANSWERS or record is None or record.batch is not None:
        return True
    if not folders:
        return (record.table_id or "") in name
    partition = (record.partitions or {}).get("/".join(folders))
    return partition is not None and partition.table_id in name
