"""Options that make a JVM of our own start quickly."""

import atexit
import hashlib
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pyspark

from spanmill.reader.model_cache import cache_folder

# A short job ends before the optimising compiler and the concurrent collector have paid for themselves.
FOR_SMALL_JOBS = ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m", "-XX:+UseSerialGC", "-Xmn256m"]

_DUMP_SECONDS, _ABANDONED_SECONDS = 60, 3600


class ClassArchive:
    """Spark's classes as the JVM has parsed and verified them, which is most of its start-up.

    The first job that succeeds leaves the archive, and later ones map it. The JVM ignores one that is stale.
    """

    def __init__(self, java: Path) -> None:
        self._java = java = java.resolve()
        spark = os.environ.get("SPARK_HOME") or pyspark.__file__
        identity = repr([(str(path), Path(path).stat().st_mtime_ns) for path in (java, spark)])
        name = f"spanmill-jvm-{os.getuid()}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        self._path = cache_folder() / f"{name}.jsa"
        self._partial = self._path.with_suffix(f".{os.getpid()}.jsa")
        self.worth_keeping = False

    def options(self) -> list[str]:
        quiet = "-Xlog:disable"  # its warnings would go to standard output
        is_hotspot = (self._java.parent.parent / "lib/server/classes.jsa").exists()
        if not is_hotspot or any(map(str.isspace, str(self._path))):
            return []
        self._remove_abandoned()
        with suppress(OSError):
            # It is code, so another user's is never loaded.
            if self._path.exists():
                is_ours = self._path.stat().st_uid == os.getuid()
                return [quiet, f"-XX:SharedArchiveFile={self._path}"] if is_ours else []
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if os.access(self._path.parent, os.W_OK):
                return [quiet, f"-XX:ArchiveClassesAtExit={self._partial}"]
        return []

    def _remove_abandoned(self) -> None:
        """A JVM whose Python was killed still writes its archive, and nobody renames it."""
        with suppress(OSError):
            for partial in self._path.parent.glob(f"spanmill-jvm-{os.getuid()}-*.*.jsa"):
                if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                    partial.unlink()

    def keep_at_exit(self, jvm: "subprocess.Popen[bytes]") -> None:
        if not self._path.exists():
            atexit.register(self._keep, jvm)

    def _keep(self, jvm: "subprocess.Popen[bytes]") -> None:
        """The JVM writes it as it ends, and a JVM that maps half a file crashes."""
        with suppress(OSError, subprocess.TimeoutExpired):
            if not self.worth_keeping:
                jvm.kill()
            elif jvm.stdin:
                jvm.stdin.close()  # which is PySpark's signal to it
            if jvm.wait(_DUMP_SECONDS) == 0:
                with self._partial.open("rb") as file:
                    os.fsync(file.fileno())
                self._partial.replace(self._path)
        self._partial.unlink(missing_ok=True)
