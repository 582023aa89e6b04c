"""Turning waiting requests into batches. A queue takes whatever came while it was busy, and never waits.

Long requests have a queue of their own. The two share the model and the cores.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

import pyarrow as pa

from spanmill.reader.rows import groups_of
from spanmill.service.deployment import Asked
from spanmill.service.metrics import Metrics
from spanmill.service.shapes import RefusalError
from spanmill.service.threads import in_temporary_thread

_SHORT_CHARACTERS = 6000  # in a request: a few windows
_ROW_CHARACTERS = 100  # what a row costs beyond its context
_BATCH_CHARACTERS = 200_000
_LONGEST_RETRY = 60  # seconds


class _Work(NamedTuple):
    asked: Sequence[Asked]
    rows: int
    characters: int
    results: Future[list[pa.Table]]  # for each that is asked


class _Queue:
    def __init__(self, name: str, capacity: int, metrics: Metrics) -> None:
        self._name, self._capacity, self._metrics = name, capacity, metrics
        self._waiting: deque[_Work] = deque()
        self._rows, self._seconds_per_character = 0, 0.0
        self._changed, self._closed = threading.Condition(), False
        metrics.queue.labels(name).set_function(lambda: self._rows)
        self._thread = threading.Thread(target=self._run, name=f"spanmill-{name}", daemon=True)
        self._thread.start()

    def put(self, work: _Work) -> None:
        if work.rows > self._capacity:
            raise RefusalError(413, f"a request may have {self._capacity:,} rows at most: split it")
        with self._changed:
            if self._rows + work.rows > self._capacity:
                seconds = self._seconds_per_character * sum(each.characters for each in self._waiting)
                wait = min(_LONGEST_RETRY, max(1, math.ceil(seconds)))
                raise RefusalError(429, "the queue is full: try again later", {"Retry-After": str(wait)})
            self._waiting.append(work)
            self._rows += work.rows
            self._changed.notify()

    def close(self) -> None:
        """What was accepted is finished first."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._answer_next():  # in a call of its own, so that an idle queue holds no retired model
            pass

    def _take(self) -> list[_Work]:
        """A text counts once, so that one document's questions stay together and it is cut up once."""
        batch: list[_Work] = []
        seen: set[str] = set()
        characters = 0
        while self._waiting:
            work = self._waiting[0]
            new = {row.context for asked in work.asked for row in asked.rows} - seen
            characters += sum(map(len, new)) + _ROW_CHARACTERS * work.rows
            if batch and characters > _BATCH_CHARACTERS:
                break
            batch.append(self._waiting.popleft())
            self._rows, seen = self._rows - work.rows, seen | new
        return batch

    def _answer_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            batch = self._take()
        if not batch:
            return False
        batch = [work for work in batch if work.results.set_running_or_notify_cancel()]
        started, asked = time.monotonic(), [each for work in batch for each in work.asked]
        self._metrics.batch_rows.observe(sum(work.rows for work in batch))
        try:
            tables = _read(asked) if self._name == "short" else in_temporary_thread(lambda: _read(asked))
        except Exception as error:  # every caller hears of it, and the queue goes on
            for work in batch:
                work.results.set_exception(error)
        else:
            for work in batch:
                work.results.set_result([tables.popleft() for _ in work.asked])
        characters = sum(work.characters for work in batch)
        self._seconds_per_character = (time.monotonic() - started) / max(1, characters)
        return True


def _read(asked: Sequence[Asked]) -> deque[pa.Table]:
    tables: dict[int, pa.Table] = {}
    for group in groups_of(each.model for each in asked):
        results = asked[group[0]].model.read([row for at in group for row in asked[at].rows])
        for at in group:
            tables[at], results = results[: len(asked[at].rows)], results[len(asked[at].rows) :]
    return deque(tables[at] for at in range(len(asked)))


class Batcher:
    def __init__(self, capacity: int, metrics: Metrics) -> None:
        self._short, self._long = _Queue("short", capacity, metrics), _Queue("long", capacity, metrics)

    def submit(self, asked: Sequence[Asked]) -> Future[list[pa.Table]]:
        rows = [row for each in asked for row in each.rows]
        characters = sum(len(row.question) + len(row.context) + _ROW_CHARACTERS for row in rows)
        work = _Work(asked, len(rows), characters, Future())
        (self._short if characters <= _SHORT_CHARACTERS else self._long).put(work)
        return work.results

    def close(self) -> None:
        self._short.close()
        self._long.close()
