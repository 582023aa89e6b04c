"""Finding the caller's Spark session, telling what kind it is, and handing it rows."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType
from pyspark.sql.utils import is_remote


def current_session() -> SparkSession | None:
    """This thread's session, or else the process's: `getActiveSession` sees nothing in a second thread."""
    kind: Any = SparkSession
    if is_remote():
        from pyspark.sql.connect.session import SparkSession as ConnectSession  # it needs grpc

        kind = ConnectSession
    try:
        spark: SparkSession = kind.active()
    except PySparkRuntimeError:
        return None
    # Stopping the context alone leaves its session behind.
    return spark if is_connect(spark) or spark.sparkContext._jsc else None


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def is_local(master: str | None) -> bool:
    return (master or "").partition("[")[0] == "local"


def frame_of(spark: SparkSession, rows: Sequence[Sequence[Any]], schema: StructType | str) -> DataFrame:
    """Spark would unpickle a plain list, even an empty one, in Python workers of its own."""
    if not rows:
        return spark.createDataFrame([], schema).limit(0)
    return spark.createDataFrame(pd.DataFrame(rows, dtype=object), schema)


def tasks_for_all_cores(spark: SparkSession) -> int:
    """Two for each, so that a slow one leaves few of them idle."""
    if is_connect(spark):  # which does not tell how many cores it has
        cores = spark.conf.get("spark.default.parallelism", None) or spark.conf.get(
            "spark.sql.shuffle.partitions"
        )
        return int(cores) if cores and cores.isdigit() else 200
    return 2 * spark.sparkContext.defaultParallelism
