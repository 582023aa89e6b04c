"""The OUTPUT folder: what belongs in it, and replacing its table without ever showing half of one."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Literal

from py4j.protocol import Py4JError

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.lock import OutputLock
from spanmill.jobs.outputs.record import FORMAT_VERSION, RunRecord
from spanmill.jobs.runtime.store import Store

ANSWERS, STATS, RUN, METRICS, REPORT, PRIVATE = (
    "answers",
    "stats",
    "run.json",
    "metrics.prom",
    "report.html",
    "_spanmill",
)
_TABLE_FILE = re.compile(r"_SUCCESS|\..*\.crc|(batch-\d+-)?(part-\d+-[0-9a-f-]{36}.*|workers)\.parquet")
_ID_LENGTH = 36
_HISTORY = 400  # runs

Kind = Literal["answer", "stream"]


def _overlaps(first: str, second: str) -> bool:
    first, second = (
        f"file:{os.path.realpath(path.removeprefix('file:'))}" if path.startswith("file:") else path
        for path in (first, second)
    )
    first, second = first.rstrip("/") + "/", second.rstrip("/") + "/"
    return first.startswith(second) or second.startswith(first)


class Output:
    def __init__(self, store: Store) -> None:
        self.store, self.root = store, store.root
        self.run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}"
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
        return [
            RunRecord.model_validate_json(self.store.read(entry.path))
            for entry in self.store.children(self.private("history"))
        ]

    def remember(self, record: RunRecord) -> None:
        figures = record.model_dump_json(exclude={"settings", "by_model"})
        self.write(self.private("history", f"{record.finished_at:%Y%m%d%H%M%S%f}.json"), figures.encode())
        for entry in self.store.children(self.private("history"))[:-_HISTORY]:
            self.store.delete(entry.path)

    def write(self, path: str, content: bytes) -> None:
        """One file, whole or not at all."""
        partial = self.private("staging", f"{uuid.uuid4().hex}.partial")
        self.store.overwrite(partial, content)
        self.store.replace(partial, path)

    @contextmanager
    def locked(self, kind: Kind) -> Iterator[None]:
        self._refuse_foreign(kind)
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

    def refuse_overlap(self, inputs: list[str]) -> None:
        if any(_overlaps(path, self.root) for path in inputs):
            raise SpanmillError(f"OUTPUT {self.root} overlaps INPUT: choose a folder apart from it")

    def publish(self, record: RunRecord, stats: bytes) -> None:
        """Swap in the staged table, with its stats and record. Until run.json is back, it can be undone."""
        record.table_id = self._parts(f"{self.staging}/{ANSWERS}")[0].split("-", 2)[2][:_ID_LENGTH]
        self.store.overwrite(f"{self.staging}/{STATS}/workers.parquet", stats)
        self.store.overwrite(f"{self.staging}/{RUN}", record.as_file())
        self.lock.check()
        self._refuse_foreign("answer")
        self.store.delete(self.path(REPORT))  # it quotes rows that may have left
        for name in (RUN, STATS, ANSWERS):
            if self.store.exists(self.path(name)):
                self.store.move(self.path(name), self.private("previous", name))
        for name in (ANSWERS, STATS, RUN):
            self.store.move(f"{self.staging}/{name}", self.path(name))

    def _tidy(self) -> None:
        """Undo a swap that was cut short, and drop what unfinished runs left."""
        if not self.store.exists(self.path(RUN)):
            for name in (ANSWERS, STATS, RUN):
                if self.store.exists(self.private("previous", name)):
                    if self.store.exists(self.path(name)):  # moved away, as deleting shows half a table
                        self.store.move(self.path(name), f"{self.staging}/undone-{name}")
                    self.store.move(self.private("previous", name), self.path(name))
        self.store.delete(self.private("previous"))
        self.store.delete(self.private("staging"))

    def _parts(self, folder: str) -> list[str]:
        return [entry.name for entry in self.store.children(folder) if entry.name.startswith("part-")]

    def _refuse_foreign(self, kind: Kind) -> None:
        names = [entry.name for entry in self.store.children(self.root)]
        ours = (ANSWERS, STATS, RUN, METRICS, REPORT, PRIVATE) if PRIVATE in names else ()
        foreign = [name for name in names if name not in ours]
        for table in (ANSWERS, STATS):
            entries = self.store.children(self.path(table)) if table in ours else []
            foreign += [f"{table}/{entry.name}" for entry in entries if not _TABLE_FILE.fullmatch(entry.name)]
        # Spark names one write's files with one id, which tells ours from those that a user's job added.
        if not foreign and ours and (record := self.record()) and (table_id := record.table_id):
            foreign = [
                f"{ANSWERS}/{name}" for name in self._parts(self.path(ANSWERS)) if table_id not in name
            ]
        if foreign:
            raise SpanmillError(
                f"{self.root} holds {foreign[0]!r}, which spanmill did not write: "
                "move it, or use another OUTPUT"
            )
        other, mark = ("stream", "checkpoint") if kind == "answer" else ("answer", "results")
        if self.store.exists(self.private(mark)):
            raise SpanmillError(f"{self.root} belongs to `spanmill {other}`: use another OUTPUT")
