"""Cut the work into tasks of equal text, keeping a context's questions together where that is fair.

The driver sees only a fixed number of hash buckets, however many rows there are.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings
from spanmill.jobs.ledger import DOCUMENT, KEY
from spanmill.reader.schema import INVALID
from spanmill.udfs.layout import ARM, CONTEXT, INTERNAL, QUESTION, RESULT

_BUCKETS = 4096
_TASK = INTERNAL + "task"
_BYTES_PER_TOKEN = 4
_PAIR_BYTES = 40  # what a pair costs beyond its text
_TASKS_PER_SLOT = 12  # a kill loses the tasks under way: under a tenth of the run
_TASK_SECONDS = 300
_SLOW_CORE = 5e10  # operations a second, in fp32 with AVX2
_SLOW_CARD = 1e13
_SMALLEST_TASK = 12_000  # bytes; below this, starting a task costs more than it saves
_SMALLEST_SHARE = 2000  # bytes; below this, so does loading the model on one more core


@dataclass(frozen=True)
class Survey:
    rows: int
    pending: int  # distinct pairs that need a result
    reused: int
    longest: int  # bytes in a pending pair
    weights: NDArray[np.int64]  # [bucket]: pending bytes
    heaviest: NDArray[np.int64]  # [bucket]: those of its heaviest context


def _bucket() -> Column:
    return sql.pmod(sql.hash(DOCUMENT), sql.lit(_BUCKETS))


def survey(pairs: DataFrame, known: DataFrame | None, settings: Settings, also_read: list[Column]) -> Survey:
    """One pass over the input. It reads `also_read` too, so that damage there is found before inference."""
    size = sql.coalesce(sql.length(CONTEXT) + sql.length(QUESTION), sql.lit(0)) + _PAIR_BYTES
    read = (settings.max_windows or 0) * settings.window * _BYTES_PER_TOKEN
    distinct = (
        pairs.select(
            *KEY,
            size.alias("size"),
            _bucket().alias("bucket"),
            sql.hash(sql.lit(0), *also_read).alias("read"),
        )
        .repartition("bucket")  # one shuffle then serves all three groupings
        .groupBy("bucket", *KEY)
        .agg(sql.count("*").alias("rows"), sql.max("size").alias("size"), sql.max("read").alias("read"))
    )
    status = sql.lit(None).cast("string")
    if known is not None:
        distinct = distinct.join(known.select(*KEY, sql.col(RESULT)["status"].alias("status")), KEY, "left")
        status = sql.col("status")
    pending = sql.when(status.isNull(), sql.col("size")).otherwise(0)
    weight = sql.least(pending, (pending / 50).cast("long") + read) if read else pending
    documents = distinct.groupBy("bucket", DOCUMENT).agg(
        sql.sum("rows").alias("rows"),
        sql.count_if(status.isNull()).alias("pending"),
        sql.count_if(status != INVALID).alias("reused"),
        sql.sum(weight).alias("weight"),
        sql.max(pending).alias("longest"),
        sql.max("read").alias("read"),
    )
    totals = [
        *map(sql.sum, ("rows", "pending", "reused", "weight")),
        *map(sql.max, ("weight", "longest", "read")),
    ]
    found = np.array(documents.groupBy("bucket").agg(*totals).collect(), np.int64).reshape(
        -1, 1 + len(totals)
    )
    table = np.zeros((len(totals), _BUCKETS), np.int64)
    table[:, found[:, 0]] = found[:, 1:].T
    rows, waiting, reused = table[:3].sum(axis=1).tolist()
    return Survey(rows, waiting, reused, int(table[5].max()), table[3], table[4])


def task_count(work: Survey, slots: int, operations_per_token: int, on_cards: bool) -> int:
    total = int(work.weights.sum())
    seconds = total / _BYTES_PER_TOKEN * operations_per_token / (_SLOW_CARD if on_cards else _SLOW_CORE)
    # Whole rounds, so that no slot is left with one task more than the others.
    rounds = max(
        min(_TASKS_PER_SLOT, total // (_SMALLEST_TASK * slots)), math.ceil(seconds / _TASK_SECONDS / slots)
    )
    return max(1, min(work.pending, rounds * slots, total // _SMALLEST_SHARE))


def spread(pairs: DataFrame, work: Survey, tasks: int) -> DataFrame:
    """Distinct pairs in `tasks` partitions, heaviest first, each sorted by model and context."""
    share = work.weights.sum() / tasks
    order = np.argsort(-work.heaviest, kind="stable")
    starts = np.empty(_BUCKETS)
    starts[order] = np.cumsum(work.weights[order]) - work.weights[order]
    # The buckets lie along a line that is cut into equal lengths. A pair's place in its bucket comes
    # from its context's hash, unless one context would overfill a task; then the question counts too.
    split = _table(work.heaviest > share / 2)[_bucket()] == 1
    chance = sql.when(split, sql.xxhash64(*KEY)).otherwise(sql.xxhash64(DOCUMENT)) / 2.0**64 + 0.5
    lone = _table(work.weights == work.heaviest)[_bucket()] == 1
    place = _table(starts)[_bucket()] + _table(work.weights)[_bucket()] * sql.when(
        lone & ~split, 0.5
    ).otherwise(chance)
    task = sql.least(sql.floor(place / share), sql.lit(tasks - 1)).cast("int")
    columns = [ARM, *KEY, QUESTION, CONTEXT]
    return (
        pairs.select(*columns, _table(partition_keys(tasks))[task].cast("int").alias(_TASK))
        .repartition(tasks, _TASK)
        .dropDuplicates([_TASK, *KEY])
        .sortWithinPartitions(_TASK, ARM, DOCUMENT)
    )


def _table(values: NDArray[np.generic]) -> Column:
    """A constant array, sent as one string because a literal per element would be a call per element."""
    return sql.split(sql.lit(",".join(map(str, values.astype(np.int64).tolist()))), ",").cast("array<long>")


def partition_keys(count: int) -> NDArray[np.int64]:
    """For each partition, an integer that Spark hashes to it. Task numbers themselves would collide."""

    def rotate(bits: NDArray[np.uint32], by: int) -> NDArray[np.uint32]:
        return (bits << np.uint32(by)) | (bits >> np.uint32(32 - by))

    # MurmurHash3 of a 32-bit integer, with Spark's seed.
    bits = rotate(np.arange(30 * count + 100, dtype=np.uint32) * np.uint32(0xCC9E2D51), 15) * np.uint32(
        0x1B873593
    )
    bits = (rotate(bits ^ np.uint32(42), 13) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ (bits >> np.uint32(shift))) * np.uint32(factor)
    return np.resize(np.unique(bits.view(np.int32) % count, return_index=True)[1], count)
