"""`spanmill serve`: listening, loading, following the settings file, and stopping."""

import gc
import logging
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from spanmill.configs import ServiceSettings, SpanmillError, load_settings
from spanmill.reader.causes import reporting_bugs
from spanmill.reader.live_settings import LiveSettings, Setup
from spanmill.reader.request import Request
from spanmill.service.app import State, build_app
from spanmill.service.deployment import Deployment
from spanmill.service.listening import (
    address_of,
    listening,
    process_set_for_serving,
    server_config,
    token_for,
)
from spanmill.service.threads import in_temporary_thread

_POLL_SECONDS = 0.5
_SHUTDOWN_SECONDS = 300  # for what was accepted

log = logging.getLogger("spanmill")


class _Server(uvicorn.Server):
    def __init__(self, state: State, token: str | None) -> None:
        super().__init__(server_config(build_app(state, token), _SHUTDOWN_SECONDS))
        self._state = state

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """After SIGTERM it goes on answering until a load balancer has noticed. A second signal ends it."""
        if sig == signal.SIGTERM and self._state.is_ready:
            self.config.timeout_lame_duck = self._state.settings.drain_seconds
        self.force_exit, self._state.stopping = self.should_exit, True
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._state.uploads.wind_down(self.config.timeout_lame_duck)
        await super().shutdown(sockets)


def serve(**given: Any) -> None:
    """What `spanmill serve` does, until SIGTERM or Ctrl-C. Keywords are settings."""
    settings = load_settings(**given)
    token = token_for(settings.host)
    request, state, errors = Request.load(settings), State(settings), list[Exception]()
    server = _Server(state, token)

    def follow_settings() -> None:
        try:
            _follow(given, request, state, server)
        except Exception as error:
            errors.append(error)
            server.should_exit = True

    with listening(settings) as listener, process_set_for_serving():
        log.info("listening on %s, with its OpenAPI page at /docs", address_of(settings.host, listener))
        threading.Thread(target=follow_settings, name="spanmill-settings", daemon=True).start()
        server.run([listener])
        if not server.force_exit:
            state.batcher.close()
    if errors:
        raise errors[0]


def _follow(given: dict[str, Any], request: Request, state: State, server: uvicorn.Server) -> None:
    def deploy(setup: Setup) -> None:
        if ServiceSettings.of(setup.settings) != ServiceSettings.of(state.settings):
            raise SpanmillError(f"{', '.join(ServiceSettings.model_fields)} change only with a restart")
        with reporting_bugs(setup.settings.verbose):
            state.deployment = in_temporary_thread(lambda: Deployment(setup, state.deployment))

    live = LiveSettings(given, state.settings, request)
    deploy(live.current)
    log.info("ready, with %s", ", ".join(model.label for model in live.current.models))
    retired = False
    while not server.should_exit:
        time.sleep(_POLL_SECONDS)
        if retired:  # its last requests have ended by now, as a rule
            gc.collect()
        if state.in_doubt and state.deployment:
            with suppress(SpanmillError):
                in_temporary_thread(state.deployment.check_models)
                state.in_doubt = False
        before = live.current
        if not any(map(_is_being_written, (given.get("config"), before.settings.guide))):
            live.refresh(deploy)
        retired = live.current is not before
        state.metrics.rejected_settings.set(live.rejections)


def _is_being_written(path: str | None) -> bool:
    """Half a settings file is often a valid one."""
    with suppress(OSError):
        return bool(path) and abs(time.time() - Path(str(path)).stat().st_mtime) < _POLL_SECONDS
    return False
