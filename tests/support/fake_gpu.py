"""A pretend GPU: CUDA's streams, events, graphs and attention as stand-ins over the CPU.

Under it, the real GPU runner, graph capture, self-checks and fall-backs all run. No CUDA kernel does.
"""

import threading
import time
import weakref
from collections import defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import count, cycle, pairwise
from types import SimpleNamespace
from unittest import mock

import torch
from cuda.bindings import driver
from torch.nn.functional import linear
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from spanmill.reader.backends.cuda import gpus, norm_kernel, nvml, pinned, recorder, span_kernels
from spanmill.reader.backends.torch_ops import TorchOps
from spanmill.reader.decoding import decoder


class FakeGpu:
    """What a test can see of the GPU, and do to it."""

    def __init__(self):
        self.failed = False  # as after a device-side assertion, when every call raises
        self.on_wait = lambda: None
        self.pinned = []  # weak references to page-locked memory
        self.attention = set()  # the kernels that ran
        self.default_stream = _Stream(0)
        self.stream_pool = [_Stream(handle) for handle in range(1, 33)]
        self.capture_streams = set()
        self.replay_streams = set()
        self.workspaces = {}  # cuBLAS's, by stream
        self.pool_turns, self._handles = cycle(self.stream_pool), count(1000)
        self._thread = threading.local()

    def check(self):
        if self.failed:
            raise torch.AcceleratorError("CUDA error: device-side assert triggered")

    def pin(self, tensor):
        self.pinned.append(weakref.ref(tensor.untyped_storage()))
        return tensor

    def create_stream(self, flags):
        assert flags == driver.CUstream_flags.CU_STREAM_NON_BLOCKING
        return driver.CUresult.CUDA_SUCCESS, driver.CUstream(next(self._handles))

    def current_stream(self, device=None):
        return getattr(self._thread, "stream", self.default_stream)

    def on_stream(self, stream):
        return mock.patch.object(self._thread, "stream", stream, create=True)

    @contextmanager
    def capture(self, graph, pool, stream, capture_error_mode):
        self.capture_streams.add(stream)
        graph.pool, graph.stream = pool, stream
        with self.on_stream(stream), mock.patch.object(self._thread, "graph", graph, create=True), graph:
            yield

    def linear(self, *arguments):
        """A stream's first multiplication allocates its workspace: in a capture, from the graph's pool."""
        graph = getattr(self._thread, "graph", None)
        new = SimpleNamespace(pool=graph and graph.pool, freed=False)
        workspace = self.workspaces.setdefault(self.current_stream(), new)
        if graph:
            graph.workspaces.append(workspace)
        return linear(*arguments)

    def free_workspaces(self, *streams):
        for stream in streams or list(self.workspaces):
            if workspace := self.workspaces.pop(stream, None):
                workspace.freed = True

    def flash(self, q, k, v, q_starts, kv_starts, longest_q, longest_kv, *_, **options):
        assert q.dtype != torch.float32
        self.attention.add("flash")
        return _attend(q, k, v, q_starts, kv_starts, longest_q), *(torch.empty(0) for _ in range(4))

    def efficient(self, q, k, v, bias, q_starts, kv_starts, longest_q, longest_kv, *_, **options):
        self.attention.add("efficient")
        attended = _attend(q[0], k[0], v[0], q_starts, kv_starts, longest_q)[None]
        return attended, *(torch.empty(0) for _ in range(3)), longest_q, longest_kv


def _attend(q, k, v, q_starts, kv_starts, longest):
    """As CUDA's kernels do, it asks for int32 and whole heads, and leaves unwritten what no window covers."""
    assert q_starts.dtype == kv_starts.dtype == torch.int32
    assert all(x.stride(-1) == 1 and x.stride(0) % 8 == x.shape[-1] % 8 == 0 for x in (q, k, v))
    attended = torch.full(q.shape, torch.nan, dtype=q.dtype)
    for (first, last), keys in zip(pairwise(q_starts.tolist()), pairwise(kv_starts.tolist()), strict=True):
        if first < last:
            queries, keys = slice(first, min(last, first + longest)), slice(*keys)
            heads = (x.transpose(0, 1).float() for x in (q[queries], k[keys], v[keys]))
            attended[queries] = torch.nn.functional.scaled_dot_product_attention(*heads).transpose(0, 1)
    return attended


