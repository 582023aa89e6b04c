"""A pretend GPU: CUDA's streams, events and graphs as stand-ins over the CPU.

Under it, the real GPU runner, graph buckets and fall-backs all run. No CUDA kernel does.
"""

import time
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch

from spanmill.reader.backends.cuda import gpus, graphs


class _Stream:
    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass


class _Event:
    def __init__(self, enable_timing):
        self.at = None

    def record(self):
        self.at = time.perf_counter()

    def synchronize(self):
        pass

    def elapsed_time(self, later):
        return 1000 * (later.at - self.at)


@contextmanager
def fake_gpu():
    stand_ins = {
        torch.cuda: {
            "Stream": _Stream,
            "current_stream": _Stream,
            "Event": _Event,
            "stream": nullcontext,
            "device": nullcontext,
            "graph_pool_handle": lambda: None,
        },
        torch.Tensor: {"pin_memory": lambda self: self, "record_stream": lambda self, stream: None},
        gpus: {
            "gpu_count": lambda: 1,
            "device": lambda index: torch.device("cpu"),
            "free_memory": lambda device: 0,
            "readings": lambda device: {"gpu_name": "pretend"},
        },
        graphs: {"capture": lambda forward, static, pool: lambda: forward(static).values},
    }
    with ExitStack() as stack:
        for owner, attributes in stand_ins.items():
            stack.enter_context(mock.patch.multiple(owner, **attributes))
        yield
