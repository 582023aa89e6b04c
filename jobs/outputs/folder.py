"""The OUTPUT folder: its record and history, holding its lock, and publishing into it."""

import json
import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Literal

from py4j.protocol import Py4JError

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.foreign import files_in, is_ours, refuse_foreign_files
from spanmill.jobs.outputs.lock import OutputLock
from spanmill.jobs.outputs.names import ANSWERS, CHANGES, LEDGER, PRIVATE, REPORT, RUN, RUN_COPY, STATS
from spanmill.jobs.outputs.publishing import batch_name, finish_interrupted_swap, swap_in
from spanmill.jobs.outputs.record import FORMAT_VERSION, RunRecord
from spanmill.jobs.runtime.store import Store, overlaps

STAMP = "%Y%m%dT%H%M%S%f"  # how a run's id starts

_HISTORY = 400  # runs

Kind = Literal["answer", "stream"]
# Private folders that only one kind of run makes. Streams of formats 1 and 2 have a checkpoint.
_MARKS: dict[Kind, list[str]] = {"answer": ["results"], "stream": [LEDGER, "checkpoint"]}

log = logging.getLogger("spanmill")


class Output:
    def __init__(self, store: Store) -> None:
        store.refuse_unspellable([store.root])
        self.store, self.root = store, store.root
        self.run_id = f"{datetime.now(UTC):{STAMP}}-{uuid.uuid4().hex[:6]}"
        self.staging = self.private("staging", self.run_id)
        # Every release looks in this folder, so runs of different releases exclude each other too.
        self.lock = OutputLock(store, self.private("claims"), self.run_id)

    def path(self, *names: str) -> str:
        return "/".join((self.root, *names))

    def private(self, *names: str) -> str:
        return self.path(PRIVATE, *names)

    def record(self) -> RunRecord | None:
        """The run.json of the published table."""
        if not self.store.exists(self.path(RUN)):
            return None
        try:
            content = json.loads(self.store.read(self.path(RUN)))
            if int(content["format_version"]) > FORMAT_VERSION:
                raise SpanmillError(
                    f"{self.root} was written by a newer spanmill: upgrade, or use another OUTPUT"
                )
            record = RunRecord(**content)
        except (ValueError, KeyError, TypeError):
            raise SpanmillError(f"{self.path(RUN)} is not spanmill's, or is damaged: move it away") from None
        self.store.refuse_unspellable(map(self.path, record.partitions or {}))
        return record

    def history(self, latest: int = _HISTORY) -> list[RunRecord]:
        records = []
        for file in self.store.children(self.private("history"))[-latest:]:
            if record := self._record_at(file.path):
                records.append(record)
            else:
                log.warning("%s is damaged, so its run is left out", file.path)
        return records

    def _record_at(self, path: str) -> RunRecord | None:
        with suppress(ValueError):
            if self.store.exists(path) and not self.store.entry(path).folder:
                return RunRecord.model_validate_json(self.store.read(path))
        return None

    def remember(self, record: RunRecord) -> None:
        figures = record.model_dump_json(exclude={"settings", "by_model", "skipped"})
        self.write(self.private("history", f"{record.finished_at:%Y%m%d%H%M%S%f}.json"), figures.encode())
        for entry in self.store.children(self.private("history"))[:-_HISTORY]:
            self.store.delete(entry.path)

    def write(self, path: str, content: bytes) -> None:
        """One file, whole or not at all."""
        if self.store.is_object_store:  # where an upload is one step, and a rename is not
            self.store.overwrite(path, content)
            return
        partial = self.private("staging", f"{uuid.uuid4().hex}.partial")
        self.store.overwrite(partial, content)
        self.store.replace(partial, path)

    def refuse_overlap(self, inputs: list[str]) -> None:
        if any(overlaps(path, self.root) for path in inputs):
            raise SpanmillError(f"OUTPUT {self.root} overlaps INPUT: choose a folder apart from it")

    @contextmanager
    def locked(self, kind: Kind, replacing: bool = True) -> Iterator[None]:
        """A run that is not `replacing` the whole table need not look through it."""
        refuse_foreign_files(self.store, self.record(), [ANSWERS, CHANGES, STATS] if replacing else [])
        self._refuse_other_kind(kind)
        self.lock.take()
        try:
            self._tidy()
            self._refuse_other_kind(kind)  # run.json may have come back
            yield
        finally:
            with suppress(Py4JError, OSError, SpanmillError):  # Spark may be gone; the next run tidies
                try:
                    self.lock.check()
                    self._tidy()
                finally:
                    self.lock.release()

    def _refuse_other_kind(self, kind: Kind) -> None:
        other: Kind = "stream" if kind == "answer" else "answer"
        record = self.record()
        if any(self.store.exists(self.private(mark)) for mark in _MARKS[other]) or (
            record and record.kind == other
        ):
            raise SpanmillError(f"{self.root} belongs to `spanmill {other}`: use another OUTPUT")

    def check_replaceable(self, record: RunRecord) -> None:
        """Raises unless we still hold the lock, and wrote everything that this record's table replaces."""
        self.lock.check()
        if record.batch is None:
            folders = (
                [ANSWERS] if record.appended is None else [f"{ANSWERS}/{name}" for name in record.appended]
            )
            refuse_foreign_files(self.store, self.record(), [*folders, CHANGES])

    def publish(self, record: RunRecord, stats: bytes) -> None:
        """Swap in the table at `staging`, with its stats and its record."""
        name = "workers" if record.batch is None else f"{batch_name(record.batch)}-workers"
        self.store.overwrite(f"{self.staging}/{STATS}/{name}.parquet", stats)
        self.check_replaceable(record)
        self.write(f"{self.staging}/{RUN}", record.as_file())
        if record.batch is None:
            self.store.delete(self.path(REPORT))  # it quotes rows that may have left
        self.store.delete(self.path(RUN))
        swap_in(self.store, self.staging, record)
        self.store.delete(self.staging)

    def _tidy(self) -> None:
        finish_interrupted_swap(self.store, self.private("staging"))
        self._restore_record()
        self.store.delete(self.private("previous"))
        self.store.delete(self.private("staging"))

    def _restore_record(self) -> None:
        """Put back a run.json that someone deleted, if our copy describes the files that are there."""
        if self.store.exists(self.path(RUN)) or not (copy := self._record_at(self.private(RUN_COPY))):
            return
        files = [path for path in files_in(self.store, ANSWERS) if is_ours(path, None)]
        if files and all(is_ours(path, copy) for path in files):
            log.warning("%s was missing, and is put back", self.path(RUN))
            self.write(self.path(RUN), self.store.read(self.private(RUN_COPY)))
