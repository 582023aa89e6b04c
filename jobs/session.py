"""Starting Spark quietly, set up for inference, or borrowing the caller's session."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from spanmill.configs import Settings, SpanmillError
from spanmill.reader.reader import usable_cores
from spanmill.udfs.placement import visible_card_count
from spanmill.udfs.shipping import is_connect, is_local

# What reading any file without loss depends on.
_SQL = {
    "spark.sql.caseSensitive": "true",  # `id` and `ID` both survive
    "spark.sql.csv.parser.columnPruning.enabled": "false",  # or a line is malformed in only some passes
    "spark.sql.execution.arrow.maxBytesPerBatch": str(16 << 20),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "10000",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.legacy.allowHashOnMapType": "true",
    "spark.sql.legacy.javaCharsets": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.columnarReaderBatchSize": "256",  # a row can be a whole book
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


@contextmanager
def spark_session(settings: Settings) -> Iterator[SparkSession]:
    borrowed = SparkSession.getActiveSession()
    if borrowed and is_connect(borrowed):
        raise SpanmillError("jobs need Hadoop's file system, which Spark Connect hides: use answer_questions")
    spark = borrowed or _start(settings)
    before = {key: spark.conf.get(key, None) for key in _SQL if key not in settings.spark}
    for key in before:
        spark.conf.set(key, _SQL[key])
    try:
        yield spark
    finally:
        if not borrowed:
            spark.stop()
        for key, value in before.items() if borrowed else ():
            spark.conf.unset(key) if value is None else spark.conf.set(key, value)


def _start(settings: Settings) -> SparkSession:
    given = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in settings.spark.items()
    }
    given |= {"spark.master": settings.master} if settings.master else {}
    gateway = SparkContext._gateway or _launch(given, settings.verbose)
    SparkContext._ensure_initialized(gateway=gateway)
    conf = SparkConf().setAll(list(given.items()))  # over what spark-submit was given
    for key, value in spark_defaults(dict(conf.getAll()), settings).items():
        conf.setIfMissing(key, value)
    if is_local(conf.get("spark.master", "")):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _launch(properties: dict[str, str], verbose: bool) -> object:
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit started the JVM
        return launch_gateway()  # type: ignore[no-untyped-call]
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        raise SpanmillError(
            "Spark needs Java 17 or later, and none was found: install it, or correct JAVA_HOME"
        )
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")  # local mode's only heap
    conf = (
        SparkConf(loadDefaults=False)
        .setAll(list(properties.items()))
        .setIfMissing("spark.app.name", "spanmill")
    )
    with TemporaryFile() as log:
        try:
            return launch_gateway(conf, {} if verbose else {"stderr": log})  # type: ignore[no-untyped-call]
        except RuntimeError:
            log.seek(0)
            lines = log.read().decode(errors="replace").splitlines()
    cause = next((line for line in lines if "Error" in line or "Exception" in line), "run with --verbose")
    raise SpanmillError(f"Spark did not start; check --master, and that Java is 17 or later ({cause[:200]})")


def spark_defaults(conf: dict[str, str], settings: Settings) -> dict[str, str]:
    """Properties that apply unless the user has set them."""
    defaults = {
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "INFO" if settings.verbose else "OFF",
    }
    master = conf.get("spark.master", "local[*]")
    if is_local(master):
        count = master.removeprefix("local").strip("[]").partition(",")[0] or "1"
        cores = int(count) if count.isdigit() else usable_cores()
        cards = visible_card_count() if settings.device != "cpu" and settings.precision != "int8" else 0
        return defaults | {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": str(4 * cores),
            # A worker per card, with the other cores tokenising for it.
            "spark.task.cpus": str(max(1, cores // cards) if cards else 1),
        }
    if cards := int(conf.get("spark.executor.resource.gpu.amount", 0)):
        defaults["spark.task.resource.gpu.amount"] = "1"
        if "spark.executor.cores" in conf and "spark.task.resource.gpu.amount" not in conf:
            defaults["spark.task.cpus"] = str(max(1, int(conf["spark.executor.cores"]) // cards))
    return defaults


def task_slots(spark: SparkSession) -> int:
    """Tasks that can run at once. Dynamic allocation adds executors only once tasks are waiting."""
    conf = spark.sparkContext.getConf()
    cores = spark.sparkContext.defaultParallelism
    if conf.get("spark.dynamicAllocation.enabled", "false") == "true":
        executors = int(conf.get("spark.dynamicAllocation.maxExecutors", "64"))
        cores = max(cores, executors * int(conf.get("spark.executor.cores", "1")))
    return max(1, int(cores / float(conf.get("spark.task.cpus", "1"))))


def has_cards(spark: SparkSession) -> bool:
    if is_local(spark.sparkContext.master):
        return visible_card_count() > 0
    return spark.sparkContext.getConf().contains("spark.task.resource.gpu.amount")
