"""Workers' stats, carried to the driver in an accumulator as each task ends."""

import os
import resource
import socket
import sys
import time
from typing import NamedTuple

from pyspark.accumulators import AccumulatorParam

from spanmill.reader import Reader
from spanmill.reader.stats import Stats


class Source(NamedTuple):
    host: str
    pid: int
    model: str


Tally = dict[Source, Stats]


class TallyParam(AccumulatorParam[Tally]):
    def zero(self, value: Tally) -> Tally:
        return {}

    def addInPlace(self, value1: Tally, value2: Tally) -> Tally:
        # A new dict and new Stats: the driver reads the tally while Spark adds to it.
        return value1 | {
            source: total([value1.get(source, Stats()), stats]) for source, stats in value2.items()
        }


def total(parts: list[Stats]) -> Stats:
    whole = Stats()
    for part in parts:
        whole += part
    return whole


def collect(reader: Reader) -> Tally:
    """What a reader has done since this was last called."""
    stats = reader.stats.take()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    stats.peaks.update(
        peak_memory_mb=peak / (2**20 if sys.platform == "darwin" else 2**10), finished=time.time()
    )
    return {Source(socket.gethostname(), os.getpid(), reader.bundle.label): stats}
