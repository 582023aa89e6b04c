"""Starting Spark quietly, set up for inference."""

import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.runtime import daemon
from spanmill.jobs.runtime.cluster import cluster_gpu_defaults, local_task_cpus
from spanmill.jobs.runtime.jvm import FOR_SMALL_JOBS, ClassArchive
from spanmill.jobs.runtime.local_paths import is_stock_spark
from spanmill.jobs.runtime.process import is_command
from spanmill.reader.local_model import usable_cores
from spanmill.udfs.sessions import is_local
from spanmill.udfs.vectorised import vectorised_udf

_LOCAL_ATTEMPTS = 3
_JAVA_OPTIONS = ("SPARK_SUBMIT_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
# Even with no UI to show them, Spark keeps its last thousand queries, each with its plan.
SHORT_HISTORY = dict.fromkeys(
    ("spark.sql.ui.retainedExecutions", "spark.ui.retainedJobs", "spark.ui.retainedStages"), "50"
)
# After one lost shuffle file, local Spark fails every heartbeat to itself, though jobs go on working.
# At the 60th, ten minutes later, it would end the JVM.
OUTLIVE_HEARTBEATS = {"spark.executor.heartbeat.maxFailures": str(2**31 - 1)}

_archives: dict[str, ClassArchive] = {}


def start_spark(settings: Settings, small: bool, preload: daemon.Preload | None) -> SparkSession:
    given = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in settings.spark.items()
    }
    given |= {"spark.master": settings.master} if settings.master else {}
    gateway = SparkContext._gateway or _launch(given, settings.verbose, small)
    SparkContext._ensure_initialized(gateway=gateway)
    conf = SparkConf().setAll(list(given.items()))  # over what spark-submit was given
    for key, value in spark_defaults(dict(conf.getAll()), settings).items():
        conf.setIfMissing(key, value)
    if is_local(master := conf.get("spark.master", "")):
        conf.setMaster(with_retries(master))
        if os.environ.setdefault("PYSPARK_PYTHON", sys.executable) == sys.executable:
            conf.setIfMissing("spark.python.daemon.module", daemon.__name__)
    if conf.get("spark.python.daemon.module") != daemon.__name__:
        preload = None
    if preload:
        conf.setExecutorEnv(daemon.PRELOAD, preload)
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    if preload:
        threading.Thread(target=_start_daemon, args=[spark], daemon=True).start()
    return spark


def _start_daemon(spark: SparkSession) -> None:
    """While the driver plans. Spark starts it for the first task that needs Python."""
    udf = vectorised_udf(
        lambda batches: (pa.table({"id": ids}) for ids, _ in batches), pa.schema({"id": pa.int64()}), spark
    )
    with suppress(Exception):  # such as a job that has ended by then
        spark.range(0, 1, 1, 1).select(udf("id", "id")).collect()


def with_retries(local_master: str) -> str:
    """By default local mode tries a task only once, so one passing read error would end the run."""
    return local_master if "," in local_master else f"local[{_threads(local_master)},{_LOCAL_ATTEMPTS}]"


def _threads(local_master: str) -> str:
    """A number, or `*`."""
    return local_master.removeprefix("local").strip("[]").partition(",")[0] or "1"


def _launch(properties: dict[str, str], verbose: bool, small: bool) -> object:
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit started the JVM
        return launch_gateway()  # type: ignore[no-untyped-call]
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which(Path(home, "bin", "java") if home else "java")):
        raise SpanmillError(
            "Spark needs Java 17 or later, and none was found: install it, or correct JAVA_HOME"
        )
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")  # local mode's only heap
    conf = (
        SparkConf(loadDefaults=False)
        .setAll(list(properties.items()))
        .setIfMissing("spark.app.name", "spanmill")
    )
    # Whoever has set options of their own gets exactly those.
    is_ours = is_command.is_set() and is_stock_spark() and not any(map(os.environ.get, _JAVA_OPTIONS))
    is_ours &= not any(re.search("extraJavaOptions|extraClassPath", key) for key in properties)
    archive = _archives.setdefault(java, ClassArchive(Path(java))) if is_ours else None
    variables = _utf8_locale()
    if archive:
        variables[_JAVA_OPTIONS[0]] = " ".join(archive.options() + (FOR_SMALL_JOBS if small else []))
    with TemporaryFile() as log:
        try:
            with _environment(variables):
                gateway = launch_gateway(conf, {} if verbose else {"stderr": log})  # type: ignore[no-untyped-call]
            if archive:
                archive.keep_at_exit(gateway.proc)
            return gateway
        except RuntimeError:
            log.seek(0)
            lines = log.read().decode(errors="replace").splitlines()
    cause = next((line for line in lines if "Error" in line or "Exception" in line), "run with --verbose")
    raise SpanmillError(f"Spark did not start; check --master, and that Java is 17 or later ({cause[:200]})")


def _utf8_locale() -> dict[str, str]:
    """Under the C locale, or one that is not installed, Python reads names as UTF-8 and the JVM as ASCII."""
    return {"LC_ALL": "C.UTF-8"} if sys.platform == "linux" and sys.getfilesystemencoding() == "utf-8" else {}


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """PySpark hands the JVM this process's environment, and takes no other."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def note_success() -> None:
    """A job has run to its end, so the JVM has loaded the classes that jobs need."""
    for archive in _archives.values():
        archive.worth_keeping = True


def spark_defaults(conf: dict[str, str], settings: Settings) -> dict[str, str]:
    """Properties that apply unless the user has set them."""
    defaults = {
        "spark.ui.showConsoleProgress": "false",
        # To name the line of Python in an error, PySpark 4 calls the JVM several times for each expression.
        "spark.python.sql.dataFrameDebugging.enabled": str(settings.verbose).lower(),
        "spark.log.level": "INFO" if settings.verbose else "OFF",
    }
    master = conf.get("spark.master", "local[*]")
    if is_local(master):
        count = _threads(master)
        cores = int(count) if count.isdigit() else usable_cores()
        if conf.get("spark.ui.enabled", "false").lower() == "false":
            defaults |= SHORT_HISTORY
        defaults |= OUTLIVE_HEARTBEATS
        return defaults | {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": str(4 * cores),
            "spark.task.cpus": str(local_task_cpus(cores, settings)),
        }
    return defaults | cluster_gpu_defaults(conf, settings)
