"""One version of the settings, with its models loaded. A request keeps the one that it arrived under."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from spanmill.configs import LlmSettings, ModelSettings, SpanmillError
from spanmill.configs.loading import override_settings
from spanmill.configs.shares import arm_of
from spanmill.reader import Reader
from spanmill.reader.guide.guide import question_key
from spanmill.reader.live_settings import TRIAL_PAIR, Setup, check_trial
from spanmill.reader.local_model import LocalModel
from spanmill.reader.request import Request
from spanmill.reader.schema import result_schema
from spanmill.reader.values.parsing import find_values
from spanmill.service.shapes import PER_REQUEST, Ask, RefusalError

SHORT, LONG = LANES = range(2)


class Pair(NamedTuple):
    question: Any
    context: Any
    request: Request
    readers: list[Reader]  # of its model, one for each lane
    name: str | None  # where the response gives it by name
    fields: list[str]  # of the response


class Deployment:
    def __init__(self, setup: Setup, before: "Deployment | None") -> None:
        """Whatever `before` has loaded already is kept."""
        self.setup, settings = setup, setup.settings
        self._model_settings = ModelSettings.of(settings).model_copy(update={"model": ""})
        loaded = before.sources if before and before._model_settings == self._model_settings else []
        known = {source.label: source for source in loaded}
        self.sources: list[LocalModel] = [
            known.get(model.label) or LocalModel(model, ModelSettings.of(settings)) for model in setup.models
        ]

        same_llm = before and LlmSettings.of(before.setup.settings) == LlmSettings.of(settings)
        llm = before.readers[0][SHORT].llm if before and same_llm else None
        self.readers: list[list[Reader]] = []
        for source in self.sources:
            first = Reader.over(source, settings, llm)
            llm = first.llm  # one for all, so that its bound on requests holds for the whole service
            self.readers.append([first, Reader.over(source, settings, llm)])
            if source not in loaded:
                first.load()
            trial = first.answer_in_detail(TRIAL_PAIR[:1], TRIAL_PAIR[1:], [setup.request])
            check_trial(trial["status"].to_pylist())
        if settings.typed:  # the parser of dates takes a moment on first use
            find_values("1 May 2020", setup.request.overridden({"type": "date"}))

        requests = setup.request.for_each(settings.questions)
        self._named = dict(zip(settings.questions, requests, strict=False))
        self._names = {question_key(each.text): name for name, each in reversed(settings.questions.items())}
        self._overridden = lru_cache(256)(self._override)

    def pairs(self, ask: Ask) -> list[Pair]:
        questions, own = self.setup.settings.questions, ask.model_dump(include=PER_REQUEST, exclude_none=True)
        readers = self.readers[self._arm(ask)]
        fields = result_schema(self.setup.settings.typed or own.get("type", "text") != "text").names

        def pair(question: Any, name: str | None, shown: str | None = None) -> Pair:
            return Pair(
                question, ask.context, self._overridden(name, tuple(own.items())), readers, shown, fields
            )

        if questions and ask.question is None:
            return [pair(each.text, name, name) for name, each in questions.items()]
        if not isinstance(ask.question, str) or not questions:
            return [pair(ask.question, None)]
        if ask.question in questions:
            return [pair(questions[ask.question].text, ask.question)]
        return [pair(ask.question, self._names.get(question_key(ask.question)))]

    def _override(self, name: str | None, own: tuple[tuple[str, Any], ...]) -> Request:
        try:
            override_settings(self.setup.settings, dict(own))
            return (self._named[name] if name else self.setup.request).overridden(dict(own))
        except SpanmillError as error:
            raise RefusalError(422, str(error)) from None

    def _arm(self, ask: Ask) -> int:
        settings = self.setup.settings
        if len(settings.arms) == 1:
            return 0
        fields = {"question": ask.question, "context": ask.context} | (ask.model_extra or {})
        name = settings.split_col if settings.split_col not in (None, settings.context_col) else "context"
        if name not in fields:
            raise RefusalError(422, f"the request needs a field {name!r}, which picks its model")
        key = fields[name]  # as Spark casts it to text
        return arm_of(key if key is None or isinstance(key, str) else json.dumps(key), settings.arms)
