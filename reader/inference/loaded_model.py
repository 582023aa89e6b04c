"""A model in memory, on the best device there is. If its GPU fails, it moves to the CPU."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from functools import partial
from itertools import islice
from typing import TypeVar

import pyarrow as pa
import torch

from spanmill.configs import ModelSettings, RequestSettings, SpanmillError
from spanmill.configs.errors import first_line
from spanmill.reader.backends.backend import Backend
from spanmill.reader.backends.budget import TokenBudget
from spanmill.reader.backends.cuda import gpus, nvml
from spanmill.reader.backends.cuda.runner import GpuRunner
from spanmill.reader.backends.runner import BatchRunner, CpuRunner
from spanmill.reader.backends.selection import NoBackendError, Target, select_backend
from spanmill.reader.causes import describe
from spanmill.reader.decoding.table import result_table
from spanmill.reader.inference.close_calls import read_until_settled
from spanmill.reader.inference.engine import Engine, GpuLostError, release_memory
from spanmill.reader.inference.strategy import answer_pairs
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.stats import Stats
from spanmill.reader.text.pairs import Pairs, TokenisedPairs, chunks
from spanmill.reader.text.tokens import Tokeniser
from spanmill.reader.text.windows import WindowPlan

_GPU_READING_SECONDS = 0.5  # NVML takes longer than a short call does
_CHUNKS_AT_ONCE = 3  # on a GPU: one being tokenised, one being read, and one being turned into a table

_Result = TypeVar("_Result")


class LoadedModel:
    def __init__(
        self,
        prepared: PreparedModel,
        settings: ModelSettings,
        stats: Stats,
        gpu: int | None,
        backend: Backend | None,
    ) -> None:
        self._prepared, self._settings, self._stats = prepared, settings, stats
        self._threads = settings.threads or 1
        self._engine = Engine(prepared, stats, settings.verbose)
        self._next_gpu_reading = 0.0
        self._chunk_threads = ThreadPoolExecutor(_CHUNKS_AT_ONCE, "spanmill-chunk")
        self._tokeniser = Tokeniser(prepared.file("tokenizer.json"), self._threads, settings.verbose)
        self._tokenising = threading.Lock()
        self.backend = backend or self._load_on_gpu(gpu) or self._load_on_cpu()

    def answer(self, pairs: Pairs, requests: Sequence[Request]) -> pa.Table:
        """The requests all tokenise alike."""
        own = iter(requests)
        chunked = [(chunk, list(islice(own, len(chunk)))) for chunk in chunks(pairs)]
        if self.backend.runner.on_gpu and len(chunked) > 1:  # on a CPU, overlap would only take its cores
            tables = self._answer_overlapping(chunked)
        else:
            tables = [self._answer_chunk(*chunk) for chunk in chunked]
        backend = self.backend
        self._stats.facts.update(
            device=str(backend.runner.device), precision=backend.precision, path=backend.name
        )
        return pa.concat_tables(tables)

    def load_finer_backend(self) -> None:
        self._on_any_device(lambda backend: backend.finer)

    def tokenise(self, pairs: Pairs, request: RequestSettings) -> TokenisedPairs:
        with self._stats.timing("tokenise"):
            return TokenisedPairs(pairs, self._tokeniser, self._prepared.manifest.template, request)

    def read(self, plan: WindowPlan) -> pa.Table:
        with self._engine.lock.held():
            readings = self._on_any_device(partial(read_until_settled, self._engine, plan))
            self._note_gpu()
            self._stats.counts.update(
                windows=int(plan.part_windows.sum()), tokens=int(plan.part_tokens.sum())
            )
        with self._stats.timing("decode"):
            return result_table(plan, readings, self._prepared.label)

    def _answer_chunk(self, pairs: Pairs, requests: Sequence[Request], overlapping: bool = False) -> pa.Table:
        with self._tokenising if overlapping else nullcontext():  # so that the first chunk is ready first
            tokens = self.tokenise(pairs, requests[0])
        return answer_pairs(tokens, requests, self.read, self._prepared.label)

    def _answer_overlapping(self, chunked: list[tuple[Pairs, list[Request]]]) -> list[pa.Table]:
        """The next chunk's batches are queued before this one's end, so the GPU does not run dry."""
        futures = [self._chunk_threads.submit(self._answer_chunk, *chunk, True) for chunk in chunked]
        try:
            return [future.result() for future in futures]
        finally:  # after an error, no chunk may still be running when the next call begins
            wait([future for future in futures if not future.cancel()])

    def _load(self, runner: BatchRunner, budget: int | None) -> Backend:
        target = Target(self._prepared, self._settings, runner, TokenBudget(budget), self._stats)
        backend = select_backend(target, self._settings.precision)
        self._stats.counts["model_loads"] += 1
        return backend

    def _load_on_cpu(self) -> Backend:
        runner = CpuRunner(self._threads, batch_per_thread=self._prepared.manifest.exported != "onnx")
        return self._load(runner, self._settings.batch_tokens)

    def _load_on_gpu(self, gpu: int | None) -> Backend | None:
        settings = self._settings
        if not settings.may_use_gpu or (settings.device == "auto" and gpu is None and not gpus.any_present()):
            return None
        try:
            if not (reason := gpus.why_unusable(gpu or 0)):
                device = gpus.device(gpu or 0)
                budget = gpus.token_budget(*torch.cuda.mem_get_info(device), self._prepared)
                return self._load(GpuRunner(device), settings.batch_tokens or budget)
        except SpanmillError as error:
            reason = first_line(error)
        except RuntimeError as error:
            reason = describe(error, settings.verbose)
        self._give_up_gpu(reason)
        return None

    def _on_any_device(self, action: Callable[[Backend], _Result]) -> _Result:
        if not self.backend.runner.on_gpu:
            return action(self.backend)
        try:
            return action(self.backend)
        except (GpuLostError, NoBackendError) as error:
            reason = str(error)
        except RuntimeError as error:  # a GPU that has failed can raise from any call
            reason = describe(error, self._settings.verbose)
        if self.backend.runner.on_gpu:  # unless another chunk met the failure first
            self._give_up_gpu(reason)
            self.backend = self._load_on_cpu()
        release_memory()
        return action(self.backend)

    def _give_up_gpu(self, reason: str) -> None:
        release_memory()
        if self._settings.device == "cuda":
            raise SpanmillError(
                f"cannot use the GPU ({reason}): set device to auto or cpu to go on without it"
            )
        self._stats.fall_back(f"GPU dropped: {reason}")
        if self._settings.precision == "fp16":  # a CPU only emulates it
            self._settings = self._settings.model_copy(update={"precision": "auto"})

    def _note_gpu(self) -> None:
        if self.backend.runner.on_gpu and time.monotonic() >= self._next_gpu_reading:
            self._next_gpu_reading = time.monotonic() + _GPU_READING_SECONDS
            with suppress(RuntimeError):  # the next batch finds out whether the GPU has failed
                device = self.backend.runner.device
                self._stats.facts["gpu_uuid"] = uuid = gpus.uuid(device)
                self._stats.note_gpu({"gpu_name": torch.cuda.get_device_name(device), **nvml.readings(uuid)})
