"""One version of the settings, with its models loaded. A request keeps the one that it arrived under."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from spanmill.configs import LlmSettings, ModelSettings, SpanmillError
from spanmill.configs.loading import override_settings
from spanmill.configs.shares import arm_of
from spanmill.reader.finishing.llm.asking import Llm, open_llm
from spanmill.reader.guide.verdicts import question_key
from spanmill.reader.live_settings import PROBE_PAIR, Setup, check_probe
from spanmill.reader.local_model import LocalModel
from spanmill.reader.request import Request
from spanmill.reader.rows import Row
from spanmill.reader.values.parsing import find_values
from spanmill.service.shapes import PER_REQUEST, Ask, RefusalError


class Asked(NamedTuple):
    """What one object of a request's body asks for."""

    rows: list[Row]
    model: LocalModel
    typed: bool  # whether its answers come with values
    names: list[str] | None  # where the response gives the answers by name


class Deployment:
    def __init__(self, setup: Setup, before: "Deployment | None") -> None:
        """Whatever `before` has loaded already is kept."""
        self.setup, settings = setup, setup.settings
        self._model_settings = ModelSettings.of(settings).model_copy(update={"model": ""})
        loaded = before.models if before and before._model_settings == self._model_settings else []
        known = {model.label: model for model in loaded}
        self.models: list[LocalModel] = [
            known.get(model.label) or LocalModel(model, ModelSettings.of(settings)) for model in setup.models
        ]
        if setup.request.may_use_model(settings.questions):  # or else only another question would load it
            for model in self.models:
                if model not in loaded:
                    model.load()
            self.check_models()
        if settings.typed:  # the parser of dates takes a moment on first use
            find_values("1 May 2020", setup.request.overridden({"type": "date"}))

        # One for all requests, so that its bound on them holds for the whole service.
        same_llm = before and LlmSettings.of(before.setup.settings) == LlmSettings.of(settings)
        self.llm: Llm | None = before.llm if before and same_llm else open_llm(settings)

        requests = setup.request.for_each(settings.questions)
        self._named = dict(zip(settings.questions, requests, strict=False))
        self._names = {question_key(each.text): name for name, each in reversed(settings.questions.items())}
        self._overridden = lru_cache(256)(self._override)

    def check_models(self) -> None:
        probe = [Row(*PROBE_PAIR, self.setup.request)]
        check_probe([model.read(probe)["status"][0].as_py() for model in self.models])

    def asked(self, ask: Ask) -> Asked:
        settings, own = self.setup.settings, ask.model_dump(include=PER_REQUEST, exclude_none=True)
        questions, model = settings.questions, self.models[self._arm(ask)]

        def row(question: Any, name: str | None) -> Row:
            return Row.checked(question, ask.context, self._overridden(name, tuple(own.items())))

        typed = settings.typed or own.get("type", "text") != "text"
        if questions and ask.question is None:
            return Asked(
                [row(each.text, name) for name, each in questions.items()], model, typed, list(questions)
            )
        if not isinstance(ask.question, str) or not questions:
            only = row(ask.question, None)
        elif ask.question in questions:
            only = row(questions[ask.question].text, ask.question)
        else:
            only = row(ask.question, self._names.get(question_key(ask.question)))
        return Asked([only], model, typed, None)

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
