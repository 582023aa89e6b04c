"""One run at a time on an OUTPUT. A lock is a file that its run keeps rewriting."""

import json
import random
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import psutil
from py4j.protocol import Py4JError
from pydantic import BaseModel, PositiveInt

from spanmill.configs import SpanmillError
from spanmill.jobs.runtime.store import Store

BEAT_SECONDS = 5.0
_MISSED_BEATS = 12
_ATTEMPTS = 3


class _Owner(BaseModel):
    machine: list[Any]
    pid: PositiveInt
    started: int


def _machine() -> list[Any]:
    """The first process tells apart containers that share a host name."""
    return [socket.gethostname(), _started(psutil.Process(min(psutil.pids())))]


def _started(process: psutil.Process) -> int:
    return round(process.create_time() - psutil.boot_time())  # since boot, which no clock change moves


class OutputLock:
    def __init__(self, store: Store, folder: str, run_id: str) -> None:
        self._store, self._folder, self._path = store, folder, f"{folder}/{run_id}.json"
        process = psutil.Process()
        self._owner = _Owner(machine=_machine(), pid=process.pid, started=_started(process))
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def take(self) -> None:
        """Announce, then look: of two runs that start together, at least one sees the other."""
        for _ in range(_ATTEMPTS):
            if any(self._alive(path) for path in self._others()):
                break
            self._write()
            if not self._others():
                self._heart.start()
                return
            self._store.delete(self._path)
            time.sleep(random.uniform(0.1, 1))
        raise SpanmillError(
            f"another run is writing to {self._store.root}: wait for it, or use another OUTPUT"
        )

    def check(self) -> None:
        if not self._store.exists(self._path):
            raise SpanmillError(f"this run stalled, and another took over {self._store.root}")

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        self._store.delete(self._path)

    def _others(self) -> list[str]:
        return [entry.path for entry in self._store.children(self._folder) if entry.path != self._path]

    def _write(self) -> None:
        self._store.overwrite(
            self._path, json.dumps(self._owner.model_dump() | {"beat": time.time()}).encode()
        )

    def _beat(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(Py4JError):  # the next beat may get through
                if self._store.exists(self._path):
                    self._write()

    def _read(self, path: str) -> bytes | None:
        with suppress(Py4JError):
            return self._store.read(path)
        return b"" if self._store.exists(path) else None

    def _alive(self, path: str) -> bool:
        """Whether a lock's run goes on. If not, the lock is removed."""
        content = self._read(path)
        owner = None
        with suppress(ValueError):  # it may be half written
            owner = _Owner.model_validate_json(content or b"")
        # This process may be a notebook that outlived its last run, so its locks are watched too.
        if owner and owner.machine == self._owner.machine and owner.pid != self._owner.pid:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(owner.pid)
                if abs(_started(process) - owner.started) <= 1 and process.status() != psutil.STATUS_ZOMBIE:
                    return True
        else:  # watch for a beat, so that no two clocks are compared
            deadline = time.monotonic() + _MISSED_BEATS * BEAT_SECONDS
            while content is not None and time.monotonic() < deadline:
                time.sleep(BEAT_SECONDS / 5)
                latest = self._read(path)
                if latest and latest != content:
                    return True
                content = content if latest is not None else None
        self._store.delete(path)
        return False
