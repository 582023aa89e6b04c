"""What every request passes before the application sees it: who may ask, and how much."""

import hmac
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanmill.configs.addresses import is_loopback
from spanmill.reader.causes import describe
from spanmill.service.shapes import RefusalError
from spanmill.service.uploads import Uploads

log = logging.getLogger("spanmill")


def refusal_response(refusal: RefusalError) -> JSONResponse:
    return JSONResponse({"error": str(refusal)}, refusal.status, refusal.headers)


@dataclass(frozen=True)
class Access:
    token: str | None
    private: tuple[str, ...]  # how the paths start that need it; the rest say nothing of anyone's data
    posted: str  # how those start that take a body

    def check(self, scope: Scope, headers: Headers) -> None:
        if self.token is None:
            # A web page can reach loopback by pointing its own host name at it.
            if not is_loopback(_host_name(headers.get("host", "localhost"))):
                raise RefusalError(403, "without SPANMILL_TOKEN, only requests to localhost are answered")
        elif scope["path"].startswith(self.private):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if not (
                hmac.compare_digest(given.encode("latin-1"), self.token.encode())
                and scheme.lower() == "bearer"
            ):
                raise RefusalError(
                    401, "send the token as Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"}
                )
        # A browser sends JSON for another site's page only if the server agrees to it first.
        is_json = headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"
        if scope["method"] == "POST" and scope["path"].startswith(self.posted) and not is_json:
            raise RefusalError(415, "send JSON, with Content-Type: application/json")


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    access: Access
    uploads: Uploads
    verbose: bool
    count: Callable[[str, int, float], None] | None = (
        None  # is given each response's path, status and seconds
    )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, handed_over = time.perf_counter(), 0, False

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        async def whole_body() -> Message:
            """Once. After that the application is listening for the caller to hang up."""
            nonlocal handed_over
            if handed_over:
                return await receive()
            handed_over = True
            return {"type": "http.request", "body": body}

        try:
            self.access.check(scope, headers := Headers(scope=scope))
            async with self.uploads.body(receive, int(headers.get("content-length", 0))) as body:
                if body is not None:
                    await self.app(scope, whole_body, noting)
        except RefusalError as refusal:
            await refusal_response(refusal)(scope, receive, noting)
        except Exception as error:  # the server would log a traceback, which can quote a request
            log.error("a request failed: %s", cause := describe(error, self.verbose))
            if not status:
                await refusal_response(RefusalError(500, f"internal error ({cause})"))(scope, receive, noting)
        if self.count and status:
            self.count(scope["path"], status, time.perf_counter() - started)
        return None


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None
