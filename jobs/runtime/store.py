"""Files on any file system that Spark can reach, through Hadoop's API."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from io import BufferedReader
from itertools import chain
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from spanmill.configs import SpanmillError
from spanmill.jobs.runtime.file_info import FileInfo as FileInfo
from spanmill.jobs.runtime.file_info import is_hidden
from spanmill.jobs.runtime.local_disk import LOCALE_ADVICE, SCHEME, LocalDisk
from spanmill.udfs.sessions import is_local

_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "wasb", "wasbs", "oss", "cos", "cosn")

Location = str | os.PathLike[str]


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
        if re.search("[\udc80-\udcff]", os.fspath(location)):  # how Python holds bytes that it cannot decode
            raise SpanmillError(f"the path {os.fsencode(location)!r} is not UTF-8: rename it")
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
        # With the driver and all of Spark's tasks.
        self.is_on_one_machine = self.root.startswith(SCHEME) and is_local(spark.sparkContext.master)
        self._disk = None
        if self.root.startswith(SCHEME):
            encoding = jvm.java.lang.System.getProperty("sun.jnu.encoding")
            self._disk = LocalDisk(encoding, may_link=self.is_on_one_machine)

    def close(self) -> None:
        if self._disk:
            self._disk.close()
        self._system.close()

    def exists(self, path: str) -> bool:
        if self._disk:  # Path.exists would raise on a pattern that is too long for a name
            return os.path.exists(self._disk.on_disk(path))  # noqa: PTH110
        return bool(self._system.exists(self._path(path)))

    def entry(self, path: str) -> FileInfo:
        if self._disk:
            return self._disk.describe(self._disk.on_disk(path))
        return _entry(self._system.getFileStatus(self._path(path)))

    def open_local(self, path: str) -> BufferedReader:
        """Only where the store `is_on_one_machine`."""
        assert self._disk
        try:
            return self._disk.on_disk(path).open("rb")
        except OSError as error:
            raise SpanmillError(f"cannot read {path}: {error.strerror}") from None

    def for_spark(self, path: str) -> str:
        """Where Spark can open a file that was listed."""
        return self._disk.links.get(path, path) if self._disk else path

    def refuse_unspellable(self, paths: Iterable[str]) -> None:
        """The JVM would write `?` for a character that its locale lacks, and pass over such a folder."""
        for path in paths:
            if self._disk and not self._disk.jvm_can_spell(path):
                raise SpanmillError(f"Spark's locale cannot spell {path}: {LOCALE_ADVICE}")

    def children(self, path: str) -> list[FileInfo]:
        """In order, without the dot files that file browsers and notebooks leave."""
        return [entry for entry in self._list(path) if not entry.name.startswith(".")]

    def walk(self, path: str) -> list[FileInfo]:
        """The files under a folder, at any depth, in order. A hidden folder is listed, but not entered."""
        if not self.is_object_store:
            return self.expand(self._list(path))
        found = set()
        with _absent_is_empty():
            files = self._system.listFiles(self._path(path), True)  # a request per thousand files
            while files.hasNext():
                status = files.next()
                file = status.getPath().toString()
                *folders, _ = file.removeprefix(path).split("/")
                hidden = next((depth for depth, name in enumerate(folders, 1) if is_hidden(name)), None)
                if hidden:
                    found.add(FileInfo(path + "/".join(folders[:hidden]), True, 0, 0))
                else:
                    found.add(FileInfo(file, False, status.getLen(), status.getModificationTime()))
        return sorted(found, key=lambda entry: entry.path)

    def expand(self, entries: Iterable[FileInfo]) -> list[FileInfo]:
        """With the files under each folder in place of it, unless it is hidden."""
        if self._disk:
            return self._disk.expand(entries)
        nested = (
            self.walk(entry.path) if entry.folder and not entry.hidden else [entry] for entry in entries
        )
        return list(chain.from_iterable(nested))

    def _list(self, path: str) -> list[FileInfo]:
        found = []
        if self._disk:
            found = self._disk.children(path)
        else:
            with _absent_is_empty():
                found = list(map(_entry, self._system.listStatus(self._path(path))))
        return sorted(found, key=lambda entry: entry.path)

    def matching(self, pattern: str) -> list[FileInfo]:
        if not self._disk:
            return [_entry(status) for status in self._system.globStatus(self._path(pattern)) or []]
        # Hadoop's patterns, on our own listings. Its expander splits up braces that hold a slash.
        found: set[FileInfo] = set()
        for each in self._hadoop.fs.GlobExpander.expand(pattern.removeprefix(SCHEME)):
            entries = [self.entry(f"{SCHEME}/")]
            for part in filter(None, each.split("/")):
                entries = self._matching_in([entry.path for entry in entries if entry.folder], part)
            found.update(entries)
        return sorted(found, key=lambda entry: entry.path)

    def _matching_in(self, folders: list[str], pattern: str) -> list[FileInfo]:
        glob = self._hadoop.fs.GlobPattern(pattern)
        if glob.hasWildcard():
            return [entry for folder in folders for entry in self._list(folder) if glob.matches(entry.name)]
        name = re.sub(r"\\(.)", r"\1", pattern)
        paths = (f"{folder.removesuffix('/')}/{name}" for folder in folders)
        return [self.entry(path) for path in paths if self.exists(path)]

    def read(self, path: str, start: int = 0, size: int = 2**31 - 9) -> bytes:
        with closing(self._system.open(self._path(self.for_spark(path)))) as stream:
            stream.seek(start)
            return bytes(stream.readNBytes(size))

    def overwrite(self, path: str, content: bytes) -> None:
        self.refuse_unspellable([path])
        with closing(self._system.create(self._path(path), True)) as stream:
            stream.write(content)

    def move(self, source: str, target: str) -> None:
        """A folder must not be at the target: Hadoop would move a folder into it."""
        self._system.mkdirs(self._path(target).getParent())
        if not self._system.rename(self._path(source), self._path(target)):
            raise SpanmillError(f"cannot move {source} to {target}: check the permissions and the free space")

    def replace(self, source: str, target: str) -> None:
        """Move a file over another, which Hadoop's rename refuses. On a local disk it is one step."""
        if self._disk and self.exists(target):
            self._disk.on_disk(source).replace(self._disk.on_disk(target))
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
