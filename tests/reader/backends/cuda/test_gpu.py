"""The GPU's logic on a pretend GPU. The tests that need a real one skip without it."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from backends import backend_of, packed, watched
from fake_gpu import fake_gpu
from tables import ROOT
from tiny_models import pairs

from spanmill.configs import ModelSettings, SpanmillError
from spanmill.reader import Reader
from spanmill.reader.backends.cuda import gpus
from spanmill.reader.backends.cuda.graphs import GraphedForward, bucket_sizes
from spanmill.reader.backends.selection import NoBackendError
from spanmill.reader.local_model import LocalModel

ROWS = pairs(60, words=(5, 200))
ON_GPU = {"precision": "fp32", "batch_tokens": 2048}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def right(tiny):
    return Reader(tiny, precision="fp32", device="cpu").answer(*ROWS)["answer"]


@pytest.fixture
def pretend():
    with fake_gpu():
        yield


def test_batches_overlap_and_buffers_are_reused(pretend, tiny, right, monkeypatch):
    monkeypatch.setattr("spanmill.reader.text.pairs._CHUNK_ROWS", 45)
    reader = Reader(tiny, **ON_GPU)
    assert reader.answer(*ROWS)["answer"] == right
    runner = backend_of(reader).runner
    buffers = set(map(id, runner._free_buffers))
    assert len(buffers) == runner.max_in_flight
    assert reader.answer(*ROWS)["answer"] == right
    assert set(map(id, runner._free_buffers)) == buffers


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
    assigned = Reader.over(LocalModel(Reader(tiny).source.prepared, ModelSettings(), gpu=0))
    assert assigned.answer(*pairs(1)).num_rows == 1
    assert assigned.stats.fallbacks[0] == "GPU dropped: torch does not see GPU 0"
    with pytest.raises(SpanmillError, match="set device to auto or cpu"):
        Reader(tiny, device="cuda").answer(*pairs(1))


def test_bucket_padding_changes_no_logit(pretend, tiny):
    reader, seen = Reader(tiny, **ON_GPU), []
    encoder = backend_of(reader).forward

    def noting(windows):
        seen.append(windows.token_count)
        return encoder(windows)

    graphed = GraphedForward(noting, torch.device("cpu"), 1024)
    for count in (9, 1, 4, 40):
        windows = packed(reader, *pairs(count, words=(20, 30))).windows
        assert torch.allclose(graphed(windows).values, encoder(windows).values, atol=1e-5)
    assert bucket_sizes(1024) == [1024, 512, 256]
    assert seen == [1024, 256, 512, windows.token_count]


def test_the_budget_follows_free_memory(real):
    budgets = [gpus.token_budget(free << 20, real.source.prepared) for free in (0, 1000, 2000, 80_000)]
    assert budgets == [512, 4096, 8192, 32_768]


def test_the_gpu_benchmark_rehearses_on_the_cpu():
    command = [sys.executable, ROOT / "benchmarks/gpu.py", "--device", "cpu", "--quick"]
    [result] = map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines())
    assert (result["same_as_transformers_fp32"], result["same_after_out_of_memory"]) == (1, 1)
    assert (result["precision"], result["gpu_name"], result["fallbacks"]) == ("fp16", "pretend", [])
    assert result["out_of_memory_retries"] > 0


@needs_gpu
def test_a_gpu_gives_the_cpus_answers_on_its_fastest_backend_with_flat_memory(tiny, right):
    reader = Reader(tiny, device="cuda").load()
    assert sum(a != b for a, b in zip(reader.answer(*ROWS)["answer"], right, strict=True)) <= 1
    attention = "flash" if torch.cuda.get_device_capability() >= (8, 0) else "efficient"
    assert (reader.stats.facts["path"], reader.stats.facts["precision"]) == (f"{attention}+graphs", "fp16")
    assert reader.stats.fallbacks == []
    assert reader.stats.facts["gpu_name"]
    held = torch.cuda.memory_allocated()
    for _ in range(20):
        reader.answer(*ROWS)
    assert torch.cuda.memory_allocated() == held
    reader.close()
    assert torch.cuda.memory_allocated() < held
