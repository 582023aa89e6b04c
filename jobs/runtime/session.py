"""A job's Spark session: the caller's if there is one, and otherwise one that lasts while jobs use it."""

import gc
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from pyspark import SparkContext, StorageLevel
from pyspark.sql import DataFrame, SparkSession

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.runtime.daemon import Preload
from spanmill.jobs.runtime.failures import one_line_errors
from spanmill.jobs.runtime.local_paths import is_small
from spanmill.jobs.runtime.process import is_command
from spanmill.jobs.runtime.start import note_success, start_spark
from spanmill.jobs.runtime.store import Location, Store
from spanmill.udfs.sessions import current_session, is_connect

# Most are what reading any file without loss depends on.
_SQL = {
    "spark.sql.caseSensitive": "true",  # `id` and `ID` both survive
    "spark.sql.execution.arrow.maxBytesPerBatch": str(16 << 20),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "10000",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.icu.caseMappings.enabled": "false",  # the first `lower` would spend a second on ICU's tables
    "spark.sql.inMemoryColumnarStorage.batchSize": "256",
    "spark.sql.legacy.allowHashOnMapType": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.columnarReaderBatchSize": "256",  # a row can be a whole book
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}
# Compiling each stage takes longer than running it on a few thousand rows.
_SMALL_SQL = {"spark.sql.codegen.wholeStage": "false"}


class _CopiedSession(SparkSession):
    def __init__(self, original: SparkSession) -> None:
        super().__init__(original.sparkContext, original._jsparkSession.cloneSession())
        self._original = original

    def createDataFrame(self, *arguments: Any, **options: Any) -> DataFrame:  # type: ignore[override,unused-ignore]
        """PySpark's own makes its session the active one, and the caller's next query would then get ours."""
        try:
            return super().createDataFrame(*arguments, **options)
        finally:
            jvm: Any = self._jvm
            SparkSession._activeSession = self._original
            jvm.org.apache.spark.sql.SparkSession.setActiveSession(self._original._jsparkSession)


@dataclass(frozen=True)
class JobSession:
    spark: SparkSession  # a copy of `shared`, so that our SQL settings reach no query of the caller's
    shared: SparkSession
    _resources: ExitStack

    def store(self, location: Location) -> Store:
        return self._resources.enter_context(closing(Store(self.spark, location)))

    @contextmanager
    def scope(self) -> Iterator["JobSession"]:
        """A session that gives back what it holds sooner than the job ends."""
        with ExitStack() as resources:
            yield JobSession(self.spark, self.shared, resources)
        _release_java_objects()

    def read_once(self, frame: DataFrame) -> DataFrame:
        """Keep the rows on the executors' disks until the job ends, where each reading would be costly."""
        self._resources.callback(frame.unpersist)
        return frame.persist(StorageLevel.DISK_ONLY)

    def table(self, name: str) -> DataFrame:
        """The table that this name means to the caller, whose `USE` a copied session forgets."""
        self.spark.catalog.setCurrentCatalog(self.shared.catalog.currentCatalog())
        if database := self.shared.catalog.currentDatabase():
            self.spark.catalog.setCurrentDatabase(database)
        return self.spark.table(name)


@contextmanager
def job_session(settings: Settings, *reads: Location, preload: Preload | None = None) -> Iterator[JobSession]:
    """Spark's errors leave this as one line, and the stores that it opened are closed.

    Where all that the job `reads` is small, Spark is set up to start quickly rather than to run fast.
    Workers import what `preload` names meanwhile.
    """
    small = is_small(*reads)
    with one_line_errors(), _owner.using(settings, small, preload) as shared, ExitStack() as resources:
        spark = _CopiedSession(shared)
        properties = _SQL | (_SMALL_SQL if small else {})
        for key in properties.keys() - settings.spark.keys():
            spark.conf.set(key, properties[key])
        # Spark would give each of thousands of named files a task of its own, just to look at it.
        listers = str(4 * spark.sparkContext.defaultParallelism)
        spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.parallelism", listers)
        yield JobSession(spark, shared, resources)
    note_success()
    if not is_command.is_set():  # whose JVM ends now
        _release_java_objects()


def _release_java_objects() -> None:
    """py4j's proxies are cycles, which Python is slow to collect as they are small.

    Each keeps its Java object, and a query keeps its broadcast tables, at up to 64 MB each.
    """
    gc.collect()


class _SparkOwner:
    """Stops Spark only if it started Spark, and only when the last job in any thread has ended."""

    def __init__(self) -> None:
        self._lock, self._jobs = threading.Lock(), 0
        self._started: SparkSession | None = None

    @contextmanager
    def using(self, settings: Settings, small: bool, preload: Preload | None) -> Iterator[SparkSession]:
        with self._lock:
            spark = current_session()
            if spark is None and SparkContext._active_spark_context:  # the caller has only a context
                spark = SparkSession.builder.getOrCreate()
            elif spark is None:
                spark = self._started = start_spark(settings, small, preload)
            elif is_connect(spark):
                raise SpanmillError(
                    "jobs need Hadoop's file system, which Spark Connect hides: use answer_questions"
                )
            self._jobs += 1
        try:
            yield spark
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs and self._started:
                    started, self._started = self._started, None
                    _stop(started)


def _stop(spark: SparkSession) -> None:
    """PySpark's accumulator server takes up to a second to notice, and nothing needs to wait for it."""
    context: Any = spark.sparkContext
    if server := context._accumulatorServer:
        context._accumulatorServer = None
        threading.Thread(target=server.shutdown, daemon=True).start()
    spark.stop()


_owner = _SparkOwner()
