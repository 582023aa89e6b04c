"""Serving the review page until it is stopped."""

import logging
import socket

import uvicorn

from spanmill.configs import Settings, SpanmillError
from spanmill.service.listening import address_of, process_set_for_serving, server_config
from spanmill.service.review.app import Desk, build_app
from spanmill.service.review.views import document_view

_SHUTDOWN_SECONDS = 30  # for decisions that are being stored

log = logging.getLogger("spanmill")


def serve_page(desk: Desk, listener: socket.socket, settings: Settings, token: str | None) -> None:
    server = uvicorn.Server(server_config(build_app(desk, token, settings.verbose), _SHUTDOWN_SECONDS))
    desk.learning.start()
    # The parsers of dates and numbers take a while to load.
    document_view(desk.worklist.documents[0])
    query = "?unsure" if desk.worklist.mode == "unsure" else ""
    log.info("review at %s/%s and stop with Ctrl-C", address_of(settings.host, listener), query)
    with process_set_for_serving():
        server.run([listener])
    log.info("every decision is stored")
    if not desk.guide:
        desk.learning.stop()
        return
    desk.learning.finish()
    if desk.learning.problem:
        raise SpanmillError(f"{desk.guide} lacks the last decisions: {desk.learning.problem}")
