from contextlib import contextmanager

from pyspark.sql import SparkSession

from spanmill.jobs.runtime.jvm import FOR_SMALL_JOBS
from spanmill.jobs.runtime.start import OUTLIVE_HEARTBEATS, SHORT_HISTORY


@contextmanager
def local_spark(folder, properties):
    usual = {
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "2g",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.driver.extraJavaOptions": " ".join(FOR_SMALL_JOBS),  # compiling would take one of the cores
        "spark.buffer.pageSize": "2m",  # or each small join would take 32 MB
        "spark.local.dir": str(folder / "scratch"),
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    usual |= SHORT_HISTORY | OUTLIVE_HEARTBEATS
    with SparkSession.builder.config(map=usual | properties).getOrCreate() as session:
        session.sparkContext.setLogLevel("OFF")
        yield session
