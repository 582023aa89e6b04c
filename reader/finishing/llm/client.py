"""Asking an OpenAI-compatible server, a few rows at a time."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import openai

from spanmill.configs import LlmSettings
from spanmill.reader.finishing.llm import prompt
from spanmill.reader.finishing.llm.replies import Inquiry
from spanmill.reader.schema import FAILED, Row
from spanmill.reader.values.excerpt import Span

KEY_VARIABLE = "OPENAI_API_KEY"

_REPLY_TOKENS = 1024  # most of them are for a model that thinks aloud
# After this many failures in a row, rows fail at once for a while. Each would otherwise wait out its retries.
_PATIENCE, _PAUSE_SECONDS = 8, 30
# The client would tell the server about this machine.
_UNSENT = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version")


class Llm:
    def __init__(self, settings: LlmSettings, concurrency: int) -> None:
        """No more than `concurrency` requests are under way, however many threads ask."""
        self._model, self._pool = str(settings.llm_model), ThreadPoolExecutor(concurrency, "spanmill-llm")
        unsent: dict[str, Any] = {f"X-Stainless-{name}": openai.Omit() for name in _UNSENT}
        self._client = openai.OpenAI(
            base_url=settings.llm_url,
            api_key=os.environ.get(KEY_VARIABLE) or "none",
            timeout=settings.llm_timeout,
            default_headers=unsent,
            # Users' text goes to the address that they gave, and to no other.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self._failures, self._paused_until, self._last_cause = 0, 0.0, ""

    def ask(self, inquiries: Iterable[Inquiry], pick: Callable[[Inquiry], list[Span]]) -> list[Row]:
        """A REPLY for each. A server's failure is an outcome, and never raises."""
        futures = [self._pool.submit(partial(self._ask, inquiry, pick(inquiry))) for inquiry in inquiries]
        return [future.result() for future in futures]

    def _ask(self, inquiry: Inquiry, passages: list[Span]) -> Row:
        started = time.monotonic()
        reply = {"model": self._model, "prompt_tokens": 0, "completion_tokens": 0, "latency_ms": 0.0}
        if started < self._paused_until:
            return reply | {"outcome": FAILED, "cause": self._last_cause}
        try:
            completion = self._client.chat.completions.create(
                model=self._model,
                messages=prompt.messages(inquiry, passages),  # type: ignore[arg-type]
                temperature=0,
                max_tokens=_REPLY_TOKENS,
            )
            content = str(completion.choices[0].message.content or "")
            for name in ("prompt_tokens", "completion_tokens"):
                reply[name] = int(getattr(completion.usage, name, None) or 0)
        # The client checks nothing of a reply's shape. No error's message is kept, since it may quote a row.
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            return reply | {"outcome": FAILED, "cause": self._note_failure(error)}
        self._failures, reply["latency_ms"] = 0, 1000 * (time.monotonic() - started)
        return reply | prompt.understood(content, inquiry, passages)

    def _note_failure(self, error: Exception) -> str:
        status = getattr(error, "status_code", None)
        cause = (
            type(error).__name__
            if isinstance(error, openai.OpenAIError)
            else "its reply is not a chat completion"
        )
        self._last_cause = f"{cause} ({status})" if status else cause
        if status not in (400, 413, 422):  # which may be this row's fault alone
            self._failures += 1
            if self._failures >= _PATIENCE:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
        return self._last_cause
