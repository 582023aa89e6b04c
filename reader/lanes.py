"""Keeping a device busy: a lane takes several batches at once and hands back their spans later."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spanmill.reader.batch import MODEL_FIELDS, Batch, Logits, Windows


class Work(NamedTuple):
    forward: Callable[[Windows], Logits]
    decode: Callable[[Logits, Batch], Tensor]


class Decoded(NamedTuple):
    matrix: NDArray[np.float64]
    started: float
    finished: float
    forward_seconds: float
    decode_seconds: float


class Lane(Protocol):
    device: torch.device
    depth: int  # batches that may be in flight

    def active(self) -> AbstractContextManager[Any]: ...
    def submit(self, work: Work, batch: Batch, alone: bool) -> Callable[[], Decoded]: ...


class CpuLane:
    """A batch per thread, which scales better than threads within a product. A lone batch gets them all."""

    device = torch.device("cpu")

    def __init__(self, threads: int, parallel_batches: bool) -> None:
        self._threads = threads
        self._pool = None
        if parallel_batches and threads > 1:
            self._pool = ThreadPoolExecutor(threads, "spanmill", self._one_thread)
        self.depth = 2 * threads if self._pool else 1

    @staticmethod
    def _one_thread() -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)

    @contextmanager
    def active(self) -> Iterator[None]:
        before = torch.get_num_threads()
        if before != self._threads:
            torch.set_num_threads(self._threads)
        try:
            yield
        finally:
            if before != self._threads or self._pool:  # the pool changes the default for new threads
                torch.set_num_threads(before)

    def submit(self, work: Work, batch: Batch, alone: bool) -> Callable[[], Decoded]:
        if self._pool and not alone:
            return self._pool.submit(self._run, work, batch).result
        return lambda: self._run(work, batch)

    @staticmethod
    @torch.inference_mode()
    def _run(work: Work, batch: Batch) -> Decoded:
        started = time.perf_counter()
        logits = work.forward(batch.windows)
        middle = time.perf_counter()
        matrix = work.decode(logits, batch).numpy()
        finished = time.perf_counter()
        return Decoded(matrix, started, finished, middle - started, finished - middle)


@dataclass
class _Buffer:
    """Page-locked host memory, which a GPU copies without the host's help. It grows and is reused."""

    dtype: torch.dtype
    pinned: bool
    _memory: Tensor | None = None

    def take(self, size: int) -> Tensor:
        if self._memory is None or len(self._memory) < size:
            self._memory = torch.empty(1 << size.bit_length(), dtype=self.dtype, pin_memory=self.pinned)
        return self._memory[:size]


class StreamLane:
    """Uploads a batch on one stream while the one before computes on another; only spans come back.

    torch has do-nothing streams for the CPU, so this also runs, and is tested, without a card.
    """

    depth = 3

    def __init__(self, device: torch.device) -> None:
        self.device, self._on_card = device, device.type == "cuda"
        self._api: Any = torch.get_device_module(device)
        self._uploads = self._api.Stream(device) if self._on_card else self._api.Stream()
        self._buffers: list[tuple[_Buffer, _Buffer]] = []

    def active(self) -> AbstractContextManager[Any]:
        return torch.cuda.device(self.device) if self._on_card else nullcontext()

    @torch.inference_mode()
    def submit(self, work: Work, batch: Batch, alone: bool) -> Callable[[], Decoded]:
        started = time.perf_counter()
        # A batch that fails never returns its buffers, as a copy may still be reading them.
        if not self._buffers:
            self._buffers.append((_Buffer(torch.int32, self._on_card), _Buffer(torch.float64, self._on_card)))
        inward, outward = buffers = self._buffers.pop()
        size = batch.tokens.numel()
        staged = inward.take(size + len(batch.windows.offsets))
        np.concatenate((batch.tokens.numpy().ravel(), batch.windows.offsets.numpy()), out=staged.numpy())
        with self._api.stream(self._uploads):
            uploaded = staged.to(self.device, non_blocking=True)
        compute = self._api.current_stream(self.device)
        compute.wait_stream(self._uploads)
        if self._on_card:
            uploaded.record_stream(compute)
        tokens = uploaded[:size].view(batch.tokens.shape)
        windows = Windows(tokens[:MODEL_FIELDS], uploaded[size:], batch.windows.lengths)

        begin = self._mark()
        logits = work.forward(windows)
        middle = self._mark()
        spans = work.decode(logits, Batch(tokens, windows, batch.parts))
        result = outward.take(spans.numel()).view(spans.shape).copy_(spans, non_blocking=True)
        end = self._mark()

        def collect() -> Decoded:
            end.synchronize()
            matrix = result.numpy().copy()
            self._buffers.append(buffers)
            seconds = begin.elapsed_time(middle) / 1000, middle.elapsed_time(end) / 1000
            return Decoded(matrix, started, time.perf_counter(), *seconds)

        return collect

    def _mark(self) -> Any:
        event = torch.cuda.Event(enable_timing=True) if self._on_card else _HostEvent()
        event.record()
        return event


class _HostEvent(torch.cpu.Event):
    def record(self, stream: Any = None) -> None:
        self.at = time.perf_counter()

    def elapsed_time(self, later: "_HostEvent") -> float:
        return 1000 * (later.at - self.at)
