"""One model on one device: runs a plan's batches, and recovers from what goes wrong with them."""

import gc
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from spanmill.configs import Settings, SpanmillError
from spanmill.reader import cards
from spanmill.reader.batch import forward_within
from spanmill.reader.bundle import Bundle
from spanmill.reader.check import Reference
from spanmill.reader.decoder import decode
from spanmill.reader.lanes import Decoded, Lane, StreamLane, Work
from spanmill.reader.paths import Ladder, Path, finer_precision
from spanmill.reader.plan import Indices, Plan
from spanmill.reader.spans import Floats, Spans
from spanmill.reader.stats import Stats

_CPU_BUDGET = 1536  # tokens; more spills out of the cache


class DeviceLostError(Exception):
    """The GPU can no longer be used. The message says why."""


@dataclass
class Pass:
    """The outcome of running some rows once."""

    spans: Spans  # [row]
    seconds: Floats  # [row]
    errors: dict[int, str] = field(default_factory=dict)  # the kind of exception that a row raised


class Engine:
    def __init__(self, bundle: Bundle, settings: Settings, lane: Lane, threads: int, stats: Stats) -> None:
        self.lane, self._bundle, self._settings, self._threads = lane, bundle, settings, threads
        self._stats = stats
        self._on_card = isinstance(lane, StreamLane)
        self.budget = settings.batch_tokens or _CPU_BUDGET
        if lane.device.type == "cuda" and not settings.batch_tokens:
            free = cards.free_memory(lane.device)
            self.budget = cards.token_budget(
                free, bundle.path.stat().st_size, bundle.manifest, settings.window
            )
        self.fast = self._load(settings.precision)
        self._finer: dict[str, Path] = {}
        stats.sums["model_loads"] += 1

    def finer(self, path: Path) -> Path:
        """The path that redoes this one's close calls, loaded at the first of them."""
        if path.precision not in self._finer:
            try:
                self._finer[path.precision] = self._load(finer_precision(path.precision))
            except SpanmillError as error:
                if self._on_card:
                    raise DeviceLostError("no fp32 path fits") from error
                raise
        return self._finer[path.precision]

    def _load(self, precision: str) -> Path:
        ladder = Ladder(self._bundle, self._settings, self.lane.device, self.budget, self._threads)
        with self.lane.active():
            return ladder.climb(precision, self._stats)

    def run(self, plan: Plan, rows: Indices, path: Path) -> Pass:
        parts = plan.parts_of(rows)
        found = Spans.unknown(len(plan.part_rows), self._settings.top_k)
        began, ended = np.full(len(plan.pairs), np.inf), np.full(len(plan.pairs), -np.inf)
        errors: dict[int, str] = {}
        # A short input is shared out, so that no thread idles.
        budget = min(
            self.budget, max(self._settings.window, int(plan.part_tokens[parts].sum()) // self._threads)
        )
        waiting = deque(plan.batches(parts, self.budget if self._on_card else budget))
        flying: deque[tuple[Indices, Callable[[], Decoded]]] = deque()
        with self.lane.active():
            while waiting or flying:
                try:
                    if waiting and len(flying) < self.lane.depth:
                        batch = waiting.popleft()
                        alone = not (waiting or flying)
                        flying.append((batch, self.lane.submit(self._work(path), plan.pack(batch), alone)))
                        continue
                    batch, collect = flying.popleft()
                    decoded = collect()
                except Exception as error:
                    failure = type(error)  # the exception itself would keep the batch's memory alive
                else:
                    found.matrix[batch] = decoded.matrix
                    np.minimum.at(began, plan.part_rows[batch], decoded.started)
                    np.maximum.at(ended, plan.part_rows[batch], decoded.finished)
                    self._stats.seconds["forward"] += decoded.forward_seconds
                    self._stats.seconds["decode"] += decoded.decode_seconds
                    continue
                if retry := self._recover(failure, plan, batch, path):
                    waiting.extendleft(retry)
                else:
                    errors[int(plan.part_rows[batch[0]])] = failure.__name__
        return Pass(found.by_row(plan.part_rows, len(plan.pairs)), np.maximum(ended - began, 0), errors)

    def _work(self, path: Path) -> Work:
        settings = self._settings
        return Work(
            partial(forward_within, path.model, self.budget),
            partial(decode, top_k=settings.top_k, longest=settings.max_answer_tokens, rivals=path.error > 0),
        )

    def _recover(self, failure: type[Exception], plan: Plan, batch: Indices, path: Path) -> list[Indices]:
        """Smaller batches to try in place of one that failed; none once a single row is to blame."""
        if issubclass(failure, torch.OutOfMemoryError):
            self._stats.sums["out_of_memory"] += 1
            release_memory()
            size = min(self.budget, int(plan.part_tokens[batch].sum()))
            if size > self._settings.window:
                self.budget = max(self._settings.window, size // 2)
                return list(plan.batches(batch, self.budget))
            if self._on_card:
                raise DeviceLostError("out of memory")
        elif self._on_card and not self._healthy(path):
            raise DeviceLostError(failure.__name__)
        return np.array_split(batch, 2) if len(batch) > 1 else []

    def _healthy(self, path: Path) -> bool:
        """Whether the built-in text still runs, which tells a bad row from a bad card."""
        with suppress(Exception), torch.inference_mode():
            return Reference.of(self._bundle, 1).judge(path.model, self.lane.device, self.budget).worst < 1
        return False


def release_memory() -> None:
    gc.collect()
    with suppress(RuntimeError):  # a card that has failed refuses this too
        torch.cuda.empty_cache()
