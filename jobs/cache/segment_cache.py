"""Rows that were costly to make, kept for `keep_days` after their last use.

A run reads earlier segments once, to copy what it needs into a segment of its own, and from then on reads
only its own. So runs that share a cache need no lock: at worst, one remakes what another has just deleted.
"""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from spanmill.configs import Settings
from spanmill.jobs.cache.keys import hash_of
from spanmill.jobs.cache.segments import (
    STAMP_PATTERN,
    Segment,
    is_damaged,
    list_segments,
    read_segments,
    size_of,
    write_segment,
)
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.runtime.rebalancing import rebalanced
from spanmill.jobs.runtime.redaction import without_credentials
from spanmill.jobs.runtime.store import Store

_ATTEMPTS = 3
_FILE_BYTES = 64 << 20
_FEW_FILES = 8  # are read as quickly as one
_REWRITE_RATIO = 4  # earlier segments are rewritten only up to this many times the run's own size
_OTHERS_DAYS = 7  # the least that another OUTPUT's segments are kept, since its run may still be going
_USED = "used"

log = logging.getLogger("spanmill")


@dataclass(frozen=True)
class CacheHome:
    """Where a run's caches are."""

    spark: SparkSession
    output: Output
    settings: Settings
    private: str  # a folder in OUTPUT
    shared: Store | None = None  # `--cache`, where this OUTPUT then has folders of its own


@dataclass(frozen=True)
class Contents:
    name: str  # of the folder
    schema: StructType
    key: list[str]
    serves: Column  # whether a stored row will do for this run
    worth_keeping: Column  # whether it may do for any later one
    format: int = (
        2  # of the OUTPUT in which the rows took this shape. Segments of another are never rewritten
    )


