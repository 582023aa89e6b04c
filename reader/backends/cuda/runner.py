"""Uploads a batch on one stream while those before it compute on another. Only spans come back."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor

from spanmill.reader.backends.cuda.pinned import PinnedBuffer
from spanmill.reader.backends.cuda.tf32 import without_tf32
from spanmill.reader.backends.runner import Decoded, Steps
from spanmill.reader.batch import Batch


class GpuRunner:
    on_gpu, parallel_batches = True, 1
    # About a chunk of rows, which keeps the GPU busy while the host works on another chunk. Batches compute
    # in turn, so one that waits holds only its tokens.
    max_in_flight = 16

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._upload_stream = torch.cuda.Stream(device)

    @contextmanager
    def active(self) -> Iterator[None]:
        # Graphs reuse their buffers, so batches must queue on one stream, whichever the caller is on.
        compute_stream = torch.cuda.default_stream(self.device)
        with torch.cuda.device(self.device), torch.cuda.stream(compute_stream), without_tf32():
            yield

    @torch.inference_mode()
    def submit(self, steps: Steps, batch: Batch, alone: bool) -> Callable[[], Decoded]:
        copies = _Copies(self._upload_stream, torch.cuda.current_stream(self.device))
        try:
            batch = copies.upload(batch, self.device)
            begin = _record_event()
            logits = steps.forward(batch.windows)
            middle = _record_event()
            spans = copies.download(steps.decode(logits, batch))
            # Spinning answers a lone row soonest, but would take a core from the work on other rows.
            end = _record_event(sleep_on_wait=not alone)
        except BaseException:
            copies.abandon()
            raise

        def collect() -> Decoded:
            end.synchronize()
            finished, result = time.perf_counter(), spans.numpy().copy()
            copies.release()
            forward, decode = begin.elapsed_time(middle) / 1000, middle.elapsed_time(end) / 1000
            return Decoded(result, finished - forward - decode, finished, forward, decode)

        return collect


class _Copies:
    """One batch's copies to and from the GPU, and the memory that they use until the batch is done."""

    def __init__(self, upload_stream: torch.cuda.Stream, compute_stream: torch.cuda.Stream) -> None:
        self._upload_stream, self._compute_stream = upload_stream, compute_stream
        self._buffers: list[PinnedBuffer] = []
        self._uploaded: Tensor | None = None

    def upload(self, batch: Batch, device: torch.device) -> Batch:
        """All the batch's tensors in one copy."""
        sizes = [len(tensor) for tensor in batch.tensors]
        staged = self._pinned(sum(sizes), torch.int32)
        np.concatenate([tensor.numpy() for tensor in batch.tensors], out=staged.numpy())
        # Holding the tensor keeps the next upload off its memory. `record_stream` would too, but freeing a
        # tensor that is so marked ends the process once the GPU has failed.
        with torch.cuda.stream(self._upload_stream):
            self._uploaded = staged.to(device, non_blocking=True)
        self._compute_stream.wait_stream(self._upload_stream)
        return batch.with_tensors(self._uploaded.split(sizes))

    def download(self, values: Tensor) -> Tensor:
        return self._pinned(values.numel(), values.dtype).view(values.shape).copy_(values, non_blocking=True)

    def release(self) -> None:
        self._uploaded = None
        while self._buffers:
            self._buffers.pop().give_back()

    def abandon(self) -> None:
        with suppress(RuntimeError):  # a GPU that has failed is no longer copying anything
            self._upload_stream.synchronize()
            self._compute_stream.synchronize()
        self.release()

    def _pinned(self, count: int, dtype: torch.dtype) -> Tensor:
        self._buffers.append(PinnedBuffer(count, dtype))
        return self._buffers[-1].tensor


def _record_event(sleep_on_wait: bool = False) -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True, blocking=sleep_on_wait)
    event.record()
    return event
