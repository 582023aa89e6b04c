"""What a running Spark has to work with."""

from pyspark.sql import SparkSession

from spanmill.udfs.placement import visible_gpu_count
from spanmill.udfs.sessions import is_local

_ASSUMED_EXECUTORS = 64  # at most: maxExecutors is often a ceiling that no cluster reaches


def task_slots(spark: SparkSession) -> int:
    """Tasks that can run at once. Dynamic allocation adds executors only once tasks are waiting."""
    conf = spark.sparkContext.getConf()
    cores = spark.sparkContext.defaultParallelism
    if conf.get("spark.dynamicAllocation.enabled", "false") == "true":
        executors = min(
            _ASSUMED_EXECUTORS, int(conf.get("spark.dynamicAllocation.maxExecutors", "2147483647"))
        )
        cores = max(cores, executors * int(conf.get("spark.executor.cores", "1")))
    return max(1, int(cores / float(conf.get("spark.task.cpus", "1"))))


def has_gpus(spark: SparkSession) -> bool:
    if is_local(spark.sparkContext.master):
        return visible_gpu_count() > 0
    return spark.sparkContext.getConf().contains("spark.task.resource.gpu.amount")