class SegmentCache:
    def __init__(self, home: CacheHome, contents: Contents) -> None:
        self._home, self._contents, self._run_id = home, contents, home.output.run_id
        self._private = self._folder = f"{home.private}/{contents.name}"
        self._places, self._store = [(home.output.store, self._private)], home.shared or home.output.store
        if home.shared:
            self._places.append((home.shared, f"{home.shared.root}/{contents.name}"))
            owner = hash_of(without_credentials(home.output.root))[:16]
            self._folder = f"{home.shared.root}/{contents.name}/{owner}"
        self._written: list[str] = []

    def look_up(self, wanted: DataFrame) -> DataFrame | None:
        """A stored row for each wanted key that has one. Nothing is read or written yet."""
        segments = [segment for _, segment in self._earlier() if segment.files]
        if not segments:
            return None
        return (
            self._rows_for(wanted, segments).where(self._contents.serves).dropDuplicates(self._contents.key)
        )

    def reuse(self, wanted: DataFrame) -> DataFrame | None:
        """The same, copied into a segment of this run's, which marks them as used."""

        def copy() -> None:
            if found := self.look_up(wanted):
                self._write(found, "reused")

        self._retrying(copy)
        return self.own_rows() if self._written else None

    def add(self, rows: DataFrame) -> None:
        """Each task's file is in place as the task ends, so a kill loses only the tasks under way."""
        self._write(rows, "fresh")

    def added(self) -> DataFrame:
        return self._read([self._segment("fresh")])

    def own_rows(self) -> DataFrame:
        """What this run has reused and added."""
        return self._read(self._written)

    def _rows_for(self, wanted: DataFrame, segments: Sequence[Segment]) -> DataFrame:
        stored, key = self._read([segment.path for segment in segments], may_vanish=True), self._contents.key
        return stored.join(wanted.select(*key), key, "left_semi")

    def _read(self, folders: Sequence[str], may_vanish: bool = False) -> DataFrame:
        return read_segments(self._home.spark, self._contents.schema, folders, may_vanish)

    def _retrying(self, action: Callable[[], None]) -> None:
        """A passing error in reading a segment is waited out. Only a file that is damaged is given up."""
        failures = count(1)
        while True:
            segments = self._earlier()
            try:
                return action()
            except (Py4JError, PySparkException) as error:
                text = str(error)
                named = [(store, segment) for store, segment in segments if segment.name in text]
                if named and self._delete_damaged(named, text):
                    continue
                if not named or (failure := next(failures)) == _ATTEMPTS:
                    raise
                time.sleep(failure)

    def tidy(self) -> None:
        """After publishing: pack this run's rows, and delete those that are superseded or have expired."""
        own, kept = [], []
        for store, segment in self._segments():
            if segment.path in self._written:
                own.append(segment)
            elif self._has_expired(segment):
                store.delete(segment.path)
            elif self._is_own(segment) and segment.format == self._contents.format:
                kept.append((store, segment))
        reused = self._segment("reused")
        reused_any = reused in self._written and not self._read([reused]).isEmpty()
        if reused_any and kept and size_of(segment for _, segment in kept) <= _REWRITE_RATIO * size_of(own):
            self._keep_only_unused([segment.path for _, segment in kept])
            for store, segment in kept:
                store.delete(segment.path)
        for segment in own:
            if segment.path == self._segment("fresh"):
                self._pack(segment)
            elif not reused_any:
                self._store.delete(segment.path)

    def _pack(self, segment: Segment) -> None:
        """From a file for each task to a few large ones."""
        files = math.ceil(size_of([segment]) / _FILE_BYTES)
        if len(segment.files) > max(_FEW_FILES, 2 * files):
            write_segment(self._read([segment.path]).coalesce(files), self._segment("packed"))
            self._store.delete(segment.path)

    def _has_expired(self, segment: Segment) -> bool:
        if not self._is_own(segment):
            return segment.days_unused > max(
                segment.keep_days or 0, self._home.settings.keep_days, _OTHERS_DAYS
            )
        # Format 1's keys cannot be renewed without their text, and what was needed has been copied.
        return (
            segment.format == 1 or not segment.files or segment.days_unused >= self._home.settings.keep_days
        )

    def _is_own(self, segment: Segment) -> bool:
        return segment.path.rpartition("/")[0] in (self._folder, self._private)

    def _keep_only_unused(self, folders: list[str]) -> None:
        """Copy the rows that this run's do not supersede, into a segment for each date of last use."""
        used = sql.regexp_extract(sql.input_file_name(), f".*/({STAMP_PATTERN})-", 1).alias(_USED)
        contents = self._contents
        earlier = self._read(folders).select("*", used).where(contents.worth_keeping)
        superseding = self.own_rows().select(*contents.key, sql.lit(True).alias("superseded"))
        unused = earlier.join(superseding, contents.key, "left").where(
            sql.col("superseded").isNull() | ~contents.serves
        )
        scratch = self._segment("scratch")
        write_segment(rebalanced(unused.drop("superseded"), [_USED]), scratch, [_USED])
        for folder in self._store.children(scratch):
            if folder.name.startswith(_USED):
                self._store.move(folder.path, self._segment("unused", folder.name.partition("=")[2]))
        self._store.delete(scratch)

    def _segment(self, role: str, stamp: str | None = None) -> str:
        started, _, unique = self._run_id.partition("-")
        days = math.ceil(self._home.settings.keep_days)
        return f"{self._folder}/{stamp or started}-{unique}-keep{days}-{role}{self._contents.format}"

    def _write(self, results: DataFrame, role: str) -> None:
        segment = self._segment(role)
        write_segment(results, segment, mode="append" if segment in self._written else "overwrite")
        if segment not in self._written:
            self._written.append(segment)

    def _segments(self) -> list[tuple[Store, Segment]]:
        return [(store, segment) for store, root in self._places for segment in list_segments(store, root)]

    def _earlier(self) -> list[tuple[Store, Segment]]:
        return [
            (store, segment)
            for store, segment in self._segments()
            if not segment.name.startswith(self._run_id)
        ]

    def _delete_damaged(self, segments: list[tuple[Store, Segment]], error: str) -> bool:
        for store, segment in segments:
            for file in (file for file in segment.files if file.name in error):
                with suppress(Py4JError):  # it cannot be fetched, which may pass
                    if is_damaged(store, file):
                        log.warning("a damaged cache file was dropped: its rows are made again")
                        store.delete(file.path)
                        return True
        return False
