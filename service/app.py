"""The routes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice, repeat
from typing import Any

import pyarrow as pa
from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from spanmill.configs import Settings, SpanmillError
from spanmill.reader.finishing.finish import finish_all
from spanmill.reader.finishing.llm.asking import Llm
from spanmill.reader.result import results_of
from spanmill.reader.rows import groups_of
from spanmill.service.batching import Batcher
from spanmill.service.deployment import Asked, Deployment
from spanmill.service.guard import Access, Guard, refusal_response
from spanmill.service.listening import NO_TELEMETRY
from spanmill.service.metrics import Metrics
from spanmill.service.shapes import Answers, Ask, Health, Problem, RefusalError
from spanmill.service.uploads import Uploads

ANSWER = "/answer"

_REFUSALS = {
    400: "The body cannot be parsed.",
    401: "The token is missing or wrong.",
    403: "There is no token, and the Host is not localhost.",
    408: "The body stopped coming.",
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
    in_doubt: bool = False  # a model has raised, and has not answered the built-in text since
    stopping: bool = False

    def __post_init__(self) -> None:
        self.batcher = Batcher(self.settings.max_queue, self.metrics)
        self.uploads = Uploads(self.settings.max_body_bytes)
        self.metrics.ready.set_function(lambda: self.is_ready)

    @property
    def is_ready(self) -> bool:
        return self.deployment is not None and not (self.in_doubt or self.stopping)


def build_app(state: State, token: str | None) -> ASGIApp:
    # This one serves the OpenAPI page's scripts itself, so that the page fetches nothing from elsewhere.
    app = FastAPIOffline(
        title="spanmill",
        version=version("spanmill"),
        redoc_url=None,
        telemetry=NO_TELEMETRY,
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
        """200 once the models have warmed up, and until one stops working or the service is told to stop."""
        labels = [model.label for model in state.deployment.models] if state.deployment else []
        return JSONResponse({"ready": state.is_ready, "models": labels}, 200 if state.is_ready else 503)

    @app.get(
        "/metrics", response_class=PlainTextResponse, responses=refusals(401, 403), openapi_extra=private
    )
    async def metrics() -> Response:
        """For Prometheus."""
        page = state.metrics.page(state.deployment.models if state.deployment else [])
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    app.add_exception_handler(RequestValidationError, _explain)
    app.add_exception_handler(HTTPException, _explain)
    app.add_exception_handler(RefusalError, _explain)
    if token:
        app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}

    def count(path: str, status: int, seconds: float) -> None:
        if path == ANSWER:
            state.metrics.requests.labels(status).inc()
            if status == 200:
                state.metrics.seconds.observe(seconds)

    return Guard(
        app, Access(token, (ANSWER, "/metrics"), ANSWER), state.uploads, state.settings.verbose, count
    )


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
    asked, llm = list(map(deployment.asked, asks)), deployment.llm
    try:
        results = await asyncio.wrap_future(state.batcher.submit(asked))
    except SpanmillError as error:
        state.in_doubt = True
        raise RefusalError(500, str(error)) from None
    if any(map(_is_slow_to_finish, asked, results, repeat(llm))):  # it would hold up every other request
        answers = await run_in_threadpool(_finished, asked, results, llm)
    else:
        answers = _finished(asked, results, llm)
    for own in answers:
        for row in own:
            state.metrics.rows.labels(row["status"], row["model"]).inc()
    return [
        dict(zip(each.names, own, strict=True)) if each.names else own[0]
        for each, own in zip(asked, answers, strict=True)
    ]


def _is_slow_to_finish(asked: Asked, results: pa.Table, llm: Llm | None) -> bool:
    if any(row.request.type != "text" for row in asked.rows):
        return True
    return llm is not None and any(map(llm.wants, asked.rows, results_of(results)))


def _finished(
    asked: Sequence[Asked], results: Sequence[pa.Table], llm: Llm | None
) -> list[list[dict[str, Any]]]:
    """Those of one model are finished together, so that the LLM gets several at once."""
    answers: dict[int, list[dict[str, Any]]] = {}
    for group in groups_of((each.model, each.typed) for each in asked):
        rows, first = [row for at in group for row in asked[at].rows], asked[group[0]]
        stored = pa.concat_tables(results[at] for at in group)
        done = iter(finish_all(rows, stored, first.typed, first.model, llm).to_pylist())
        answers |= {at: list(islice(done, len(asked[at].rows))) for at in group}
    return [answers[at] for at in range(len(asked))]
