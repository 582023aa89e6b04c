"""Files on any file system that Spark can reach, through Hadoop's API."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from spanmill.configs import SpanmillError

_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "wasb", "wasbs", "oss", "cos", "cosn")

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class FileInfo:
    path: str
    folder: bool
    size: int
    modified: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def extension(self) -> str:
        return self.name.rpartition(".")[2].lower() if "." in self.name else ""

    @property
    def hidden(self) -> bool:
        return _is_hidden(self.name)


def _is_hidden(name: str) -> bool:
    """By Spark's rule."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def overlaps(first: str, second: str) -> bool:
    """Whether one of these paths is, or is inside, the other."""
    first, second = (
        f"file:{os.path.realpath(path.removeprefix('file:'))}" if path.startswith("file:") else path
        for path in (first, second)
    )
    first, second = first.rstrip("/") + "/", second.rstrip("/") + "/"
    return first.startswith(second) or second.startswith(first)


def literal(path: str) -> str:
    """The path as Spark's readers must be given it, since they take patterns."""
    return "".join("\\" + char if char in "\\*?[]{}" else char for char in path)


class Store:
    """The file system of one location. Paths are full URIs, as text."""

    def __init__(self, spark: SparkSession, location: Location) -> None:
        if not os.fspath(location).strip():
            raise SpanmillError("a path is empty: name a file or a folder")
        jvm: Any = spark._jvm
        self._hadoop = jvm.org.apache.hadoop
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._path = self._hadoop.fs.Path
        path = self._path(os.path.expanduser(location))  # noqa: PTH111
        # An instance of our own: checksum files would make each write two files that can disagree.
        self._system = self._hadoop.fs.FileSystem.newInstance(path.toUri(), self._conf)
        self._system.setWriteChecksum(False)
        self._system.setVerifyChecksum(False)
        self.root: str = self._system.makeQualified(path).toString()
        # There a folder is only a prefix of names, and a rename copies each file and then deletes it.
        self.is_object_store = self.root.partition(":")[0] in _OBJECT_STORES

    def close(self) -> None:
        self._system.close()

    def exists(self, path: str) -> bool:
        return bool(self._system.exists(self._path(path)))

    def entry(self, path: str) -> FileInfo:
        return _entry(self._system.getFileStatus(self._path(path)))

    def children(self, path: str) -> list[FileInfo]:
        """In order, without the dot files that file browsers and notebooks leave."""
        return [entry for entry in self._list(path) if not entry.name.startswith(".")]

    def walk(self, path: str) -> list[FileInfo]:
        """The files under a folder, at any depth, in order. A hidden folder is listed, but not entered."""
        if not self.is_object_store:
            nested = (
                self.walk(entry.path) if entry.folder and not entry.hidden else [entry]
                for entry in self._list(path)
            )
            return list(chain.from_iterable(nested))
        found = set()
        with _absent_is_empty():
            files = self._system.listFiles(self._path(path), True)  # a request per thousand files
            while files.hasNext():
                status = files.next()
                file = status.getPath().toString()
                *folders, _ = file.removeprefix(path).split("/")
                hidden = next((depth for depth, name in enumerate(folders, 1) if _is_hidden(name)), None)
                if hidden:
                    found.add(FileInfo(path + "/".join(folders[:hidden]), True, 0, 0))
                else:
                    found.add(FileInfo(file, False, status.getLen(), status.getModificationTime()))
        return sorted(found, key=lambda entry: entry.path)

    def _list(self, path: str) -> list[FileInfo]:
        found = []
        with _absent_is_empty():
            found = self._system.listStatus(self._path(path))
        return sorted(map(_entry, found), key=lambda entry: entry.path)

    def matching(self, pattern: str) -> list[FileInfo]:
        return [_entry(status) for status in self._system.globStatus(self._path(pattern)) or []]

    def read(self, path: str, start: int = 0, size: int = 2**31 - 9) -> bytes:
        with closing(self._system.open(self._path(path))) as stream:
            stream.seek(start)
            return bytes(stream.readNBytes(size))

    def overwrite(self, path: str, content: bytes) -> None:
        with closing(self._system.create(self._path(path), True)) as stream:
            stream.write(content)

    def move(self, source: str, target: str) -> None:
        """A folder must not be at the target: Hadoop would move a folder into it."""
        self._system.mkdirs(self._path(target).getParent())
        if not self._system.rename(self._path(source), self._path(target)):
            raise SpanmillError(f"cannot move {source} to {target}: check the permissions and the free space")

    def replace(self, source: str, target: str) -> None:
        """Move a file over another, which Hadoop's rename refuses. On a local disk it is one step."""
        if self.root.startswith("file:") and self.exists(target):
            Path(source.removeprefix("file:")).replace(target.removeprefix("file:"))
            return
        self.delete(target)
        self.move(source, target)

    def delete(self, path: str) -> None:
        self._system.delete(self._path(path), True)


@contextmanager
def _absent_is_empty() -> Iterator[None]:
    """Asking first would cost a request, and another run may delete the folder in between."""
    try:
        yield
    except Py4JJavaError as error:
        if "FileNotFoundException" not in error.java_exception.getClass().getName():
            raise


def _entry(status: Any) -> FileInfo:
    return FileInfo(
        status.getPath().toString(), status.isDirectory(), status.getLen(), status.getModificationTime()
    )
