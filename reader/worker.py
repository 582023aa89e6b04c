"""Answer valid pairs on the best device there is: fast first, and again more finely where in doubt."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch

from spanmill.configs import Settings, SpanmillError
from spanmill.configs.errors import first_line
from spanmill.reader import cards
from spanmill.reader.bundle import Bundle
from spanmill.reader.engine import DeviceLostError, Engine, release_memory
from spanmill.reader.lanes import CpuLane, StreamLane
from spanmill.reader.plan import Plan
from spanmill.reader.spans import LOGIT
from spanmill.reader.stats import Stats
from spanmill.reader.table import Results, answer_table
from spanmill.reader.tokens import Tokeniser

_READING_SECONDS = 0.5  # NVML takes longer than a short call does

Pairs = Sequence[tuple[str, str]]


class Worker:
    def __init__(
        self, bundle: Bundle, settings: Settings, card: int | None, threads: int, stats: Stats
    ) -> None:
        """`card` is the GPU that this worker was given, if it was given one."""
        self._bundle, self._settings, self._threads, self._stats = bundle, settings, threads, stats
        self._next_reading = 0.0
        self._prefetcher = ThreadPoolExecutor(1, "spanmill-tokenise")
        self.engine = self._open_card(card) or self._open_cpu()

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(self._bundle.file("tokenizer.json"), self._threads)

    def _open_card(self, card: int | None) -> Engine | None:
        settings, count = self._settings, cards.card_count()
        if settings.device == "cpu" or settings.precision == "int8":
            return None
        if settings.device == "auto" and card is None and not count:
            return None
        if not 0 <= (card or 0) < count:
            self._give_up_card(f"torch does not see card {card or 0}")
            return None
        try:
            lane = StreamLane(torch.device("cuda", card or 0))
            return Engine(self._bundle, settings, lane, self._threads, self._stats)
        except (SpanmillError, RuntimeError) as error:
            reason = first_line(error)
        self._give_up_card(reason)
        return None

    def _give_up_card(self, reason: str) -> None:
        release_memory()
        if self._settings.device == "cuda":
            raise SpanmillError(
                f"cannot use the GPU ({reason}): set device to auto or cpu to go on without it"
            )
        self._stats.fall_back(f"GPU dropped: {reason}")
        if self._settings.precision == "fp16":  # a CPU only emulates it
            self._settings = self._settings.model_copy(update={"precision": "auto"})

    def _open_cpu(self) -> Engine:
        lane = CpuLane(self._threads, parallel_batches=not self._bundle.manifest.onnx)
        return Engine(self._bundle, self._settings, lane, self._threads, self._stats)

    def answer(self, chunks: Sequence[Pairs]) -> Iterator[pa.Table]:
        for plan in self._plans(chunks):
            results = self._read_anywhere(plan)
            with self._stats.timing("decode"):
                table = answer_table(plan, results, self._settings, self._bundle.label)
            self._stats.sums.update(windows=int(plan.part_windows.sum()), tokens=int(plan.part_tokens.sum()))
            yield table
        path = self.engine.fast
        self._stats.facts.update(
            device=str(self.engine.lane.device), precision=path.precision, path=path.name
        )

    def _plans(self, chunks: Sequence[Pairs]) -> Iterator[Plan]:
        """While a GPU reads one chunk, the next is tokenised. On a CPU that would only take its cores."""
        ahead = None
        for index, chunk in enumerate(chunks):
            plan = ahead.result() if ahead else self._plan(chunk)
            overlap = isinstance(self.engine.lane, StreamLane) and index + 1 < len(chunks)
            ahead = self._prefetcher.submit(self._plan, chunks[index + 1]) if overlap else None
            yield plan

    def _plan(self, pairs: Pairs) -> Plan:
        with self._stats.timing("tokenise"):
            return Plan(pairs, self._tokeniser, self._bundle.manifest.template, self._settings)

    def _read_anywhere(self, plan: Plan) -> Results:
        try:
            return self._read(plan)
        except DeviceLostError as error:
            reason = str(error)
        except RuntimeError as error:  # a card that has failed can raise from any call
            if self.engine.lane.device.type != "cuda":
                raise
            reason = type(error).__name__
        self._give_up_card(reason)
        self.engine = self._open_cpu()
        release_memory()
        return self._read(plan)

    def _read(self, plan: Plan) -> Results:
        engine, settings, path = self.engine, self._settings, self.engine.fast
        first = engine.run(plan, plan.readable, path)
        self._note_card()
        spans, scores, seconds, errors = first.spans, first.spans.scores(), first.seconds, first.errors
        settled = spans.settled(settings, path.error)
        rows = plan.readable[~settled[plan.readable, -1]]
        self._stats.sums["redone"] += len(rows) * (path.precision != "fp32")
        while len(rows) and path.precision != "fp32":
            path = engine.finer(path)
            again = engine.run(plan, rows, path)
            # Candidates that were not in doubt keep their scores, which therefore do not depend on top_k.
            same = (spans.candidates[..., :LOGIT] == again.spans.candidates[..., :LOGIT]).all(axis=2)
            kept = np.logical_and.accumulate(settled & same, axis=1)
            fresh = np.column_stack((np.ones(len(kept), bool), ~kept))[rows]
            scores[rows] = np.where(fresh, again.spans.scores()[rows], scores[rows])
            spans.matrix[rows] = again.spans.matrix[rows]
            seconds, errors = seconds + again.seconds, again.errors
            # A second reading settles the first candidate. Lower ones lie closer, and may need a third.
            settled = again.spans.settled(settings, path.error) | kept
            settled[:, 0] = again.spans.usable
            rows = rows[~settled[rows].all(axis=1)]
        scores[:, 1:] = np.minimum.accumulate(scores[:, 1:], axis=1)
        return Results(spans, scores, seconds, errors)

    def _note_card(self) -> None:
        if self.engine.lane.device.type == "cuda" and time.monotonic() >= self._next_reading:
            self._next_reading = time.monotonic() + _READING_SECONDS
            with suppress(RuntimeError):
                self._stats.note_card(cards.read_card(self.engine.lane.device))
