"""`spanmill serve`: listening, loading, following the settings file, and stopping."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from spanmill.configs import ServiceSettings, Settings, SpanmillError, load_settings
from spanmill.configs.addresses import is_loopback
from spanmill.reader.causes import reporting_bugs
from spanmill.reader.live_settings import LiveSettings, Setup
from spanmill.reader.request import Request
from spanmill.service.app import State, build_app
from spanmill.service.deployment import Deployment
from spanmill.service.threads import in_temporary_thread

TOKEN_VARIABLE = "SPANMILL_TOKEN"

_POLL_SECONDS = 0.5
_SWITCH_SECONDS = 0.0005  # a thread that cleans a long text would otherwise keep the others 5 ms at each step
_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 620  # longer than load balancers keep an idle connection, so that they close it first
_SHUTDOWN_SECONDS = 300  # for what was accepted

log = logging.getLogger("spanmill")


class _Server(uvicorn.Server):
    def __init__(self, state: State, token: str | None) -> None:
        # No access log: a query string may hold text, and /metrics has the counts.
        config = uvicorn.Config(
            build_app(state, token),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        super().__init__(config)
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
    settings, token = load_settings(**given), os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not (token or is_loopback(settings.host)):
        raise SpanmillError(
            f"anyone who can reach {settings.host} could use the service: set {TOKEN_VARIABLE}"
        )
    request, state, errors = Request.load(settings), State(settings), list[Exception]()
    server = _Server(state, token)

    def follow_settings() -> None:
        try:
            _follow(given, request, state, server)
        except Exception as error:
            errors.append(error)
            server.should_exit = True

    with _listening(settings) as listener, _process_set_for_serving():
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


def _listening(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise SpanmillError(
            f"cannot listen on {settings.host} ({error.strerror}): check --host and --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info("listening on http://%s:%d, with its OpenAPI page at /docs", host, listener.getsockname()[1])
    return listener


@contextmanager
def _process_set_for_serving() -> Iterator[None]:
    """uvicorn stops gently at a signal, and then raises it again for whoever handled it before."""
    is_main, interval = threading.current_thread() is threading.main_thread(), sys.getswitchinterval()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, lambda *_: None) for number in signals}
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        for number, handler in handlers.items():
            signal.signal(number, handler)