class _Stream:
    gpu: FakeGpu

    def __init__(self, handle, device=None):
        self.cuda_stream = handle

    def synchronize(self):
        self.gpu.check()

    def wait_stream(self, other):
        self.gpu.check()


class _PoolStream(_Stream):
    def __new__(cls, device=None):
        return next(cls.gpu.pool_turns)


class _Event:
    gpu: FakeGpu

    def __init__(self, enable_timing, blocking):
        self._at = None

    def record(self):
        self.gpu.check()
        self._at = time.perf_counter()

    def synchronize(self):
        self.gpu.on_wait()
        self.gpu.check()

    def elapsed_time(self, later):
        return 1000 * (later._at - self._at)


class _Graph(TorchDispatchMode):
    """Replays the very calls that it saw on the very tensors, so what the host decided is frozen in."""

    gpu: FakeGpu

    def __init__(self):
        super().__init__()
        self._gpu, self._calls = self.gpu, []  # it may outlive this pretend GPU's turn
        self.pool, self.stream, self.workspaces = None, None, []

    def reset(self):
        """As in torch, this frees the capture stream's workspace, whoever else uses it."""
        if self.stream:
            self._gpu.free_workspaces(self.stream)
        self.stream = None

    __del__ = reset

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        if not all(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(result)[:1]):
            raise RuntimeError("a value cannot be read back during a capture")
        self._calls.append((partial(operation, *arguments, **options or {}), result))
        return result

    def replay(self):
        assert self.stream, "the graph was reset"
        self._gpu.replay_streams.add(self._gpu.current_stream())
        # Memory that is freed into the graph's own pool stays reserved for it.
        self._gpu.failed |= any(each.freed and each.pool is not self.pool for each in self.workspaces)
        self._gpu.check()
        for call, captured in self._calls:
            for old, new in zip(tree_leaves(captured), tree_leaves(call()), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def _add_norm(projected, residual, norm):
    in_fp32 = norm._replace(weight=norm.weight.float(), bias=norm.bias.float())
    return TorchOps().add_norm(projected.float(), residual, in_fp32).to(projected.dtype)


def _record_stream(tensor, stream):
    raise AssertionError("freeing this tensor would end the process once the GPU had failed")


@contextmanager
def fake_gpu(capability=(9, 0)):
    """torch stands in for the Triton kernels, whose interpreter is too slow for a whole model."""
    gpu = _Stream.gpu = _Event.gpu = _Graph.gpu = FakeGpu()
    stand_ins = {
        torch.cuda: {
            "Stream": _PoolStream,
            "ExternalStream": _Stream,
            "current_stream": gpu.current_stream,
            "default_stream": lambda device: gpu.default_stream,
            "Event": _Event,
            "CUDAGraph": _Graph,
            "graph": gpu.capture,
            "graph_pool_handle": object,
            "stream": gpu.on_stream,
            "device": nullcontext,
            "empty_cache": gpu.check,
            "mem_get_info": lambda device: (0, 0),
            "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90", "sm_120", "compute_120"],
            "get_device_capability": lambda device=None: capability,
            "get_device_name": lambda device: "pretend",
            "get_device_properties": lambda device: SimpleNamespace(uuid="pretend"),
        },
        torch._C: {"_cuda_clearCublasWorkspaces": gpu.free_workspaces},
        torch.nn.functional: {"linear": gpu.linear},
        driver: {"cuStreamCreate": gpu.create_stream},
        torch.Tensor: {"pin_memory": lambda tensor: gpu.pin(tensor), "record_stream": _record_stream},
        gpus: {"gpu_count": lambda: 1, "device": lambda index: torch.device("cpu")},
        nvml: {"readings": lambda uuid: {}},
        pinned: {"_spare": defaultdict(list)},
        recorder: {"_spare_streams": defaultdict(list)},
        norm_kernel: {"add_norm": _add_norm},
        span_kernels: {"decode": decoder.decode},
    }
    with ExitStack() as stack:
        # Threads that share such small operations mostly wait for each other, above all on a busy machine.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        for owner, attributes in stand_ins.items():
            stack.enter_context(mock.patch.multiple(owner, **attributes))
        operations = stack.enter_context(torch.library._scoped_library("aten", "IMPL"))
        operations.impl("_flash_attention_forward", gpu.flash, "CPU")
        operations.impl("_efficient_attention_forward", gpu.efficient, "CPU")
        yield gpu
