"""Spark's pages of stack traces as one line, with no row's text in it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from spanmill.configs import SpanmillError
from spanmill.jobs.runtime.redaction import without_credentials

_OURS = re.compile(r"(?:Spanmill|NoBackend)Error: (.*?)(?: SQLSTATE.*)?$", re.MULTILINE)
_FILE = re.compile(r"while reading file (\S+?)\.?(?:\s|$)|File (\S+) does not exist")
# Messages of these kinds are about files, addresses and schemas. Others may quote a row.
_QUOTABLE = re.compile(
    r"(?:IOException|FileNotFoundException|AccessControlException|AccessDeniedException|FileSystemException"
    r"|ClassNotFoundException|ModuleNotFoundError|AnalysisException"
    r"|IllegalArgumentException|OutOfMemoryError): (.+)"
    r"|(Could not parse Master URL.*|Python worker exited unexpectedly|All masters are unresponsive"
    r"|ExecutorLostFailure|Cannot call methods on a stopped SparkContext)"
)
_KIND = re.compile(r"\b(\w+(?:Exception|Error))\b")


def explain(error: BaseException) -> str:
    return without_credentials(_cause(f"{type(error).__name__}: {error}"))


def _cause(text: str) -> str:
    if ours := _OURS.search(text):
        return ours[1]
    if "No space left on device" in text or "QuotaExceeded" in text:
        return "the disk is full: free some space and run again; finished rows are reused"
    if "native zStandard library" in text:
        return "this Spark cannot read .zst files: unpack them, or use Spark 4.1 or later"
    if file := _FILE.search(text):
        path = unquote(file[1] or file[2])
        return f"cannot read {path}: it is corrupt or out of reach, or it changed during the run"
    if quotable := _QUOTABLE.findall(text):
        cause = "".join(quotable[-1])[:300]
    else:
        cause = _KIND.findall(text)[-1] if _KIND.search(text) else text.partition(":")[0]
    return f"Spark failed ({cause}); --verbose shows its log"


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:
        raise SpanmillError(explain(error)) from error
    except SpanmillError as error:
        error.args = (without_credentials(str(error)),)  # it may name a path
        raise
