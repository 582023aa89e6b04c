"""Receiving requests' bodies within bounds of memory and time, so that a stalled one costs others nothing."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import takewhile

from starlette.types import Receive

from spanmill.service.shapes import RefusalError

_BODIES_IN_HAND = 16  # of the largest size, which bounds the memory that requests hold
_IDLE_SECONDS = 10  # without a byte
_LONGEST_SECONDS = 300  # for a whole body, however it trickles
_PARTING_SECONDS = 2  # that bodies have left once the port has closed


class _Upload:
    def __init__(self, deadline: asyncio.Timeout) -> None:
        self.body, self.deadline = bytearray(), deadline
        self.started = self.last_byte = asyncio.get_running_loop().time()
        self.dropped = False


class Uploads:
    def __init__(self, max_body_bytes: int) -> None:
        self._most, self._room = max_body_bytes, _BODIES_IN_HAND * max(max_body_bytes, 1 << 20)
        self._coming: list[_Upload] = []  # the oldest first
        self._last_moment = float("inf")

    @asynccontextmanager
    async def body(self, receive: Receive, declared: int) -> AsyncIterator[bytes | None]:
        """None if the caller hung up. The body counts as in hand until the block ends."""
        self._check(declared, declared, None)
        upload = _Upload(asyncio.timeout(None))
        try:
            yield bytes(upload.body) if await self._receive(receive, upload) else None
        finally:
            self._room += len(upload.body)

    def wind_down(self, seconds: float) -> None:
        """The port closes in so many seconds."""
        self._last_moment = asyncio.get_running_loop().time() + seconds + _PARTING_SECONDS
        for upload in self._coming:
            self._renew(upload)

    async def _receive(self, receive: Receive, upload: _Upload) -> bool:
        """A body that is sent in chunks has not said how long it is."""
        try:
            async with upload.deadline:
                self._coming.append(upload)
                self._renew(upload)
                while (message := await receive())["type"] == "http.request":
                    if upload.dropped:
                        raise TimeoutError
                    self._check(len(upload.body) + len(message["body"]), len(message["body"]), upload)
                    upload.body += message["body"]
                    self._room -= len(message["body"])
                    if not message.get("more_body"):
                        return True
                    upload.last_byte = asyncio.get_running_loop().time()
                    self._renew(upload)
                return False
        except TimeoutError:
            raise RefusalError(
                408, "the body came too slowly: send it again", {"Connection": "close"}
            ) from None
        finally:
            self._coming.remove(upload)

    def _renew(self, upload: _Upload) -> None:
        if not upload.deadline.expired():
            limits = upload.last_byte + _IDLE_SECONDS, upload.started + _LONGEST_SECONDS, self._last_moment
            upload.deadline.reschedule(0 if upload.dropped else min(limits))

    def _check(self, size: int, more: int, own: _Upload | None) -> None:
        if size > self._most:
            raise RefusalError(413, f"the body is larger than max_body_bytes ({self._most:,})")
        # When room is short, the bodies that have been coming for longest give way to a later one.
        for upload in takewhile(lambda each: each is not own, self._coming):
            if more > self._room:
                self._room += len(upload.body)
                upload.body, upload.dropped = bytearray(), True
                self._renew(upload)
        if more > self._room:
            raise RefusalError(429, "too much text is waiting: try again later", {"Retry-After": "5"})
