"""What a real GPU cannot be made to do on demand: fail, be old, or show when it is waited for."""

import gc
import random
import subprocess
import sys
import threading
from dataclasses import replace
from itertools import count, pairwise
from types import SimpleNamespace

import pynvml
import pytest
import tiny_models
import torch
from backends import backend_of, watched
from fake_gpu import fake_gpu
from tiny_models import pairs

from spanmill.configs import ModelSettings, SpanmillError
from spanmill.reader import Reader
from spanmill.reader.backends.cuda import gpus, graphs, norm_kernel, nvml, pinned, span_kernels
from spanmill.reader.backends.selection import NoBackendError
from spanmill.reader.batch import Logits, Windows
from spanmill.reader.decoding import decoder
from spanmill.reader.local_model import LocalModel

ROWS = pairs(60, words=(5, 200))
ON_GPU = {"precision": "fp32", "batch_tokens": 2048}


@pytest.fixture
def right(tiny):
    return Reader(tiny, precision="fp32", device="cpu").answer(*ROWS)["answer"]


@pytest.fixture
def pretend():
    with fake_gpu() as gpu:
        yield gpu


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("spanmill.reader.text.pairs._CHUNK_ROWS", 15)


def test_the_next_chunk_is_queued_while_the_gpu_reads_this_one(pretend, small_chunks, tiny, right):
    submitters, second_came = set(), threading.Event()

    def submitting(windows):
        submitters.add(threading.get_ident())
        if len(submitters) > 1:
            second_came.set()

    def busy_until_then():
        assert second_came.wait(10)

    reader = watched(tiny, submitting, **ON_GPU)
    pretend.on_wait = busy_until_then
    assert reader.answer(*ROWS)["answer"] == right
    assert reader.stats.fallbacks == []


def test_pinned_memory_is_reused_by_the_next_model_and_never_freed(pretend, tiny, right):
    counts = []
    for _ in range(2):
        assert Reader(tiny, **ON_GPU).answer(*ROWS)["answer"] == right
        counts.append(len(pretend.pinned))
    assert counts[0] == counts[1] > 2
    pinned._spare.clear()  # as Python does when it exits
    gc.collect()
    assert all(memory() is not None for memory in pretend.pinned)


@pytest.mark.parametrize("waits", [0, 3])
def test_a_gpu_on_which_every_call_raises_is_left_once_by_all_chunks(
    pretend, small_chunks, tiny, right, waits
):
    reader, waited = Reader(tiny, **ON_GPU).load(), count()

    def fail_in_time():
        pretend.failed |= next(waited) >= waits

    pretend.on_wait = fail_in_time
    assert reader.answer(*ROWS)["answer"] == right
    assert [reason.partition(" at ")[0] for reason in reader.stats.fallbacks] == [
        "GPU dropped: AcceleratorError"
    ]
    assert (reader.stats.counts["model_loads"], backend_of(reader).runner.on_gpu) == (2, False)


def test_out_of_memory_halves_the_batch(pretend, tiny, right):
    def small(windows):
        if windows.token_count > 600:
            raise torch.OutOfMemoryError

    reader = watched(tiny, small, **ON_GPU)
    assert reader.answer(*ROWS)["answer"] == right
    assert 384 <= backend_of(reader).budget.tokens <= 600
    assert reader.stats.counts["out_of_memory"] > 0
    assert reader.stats.fallbacks == []


@pytest.mark.parametrize("failure", [torch.OutOfMemoryError, RuntimeError])
def test_a_gpu_that_fails_mid_run_is_left_for_the_cpu(pretend, tiny, right, failure):
    def dying():
        lives = iter(range(2))

        def before(windows):
            if next(lives, None) is None:
                raise failure

        return before

    reader = watched(tiny, dying(), **ON_GPU)
    assert reader.answer(*ROWS)["answer"] == right
    assert reader.stats.fallbacks[0].startswith(f"GPU dropped: {failure.__name__} at spanmill.reader")
    assert not backend_of(reader).runner.on_gpu
    with pytest.raises(SpanmillError, match="cannot use the GPU"):
        watched(tiny, dying(), device="cuda", **ON_GPU).answer(*ROWS)


def test_loading_moves_to_the_cpu_where_the_fp32_copy_does_not_fit(pretend, tiny):
    def no_room():
        raise NoBackendError("no room")

    reader = Reader(tiny, backend=replace(backend_of(Reader(tiny)), load_finer=no_room)).load()
    assert (reader.stats.fallbacks[0], backend_of(reader).runner.on_gpu) == ("GPU dropped: no room", False)


