"""The OUTPUT folder: its record and history, holding its lock, and publishing into it."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Literal

from py4j.protocol import Py4JError

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.foreign import refuse_foreign_files
from spanmill.jobs.outputs.lock import OutputLock
from spanmill.jobs.outputs.names import ANSWERS, PRIVATE, REPORT, RUN, STATS
from spanmill.jobs.outputs.publishing import batch_name, finish_interrupted_swap, swap_in
from spanmill.jobs.outputs.record import FORMAT_VERSION, RunRecord
from spanmill.jobs.runtime.store import Store, overlaps

STAMP = "%Y%m%dT%H%M%S%f"  # how a run's id starts

_HISTORY = 400  # runs

Kind = Literal["answer", "stream"]


class Output:
    def __init__(self, store: Store) -> None:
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
            return RunRecord(**content)
        except (ValueError, KeyError, TypeError):
            raise SpanmillError(f"{self.path(RUN)} is not spanmill's, or is damaged: move it away") from None

    def history(self) -> list[RunRecord]:
        entries = self.store.children(self.private("history"))
        return [RunRecord.model_validate_json(self.store.read(entry.path)) for entry in entries]

    def remember(self, record: RunRecord) -> None:
        figures = record.model_dump_json(exclude={"settings", "by_model"})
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
        record = self.record()
        refuse_foreign_files(self.store, record, [ANSWERS, STATS] if replacing else [])
        other, mark = ("stream", "checkpoint") if kind == "answer" else ("answer", "results")
        if self.store.exists(self.private(mark)) or (record and record.kind != kind):
            raise SpanmillError(f"{self.root} belongs to `spanmill {other}`: use another OUTPUT")
        self.lock.take()
        try:
            self._tidy()
            yield
        finally:
            with suppress(Py4JError, OSError, SpanmillError):  # Spark may be gone; the next run tidies
                try:
                    self.lock.check()
                    self._tidy()
                finally:
                    self.lock.release()

    def check_replaceable(self, record: RunRecord) -> None:
        """Raises unless we still hold the lock, and wrote everything that this record's table replaces."""
        self.lock.check()
        if record.batch is None:
            folders = (
                [ANSWERS] if record.appended is None else [f"{ANSWERS}/{name}" for name in record.appended]
            )
            refuse_foreign_files(self.store, self.record(), folders)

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
        self.store.delete(self.private("previous"))
        self.store.delete(self.private("staging"))
