"""The files of a micro-batch."""

import json
import logging
import time
from urllib.parse import unquote

from spanmill.configs import Settings
from spanmill.jobs.source import is_data
from spanmill.jobs.store import Entry, Store

_SETTLE_SECONDS = 1.0

log = logging.getLogger("spanmill")


def batch_paths(store: Store, checkpoint: str, batch: int) -> list[str]:
    """From Spark's own log, because its DataFrame leaves out a file that was still empty when first seen."""

    def offset(number: int) -> int:
        if number < 0:
            return -1
        return int(json.loads(store.read(f"{checkpoint}/offsets/{number}").splitlines()[-1])["logOffset"])

    paths = []
    for number in range(offset(batch - 1) + 1, offset(batch) + 1):
        name = f"{checkpoint}/sources/0/{number}"
        _, *lines = store.read(name if store.exists(name) else f"{name}.compact").splitlines()
        paths += [unquote(entry["path"]) for entry in map(json.loads, lines) if entry["batchId"] == number]
    return paths


def settled_files(store: Store, paths: list[str], settings: Settings) -> list[Entry]:
    """The data files among these, once none is still being written."""
    seen = None
    while seen != (files := [store.entry(path) for path in paths if store.exists(path)]):
        seen = files
        if any(abs(time.time() - file.modified / 1000) < 2 * _SETTLE_SECONDS for file in files):
            time.sleep(_SETTLE_SECONDS)
    data = [file for file in files if file.size and is_data(store, file, settings)]
    for file in set(files) - set(data):
        log.warning("skipped for good, as it is empty or is not data: %s", file.path)
    if len(files) < len(paths):
        log.warning("%d file(s) were gone before they could be read", len(paths) - len(files))
    return data
