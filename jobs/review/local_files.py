"""Writing a file for a person, such as a guide or a sheet, on the driver's own disk."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spanmill.configs import SpanmillError
from spanmill.jobs.runtime.store import Location

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def local_path(location: Location, what: str) -> Path:
    path = Path(location).expanduser()
    if "://" in os.fspath(location) or not path.parent.is_dir():
        raise SpanmillError(f"cannot write {what} {location}: name a file in a local folder that exists")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write, so that nobody ever reads half the file. Scratch files may go in the same folder."""
    try:
        with TemporaryDirectory(prefix=".spanmill-", dir=path.parent) as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)
    except OSError as error:
        advice = "free some space, or name another disk" if error.errno in _NO_ROOM else "name another file"
        raise SpanmillError(f"cannot write {path} ({error.strerror}): {advice}") from None
