"""The public face of the reader: any rows in, and a row of results for each of them out."""

import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from spanmill.configs import ModelSettings, RequestSettings, SpanmillError, load_settings
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model_cache import open_model
from spanmill.reader.pair_reader import PairReader
from spanmill.reader.request import Request
from spanmill.reader.rows import sort_rows
from spanmill.reader.schema import SCHEMA, invalid_table, with_details
from spanmill.reader.stats import Stats

if TYPE_CHECKING:
    from spanmill.reader.backends.backend import Backend


class Reader:
    """Answers questions about contexts. Keywords are settings, such as `top_k` or `precision`.

    The model is pinned and checked at once, and loaded on first use. A `backend`, as tests and benchmarks
    give one, computes the logits in place of the one that would be selected.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        backend: "Backend | None" = None,
        **settings: Any,
    ) -> None:
        resolved = load_settings(model=model, **settings)
        if resolved.questions or resolved.models:
            raise SpanmillError("a Reader has one model, and takes its questions in answer()")
        prepared = open_model(resolved.model)
        prepared.check_window(resolved.window)
        source = LocalModel(prepared, ModelSettings.of(resolved), backend=backend)
        self._start(source, Request.load(resolved))

    @classmethod
    def over(cls, source: PairReader, request: RequestSettings | None = None) -> Self:
        """A reader whose valid, distinct pairs are answered by `source`."""
        reader = cls.__new__(cls)
        reader._start(source, Request.load(request or RequestSettings()))
        return reader

    def _start(self, source: PairReader, request: Request) -> None:
        self.source, self.request = source, request
        self._lock = threading.Lock()

    @property
    def stats(self) -> Stats:
        return self.source.stats

    def load(self) -> Self:
        """Load and warm up now, so that no later call waits for it."""
        with self._lock:
            self.source.load()
        return self

    def close(self) -> None:
        """Free the model's memory. The next call loads it again."""
        with self._lock:
            self.source.close()

    def answer(self, questions: Iterable[Any], contexts: Iterable[Any], **request: Any) -> pa.Table:
        """A row per pair, in order. A bad row gets a status and a note, and never raises.

        Keywords are request settings, such as `top_k` or `no_answer_margin`, for this call alone.
        """
        return self.answer_in_detail(questions, contexts, self.request.overridden(request)).select(
            SCHEMA.names
        )

    def answer_in_detail(
        self, questions: Iterable[Any], contexts: Iterable[Any], request: Request
    ) -> pa.Table:
        rows = sort_rows(questions, contexts, request.max_context_chars)
        with self._lock:
            tables = [with_details(self.source.answer(rows.pairs, request))] if rows.pairs else []
            if rows.notes or not tables:
                tables.insert(0, invalid_table(rows.notes, self.source.label))
            table = pa.concat_tables(tables).take(rows.order)
            self.stats.counts.update(table["status"].to_pylist(), rows=len(table))
            self.stats.count_latencies(table["latency_ms"].drop_null().to_numpy())
        return table
