"""A model that runs in this process. torch is imported only once there is a pair to answer."""

import gc
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from spanmill.configs import ModelSettings
from spanmill.reader.causes import reporting_bugs
from spanmill.reader.guide.lesson import Lesson
from spanmill.reader.inference.named_clause import read_named_clauses
from spanmill.reader.inference.newest_first import read_newest_first
from spanmill.reader.inference.taught import lessons_of, read_taught
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.result import Result, results_of, table_of
from spanmill.reader.rows import Row, for_every_place, groups_of, in_order
from spanmill.reader.schema import INVALID
from spanmill.reader.stats import Stats
from spanmill.reader.text.pairs import Pairs

if TYPE_CHECKING:
    from spanmill.reader.backends.backend import Backend
    from spanmill.reader.inference.loaded_model import LoadedModel


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _collector_paused() -> Iterator[None]:
    """torch and numba make a million objects as they are imported, and it would walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class LocalModel:
    def __init__(
        self,
        prepared: PreparedModel,
        settings: ModelSettings,
        gpu: int | None = None,
        backend: "Backend | None" = None,
    ) -> None:
        """`gpu` is the one that this process was given, if it was given one."""
        self.prepared, self.label, self.stats = prepared, prepared.label, Stats()
        self.settings = settings.model_copy(update={"threads": settings.threads or usable_cores()})
        self._gpu, self._backend = gpu, backend
        self._loaded: LoadedModel | None = None
        self._loading = threading.Lock()  # two of the service's requests may be the first to need it

    @property
    def loaded(self) -> "LoadedModel":
        with self._loading:
            if self._loaded is None:
                self._loaded = self._load()
            return self._loaded

    def _load(self) -> "LoadedModel":
        with _collector_paused(), reporting_bugs(self.settings.verbose):
            with self.stats.timing("load"):
                from spanmill.reader.inference.loaded_model import LoadedModel
            return LoadedModel(self.prepared, self.settings, self.stats, self._gpu, self._backend)

    def load(self) -> None:
        loaded = self.loaded
        with reporting_bugs(self.settings.verbose):
            loaded.load_finer_backend()

    def close(self) -> None:
        if self._loaded is not None:
            from spanmill.reader.inference.engine import release_memory

            self._loaded = None
            release_memory()

    def read(self, rows: Sequence[Row]) -> pa.Table:
        """A result for each row, as a job stores it. Rows that ask the same of the model are read once."""
        requests = _for_model(rows)
        by_context: dict[str, dict[tuple[str, int, str | None], list[int]]] = {}
        for at, row in enumerate(rows):
            asked = row.question, id(requests[id(row.request)]), row.problem
            by_context.setdefault(row.context, {}).setdefault(asked, []).append(at)
        invalid = list(by_context.pop("", {}).values())
        valid = [group for own in by_context.values() for group in own.values()]

        table = table_of(self._invalid(rows[group[0]]) for group in invalid)
        if distinct := [rows[group[0]] for group in valid]:
            pairs = [(row.question, row.context) for row in distinct]
            read_texts = partial(read_named_clauses, self._read_pairs)
            read = read_newest_first(pairs, [requests[id(row.request)] for row in distinct], read_texts)
            table = pa.concat_tables([table, read])
        table = for_every_place(table, invalid + valid)
        self.stats.counts.update(table["status"].to_pylist(), rows=len(table))
        self.stats.count_latencies(table["latency_ms"].drop_null().to_numpy())
        return table

    def _invalid(self, row: Row) -> Result:
        lesson = row.request.lesson_for(row.question)
        sure = False if isinstance(lesson, Lesson) and lesson.calibration.is_measured else None
        return Result(INVALID, note=row.problem, model=self.label, sure=sure)

    def _read_pairs(self, pairs: Pairs, requests: Sequence[Request]) -> pa.Table:
        """The pairs are valid and distinct, and those of one context are neighbours."""
        lessons = lessons_of(pairs, requests)
        if not lessons:
            return self._read_with_model(pairs, requests)
        with reporting_bugs(self.settings.verbose):
            taught = read_taught(pairs, requests, lessons, self.ask)
        tables = [(list(lessons), table_of(replace(result, model=self.label) for result in taught))]
        if rest := [at for at in range(len(pairs)) if at not in lessons]:
            tables.append(
                (rest, self._read_with_model([pairs[at] for at in rest], [requests[at] for at in rest]))
            )
        return in_order(tables)

    def ask(self, pairs: Pairs, requests: Sequence[Request]) -> list[Result]:
        """What the model itself makes of valid pairs. They are not counted as rows."""
        return results_of(self._read_with_model(pairs, requests)) if pairs else []

    def _read_with_model(self, pairs: Pairs, requests: Sequence[Request]) -> pa.Table:
        # A context is tokenised once for all its questions, unless their settings cut it differently.
        groups = groups_of((each.window, each.max_question_tokens, each.verbatim) for each in requests)
        for group in groups:
            self.prepared.check_window(requests[group[0]].window)
        loaded = self.loaded
        with reporting_bugs(self.settings.verbose):
            return in_order(
                (group, loaded.answer([pairs[at] for at in group], [requests[at] for at in group]))
                for group in groups
            )


def _for_model(rows: Sequence[Row]) -> dict[int, Request]:
    """By the id of each row's request. Equal ones are one object, so that their rows share batches."""
    given = {id(row.request): row.request for row in rows}
    reduced = [request.for_model() for request in given.values()]
    return {key: reduced[reduced.index(request)] for key, request in zip(given, reduced, strict=True)}
