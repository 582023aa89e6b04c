"""The routes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from spanmill.configs import Settings, SpanmillError
from spanmill.reader.finishing.llm.replies import is_unsure
from spanmill.reader.rows import groups_of
from spanmill.reader.schema import Row
from spanmill.reader.tables.found import Found
from spanmill.service.batching import Batcher
from spanmill.service.deployment import SHORT, Deployment, Pair
from spanmill.service.guard import ANSWER, Guard, refusal_response
from spanmill.service.metrics import Metrics
from spanmill.service.shapes import Answers, Ask, Health, Problem, RefusalError

_REFUSALS = {
    400: "The body cannot be parsed.",
    401: "The token is missing or wrong.",
    403: "There is no token, and the Host is not localhost.",
    413: "The body is too large, or has more rows than the queue holds.",
    415: "The body is not declared as JSON.",
    422: "The body is not JSON of this shape, or a setting in it is wrong.",
    429: "The queue is full. Retry-After says when to try again.",
    500: "The model has stopped working.",
    503: "The model is still warming up.",
}


@dataclass
class State:
    settings: Settings  # as they were at the start, which is when the service's own ones count
    metrics: Metrics = field(default_factory=Metrics)
    deployment: Deployment | None = None  # None until it has warmed up

    def __post_init__(self) -> None:
        self.batcher = Batcher(self.settings.max_queue, self.metrics)
        self.metrics.ready.set_function(lambda: self.deployment is not None)


def build_app(state: State, token: str | None) -> ASGIApp:
    # This one serves the OpenAPI page's scripts itself, so that the page fetches nothing from elsewhere.
    app = FastAPIOffline(
        title="spanmill",
        version=version("spanmill"),
        redoc_url=None,
        # Where an agent has set up OpenTelemetry, FastAPI would hand it errors that quote requests.
        telemetry=dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False),
        swagger_ui_parameters={"validatorUrl": None},
    )
    private: dict[str, Any] = {"security": [{"token": []}]} if token else {}

    def refusals(*codes: int) -> dict[int | str, dict[str, Any]]:
        return {code: {"model": Problem, "description": _REFUSALS[code]} for code in codes}

    @app.post(
        ANSWER, response_model=Answers | list[Answers], responses=refusals(*_REFUSALS), openapi_extra=private
    )
    async def answer(body: Ask | list[Ask]) -> Response:
        """One question, or a list of them. The response has the same shape."""
        answers = await _answer(state, body if isinstance(body, list) else [body])
        return JSONResponse(answers if isinstance(body, list) else answers[0])

    @app.get("/health", response_model=Health, responses={503: {"model": Health}} | refusals(403))
    async def health() -> Response:
        """200 once the models have warmed up."""
        sources = state.deployment.sources if state.deployment else []
        return JSONResponse(
            {"ready": bool(sources), "models": [each.label for each in sources]}, 200 if sources else 503
        )

    @app.get(
        "/metrics", response_class=PlainTextResponse, responses=refusals(401, 403), openapi_extra=private
    )
    async def metrics() -> Response:
        """For Prometheus."""
        page = state.metrics.page(state.deployment.sources if state.deployment else [])
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    app.add_exception_handler(RequestValidationError, _explain)
    app.add_exception_handler(HTTPException, _explain)
    app.add_exception_handler(RefusalError, _explain)
    if token:
        app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return Guard(app, state.settings, token, state.metrics)


async def _explain(_: Request, error: Exception) -> Response:
    """In one shape, and without the echo of the request that FastAPI would add."""
    if isinstance(error, RequestValidationError):
        problem = max(
            error.errors(), key=lambda each: len(each["loc"])
        )  # the deepest is about the shape meant
        place = [
            str(part) for part in problem["loc"][2:4] if isinstance(part, int) or part in Ask.model_fields
        ]
        error = RefusalError(422, f"{'.'.join(place) or 'body'}: {problem['msg']}")
    elif isinstance(error, HTTPException):
        error = RefusalError(error.status_code, error.detail, dict(error.headers or {}))
    assert isinstance(error, RefusalError)
    return refusal_response(error)


async def _answer(state: State, asks: Sequence[Ask]) -> list[Any]:
    if (deployment := state.deployment) is None:
        raise RefusalError(503, _REFUSALS[503], {"Retry-After": "2"})
    grouped = [deployment.pairs(ask) for ask in asks]
    pairs = [pair for own in grouped for pair in own]
    try:
        found = await asyncio.wrap_future(state.batcher.submit(pairs))
    except SpanmillError as error:
        raise RefusalError(500, str(error)) from None
    # An LLM or a parser would hold up every other request if it ran on this thread.
    settings = deployment.setup.settings
    if any(
        each.request.type != "text" or (settings.llm_url and is_unsure(each.row, "text", settings.llm_below))
        for each in found
    ):
        rows = await run_in_threadpool(_finished, pairs, found)
    else:
        rows = _finished(pairs, found)
    for row in rows:
        state.metrics.rows.labels(row["status"], row["model"]).inc()
    remaining = iter(rows)
    return [
        next(remaining)
        if own[0].name is None
        else dict(zip((pair.name for pair in own), islice(remaining, len(own)), strict=True))
        for own in grouped
    ]


def _finished(pairs: Sequence[Pair], found: Sequence[Found]) -> list[Row]:
    rows: dict[int, Row] = {}
    for group in groups_of(id(pair.readers) for pair in pairs):
        rows.update(
            zip(group, pairs[group[0]].readers[SHORT].finish([found[at] for at in group]), strict=True)
        )
    return [{name: rows[at][name] for name in pair.fields} for at, pair in enumerate(pairs)]
