"""How both servers listen: the one for answers, and the one for the review page."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from spanmill.configs import ServiceSettings, SpanmillError
from spanmill.configs.addresses import is_loopback

TOKEN_VARIABLE = "SPANMILL_TOKEN"
# Where an agent has set up OpenTelemetry, FastAPI would hand it errors that quote requests.
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)

_SWITCH_SECONDS = 0.0005  # a thread that cleans a long text would otherwise keep the others 5 ms at each step
_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 620  # longer than load balancers keep an idle connection, so that they close it first


def token_for(host: str) -> str | None:
    """Only loopback may do without one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not (token or is_loopback(host)):
        raise SpanmillError(f"anyone who can reach {host} could use the service: set {TOKEN_VARIABLE}")
    return token


def listening(settings: ServiceSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise SpanmillError(
            f"cannot listen on {settings.host} ({error.strerror}): check --host and --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def address_of(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def server_config(app: ASGIApp, shutdown_seconds: int) -> uvicorn.Config:
    """No access log: a query string may hold text."""
    return uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=shutdown_seconds,
    )


@contextmanager
def process_set_for_serving() -> Iterator[None]:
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
