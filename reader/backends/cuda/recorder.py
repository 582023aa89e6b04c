"""Capturing a model's CUDA graphs, so that they share no memory with any other graph in the process.

torch keeps a cuBLAS workspace for each stream, a graph holds only its address, and resetting any graph frees
the workspace of the stream that it was captured on (pytorch/pytorch issue 193402). So each model has a stream
to itself, and its workspace lies in its graphs' memory pool, which stays reserved for as long as they live.
"""

import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module

import torch
from torch import Tensor

from spanmill.reader.batch import Forward, Windows

_capturing = threading.Lock()  # torch allows a process one capture at a time
# Streams are reused and never destroyed, since torch's caches go by their addresses.
_spare_streams: defaultdict[torch.device, list[torch.cuda.Stream]] = defaultdict(list)


class GraphRecorder:
    """Owns the graphs that it captures: they can be replayed only while it lives."""

    def __init__(self, device: torch.device) -> None:
        with _capturing:
            spare = _spare_streams[device]
            self._stream = spare.pop() if spare else _new_stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []
        weakref.finalize(self, _release, self._graphs, self._stream, spare).atexit = False

    def capture(self, forward: Forward, static: Windows) -> Callable[[], Tensor]:
        """What runs `forward` again on whatever `static` then holds."""
        # On first use cuBLAS sets itself up and Triton compiles, which a capture forbids. On the capture's
        # stream, this would also allocate the workspace outside the pool.
        forward(static)
        self._graphs.append(graph := torch.cuda.CUDAGraph())
        with (
            _capturing,
            torch.cuda.stream(self._stream),  # `graph` enters it too, but stays there if the capture fails
            torch.cuda.graph(graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"),
        ):
            values = forward(static).values

        def replay() -> Tensor:
            graph.replay()
            return values

        return replay


def _release(
    graphs: list[torch.cuda.CUDAGraph], stream: torch.cuda.Stream, spare: list[torch.cuda.Stream]
) -> None:
    for graph in graphs:  # first, so that the stream's next model does not inherit their workspace
        graph.reset()
    spare.append(stream)


def _new_stream(device: torch.device) -> torch.cuda.Stream:
    """`torch.cuda.Stream()` hands the same 32 to all callers in turn, so this one comes from the driver."""
    driver = import_module("cuda.bindings.driver")  # comes with CUDA builds of torch, on Linux
    # A blocking stream would forbid other threads the default stream during a capture.
    status, handle = driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"cuStreamCreate gave {status.name}")
    return torch.cuda.ExternalStream(int(handle), device)
