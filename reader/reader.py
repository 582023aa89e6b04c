"""The public face of the reader. It imports torch only once there is a row to answer."""

import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from spanmill.configs import DEFAULT_MODEL, Settings, SpanmillError, load_settings
from spanmill.reader.bundle import Bundle, open_bundle
from spanmill.reader.rows import sort_rows
from spanmill.reader.schema import SCHEMA, invalid_table
from spanmill.reader.stats import Stats

if TYPE_CHECKING:
    from spanmill.reader.worker import Worker


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Reader:
    """Answers questions about contexts. Keywords are settings, such as `top_k` or `precision`.

    The model is pinned and checked at once, and loaded on first use.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL, **settings: Any) -> None:
        resolved = load_settings(model=model, **settings)
        if resolved.questions or resolved.models:
            raise SpanmillError("a Reader has one model, and takes its questions in answer()")
        self._start(open_bundle(resolved.model, resolved), resolved, None)

    @classmethod
    def from_bundle(cls, bundle: Bundle, settings: Settings, card: int | None = None) -> Self:
        reader = cls.__new__(cls)
        reader._start(bundle, settings, card)
        return reader

    def _start(self, bundle: Bundle, settings: Settings, card: int | None) -> None:
        self.bundle, self.settings, self.stats = bundle, settings, Stats()
        self._card = card
        self._worker: Worker | None = None
        self._lock = threading.RLock()

    @property
    def worker(self) -> "Worker":
        with self._lock:
            if self._worker is None:
                with self.stats.timing("load"):
                    from spanmill.reader.worker import Worker
                threads = self.settings.threads or usable_cores()
                self._worker = Worker(self.bundle, self.settings, self._card, threads, self.stats)
            return self._worker

    def load(self) -> Self:
        """Load and warm up now, so that no later call waits for it."""
        engine = self.worker.engine
        if engine.fast.precision != "fp32":
            engine.finer(engine.fast)
        return self

    def close(self) -> None:
        """Free the model's memory. The next call loads it again."""
        with self._lock:
            if self._worker is not None:
                from spanmill.reader.engine import release_memory

                self._worker = None
                release_memory()

    def answer(self, questions: Iterable[Any], contexts: Iterable[Any]) -> pa.Table:
        """A row per pair, in order. A bad row gets a status and a note, and never raises."""
        return self.answer_in_detail(questions, contexts).select(SCHEMA.names)

    def answer_in_detail(self, questions: Iterable[Any], contexts: Iterable[Any]) -> pa.Table:
        rows = sort_rows(questions, contexts, self.settings.max_context_chars)
        with self._lock:
            tables = list(self.worker.answer(rows.chunks)) if rows.chunks else []
            if rows.notes or not tables:
                tables.insert(0, invalid_table(rows.notes, self.bundle.label))
            table = pa.concat_tables(tables).take(rows.order)
            self.stats.sums.update(table["status"].to_pylist(), rows=len(table))
            self.stats.count_latencies(table["latency_ms"].drop_null().to_numpy())
        return table
