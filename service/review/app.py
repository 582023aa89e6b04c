"""The routes of the review page."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanmill.configs import SpanmillError
from spanmill.service.guard import Access, Guard, refusal_response
from spanmill.service.listening import NO_TELEMETRY
from spanmill.service.review import shapes
from spanmill.service.review.decisions import DecisionLog
from spanmill.service.review.figures import question_figures
from spanmill.service.review.learning import Learning
from spanmill.service.review.places import places_in
from spanmill.service.review.sample import Mode, Pages, SampledDocument
from spanmill.service.review.views import cell_view, document_view
from spanmill.service.review.worklist import Worklist
from spanmill.service.shapes import RefusalError
from spanmill.service.uploads import Uploads

_API = "/api"
_MOST_BODY_BYTES = 1 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # no document stays on the reviewer's disk
}


@dataclass(frozen=True)
class Desk:
    """All that the page works with."""

    worklist: Worklist
    decisions: DecisionLog
    learning: Learning
    picture: Callable[
        [Pages, int], bytes
    ]  # of a page, from 0, as JPEG; a SpanmillError says why there is none
    guide: str | None


def build_app(desk: Desk, token: str | None, verbose: bool) -> ASGIApp:
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    app.include_router(_routes(desk), prefix=_API, dependencies=[Depends(_refuse_other_sites)])
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    for kind in (RequestValidationError, RefusalError, SpanmillError):
        app.add_exception_handler(kind, _explain)
    return _with_headers(Guard(app, Access(token, (f"{_API}/",), _API), Uploads(_MOST_BODY_BYTES), verbose))


def _routes(desk: Desk) -> APIRouter:
    """None of them is async, so each runs in a thread, and a slow store holds up no other."""
    routes, worklist = APIRouter(), desk.worklist

    def find(id: str) -> SampledDocument:
        if not (document := worklist.by_id.get(id)):
            raise RefusalError(404, "that document is not in the sample")
        return document

    def check_part(id: str, number: int) -> int:
        if not 0 <= number < len(places_in(find(id)).edges) - 1:
            raise RefusalError(404, "the document has no such part")
        return number

    @routes.post("/next")
    def next_document(leaving: shapes.Leaving) -> shapes.DocumentView | None:
        found = worklist.take_next(leaving)
        return document_view(*found) if found else None

    @routes.post("/status")
    def status(visit: shapes.Visit) -> shapes.Status:
        worklist.visit(visit)
        return _status(desk, visit)

    @routes.get("/documents/{id}")
    def whole(document: Annotated[SampledDocument, Depends(find)]) -> shapes.DocumentView:
        return document_view(document)

    @routes.get("/documents/{id}/parts/{number}")
    def part(id: str, number: Annotated[int, Depends(check_part)]) -> shapes.PartView:
        return places_in(find(id)).part(number)

    @routes.get("/documents/{id}/pictures/{number}")
    def picture(id: str, number: Annotated[int, Depends(check_part)]) -> Response:
        if not (pages := find(id).pages):
            raise RefusalError(404, "the document has no pages")
        return Response(desk.picture(pages, number), media_type="image/jpeg")

    @routes.post("/documents/{id}/search")
    def search(id: str, given: shapes.Search) -> shapes.Found:
        return places_in(find(id)).search(given.words)

    @routes.post("/documents/{id}/decisions")
    def decide(id: str, given: shapes.Decisions) -> shapes.Stored:
        document = find(id)
        reviews = desk.decisions.decide(document, given)
        if not document.open_cells("unsure"):
            desk.learning.fit_again()
        cells = {each.cell: cell_view(document, document.cells[each.cell]) for each in given.decisions}
        return shapes.Stored(reviews=reviews, cells=cells)

    @routes.post("/undo", status_code=204)
    def undo(given: shapes.Undoing) -> None:
        desk.decisions.undo(given)
        desk.learning.fit_again()

    return routes


def _status(desk: Desk, visit: shapes.Visit) -> shapes.Status:
    worklist, learning = desk.worklist, desk.learning
    documents, shown = worklist.documents, worklist.by_id.get(visit.document or "")
    upcoming = next((document for document, _ in worklist.in_order(visit.mode)), None)
    return shapes.Status(
        reviewer=desk.decisions.reviewer,
        guide=desk.guide,
        done=sum(document.is_begun and not document.open_cells(visit.mode) for document in documents),
        left=len(worklist.waiting(visit.mode)),
        is_drawing=worklist.is_drawing,
        is_learning=learning.is_behind,
        is_reading=learning.is_reading,
        taught_from=learning.taught_from,
        problem=worklist.problem or (learning.problem and f"Nothing is being learned: {learning.problem}"),
        questions=question_figures(documents, worklist.came_at_random, learning.fitted.advice),
        version=shown.version if shown else None,
        upcoming=(upcoming.id, _first_page(upcoming, visit.mode)) if upcoming and upcoming.pages else None,
    )


def _first_page(document: SampledDocument, mode: Mode) -> int:
    """The one that it will open at."""
    answers = (each for cell in document.open_cells(mode)[:1] for each in cell.suggestion.result.answers)
    return next((places_in(document).part_of(each.start) for each in answers), 0)


def _refuse_other_sites(request: Request) -> None:
    """A browser says where a request comes from: in so many words, or else by its origin."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    is_ours = origin is None or urlsplit(origin).netloc == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else is_ours):
        raise RefusalError(403, "only the review page itself may ask")


async def _explain(_: Request, error: Exception) -> Response:
    """Without the echo of the request that FastAPI would add."""
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        error = RefusalError(422, f"{problem['loc'][-1]}: {problem['msg']}")
    return refusal_response(error if isinstance(error, RefusalError) else RefusalError(503, str(error)))


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def adding(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, adding)

    return wrapped
