"""Fast paths are held to fp32, and dropped when they fall short."""

import json
import os
import platform
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tables import ROOT
from tiny_models import pairs

from spanmill.reader import Reader, cpu_ops, kernels
from spanmill.reader.batch import Logits, Windows
from spanmill.reader.torch_ops import TorchOps

SAMPLE = [
    row for row in map(json.loads, (ROOT / "data/sample.jsonl").read_text().splitlines()) if row["context"]
]
# Every question against every context: many are uncertain, which is where shortcuts go wrong.
CROSSED = [
    (a["question"], context) for a in SAMPLE for context in dict.fromkeys(b["context"] for b in SAMPLE)
]
QUESTIONS, CONTEXTS = zip(*CROSSED, strict=True)
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 is for x86")


def texts(table):
    return [[candidate["text"] for candidate in row] for row in table["candidates"].to_pylist()]


@pytest.fixture(scope="module")
def exact():
    return Reader(precision="fp32", top_k=3, always_answer=True).answer(QUESTIONS, CONTEXTS)


@pytest.mark.parametrize("precision", [pytest.param("int8", marks=x86), "bf16", "fp16"])
def test_every_candidate_follows_fp32(exact, precision):
    count = len(QUESTIONS) if precision == "int8" else 15  # half precision may be emulated, slowly
    reader = Reader(precision=precision, top_k=3, always_answer=True, device="cpu")
    table = reader.answer(QUESTIONS[:count], CONTEXTS[:count])
    if precision != "bf16":
        assert reader.stats.facts["precision"] == precision
    assert sum(ours != theirs for ours, theirs in zip(texts(table), texts(exact), strict=False)) <= 1
    assert table["score"].to_pylist() == pytest.approx(exact["score"].to_pylist()[:count], abs=0.05)
    for candidates in table["candidates"].to_pylist():
        assert [one["score"] for one in candidates] == sorted(
            (one["score"] for one in candidates), reverse=True
        )
        ordered = sorted(candidates, key=lambda one: one["start"])
        assert all(a["end"] <= b["start"] for a, b in zip(ordered, ordered[1:], strict=False))  # noqa: RUF007


def test_a_row_is_the_same_alone_in_any_batch_and_at_any_top_k(real):
    together = real.answer(QUESTIONS, CONTEXTS)
    alone = [real.answer([question], [context]).to_pylist()[0] for question, context in CROSSED]
    other = Reader(top_k=4, threads=1, batch_tokens=200, device="cpu").answer(QUESTIONS, CONTEXTS)
    assert together["answer"].to_pylist() == [row["answer"] for row in alone] == other["answer"].to_pylist()
    for scores in ([row["score"] for row in alone], other["score"].to_pylist()):
        assert scores == pytest.approx(together["score"].to_pylist(), abs=1e-5)


@x86
def test_int8_stays_right_without_vnni():
    script = f"""
from spanmill.reader import Reader, cpu_ops
reader = Reader(device="cpu")
table = reader.answer({QUESTIONS[:1]}, {CONTEXTS[:1]})
print(table["answer"][0], cpu_ops.activation_levels(), reader.stats.facts["precision"])
"""
    limits = {"ONEDNN_MAX_CPU_ISA": "AVX2", "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | limits, text=True)
    assert output.strip() == "Oriel Thrane 63 int8"


@x86
def test_a_path_that_disagrees_is_dropped_and_the_stats_say_so(tiny, monkeypatch):
    right = Reader(tiny, precision="fp32").answer(*pairs(20))
    quantise = kernels.quantise
    monkeypatch.setattr(
        kernels, "quantise", lambda x, gelu, gain, *rest: quantise(x, gelu, -abs(gain) * 3, *rest)
    )
    reader = Reader(tiny, device="cpu")
    assert reader.answer(*pairs(20))["answer"] == right["answer"]
    assert reader.stats.facts["precision"] != "int8"
    assert reader.stats.fallbacks[0].startswith("onednn int8 dropped: logits off by")


def test_with_our_encoder_broken_transformers_answers(tiny, monkeypatch):
    right = Reader(tiny, precision="fp32").answer(*pairs(5))
    monkeypatch.setattr("spanmill.reader.encoder.Encoder._embed", lambda *_: 1 / 0)
    reader = Reader(tiny, precision="fp32", device="cpu")
    assert reader.answer(*pairs(5))["answer"] == right["answer"]
    assert reader.stats.facts["path"] == "transformers"


@x86
def test_a_shortlist_that_misses_is_dropped(real):
    reader = Reader(device="cpu")
    reader.bundle.manifest.shortlist_depth = 0.01
    assert reader.worker.engine.fast.model.shortlist is None
    assert reader.stats.fallbacks[0].startswith("shortlist dropped")
    assert real.worker.engine.fast.model.shortlist is not None


@x86
def test_non_finite_logits_are_retried_down_to_fp32(tiny):
    reader = Reader(tiny, device="cpu")
    engine = reader.worker.engine
    path = engine.fast
    while path.precision != "fp32":
        object.__setattr__(
            path, "model", lambda windows: Logits(torch.full((windows.fields.shape[1], 2), torch.nan))
        )
        path = engine.finer(path)
    assert reader.answer(*pairs(5))["score"] == Reader(tiny, precision="fp32").answer(*pairs(5))["score"]


@pytest.mark.parametrize("size", [32, 64, 128])
def test_integer_attention_matches_torch(size):
    torch.manual_seed(size)
    offsets = torch.tensor([0, 1, 3, 36, 100, 485], dtype=torch.int32)
    shape = SimpleNamespace(heads=2, width=2 * size)
    windows = Windows.on_host(torch.empty(0), offsets)
    queries, memory = 2 * torch.randn(485, 2 * size), torch.randn(485, 4 * size)
    queries[40], memory[36:100] = 5, 5  # the largest sums that 32 bits must hold
    ours = cpu_ops.CpuOps(torch.int8, {}).attend(
        cpu_ops._as_product(queries), offsets, cpu_ops._as_product(memory), windows, shape
    )
    assert (ours - TorchOps().attend(queries, offsets, memory, windows, shape)).abs().max() < 0.01


def test_gelu_is_the_exact_one():
    x = torch.linspace(-20, 20, 6400).view(-1, 64)
    out = np.empty(x.shape, np.float32)
    kernels.convert(cpu_ops._as_product(x), True, out)
    assert out == pytest.approx(torch.nn.functional.gelu(x).numpy(), abs=3e-6)
