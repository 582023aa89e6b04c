"""Writing a file for a person, such as a guide or a sheet, on the driver's own disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spanmill.configs import SpanmillError
from spanmill.jobs.runtime.store import Location


def local_path(location: Location, what: str) -> Path:
    path = Path(location).expanduser()
    if "://" in os.fspath(location) or not path.parent.is_dir():
        raise SpanmillError(f"cannot write {what} {location}: name a file in a local folder that exists")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write, so that nobody ever reads half the file."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.touch()
        yield partial
        partial.replace(path)
    except OSError as error:
        raise SpanmillError(f"cannot write {path} ({error.strerror}): name another file") from None
    finally:
        partial.unlink(missing_ok=True)
