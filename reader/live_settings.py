"""Settings that may change under a process that goes on running: a stream, or the service."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.model.probes import PROBES
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.reader.schema import FAILED

PROBE_PAIR = PROBES[0]

_RETRY_SECONDS = 60  # a model that was missing may have been uploaded since

log = logging.getLogger("spanmill")


class Setup(NamedTuple):
    settings: Settings
    request: Request
    models: Sequence[PreparedModel]


def check_probe(statuses: Sequence[str]) -> None:
    """Of each model on PROBE_PAIR."""
    if FAILED in statuses:
        raise SpanmillError("the model fails on the built-in text")


class LiveSettings:
    def __init__(self, given: dict[str, Any], settings: Settings, request: Request) -> None:
        """`given` are the keywords that these were loaded from."""
        self._given, self.current = given, Setup(settings, request, open_models(settings))
        self.rejections = 0
        self._last_tried: tuple[object, float] = None, 0
        self._complaint: str | None = None

    def refresh(self, try_out: Callable[[Setup], None]) -> None:
        """Take up changed settings, unless they are wrong or `try_out` raises."""
        try:
            settings = load_settings(**self._given)
            request = Request.load(settings)  # a guide changes under one name
            wanted = settings, request.taught
            if wanted == (self.current.settings, self.current.request.taught):
                self._last_tried, self._complaint = (None, 0), None
                return
            if wanted == self._last_tried[0] and time.monotonic() < self._last_tried[1] + _RETRY_SECONDS:
                return
            self._last_tried = wanted, time.monotonic()
            setup = Setup(settings, request, open_models(settings))
            try_out(setup)
        except SpanmillError as error:
            if str(error) != self._complaint:
                self.rejections, self._complaint = self.rejections + 1, str(error)
                log.warning("new settings rejected, and the old ones go on: %s", error)
        else:
            self.current, self._complaint = setup, None
            log.info("now answering with %s", ", ".join(model.label for model in setup.models))
