"""Pictures of documents' pages, from the files in INPUT."""

import hashlib
import threading
from functools import lru_cache

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs import limits
from spanmill.jobs.inputs.documents.child_process import ChildEndedError, ChildProcess
from spanmill.jobs.inputs.documents.pages.drawing import draw_page
from spanmill.jobs.inputs.files import fixed_root
from spanmill.jobs.runtime.failures import one_line_errors
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location, Store
from spanmill.service.review.sample import Pages

_SECONDS = 10  # for a page


class Pictures:
    def __init__(self, session: JobSession, location: Location) -> None:
        """`location` is INPUT, or where its files are now."""
        self._session, self._location = session, location
        self._child, self._lock = ChildProcess(_SECONDS, limits.MAX_MEMORY_BYTES), threading.Lock()
        self._store: Store | None = None
        self._content = lru_cache(2)(self._read)
        self.of_page = lru_cache(48)(self._draw)

    def close(self) -> None:
        self._child.close()

    def _draw(self, pages: Pages, number: int) -> bytes:
        with self._lock:
            try:
                return self._child.call(
                    draw_page, self._content(pages), pages.path.rpartition(".")[2], number
                )
            except ChildEndedError as error:
                why = f"took over {_SECONDS} s to draw" if error.timed_out else "could not be drawn"
                raise SpanmillError(f"page {number + 1} {why}") from None

    def _read(self, pages: Pages) -> bytes:
        """Only the very file that was answered will do, since the boxes are its words'."""
        with one_line_errors():
            store = self._store = self._store or self._session.store(self._location)
            root = fixed_root(store)
            is_one_file = store.exists(root) and not store.entry(root).folder
            path = root if is_one_file else f"{root}/{pages.path}"
            if not store.exists(path):
                raise SpanmillError("its file has moved, and --documents says where to")
            content = store.read(path, size=limits.MAX_FILE_BYTES)
        if hashlib.sha256(content).hexdigest() not in pages.hashes:
            raise SpanmillError("its file has changed since it was answered")
        return content
