"""A lock that its holder releases while it waits for a batch, so that another thread can queue its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ModelLock:
    """Only its holder uses the model, so a backend and its stats need no locks of their own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: int | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        self._acquire()
        try:
            yield
        finally:
            self._release()

    @contextmanager
    def released(self) -> Iterator[None]:
        """If this thread holds it, others may have it meanwhile."""
        if self._holder != threading.get_ident():
            yield
            return
        self._release()
        try:
            yield
        finally:
            self._acquire()

    def _acquire(self) -> None:
        self._lock.acquire()
        self._holder = threading.get_ident()

    def _release(self) -> None:
        self._holder = None
        self._lock.release()
