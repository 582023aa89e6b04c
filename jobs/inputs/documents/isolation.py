"""Extraction in a process of its own, so that a parser that crashes or hangs costs only its file."""

import signal
from functools import partial

from spanmill.configs.errors import SpanmillError
from spanmill.jobs.inputs import limits
from spanmill.jobs.inputs.documents.child_process import ChildEndedError, ChildProcess
from spanmill.jobs.inputs.documents.document import PAGED_EXTENSIONS, DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.extract import extract


class IsolatedExtractor:
    def __init__(self, seconds: int = limits.MAX_SECONDS) -> None:
        self._seconds, self._child = seconds, ChildProcess(seconds, limits.MAX_MEMORY_BYTES)

    def __call__(self, file: DocumentFile) -> DocumentText:
        try:
            return self._child.call(
                extract, file._replace(restart_clock=partial(signal.alarm, self._seconds))
            )
        except ChildEndedError as error:
            if not error.by_signal:  # so not this file's doing
                raise SpanmillError(
                    "documents cannot be read on an executor: check that spanmill is installed there, whole"
                ) from None
            what = "a page of the file" if file.extension in PAGED_EXTENSIONS else "the file"
            too_slow = f"{what} took over {self._seconds} s to read"
            return DocumentText(
                problem=too_slow if error.timed_out else "the file crashed its parser", may_pass=True
            )
