"""Runs a plan's batches on a backend, and recovers from what goes wrong with them."""

import gc
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from spanmill.configs import SpanmillError
from spanmill.reader.backends.backend import Backend
from spanmill.reader.backends.runner import Decoded, Steps
from spanmill.reader.batch import Batch, Logits, Windows
from spanmill.reader.causes import describe, is_our_bug
from spanmill.reader.decoding.spans import Reading, Spans
from spanmill.reader.inference.model_lock import ModelLock
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.model.self_check import Reference
from spanmill.reader.stats import Stats
from spanmill.reader.text.passages import Indices
from spanmill.reader.text.windows import WindowPlan


class GpuLostError(Exception):
    """The GPU can no longer be used. The message says why."""


class _ForwardError(Exception):
    """The model raised, which a row may be to blame for. No other error is worth splitting a batch for."""


@dataclass(frozen=True)
class Engine:
    prepared: PreparedModel
    stats: Stats
    verbose: bool
    lock: ModelLock = field(default_factory=ModelLock)

    def read(self, plan: WindowPlan, rows: Indices, backend: Backend) -> Reading:
        """Read these rows once. The result has a place for every row of the plan."""
        request, runner = plan.request, backend.runner
        steps = Steps(
            partial(self._forward, backend, request.top_k),
            partial(
                backend.decode,
                top_k=request.top_k,
                longest=request.max_answer_tokens,
                rivals=backend.error > 0,
            ),
        )
        found = Spans.unknown(len(plan.part_rows), request.top_k)
        began, ended = np.full(len(plan), np.inf), np.full(len(plan), -np.inf)
        errors: dict[int, str] = {}
        split_cause = None
        waiting = deque(self._batches(plan, plan.parts_of(rows), backend))
        in_flight: deque[tuple[Indices, Callable[[], Decoded]]] = deque()
        with runner.active():
            while waiting or in_flight:
                try:
                    if waiting and len(in_flight) < runner.max_in_flight:
                        parts = waiting.popleft()
                        alone = not (waiting or in_flight)
                        in_flight.append(
                            (parts, runner.submit(steps, self._pack(plan, parts, backend), alone))
                        )
                        continue
                    parts, collect = in_flight.popleft()
                    with self.lock.released():
                        decoded = collect()
                # Only the cause is kept: the exception would hold on to the batch's memory.
                except torch.OutOfMemoryError as error:
                    out_of_memory, cause = True, describe(error, self.verbose)
                except _ForwardError as error:
                    out_of_memory, cause = False, str(error)
                else:
                    found.matrix[parts] = decoded.spans
                    np.minimum.at(began, plan.part_rows[parts], decoded.started)
                    np.maximum.at(ended, plan.part_rows[parts], decoded.finished)
                    self.stats.seconds["forward"] += decoded.forward_seconds
                    self.stats.seconds["decode"] += decoded.decode_seconds
                    backend.budget.note_success()
                    continue

                if out_of_memory:
                    waiting.extendleft(self._smaller_batches(plan, parts, backend, cause))
                    continue
                self._check_health(backend, cause)
                if len(parts) > 1:
                    waiting.extendleft(np.array_split(parts, 2))
                    split_cause = cause
                else:
                    errors[int(plan.part_rows[parts[0]])] = cause
        if split_cause and not errors:
            self.stats.fall_back(f"a batch was split, though none of its rows fails alone: {split_cause}")
        return Reading.of(found.by_row(plan.part_rows, len(plan)), np.maximum(ended - began, 0), errors)

    def _batches(self, plan: WindowPlan, parts: Indices, backend: Backend) -> list[Indices]:
        budget, threads = backend.budget.tokens, backend.runner.parallel_batches
        if threads > 1:  # the same number of like batches for each, so that none idles at the end
            tokens = plan.part_tokens[parts]
            rounds = math.ceil(tokens.sum() / threads / budget)
            # Half a part more, since a batch falls short of its budget by about that.
            even = int(tokens.sum() / max(1, rounds * threads) + tokens.sum() / max(1, 2 * len(tokens)))
            budget = min(budget, max(plan.request.window, even))
        return plan.batches(parts, budget, backend.padded)

    def _pack(self, plan: WindowPlan, parts: Indices, backend: Backend) -> Batch:
        batch, vocabulary = plan.pack(parts), self.prepared.manifest.config.get("vocab_size")
        # On a GPU such a token trips an assertion, after which the process cannot use that GPU again.
        if backend.runner.on_gpu and vocabulary and batch.windows.input_ids.numpy().max() >= vocabulary:
            raise _ForwardError("IndexError: a token is outside its vocabulary")
        return batch

    def _forward(self, backend: Backend, top_k: int, windows: Windows) -> Logits:
        try:
            return backend.logits(windows, top_k)
        except Exception as error:
            if isinstance(error, torch.OutOfMemoryError) or is_our_bug(error):
                raise
            raise _ForwardError(describe(error, self.verbose)) from None

    def _smaller_batches(
        self, plan: WindowPlan, parts: Indices, backend: Backend, cause: str
    ) -> list[Indices]:
        self.stats.counts["out_of_memory"] += 1
        release_memory()
        tokens, window = min(backend.budget.tokens, plan.cost(parts, backend.padded)), plan.request.window
        if tokens <= window:
            raise _unusable(backend, cause)
        backend.budget.shrink(max(window, tokens // 2))
        return self._batches(plan, parts, backend)

    def _check_health(self, backend: Backend, cause: str) -> None:
        """A row is to blame only if the built-in text still runs."""
        reference = Reference.of(self.prepared, 1)
        with suppress(Exception), torch.inference_mode():
            if reference.compare(backend.logits(reference.windows.to(backend.runner.device))).worst < 1:
                return
        raise _unusable(backend, cause)


def _unusable(backend: Backend, cause: str) -> Exception:
    if backend.runner.on_gpu:
        return GpuLostError(cause)
    return SpanmillError(f"the model stopped working, whatever the row ({cause}): check the free memory")


def release_memory() -> None:
    gc.collect()
    with suppress(RuntimeError):  # a GPU that has failed refuses this too
        torch.cuda.empty_cache()
