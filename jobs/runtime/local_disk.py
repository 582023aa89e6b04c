"""Listing the local disk from Python, and letting Spark open what it finds.

Hadoop's listing leaves out broken links and the names that the JVM's locale cannot spell, and it follows
links in circles. A file whose name the JVM cannot open is given to Spark as a temporary link. The link's
folders spell the file's path in hexadecimal, so a row finds its real path again without a look-up.
"""

import os
import re
import shutil
import stat
import tempfile
import uuid
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from pyspark.sql import Column
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError
from spanmill.jobs.runtime.file_info import FileInfo

SCHEME = "file:"
LOCALE_ADVICE = "start Spark with LC_ALL=C.UTF-8"

_LINKS = "spanmill-links-"
_LINK = f"/{_LINKS}[0-9a-f]+/([0-9a-f/]+)/link[^/]*$"


class LocalDisk:
    def __init__(self, jvm_encoding: str, may_link: bool) -> None:
        """A cluster's executors would not see the driver's temporary links, so there it may not link."""
        self._jvm_encoding, self._may_link = jvm_encoding, may_link
        self._links_folder = Path(tempfile.gettempdir(), _LINKS + uuid.uuid4().hex)
        self._not_utf8: dict[str, Path] = {}
        self.links: dict[str, str] = {}  # by the path of the file

    def close(self) -> None:
        shutil.rmtree(self._links_folder, ignore_errors=True)

    def on_disk(self, path: str) -> Path:
        return self._not_utf8.get(path) or Path(path.removeprefix(SCHEME))

    def jvm_can_spell(self, path: str) -> bool:
        return path.removeprefix(SCHEME).encode(self._jvm_encoding, "replace") == os.fsencode(
            path.removeprefix(SCHEME)
        )

    def describe(self, file: Path) -> FileInfo:
        """Bytes of a name that are not UTF-8 are written as escapes, such as `\\xfc`."""
        path = SCHEME + str(file).encode(errors="surrogateescape").decode(errors="backslashreplace")
        if is_misspelt := path != f"{SCHEME}{file}":
            self._not_utf8[path] = file
        status = file.lstat()
        if is_link := stat.S_ISLNK(status.st_mode):
            try:
                status = file.stat()
            except OSError:
                return FileInfo(path, False, 0, 0, is_link, "broken links")
        is_folder, problem = stat.S_ISDIR(status.st_mode), None
        if stat.S_ISREG(status.st_mode):
            is_out_of_reach = is_misspelt or not self.jvm_can_spell(path)
            # Hadoop takes a colon in a file's name for the end of a scheme.
            if self._may_link and (is_out_of_reach or ":" in file.name):
                self._link(path, file)
            elif is_out_of_reach:
                problem = f"named so that Spark cannot open them (use UTF-8 names, and {LOCALE_ADVICE})"
        elif not is_folder:
            problem = "pipes, sockets or devices"
        return FileInfo(path, is_folder, status.st_size, status.st_mtime_ns // 10**6, is_link, problem)

    def children(self, path: str) -> list[FileInfo]:
        folder, found = self.on_disk(path), []
        try:
            for file in folder.iterdir() if folder.is_dir() else [folder]:
                try:
                    found.append(self.describe(file))
                except (FileNotFoundError, NotADirectoryError):  # another run may be deleting it
                    continue
        except FileNotFoundError:
            return []
        except OSError as error:
            raise SpanmillError(f"cannot list {path}: {error.strerror}") from None
        return [entry for entry in found if not re.fullmatch(r"\..*\.crc", entry.name)]  # Hadoop's checksums

    def expand(self, entries: Iterable[FileInfo]) -> list[FileInfo]:
        """As `Store.expand`. What several paths lead to is listed once, and the others get a problem."""
        resolve_folder = cache(Path.resolve)
        found, seen = [], set()
        waiting = deque(sorted(entries, key=lambda entry: entry.is_link))
        while waiting:
            entry = waiting.popleft()
            file = self.on_disk(entry.path)
            if entry.hidden or entry.problem:
                found.append(entry)
                continue
            parent = resolve_folder(file.parent)
            real = file.resolve() if entry.is_link else parent / file.name
            leads_up = entry.is_link and any(
                map(real.__eq__, map(resolve_folder, (*file.parents, *parent.parents)))
            )
            if real in seen or leads_up:
                found.append(
                    replace(entry, problem="links to what INPUT holds already, or to a folder above")
                )
            elif entry.folder:
                for child in sorted(self.children(entry.path), key=lambda child: child.path):
                    # Links come last, so that a file is read under its own name where it has one.
                    (waiting.append if child.is_link else waiting.appendleft)(child)
            else:
                found.append(entry)
            seen.add(real)
        return sorted(found, key=lambda entry: entry.path)

    def _link(self, path: str, file: Path) -> None:
        folders = re.findall(".{1,200}", path.encode().hex())  # a name holds at most 255 bytes
        codec = file.suffix if re.fullmatch(r"\.\w{1,9}", file.suffix, re.ASCII) else ""  # such as .gz
        link = self._links_folder.joinpath(*folders, f"link{codec}")
        if not link.is_symlink():
            self._links_folder.mkdir(mode=0o700, exist_ok=True)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
        self.links[path] = f"{SCHEME}{link}"


def linked_path(path: Column) -> Column:
    """The file's own path, where Spark read it through one of our links. Otherwise null."""
    digits = sql.regexp_replace(sql.regexp_extract(path, _LINK, 1), "/", "")
    return sql.when(path.contains(_LINKS) & (digits != ""), sql.unhex(digits).cast("string"))
