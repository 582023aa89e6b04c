"""The one record of the files that a stream has read.

A micro-batch's entry is written before its rows are published, and counts once run.json names that
micro-batch. So after a kill, a file is in both the ledger and the table, or in neither.
"""

import json
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.tables.file_streams import entry_path
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import ANSWERS, LEDGER, STATS
from spanmill.jobs.runtime.store import FileInfo

_MOST_ENTRIES = 100  # after which one entry takes the place of them all

# By path, each file's size and time of change when it was read. Formats 1 and 2 kept only the path.
FilesRead = dict[str, tuple[int, int] | None]

_ENTRY = TypeAdapter(FilesRead)
_Parsed = TypeVar("_Parsed")


class Ledger:
    def __init__(self, output: Output) -> None:
        self._output, self._folder = output, output.private(LEDGER)
        record = output.record()
        self.next_batch = 0 if record is None or record.batch is None else record.batch + 1
        self.files: FilesRead = {}
        self._entries: list[str] = []
        self._pending: FilesRead = {}
        if record and record.format_version < 3:
            self.files = _read_before_format_3(output, self.next_batch - 1)
        elif record:
            self._entries = [
                file.path for file in _numbered(output, self._folder) if int(file.name) < self.next_batch
            ]
            if (latest := self._entry(self.next_batch - 1)) not in self._entries:
                raise _damaged(latest)
            for path in self._entries:
                self.files |= _parse(output, path, _ENTRY.validate_json)
        if record is None or record.format_version == 1:
            _drop_unrecorded_files(output, self.next_batch)

    def begin(self, files: Iterable[FileInfo]) -> None:
        """Over the entry of any attempt that was cut short."""
        self._pending = {file.path: (file.size, file.modified) for file in files}
        content = self.files | self._pending if self._starts_afresh else self._pending
        self._output.write(self._entry(self.next_batch), _ENTRY.dump_json(content))

    def commit(self) -> None:
        """The micro-batch is published."""
        if self._starts_afresh:
            for path in (
                *self._entries,
                self._output.private("checkpoint"),
                self._output.private("arrivals"),
            ):
                self._output.store.delete(path)
            self._entries = []
        self._entries.append(self._entry(self.next_batch))
        self.files |= self._pending
        self.next_batch += 1

    @property
    def _starts_afresh(self) -> bool:
        return not 0 < len(self._entries) < _MOST_ENTRIES

    def _entry(self, batch: int) -> str:
        return f"{self._folder}/{batch:09d}"


def _numbered(output: Output, folder: str) -> list[FileInfo]:
    return [file for file in output.store.children(folder) if file.name.isdecimal()]


def _parse(output: Output, path: str, parse: Callable[[bytes], _Parsed]) -> _Parsed:
    try:
        return parse(output.store.read(path))
    except (ValueError, LookupError, TypeError):
        raise _damaged(path) from None


def _damaged(path: str) -> SpanmillError:
    return SpanmillError(
        f"{path} is damaged or missing, so the stream cannot tell which files it has read: "
        "restore it, or start again with another OUTPUT"
    )


class _Arrivals(BaseModel):
    """Format 2's corrections to Spark's checkpoint."""

    empty: set[str] = set()  # not read, though Spark counts them as done
    taken_early: set[str] = set()  # read, though Spark had not handed them over


def _read_before_format_3(output: Output, batch: int) -> FilesRead:
    """Formats 1 and 2 left the list of files to the checkpoint of Spark's file source."""
    store, arrivals = output.store, _Arrivals()
    published = batch
    for file in store.children(output.private("arrivals")):
        number, _, had_no_rows = file.name.partition("-")
        if number.isdecimal() and (had_no_rows or int(number) <= published):
            arrivals, batch = (
                _parse(output, file.path, _Arrivals.model_validate_json),
                max(batch, int(number)),
            )

    # The source numbers its own entries. A micro-batch's offset is the last that it was given.
    last, offsets = batch, output.private("checkpoint", "offsets", str(batch))
    if store.exists(offsets):
        last = _parse(output, offsets, lambda text: int(json.loads(text.splitlines()[-1])["logOffset"]))

    def handed_over(text: bytes) -> list[str]:
        _version, *lines = text.splitlines()
        return [entry_path(file["path"]) for file in map(json.loads, lines) if file["batchId"] <= last]

    folder = output.private("checkpoint", "sources", "0")
    logs = [file for file in store.children(folder) if file.name.removesuffix(".compact").isdecimal()]
    if not logs:
        raise _damaged(folder)
    handed = {path for file in logs for path in _parse(output, file.path, handed_over)}
    return dict.fromkeys((handed - arrivals.empty) | arrivals.taken_early)


def _drop_unrecorded_files(output: Output, batch: int) -> None:
    """In format 1, a micro-batch that was cut short left files that run.json does not count."""
    checkpoint = output.private("checkpoint")
    if not output.store.exists(checkpoint) or (not batch and output.store.children(f"{checkpoint}/commits")):
        return  # then it is run.json that is lost
    for folder in (ANSWERS, STATS):
        for file in output.store.children(output.path(folder)):
            if (named := re.match(r"batch-(\d+)-", file.name)) and int(named[1]) >= batch:
                output.store.delete(file.path)