def test_a_bad_row_is_not_blamed_on_the_gpu(pretend, tiny):
    def picky(windows):
        if 5 in windows.lengths:
            raise RuntimeError

    reader = watched(tiny, picky, **ON_GPU)
    statuses = reader.answer(["a", *ROWS[0]], ["b", *ROWS[1]])["status"].to_pylist()
    assert (statuses[0], statuses.count("failed"), reader.stats.fallbacks) == ("failed", 1, [])


def test_a_missing_gpu_is_noted_or_refused(tiny, monkeypatch):
    monkeypatch.setattr(gpus, "gpu_count", lambda: 0)
    monkeypatch.setattr(nvml, "visible_gpus", list)
    assigned = Reader(LocalModel(Reader(tiny).model.prepared, ModelSettings(), gpu=0))
    assert assigned.answer(*pairs(1)).num_rows == 1
    assert assigned.stats.fallbacks[0] == "GPU dropped: torch does not see GPU 0"
    with pytest.raises(SpanmillError, match="set device to auto or cpu"):
        Reader(tiny, device="cuda").answer(*pairs(1))


@pytest.mark.parametrize(
    ("cuda", "reason"),
    [(None, "this build of torch has no CUDA"), ("13.0", "the NVIDIA driver may be too old")],
)
def test_a_gpu_that_torch_cannot_use_is_a_fallback(tiny, monkeypatch, cuda, reason):
    monkeypatch.setattr(gpus, "gpu_count", lambda: 0)
    monkeypatch.setattr(nvml, "visible_gpus", lambda: [nvml.Gpu("GPU-a", 2**34, True)])
    monkeypatch.setattr(torch.version, "cuda", cuda)
    [fallback] = Reader(tiny, precision="fp32").load().stats.fallbacks
    assert fallback.startswith("GPU dropped") and reason in fallback
    assert Reader(tiny, precision="fp32", device="cpu").load().stats.fallbacks == []


def test_a_gpu_that_is_older_than_torchs_kernels_is_named(tiny):
    with fake_gpu(capability=(7, 0)):
        assert Reader(tiny, precision="fp32").load().stats.fallbacks == [
            "GPU dropped: this build of torch has no kernels for compute capability 7.0"
        ]


@pytest.mark.parametrize(("capability", "attention"), [((7, 5), "efficient"), ((8, 0), "flash")])
def test_attention_suits_the_gpu(tiny, capability, attention):
    with fake_gpu(capability) as gpu:
        assert backend_of(Reader(tiny, batch_tokens=128)).name == "graphs"
        assert gpu.attention == {attention}


def small_model():
    """Its graphs double each token's id, with one multiplication."""

    def forward(windows):
        return Logits(torch.nn.functional.linear(windows.input_ids[:, None].float(), torch.full((1, 1), 2.0)))

    return graphs.GraphedForward(forward, torch.device("cpu"), 144)


def runs(model):
    ids = torch.tensor([3, 4], dtype=torch.int32)
    windows = Windows.on_host([ids] * Windows.TOKEN_FIELDS, torch.tensor([0, 2], dtype=torch.int32))
    return model(windows).values.flatten().tolist() == [6, 8]


def test_more_models_than_torch_has_streams_can_be_dropped_in_any_order(pretend):
    models = [small_model() for _ in range(40)]
    random.Random(0).shuffle(models)
    while models:
        assert all(map(runs, models))
        models.pop()
    assert not pretend.capture_streams & set(pretend.stream_pool)  # where uploads, and the user's work, run


def test_reloads_reuse_streams_and_leave_no_workspace_behind(pretend):
    for _ in range(40):
        model = small_model()  # while the one before it lives, as in a reload
        assert runs(model)
    del model
    assert (len(pretend.capture_streams), list(pretend.workspaces)) == (2, [pretend.default_stream])


def test_graphs_survive_the_clearing_of_every_workspace(pretend):
    model = small_model()
    torch._C._cuda_clearCublasWorkspaces()  # as a user's torch.compile(mode="reduce-overhead") does
    assert runs(model)


def test_graphs_replay_on_one_stream_whichever_the_caller_is_on(pretend, tiny):
    reader = Reader(tiny, batch_tokens=128)
    with torch.cuda.stream(torch.cuda.Stream()):
        reader.answer(*pairs(1, words=(5, 20)))
    assert pretend.replay_streams == {pretend.default_stream}


