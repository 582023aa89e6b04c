"""The public face of the reader: any rows in, and a row of results for each of them out."""

import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from spanmill.configs import JobSettings, ModelSettings, Settings, SpanmillError, load_settings
from spanmill.configs.loading import override_settings
from spanmill.reader.finishing.llm.replies import reply_counts
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model_cache import open_models
from spanmill.reader.pair_reader import PairReader
from spanmill.reader.request import Request
from spanmill.reader.rows import Rows, as_list, sort_rows
from spanmill.reader.schema import SCHEMA, Row, invalid_table, result_schema, with_details
from spanmill.reader.stats import Stats
from spanmill.reader.tables.found import Found, found_in
from spanmill.reader.tables.layout import check_names, laid_out

if TYPE_CHECKING:
    from spanmill.reader.backends.backend import Backend
    from spanmill.reader.finishing.llm.client import Llm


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
        if resolved.models:
            raise SpanmillError("a Reader has one model: name it with model=")
        [prepared] = open_models(resolved)
        self._start(LocalModel(prepared, ModelSettings.of(resolved), backend=backend), resolved)

    @classmethod
    def over(cls, source: PairReader, settings: Settings | None = None, llm: "Llm | None" = None) -> Self:
        """A reader whose valid, distinct pairs are answered by `source`. Readers may share an `llm`."""
        reader = cls.__new__(cls)
        reader._start(source, settings or Settings(), llm)
        return reader

    def _start(self, source: PairReader, settings: Settings, llm: "Llm | None" = None) -> None:
        self.source, self.settings, self.request = source, settings, Request.load(settings)
        self._lock = threading.Lock()
        if settings.llm_url and not llm:
            from spanmill.reader.finishing.llm.client import Llm  # its client takes a while to import

            llm = Llm(settings, settings.llm_concurrency)
        self.llm = llm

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

    def answer(self, first: Any = None, contexts: Any = None, /, **settings: Any) -> Any:
        """`answer(questions, contexts)` gives an Arrow table with a row per pair, in order.

        `questions` has one for each context, or is one question for them all, or a dict of named ones. If
        the settings have questions, it may be left out. For `contexts` a pandas frame will do, which then
        comes back with the `qa_` columns added. A bad row gets a status and a note, and never raises.

        Keywords are settings, such as `top_k` or `wide`, for this call alone.
        """
        questions, contexts = _arguments(first, contexts, settings)
        frame = contexts if _is_frame(contexts) else None
        if isinstance(questions, Mapping) or (
            frame is not None and isinstance(questions, str | list | tuple)
        ):
            questions, settings["questions"] = None, questions
        elif questions is not None and self.settings.questions:
            settings = {"questions": {}, "wide": False} | settings
        own = override_settings(self.settings, settings)
        request = self.request.overridden(
            {k: v for k, v in settings.items() if k not in JobSettings.model_fields}
        )
        if frame is None:
            return self._answer(
                questions, [contexts] if isinstance(contexts, str) else contexts, own, request
            )

        from spanmill.reader.tables import frames  # which imports pandas

        check_names(map(str, frame.columns), own)
        if questions is None and not own.questions:
            questions = frames.column_of(frame, own.question_col, "questions, or question_col")
        answers = self._answer(
            questions, frames.column_of(frame, own.context_col, "context_col"), own, request
        )
        return frames.with_answers(frame, answers, own)

    def _answer(self, questions: Any, contexts: Any, settings: Settings, request: Request) -> pa.Table:
        contexts = as_list(contexts, "contexts")
        if not settings.questions:
            questions = [questions] * len(contexts) if isinstance(questions, str) else questions
            return self.answer_rows(questions, contexts, [request], None, settings.typed)
        check_names([], settings)
        texts = [question.text for question in settings.questions.values()]
        results = self.answer_rows(
            texts * len(contexts),
            [context for context in contexts for _ in texts],
            request.for_each(settings.questions),
            list(range(len(texts))) * len(contexts),
            settings.typed,
        )
        return laid_out(results, settings)

    def answer_rows(
        self,
        questions: Iterable[Any],
        contexts: Iterable[Any],
        requests: Sequence[Request],
        variants: Sequence[int] | None,
        typed: bool,
    ) -> pa.Table:
        """Finished results. `variants` picks each row's request, and `typed` asks for values."""
        rows = sort_rows(questions, contexts, requests[0].max_context_chars, variants)
        table = self.read(rows, requests).select(SCHEMA.names)
        if typed or self.llm or any(request.verdicts for request in requests):
            table = pa.Table.from_pylist(self.finish(found_in(table, rows, requests)), result_schema(typed))
        return table.take(rows.order)

    def finish(self, found: Sequence[Found]) -> list[Row]:
        """This needs no model, but may wait for an LLM."""
        # Its patterns take a while to compile.
        from spanmill.reader.tables.finishing import finish_row, replies_for

        if self.llm and isinstance(self.source, LocalModel):
            replies = replies_for(found, self.llm, self.settings.llm_below, self.source.prepared)
            self.stats.counts.update(reply_counts(filter(None, replies)))
            found = [
                each._replace(row=each.row | {"reply": reply})
                for each, reply in zip(found, replies, strict=True)
            ]
        return [finish_row(*each) for each in found]

    def answer_in_detail(
        self,
        questions: Iterable[Any],
        contexts: Iterable[Any],
        requests: Sequence[Request],
        variants: Sequence[int] | None = None,
    ) -> pa.Table:
        """What the model found, as a job stores it: with its readings, and before any value is parsed."""
        rows = sort_rows(questions, contexts, requests[0].max_context_chars, variants)
        return self.read(rows, requests).take(rows.order)

    def read(self, rows: Rows, requests: Sequence[Request]) -> pa.Table:
        """A result for each of the rows' notes, and then for each pair."""
        readings = [request.for_model() for request in requests]
        readings = [readings[readings.index(reading)] for reading in readings]  # equal ones share batches
        with self._lock:
            tables = []
            if rows.notes or not rows.pairs:
                tables.append(invalid_table(rows.notes, self.source.label))
            if rows.pairs:
                tables.append(
                    with_details(self.source.answer(rows.pairs, [readings[at] for at in rows.variants]))
                )
            table = pa.concat_tables(tables)
            counted = table.select(["status", "latency_ms"]).take(rows.order)
            self.stats.counts.update(counted["status"].to_pylist(), rows=len(counted))
            self.stats.count_latencies(counted["latency_ms"].drop_null().to_numpy())
        return table


def _arguments(first: Any, second: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
    """The questions and the contexts, which are taken out of `keywords` if they are there."""
    contexts = keywords.pop("contexts", second)
    if contexts is None:
        return keywords.pop("questions", None), first
    return keywords.pop("questions", first), contexts


def _is_frame(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)
