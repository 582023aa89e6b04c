"""The public face of the reader: any rows in, and a row of results for each of them out."""

import os
import sys
import threading
from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from spanmill.configs import JobSettings, ModelSettings, Settings, SpanmillError, load_settings
from spanmill.configs.loading import override_settings
from spanmill.reader.finishing.finish import finish_all
from spanmill.reader.finishing.layout import check_names, laid_out
from spanmill.reader.finishing.llm.asking import open_llm
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.reader.rows import as_list, checked_rows
from spanmill.reader.stats import Stats

if TYPE_CHECKING:
    from spanmill.reader.backends.backend import Backend


class Reader:
    """Answers questions about contexts. Keywords are settings, such as `top_k` or `precision`.

    The model is pinned and checked at once, and loaded on first use. To share it, pass another reader's
    `model`. A `backend`, as tests and benchmarks give one, computes the logits in place of the one that
    would be selected.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | LocalModel | None = None,
        *,
        backend: "Backend | None" = None,
        **settings: Any,
    ) -> None:
        name = model.prepared.name if isinstance(model, LocalModel) else model
        self.settings = load_settings(model=name, **settings)
        if self.settings.models:
            raise SpanmillError("a Reader has one model: name it with model=")
        if not isinstance(model, LocalModel):
            [prepared] = open_models(self.settings)
            model = LocalModel(prepared, ModelSettings.of(self.settings), backend=backend)
        self.model: LocalModel = model
        self.request, self._llm = Request.load(self.settings), open_llm(self.settings)
        self._lock = threading.Lock()

    @property
    def stats(self) -> Stats:
        return self.model.stats

    def load(self) -> Self:
        """Load and warm up now, so that no later call waits for it."""
        with self._lock:
            self.model.load()
        return self

    def close(self) -> None:
        """Free the model's memory. The next call loads it again."""
        with self._lock:
            self.model.close()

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
            return self._table(questions, [contexts] if isinstance(contexts, str) else contexts, own, request)

        from spanmill.reader.finishing import frames  # which imports pandas

        check_names(map(str, frame.columns), own)
        if questions is None and not own.questions:
            questions = frames.column_of(frame, own.question_col, "questions, or question_col")
        answers = self._table(
            questions, frames.column_of(frame, own.context_col, "context_col"), own, request
        )
        return frames.with_answers(frame, answers, own)

    def _table(self, questions: Any, contexts: Any, settings: Settings, request: Request) -> pa.Table:
        contexts = as_list(contexts, "contexts")
        if settings.questions:
            check_names([], settings)
            questions = [question.text for question in settings.questions.values()] * len(contexts)
            contexts = [context for context in contexts for _ in settings.questions]
        elif isinstance(questions, str):
            questions = [questions] * len(contexts)
        rows = checked_rows(questions, contexts, cycle(request.for_each(settings.questions)))
        with self._lock:
            results = self.model.read(rows)
        return laid_out(finish_all(rows, results, settings.typed, self.model, self._llm), settings)


def _arguments(first: Any, second: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
    """The questions and the contexts, which are taken out of `keywords` if they are there."""
    contexts = keywords.pop("contexts", second)
    if contexts is None:
        return keywords.pop("questions", None), first
    return keywords.pop("questions", first), contexts


def _is_frame(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)
