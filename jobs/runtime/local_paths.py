"""What can be told of a path before Spark has started."""

import os
import re
from pathlib import Path

from spanmill.configs import Settings
from spanmill.jobs.runtime.store import Location
from spanmill.reader.local_model import usable_cores
from spanmill.udfs.sessions import current_session

_SMALL_BYTES = 32 << 20  # on disk; up to here, starting Spark takes longer than Spark's own work does
_SMALL_FILES = 2500
# With so few cores, the JVM's optimising compiler takes one from the job, and pays only on a larger one.
_FEW_CORES, _TIMES_LARGER = 4, 4
# The JVM only hands these to a parser, and their text is a small share of their size.
_BULKY_SUFFIXES, _TEXT_SHARE = (".pdf", ".docx", ".pptx", ".jpg", ".jpeg", ".png", ".tif", ".tiff"), 0.1

_SITE_SETTINGS = ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR", "HADOOP_HOME", "SPARK_DIST_CLASSPATH")


def is_stock_spark() -> bool:
    """Whether we are to start the JVM, and no administrator's files have a say in it."""
    home = os.environ.get("SPARK_HOME")
    configured = any(map(os.environ.get, _SITE_SETTINGS)) or (home and Path(home, "conf").exists())
    return not (configured or "PYSPARK_GATEWAY_PORT" in os.environ or current_session())


def _as_local(location: Location) -> Path | None:
    """None for another file system's, and for a pattern."""
    text = re.sub(r"^file:(//)?", "", os.fspath(location))
    return None if not text.strip() or re.search(r"^[\w+.-]+:|[*?\[{\\]", text) else Path(text).expanduser()


def surely_absent(location: Location, settings: Settings) -> Path | None:
    """The path, if there is nothing at it, and it could name neither a table nor a file on a cluster."""
    path = _as_local(location)
    elsewhere = any(re.search(r"(?i)catalog|fs\.default|warehouse", key) for key in settings.spark)
    if path is None or elsewhere or settings.format == "table" or not is_stock_spark():
        return None
    return None if os.path.lexists(path) else path.absolute()


def is_small(*locations: Location) -> bool:
    size, count, scale = 0.0, 0, _TIMES_LARGER if usable_cores() <= _FEW_CORES else 1
    for path in map(_as_local, locations):
        if path is None:
            return False
        try:
            for file in filter(Path.exists, path.rglob("*") if path.is_dir() else [path]):
                share = _TEXT_SHARE if file.suffix.lower() in _BULKY_SUFFIXES else 1
                size, count = size + share * file.stat().st_size, count + 1
                if size > scale * _SMALL_BYTES or count > scale * _SMALL_FILES:
                    return False
        except OSError:
            return False
    return bool(locations) and (count > 0 or is_stock_spark())
