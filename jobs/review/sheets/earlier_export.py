"""An export replaces only a file that it wrote itself, and that nobody has changed since.

A CSV file has no room for a checksum, so a hidden file beside the export keeps it.
"""

import hashlib
from pathlib import Path

from spanmill.configs import SpanmillError
from spanmill.jobs.review.local_files import replacing


def refuse_to_replace(path: Path) -> None:
    try:
        if not path.exists() or _checksum(path) in _record(path).read_text("ascii").split():
            return
    except (OSError, ValueError):
        pass
    raise SpanmillError(f"{path} exists, and may hold someone's work: remove it, or name another file")


def allow_replacing(path: Path, new: Path) -> None:
    """Before `new` takes its place. Both files are recorded, in case the move is cut short."""
    checksums = [_checksum(file) for file in (new, path) if file.exists()]
    with replacing(_record(path)) as partial:
        partial.write_text("\n".join(checksums), "ascii")


def _record(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
