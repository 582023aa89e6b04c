"""Which files a micro-batch reads.

Spark finds new files, but one that is still empty when Spark first sees it, as it is at the start of a copy,
is marked as done and never handed over. So each micro-batch also takes whatever has gained content since the
one before, and remembers not to take it again when Spark does hand it over.
"""

import logging
import time
from collections.abc import Iterable

from pydantic import BaseModel

from spanmill.jobs.inputs.files import list_files
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.runtime.store import FileInfo, Store

_SETTLE_SECONDS = 1.0

log = logging.getLogger("spanmill")


class _Remembered(BaseModel):
    empty: set[str] = set()  # not read yet, though Spark may count them as done
    taken_early: set[str] = set()  # read, though Spark has not handed them over


class Arrivals:
    def __init__(self, store: Store, output: Output) -> None:
        self._store, self._output = store, output
        self._remembered = _Remembered()
        published = record.batch if (record := output.record()) and record.batch is not None else -1
        for entry in output.store.children(output.private("arrivals")):
            if entry.name.endswith("-nothing") or int(entry.name) <= published:
                self._remembered = _Remembered.model_validate_json(output.store.read(entry.path))
            else:  # of an attempt that was cut short
                output.store.delete(entry.path)
        # These are either read already, or sure to be handed over.
        self._had_content = {file.path for file in list_files(store) if file.size} - self._remembered.empty

    def take(self, from_spark: Iterable[str]) -> list[FileInfo]:
        """The micro-batch's files, once none is still being written."""
        handed, before = set(from_spark), self._remembered

        def wanted(listing: list[FileInfo]) -> list[FileInfo]:
            new = (file for file in listing if file.path in handed or file.path not in self._had_content)
            return [file for file in new if file.path not in before.taken_early]

        files = wanted(list_files(self._store))
        while any(abs(time.time() - file.modified / 1000) < 2 * _SETTLE_SECONDS for file in files):
            time.sleep(_SETTLE_SECONDS)
            paths = {file.path for file in files}  # later arrivals wait, or a busy folder would never settle
            earlier, files = files, [file for file in list_files(self._store) if file.path in paths]
            if files == earlier:
                break

        taken, empty = (
            {file.path for file in files if file.size},
            {file.path for file in files if not file.size},
        )
        for path in empty - before.empty:
            log.warning("%s is empty: it is read with a later file if it gains content", path)
        if gone := handed - taken - empty - before.taken_early:
            log.warning("%d file(s) were gone before they could be read", len(gone))
        self._had_content |= taken
        self._remembered = _Remembered(empty=empty, taken_early=(before.taken_early | taken) - handed)
        return [file for file in files if file.size]

    def save(self, batch: int, has_rows: bool) -> None:
        """What is saved for a micro-batch with rows counts only once run.json names that micro-batch."""
        earlier = self._output.store.children(self._output.private("arrivals"))
        name = f"{batch:09d}" if has_rows else f"{batch:09d}-nothing"
        self._output.write(
            self._output.private("arrivals", name), self._remembered.model_dump_json().encode()
        )
        for entry in earlier[:-1]:
            self._output.store.delete(entry.path)