def test_heads_that_cudas_attention_refuses_go_straight_to_transformers(pretend, tmp_path):
    reader = Reader(tiny_models.save(tmp_path, hidden_size=52))
    assert (backend_of(reader).name, backend_of(reader).precision) == ("transformers", "fp16")
    assert reader.stats.fallbacks == []


def test_triton_kernels_that_are_wrong_or_do_not_compile_step_down_to_torch(
    pretend, tiny, right, monkeypatch
):
    def no_compiler(*_):
        raise subprocess.CalledProcessError(1, "gcc")

    monkeypatch.setattr(norm_kernel, "add_norm", no_compiler)
    monkeypatch.setattr(span_kernels, "decode", lambda *given, **named: decoder.decode(*given, **named) + 1)
    reader = Reader(tiny, batch_tokens=512).load()
    assert reader.answer(*ROWS)["answer"] == right
    assert reader.stats.facts["path"] == "graphs"
    assert [reason.partition(" at ")[0] for reason in reader.stats.fallbacks] == [
        "Triton's layer norm dropped: CalledProcessError",
        "Triton's decoding dropped: it differs from torch",
    ]


def test_kernels_that_pass_are_the_ones_that_run(pretend, tiny, monkeypatch):
    ran = set()
    for module, name in ((norm_kernel, "add_norm"), (span_kernels, "decode")):
        usual = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, name=name, usual=usual, **k: ran.add(name) or usual(*a, **k)
        )
    reader = Reader(tiny, batch_tokens=512).load()
    ran.clear()
    reader.answer(*pairs(20, words=(1, 2)))  # too many windows for a graph, whose replay calls no function
    assert ran == {"add_norm", "decode"}


@pytest.mark.parametrize("budget", [16, 129, 1000, 32_768])
def test_no_batch_above_the_smallest_graph_is_padded_by_over_15_per_cent(budget):
    sizes = graphs.bucket_sizes(budget)
    assert sizes[0] == budget and sizes[-1] <= 128 and len(sizes) < 50
    assert all(smaller < size <= 1.15 * smaller for size, smaller in pairwise(sizes))


def test_the_budget_follows_free_memory_and_leaves_room_for_other_workers():
    default_model = SimpleNamespace(
        manifest=SimpleNamespace(encoder=SimpleNamespace(hidden_size=768, intermediate_size=3072)),
        path=SimpleNamespace(stat=lambda: SimpleNamespace(st_size=326 * 10**6)),
    )
    memories = (0, 15_000), (1000, 15_000), (2000, 15_000), (15_000, 15_000), (80_000, 80_000)
    budgets = [gpus.token_budget(free << 20, total << 20, default_model) for free, total in memories]
    assert budgets == [512, 4096, 8192, 16_384, 32_768]


@pytest.mark.parametrize(
    ("visible", "uuids"),
    [
        (None, ["GPU-aa", "GPU-bb"]),
        ("1, 0", ["GPU-bb", "GPU-aa"]),
        ("GPU-b", ["GPU-bb"]),
        ("0,-1,1", ["GPU-aa"]),
        ("MIG-c,MIG-d", ["MIG-c"]),
        ("", []),
    ],
)
def test_visible_gpus_are_those_that_cuda_would_show(monkeypatch, visible, uuids):
    monkeypatch.setattr(
        nvml, "machine_gpus", lambda: [nvml.Gpu(name, 0, True) for name in ("GPU-aa", "GPU-bb")]
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert [gpu.uuid for gpu in nvml.visible_gpus()] == uuids


def test_a_gpu_that_is_exclusive_or_partitioned_is_not_shared(monkeypatch):
    def partitioning(index):
        if index < 2:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return [index - 2, 0]

    for name, stand_in in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 4,
        "nvmlDeviceGetHandleByIndex": int,
        "nvmlDeviceGetUUID": str,
        "nvmlDeviceGetMemoryInfo": lambda index: SimpleNamespace(free=9),
        "nvmlDeviceGetComputeMode": lambda index: pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS * (index == 1),
        "nvmlDeviceGetMigMode": partitioning,
    }.items():
        monkeypatch.setattr(pynvml, name, stand_in)
    assert nvml.machine_gpus() == [("0", 9, True), ("1", 9, False), ("2", 9, True), ("3", 9, False)]


def test_a_cpu_worker_never_imports_triton(tiny):
    Reader(tiny)  # prepares the model, as a driver does
    script = f"""
import sys
from spanmill.reader import Reader
Reader({tiny!r}, precision="fp32", device="cpu").answer(["who"], ["the monks"])
print({{"triton", "torch._dynamo", "torch.nn.attention.varlen"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
