"""Repeats within a run, resuming after a kill and reuse across nights are all a look-up in the cache.

A run reads earlier segments once, to copy what it needs into a segment of its own, and from then on reads
only its own. So runs that share a cache need no lock: at worst, one infers what another has just deleted.
"""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from spanmill.configs import Settings
from spanmill.jobs.cache import format_1
from spanmill.jobs.cache.keys import ASKED, DOCUMENT, KEY, document_key, hash_of, of_arm
from spanmill.jobs.cache.segments import (
    STAMP_PATTERN,
    Segment,
    is_damaged,
    list_segments,
    read_segments,
    size_of,
    write_segment,
)
from spanmill.jobs.cache.stored import serves
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.runtime.redaction import without_credentials
from spanmill.jobs.runtime.store import Store
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.schema import FAILED
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.layout import RESULT

_ATTEMPTS = 3
_FILE_BYTES = 64 << 20
_REWRITE_RATIO = 4  # earlier segments are rewritten only up to this many times the run's own size
_OTHERS_DAYS = 7  # the least that another OUTPUT's segments are kept, since its run may still be going
_TODAYS_KEY, _USED = INTERNAL + "todays_key", "used"

log = logging.getLogger("spanmill")


class ResultCache:
    def __init__(
        self, spark: SparkSession, output: Output, settings: Settings, shared: Store | None, private: str
    ) -> None:
        """New results go into this OUTPUT's folder of a `shared` cache, or else into `private`."""
        self._spark, self._settings, self._run_id = spark, settings, output.run_id
        self._places = [(output.store, private), *([(shared, shared.root)] if shared else [])]
        self._private, self._store = private, shared or output.store
        self._folder = (
            f"{shared.root}/{hash_of(without_credentials(output.root))[:16]}" if shared else private
        )
        self._written: list[str] = []

    def look_up(self, pairs: DataFrame, models: Sequence[PreparedModel]) -> DataFrame | None:
        """The stored results that serve these pairs. Nothing is read or written yet."""
        segments = [segment for _, segment in self._earlier() if segment.files]
        if not segments:
            return None
        current = [segment.path for segment in segments if not segment.is_format_1]
        found = read_segments(self._spark, current, may_vanish=True).join(
            pairs.select(*KEY), KEY, "left_semi"
        )
        if old := [segment.path for segment in segments if segment.is_format_1]:
            old_key = document_key(of_arm([format_1.fingerprint(model, self._settings) for model in models]))
            keys = pairs.select(old_key, ASKED, sql.col(DOCUMENT).alias(_TODAYS_KEY))
            rekeyed = format_1.read(self._spark, old, self._settings.margin).join(keys, KEY)
            found = found.unionByName(rekeyed.select(sql.col(_TODAYS_KEY).alias(DOCUMENT), ASKED, RESULT))
        return found.where(serves(self._settings.margin)).dropDuplicates(KEY)

    def reuse(self, pairs: DataFrame, models: Sequence[PreparedModel]) -> DataFrame | None:
        """The same, copied into a segment of this run's, which marks them as used."""

        def copy() -> None:
            if found := self.look_up(pairs, models):
                self._write(found, "reused")

        self._retrying(copy)
        return self.results() if self._written else None

    def add(self, results: DataFrame) -> None:
        """Each task's file is in place as the task ends, so a kill loses only the tasks under way."""
        self._write(results, "inferred")

    def results(self) -> DataFrame:
        """This run's: one for each of its pairs."""
        return read_segments(self._spark, self._written)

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

    def tidy(self, reused_any: bool) -> None:
        """After publishing: pack this run's results, and delete those that are superseded or have expired."""
        own, kept = [], []
        for store, segment in self._segments():
            if segment.path in self._written:
                own.append(segment)
            elif self._has_expired(segment):
                store.delete(segment.path)
            elif self._is_own(segment):
                kept.append((store, segment))
        if reused_any and kept and size_of(segment for _, segment in kept) <= _REWRITE_RATIO * size_of(own):
            self._keep_only_unused([segment.path for _, segment in kept])
            for store, segment in kept:
                store.delete(segment.path)
        for segment in own:
            if segment.path == self._segment("inferred"):
                self._pack(segment)
            elif not reused_any:
                self._store.delete(segment.path)

    def _pack(self, segment: Segment) -> None:
        """From a file for each task to a few large ones."""
        files = math.ceil(size_of([segment]) / _FILE_BYTES)
        if len(segment.files) > 2 * files:
            write_segment(
                read_segments(self._spark, [segment.path]).repartition(files), self._segment("packed")
            )
            self._store.delete(segment.path)

    def _has_expired(self, segment: Segment) -> bool:
        if not self._is_own(segment):
            return segment.days_unused > max(segment.keep_days or 0, self._settings.keep_days, _OTHERS_DAYS)
        # Format 1's keys cannot be renewed without their text, and what was needed has been copied.
        return segment.is_format_1 or not segment.files or segment.days_unused >= self._settings.keep_days

    def _is_own(self, segment: Segment) -> bool:
        return segment.path.rpartition("/")[0] in (self._folder, self._private)

    def _keep_only_unused(self, folders: list[str]) -> None:
        """Copy the results that this run's do not supersede, into a segment for each date of last use."""
        used = sql.regexp_extract(sql.input_file_name(), f".*/({STAMP_PATTERN})-", 1).alias(_USED)
        earlier = (
            read_segments(self._spark, folders).select("*", used).where(sql.col(RESULT)["status"] != FAILED)
        )
        superseding = self.results().select(*KEY, sql.lit(True).alias("superseded"))
        unused = earlier.join(superseding, KEY, "left").where(
            sql.col("superseded").isNull() | ~serves(self._settings.margin)
        )
        scratch = self._segment("scratch")
        write_segment(unused.drop("superseded").hint("rebalance", _USED), scratch, [_USED])
        for folder in self._store.children(scratch):
            if folder.name.startswith(_USED):
                self._store.move(folder.path, self._segment("unused", folder.name.partition("=")[2]))
        self._store.delete(scratch)

    def _segment(self, role: str, stamp: str | None = None) -> str:
        started, _, unique = self._run_id.partition("-")
        return f"{self._folder}/{stamp or started}-{unique}-keep{math.ceil(self._settings.keep_days)}-{role}"

    def _write(self, results: DataFrame, role: str) -> None:
        write_segment(results, self._segment(role))
        self._written.append(self._segment(role))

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
                        log.warning(
                            "a damaged file of stored results was dropped: its rows are inferred again"
                        )
                        store.delete(file.path)
                        return True
        return False
