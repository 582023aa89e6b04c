"""Extraction in a process of its own, so that a parser that crashes or hangs costs only its file."""

import os
import pickle
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

from spanmill.configs.errors import SpanmillError
from spanmill.jobs.inputs import limits
from spanmill.jobs.inputs.documents.document import PAGED_EXTENSIONS, DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.extract import extract


class IsolatedExtractor:
    """Its child serves one file after another, and ends when its input closes, as it does if we die."""

    def __init__(self, seconds: int = limits.MAX_SECONDS) -> None:
        self._seconds = seconds
        self._child: subprocess.Popen[bytes] | None = None

    def __call__(self, file: DocumentFile) -> DocumentText:
        if self._child is None or self._child.poll() is not None:
            command = [sys.executable, "-m", __name__, str(self._seconds)]
            environment = os.environ | {
                "PYTHONPATH": os.pathsep.join(sys.path),  # Spark adds to ours
                "OPENBLAS_NUM_THREADS": "1",  # each thread's buffer counts against the memory limit
            }
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
            )
        child = self._child
        assert child.stdin
        assert child.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            pickle.dump(tuple(file), child.stdin)
            child.stdin.flush()
            return DocumentText(*pickle.load(child.stdout))
        status = child.wait()
        if status > 0:  # not a signal, so not this file's doing
            raise SpanmillError(
                "documents cannot be read on an executor: check that spanmill is installed there, whole"
            )
        has_pages = file.extension in PAGED_EXTENSIONS
        too_slow = f"{'a page of the file' if has_pages else 'the file'} took over {self._seconds} s to read"
        problem = too_slow if status == -signal.SIGALRM else "the file crashed its parser"
        return DocumentText(problem=problem, may_pass=True)


def _serve(seconds: int) -> None:
    with suppress(ValueError, OSError):  # macOS has no such limit, and ours may be lower already
        resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_MEMORY_BYTES,) * 2)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # a parser that prints must not spoil a reply
    restart_clock = partial(signal.alarm, seconds)  # with no handler, it ends the process even inside C code
    with suppress(EOFError):
        while True:
            file = DocumentFile(*pickle.load(sys.stdin.buffer))
            restart_clock()
            found = extract(file._replace(restart_clock=restart_clock))
            signal.alarm(0)
            pickle.dump(tuple(found), replies)
            replies.flush()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
