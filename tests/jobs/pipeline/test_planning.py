from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pyspark import SparkConf
from pyspark.sql import functions as sql

from spanmill.configs import Settings
from spanmill.jobs.pipeline.answering import keyed_pairs
from spanmill.jobs.pipeline.planning import Survey, partition_keys, spread, survey, task_count
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.runtime.cluster import task_slots
from spanmill.reader import Reader
from spanmill.reader.request import Request
from spanmill.udfs.layout import CONTEXT


@pytest.mark.parametrize("count", [1, 7, 500])
def test_partition_keys_hit_every_partition(spark, count):
    keys = spark.createDataFrame([(key,) for key in partition_keys(spark, count).tolist()], "key int")
    assert [row[0] for row in keys.select(sql.pmod(sql.hash("key"), sql.lit(count))).collect()] == list(
        range(count)
    )


def test_tasks_are_even_and_keep_contexts_together_unless_that_skews(spark, tiny):
    rows = [(f"q{q}", f"{c} " + "x" * 400) for c in range(400) for q in range(5)]
    rows += [("q", f"{c} " + "y" * 40_000) for c in range(20)]  # 1% of the rows, half the text
    rows += [(f"q{q}", "z" * 400) for q in range(1000)]
    run = Run("", "", Settings(), Request(), models=[Reader(tiny).model.prepared])
    pairs = keyed_pairs(spark.createDataFrame(rows, "question string, context string"), run)
    placed = spread(pairs, survey(pairs, None, run.settings, []), 12)
    table = pd.DataFrame(
        placed.select(sql.spark_partition_id(), CONTEXT).collect(), columns=["task", "context"]
    )
    loads = table.groupby("task").context.agg(lambda texts: sum(map(len, texts)))
    assert (len(table), len(loads)) == (len(rows), 12)
    assert loads.max() < 1.25 * loads.mean()
    tasks = table.groupby(table.context.map(bytes)).task.nunique()
    assert tasks[b"z" * 400] > 1
    assert np.mean(tasks == 1) > 0.99


def test_a_huge_night_has_a_bounded_number_of_tasks():
    weights = np.full(4096, 100_000_000 * 800 // 4096)
    work = Survey(100_000_000, 100_000_000, 0, 800, weights, weights // 1000)
    assert [task_count(work, slots, 85_000_000, False) for slots in (2, 96, 512)] == [10_000, 9984, 9728]


@pytest.mark.parametrize(("ceiling", "slots"), [("10", 40), ("10000", 256), (None, 256)])
def test_a_ceiling_on_executors_is_not_taken_for_their_number(ceiling, slots):
    conf = {"spark.dynamicAllocation.enabled": "true", "spark.executor.cores": "4"}
    conf |= {"spark.dynamicAllocation.maxExecutors": ceiling} if ceiling else {}
    assert (
        task_slots(
            SimpleNamespace(
                sparkContext=SimpleNamespace(
                    getConf=lambda: SparkConf(False).setAll(conf.items()), defaultParallelism=2
                )
            )
        )
        == slots
    )
