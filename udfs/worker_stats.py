"""Workers' stats, carried to the driver in an accumulator as each task ends."""

import os
import resource
import socket
import sys
import time
from collections.abc import Iterable
from typing import NamedTuple

from pyspark.accumulators import AccumulatorParam

from spanmill.reader.local_model import LocalModel
from spanmill.reader.stats import Stats


class Worker(NamedTuple):
    host: str
    pid: int
    model: str


WorkerStats = dict[Worker, Stats]


class WorkerStatsParam(AccumulatorParam[WorkerStats]):
    def zero(self, value: WorkerStats) -> WorkerStats:
        return {}

    def addInPlace(self, value1: WorkerStats, value2: WorkerStats) -> WorkerStats:
        # A new dict and new Stats: the driver reads them while Spark adds to them.
        return value1 | {
            worker: total([value1.get(worker, Stats()), stats]) for worker, stats in value2.items()
        }


def total(parts: Iterable[Stats]) -> Stats:
    whole = Stats()
    for part in parts:
        whole += part
    return whole


def collect(model: LocalModel) -> WorkerStats:
    """What a model has done since its stats were last taken."""
    stats = model.stats.take()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    stats.peaks.update(
        peak_memory_mb=peak / (2**20 if sys.platform == "darwin" else 2**10), finished=time.time()
    )
    return {Worker(socket.gethostname(), os.getpid(), model.label): stats}
