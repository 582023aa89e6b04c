"""Files on any file system that Spark can reach, through Hadoop's API."""

import io
import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, BinaryIO

from pyspark.sql import SparkSession

from spanmill.configs import SpanmillError

_BLOCK = 4 << 20  # bytes

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Entry:
    path: str
    folder: bool
    size: int
    modified: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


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

    def close(self) -> None:
        self._system.close()

    def exists(self, path: str) -> bool:
        return bool(self._system.exists(self._path(path)))

    def entry(self, path: str) -> Entry:
        return _entry(self._system.getFileStatus(self._path(path)))

    def children(self, path: str) -> list[Entry]:
        found = self._system.listStatus(self._path(path)) if self.exists(path) else []
        return sorted(map(_entry, found), key=lambda entry: entry.path)

    def matching(self, pattern: str) -> list[Entry]:
        return [_entry(status) for status in self._system.globStatus(self._path(pattern)) or []]

    def read(self, path: str, start: int = 0, size: int = 2**31 - 9) -> bytes:
        with closing(self._system.open(self._path(path))) as stream:
            stream.seek(start)
            return bytes(stream.readNBytes(size))

    def open(self, path: str) -> BinaryIO:
        """The content as Spark's text readers see it: decompressed, if the extension says so."""
        stream = self._system.open(self._path(path))
        codecs = self._hadoop.io.compress.CompressionCodecFactory(self._conf)
        codec = codecs.getCodec(self._path(path))
        return io.BufferedReader(_JavaStream(codec.createInputStream(stream) if codec else stream))

    def overwrite(self, path: str, content: bytes) -> None:
        with closing(self._system.create(self._path(path), True)) as stream:
            stream.write(content)

    def move(self, source: str, target: str) -> None:
        """The target must not exist: Hadoop would move a folder into it."""
        self._system.mkdirs(self._path(target).getParent())
        if not self._system.rename(self._path(source), self._path(target)):
            raise SpanmillError(f"cannot move {source} to {target}: check the permissions and the free space")

    def replace(self, source: str, target: str) -> None:
        """Move a file over another: in one step on a POSIX file system, and in two where rename refuses."""
        if not (self.exists(target) and self._system.rename(self._path(source), self._path(target))):
            self.delete(target)
            self.move(source, target)

    def delete(self, path: str) -> None:
        self._system.delete(self._path(path), True)

    def walk(self, entry: Entry) -> Iterator[Entry]:
        """The files at or under an entry, less those that Spark takes for hidden."""
        if not entry.folder:
            yield entry
            return
        for child in self.children(entry.path):
            if child.name in ("_delta_log", ".hoodie"):
                raise SpanmillError(f"{entry.path} is a table that keeps old files: pass its catalog name")
            if not child.name.startswith((".", "_")) and not child.name.endswith("._COPYING_"):
                yield from self.walk(child)


def _entry(status: Any) -> Entry:
    return Entry(
        status.getPath().toString(), status.isDirectory(), status.getLen(), status.getModificationTime()
    )


class _JavaStream(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream, self._block = stream, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Text readers ask for 8 KB at a time, and a reply of that size waits 40 ms on py4j's socket.
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(self._stream.readNBytes(_BLOCK))
        return self._block.readinto(buffer)

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()
