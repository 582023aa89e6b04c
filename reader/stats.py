"""What a reader did, in a form that adds up across batches, tasks and workers."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

STAGES = ("load", "warmup", "tokenise", "forward", "decode")

_BIN_WIDTH = math.log(1.005)  # percentiles are good to a quarter of a per cent
_COARSE = 10
_SHORTEST_MS = 0.001  # a row that its guide rules out is never read

log = logging.getLogger("spanmill")


@dataclass
class Stats:
    counts: Counter[str] = field(default_factory=Counter)  # rows, windows, tokens, each status, and so on
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    latencies: Counter[int] = field(default_factory=Counter)  # rows per logarithmic bin
    peaks: dict[str, float] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # the latest of each wins
    fallbacks: list[str] = field(default_factory=list)  # what was given up, and why

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - started

    def fall_back(self, reason: str) -> None:
        log.warning("fell back: %s", reason)
        self.counts["fallbacks"] += 1
        self.fallbacks.append(reason)

    def note_gpu(self, readings: dict[str, Any]) -> None:
        """Utilisation is averaged over the readings; memory and temperature keep their peaks."""
        self.facts["gpu_name"] = readings.pop("gpu_name")
        if "gpu_utilisation" in readings:
            self.counts.update(gpu_readings=1, gpu_percent=readings.pop("gpu_utilisation"))
        self += Stats(peaks=readings)

    def take(self) -> "Stats":
        """Everything since the last call."""
        taken = replace(self)
        vars(self).update(vars(Stats(facts=dict(self.facts))))
        return taken

    def count_latencies(self, milliseconds: NDArray[np.float64]) -> None:
        milliseconds = np.maximum(milliseconds, _SHORTEST_MS)
        self.latencies.update(np.rint(np.log(milliseconds) / _BIN_WIDTH).astype(int).tolist())

    def percentiles(self) -> dict[str, float | None]:
        bins = sorted(self.latencies)
        below = np.cumsum([self.latencies[at] for at in bins])
        return {
            f"p{rank}": round(math.exp(bins[below.searchsorted(below[-1] * rank / 100)] * _BIN_WIDTH), 3)
            if bins
            else None
            for rank in (50, 95, 99)
        }

    def histogram(self) -> list[tuple[float, int]]:
        """Milliseconds and rows, in coarser bins."""
        coarse: Counter[int] = Counter()
        for at, rows in self.latencies.items():
            coarse[round(at / _COARSE) * _COARSE] += rows
        return [(round(math.exp(at * _BIN_WIDTH), 3), rows) for at, rows in sorted(coarse.items())]

    def __iadd__(self, other: "Stats") -> Self:
        self.counts.update(other.counts)
        self.latencies.update(other.latencies)
        for stage, seconds in other.seconds.items():
            self.seconds[stage] += seconds
        for name, peak in other.peaks.items():
            self.peaks[name] = max(peak, self.peaks.get(name, peak))
        self.facts |= other.facts
        self.fallbacks = list(dict.fromkeys(self.fallbacks + other.fallbacks))
        return self
