"""Calling functions in a process of their own, so that one that crashes or hangs costs only its call."""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from spanmill.configs.errors import SpanmillError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class ChildEndedError(Exception):
    def __init__(self, status: int) -> None:
        self.by_signal, self.timed_out = status < 0, status == -signal.SIGALRM


class ChildProcess:
    """It serves one call after another, and ends when its input closes, as it does if we die.

    A limit of 0 is none. A SpanmillError comes back to the caller, and any other exception ends the child.
    """

    def __init__(self, seconds: int = 0, max_bytes: int = 0) -> None:
        self._seconds, self._max_bytes = seconds, max_bytes
        self.process: subprocess.Popen[bytes] | None = None

    def call(
        self, function: Callable[_Arguments, _Result], *given: _Arguments.args, **named: _Arguments.kwargs
    ) -> _Result:
        if self.process is None or self.process.poll() is not None:
            self.process = self._started()
        child = self.process
        assert child.stdin
        assert child.stdout
        try:
            pickle.dump((function, given, named), child.stdin)
            child.stdin.flush()
            reply: _Result | SpanmillError = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise ChildEndedError(child.wait()) from None
        if isinstance(reply, SpanmillError):
            raise reply
        return reply

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _started(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-m", __name__, str(self._seconds), str(self._max_bytes)]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(sys.path),  # Spark adds to ours
            "OPENBLAS_NUM_THREADS": "1",  # each thread's buffer counts against the memory limit
        }
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _serve(seconds: int, max_bytes: int) -> None:
    if max_bytes:
        with suppress(ValueError, OSError):  # macOS has no such limit, and ours may be lower already
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us too, and is for the parent to act on
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # a function that prints must not spoil a reply
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, given, named = pickle.load(sys.stdin.buffer)
            signal.alarm(seconds)  # with no handler, it ends the process even inside C code
            try:
                reply = function(*given, **named)
            except SpanmillError as error:
                reply = error
            signal.alarm(0)
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
