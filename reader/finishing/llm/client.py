"""Asking an OpenAI-compatible server about one row."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import openai
from openai.types.chat import ChatCompletion

from spanmill.configs import LlmSettings
from spanmill.configs.addresses import is_loopback
from spanmill.reader.finishing.llm import prompt
from spanmill.reader.finishing.llm.replies import TOKENS, Reply
from spanmill.reader.schema import FAILED

KEY_VARIABLE, OPENAI_KEY_VARIABLE = "SPANMILL_LLM_KEY", "OPENAI_API_KEY"

# After this many failures in a row, rows fail at once for a while. Each would otherwise wait out its retries.
_PATIENCE, _PAUSE_SECONDS = 8, 30
# The library would tell the server about this machine.
_UNSENT = [
    f"X-Stainless-{name}" for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version")
]
_OPENAI_ACCOUNT = ["OpenAI-Organization", "OpenAI-Project"]  # which it takes from the environment


def is_openai(url: str) -> bool:
    address = urlsplit(url)
    return address.scheme == "https" and f".{address.hostname}".endswith(".api.openai.com")


class Client:
    def __init__(self, settings: LlmSettings) -> None:
        url, self._model = str(settings.llm_url), str(settings.llm_model)
        key = os.environ.get(KEY_VARIABLE) or (is_openai(url) and os.environ.get(OPENAI_KEY_VARIABLE))
        unsent = _UNSENT if is_openai(url) else _UNSENT + _OPENAI_ACCOUNT
        host = urlsplit(url).hostname
        direct = {"http://": None, "https://": None, "all://": None}  # in place of the environment's proxies
        self._client = openai.OpenAI(
            base_url=url,
            api_key=key or "none",
            timeout=settings.llm_timeout,
            default_headers=dict.fromkeys(unsent, openai.Omit()),  # type: ignore[arg-type]
            # Users' text goes to the address that they gave, and to no other.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                mounts=direct if is_loopback(host) or host in ("0.0.0.0", "::") else {},
            ),
        )
        self._sampling: dict[str, Any] = {"temperature": 0}
        self._failures, self._paused_until, self._last_cause = 0, 0.0, ""

    def ask(self, inquiry: prompt.Inquiry) -> Reply:
        """A server's failure is an outcome, and never raises."""
        started = time.monotonic()
        if started < self._paused_until:
            return Reply(FAILED, self._model, cause=self._last_cause)
        try:
            completion = self._complete(inquiry)
            choice = completion.choices[0]
            content = str(choice.message.content or "")
            spent: dict[str, Any] = {name: int(getattr(completion.usage, name, None) or 0) for name in TOKENS}
        # The library checks nothing of a reply's shape. No error's message is kept, since it may quote a row.
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            return Reply(FAILED, self._model, cause=self._note_failure(error))
        self._failures = 0
        if choice.finish_reason == "length":
            reply = Reply(FAILED, cause="its reply was cut off by the server's token limit")
        else:
            reply = prompt.understood(content, inquiry)
        return replace(reply, model=self._model, latency_ms=1000 * (time.monotonic() - started), **spent)

    def _complete(self, inquiry: prompt.Inquiry) -> ChatCompletion:
        """It sets no limit on tokens: servers differ in its name, and a reasoning model needs thousands."""
        create: Callable[..., ChatCompletion] = partial(
            self._client.chat.completions.create, model=self._model, messages=prompt.messages(inquiry)
        )
        try:
            return create(**self._sampling)
        except openai.BadRequestError as error:
            if "temperature" not in error.message:
                raise
        self._sampling = {}  # reasoning models take only their own
        return create()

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
