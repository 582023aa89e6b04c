"""Uploads a batch on one stream while the one before computes on another. Only spans come back."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spanmill.reader.backends.runner import Decoded, Steps
from spanmill.reader.batch import Batch


class _PinnedBuffer:
    """Page-locked host memory, which a GPU copies without the host's help. It grows and is reused."""

    def __init__(self, dtype: torch.dtype) -> None:
        self._memory = torch.empty(0, dtype=dtype)

    def take(self, size: int) -> Tensor:
        if len(self._memory) < size:
            self._memory = self._memory.new_empty(2 * size).pin_memory()
        return self._memory[:size]


class GpuRunner:
    on_gpu, parallel_batches, max_in_flight = True, 1, 3

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._upload_stream = torch.cuda.Stream(device)
        self._free_buffers: list[tuple[_PinnedBuffer, _PinnedBuffer]] = []

    def active(self) -> AbstractContextManager[Any]:
        return torch.cuda.device(self.device)

    @torch.inference_mode()
    def submit(self, steps: Steps, batch: Batch, alone: bool) -> Callable[[], Decoded]:
        started = time.perf_counter()
        # A batch that fails never returns its buffers, as a copy may still be reading them.
        if not self._free_buffers:
            self._free_buffers.append((_PinnedBuffer(torch.int32), _PinnedBuffer(torch.float64)))
        inputs, outputs = buffers = self._free_buffers.pop()
        batch = self._upload(batch, inputs)

        begin = _record_event()
        logits = steps.forward(batch.windows)
        middle = _record_event()
        spans = steps.decode(logits, batch)
        downloaded = outputs.take(spans.numel()).view(spans.shape).copy_(spans, non_blocking=True)
        end = _record_event()

        def collect() -> Decoded:
            end.synchronize()
            result = downloaded.numpy().copy()
            self._free_buffers.append(buffers)
            seconds = begin.elapsed_time(middle) / 1000, middle.elapsed_time(end) / 1000
            return Decoded(result, started, time.perf_counter(), *seconds)

        return collect

    def _upload(self, batch: Batch, buffer: _PinnedBuffer) -> Batch:
        """All the batch's tensors in one copy."""
        sizes = [len(tensor) for tensor in batch.tensors]
        staged = buffer.take(sum(sizes))
        np.concatenate([tensor.numpy() for tensor in batch.tensors], out=staged.numpy())
        with torch.cuda.stream(self._upload_stream):
            uploaded = staged.to(self.device, non_blocking=True)
        compute_stream = torch.cuda.current_stream(self.device)
        compute_stream.wait_stream(self._upload_stream)
        uploaded.record_stream(compute_stream)
        return batch.with_tensors(uploaded.split(sizes))


def _record_event() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event
