"""Fast backends are held to fp32, and dropped when they fall short."""

import json
import os
import platform
import re
import subprocess
import sys
import unicodedata

import pytest
import torch
from backends import backend_of
from tables import ROOT
from tiny_models import pairs

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.reader.backends.backend import Backend
from spanmill.reader.backends.cpu import kernels
from spanmill.reader.batch import Logits
from spanmill.reader.model.calibration_text import CALIBRATION
from spanmill.reader.model.encoder import Encoder
from spanmill.reader.model.probes import PROBES

SAMPLE = [
    row for row in map(json.loads, (ROOT / "data/sample.jsonl").read_text().splitlines()) if row["context"]
]
# Every question against every context: many are uncertain, which is where shortcuts go wrong.
CROSSED = [
    (a["question"], context) for a in SAMPLE for context in dict.fromkeys(b["context"] for b in SAMPLE)
]
QUESTIONS, CONTEXTS = zip(*CROSSED, strict=True)
bf16 = pytest.mark.skipif(not torch.ops.mkldnn._is_mkldnn_bf16_supported(), reason="needs oneDNN's bf16")
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 is for x86")


def texts(table):
    """Less the slightest, whose order is not worth a second reading."""
    return [
        [each["text"] for at, each in enumerate(row) if not at or each["score"] > 0.05]
        for row in table["candidates"].to_pylist()
    ]


@pytest.fixture(scope="module")
def exact():
    return Reader(precision="fp32", top_k=3, always_answer=True).answer(QUESTIONS, CONTEXTS)


@pytest.mark.parametrize(
    "precision", [pytest.param("int8", marks=x86), pytest.param("bf16", marks=bf16), "fp16"]
)
def test_every_candidate_follows_fp32(exact, precision):
    count = len(QUESTIONS) if precision == "int8" else 15  # half precision may be emulated, slowly
    reader = Reader(precision=precision, top_k=3, always_answer=True, device="cpu")
    table = reader.answer(QUESTIONS[:count], CONTEXTS[:count])
    assert (reader.stats.facts["precision"], reader.stats.fallbacks) == (precision, [])
    assert sum(ours != theirs for ours, theirs in zip(texts(table), texts(exact), strict=False)) <= 1
    assert table["score"].to_pylist() == pytest.approx(exact["score"].to_pylist()[:count], abs=0.1)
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


@pytest.mark.skipif(not kernels.HAS_AVX2, reason="needs AVX2")
def test_int8_stays_right_without_vnni_and_its_close_calls_are_read_in_int16():
    script = f"""
from spanmill.reader import Reader
from spanmill.reader.backends.cpu import ops
reader = Reader(device="cpu")
table = reader.answer({QUESTIONS[:1]}, {CONTEXTS[:1]})
first = reader.model.loaded.backend
print(table["answer"][0], ops.has_vnni(), first.precision, first.finer.precision)
print(first.finer.error < first.error / 10, reader.stats.fallbacks)
"""
    limits = {"ONEDNN_MAX_CPU_ISA": "AVX2", "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | limits, text=True)
    assert output.splitlines() == ["Oriel Thrane False int8 int16", "True []"]


@x86
def test_a_backend_that_disagrees_is_dropped_and_the_stats_say_so(tiny, monkeypatch):
    right = Reader(tiny, precision="fp32").answer(*pairs(20))
    quantise = kernels.quantise
    monkeypatch.setattr(
        kernels, "quantise", lambda x, gelu, gain, *rest: quantise(x, gelu, -abs(gain) * 3, *rest)
    )
    reader = Reader(tiny, device="cpu")
    assert reader.answer(*pairs(20))["answer"] == right["answer"]
    assert reader.stats.facts["precision"] != "int8"
    assert reader.stats.fallbacks[0].startswith("onednn int8 dropped: logits off by")


@pytest.mark.parametrize("verbose", [False, True])
def test_a_missing_kernel_steps_down_and_keeps_its_cause(tiny, monkeypatch, caplog, verbose):
    def missing(*_):
        raise RuntimeError("no such kernel")

    right = Reader(tiny, precision="fp32").answer(*pairs(5))
    monkeypatch.setattr(Encoder, "_embed", missing)
    reader = Reader(tiny, precision="fp32", device="cpu", verbose=verbose)
    assert reader.answer(*pairs(5))["answer"] == right["answer"]
    assert reader.stats.facts["path"] == "transformers"
    cause = r"onednn fp32 dropped: RuntimeError at spanmill\.reader\.model\.encoder:\d+"
    assert re.fullmatch(cause + ": no such kernel" * verbose, reader.stats.fallbacks[0])
    assert reader.stats.fallbacks[0] in caplog.text


def test_a_bug_of_ours_does_not_pass_as_a_slower_backend(tiny, monkeypatch):
    reader = Reader(tiny, device="cpu")
    monkeypatch.setattr(Encoder, "_embed", None)
    with pytest.raises(
        SpanmillError, match=r"internal error \(TypeError at spanmill.reader.model.encoder:\d+\)"
    ):
        reader.answer(*pairs(5))


@x86
def test_a_shortlist_that_misses_is_dropped(real):
    reader = Reader(device="cpu")
    reader.model.prepared.manifest.shortlist_depth = 0.01
    assert backend_of(reader).forward_top_k is None
    assert reader.stats.fallbacks[0].startswith("shortlist dropped")
    assert backend_of(real).forward_top_k is not None


def test_non_finite_logits_are_retried_down_to_fp32(tiny):
    def non_finite(windows):
        return Logits(torch.full((windows.token_count, 2), torch.nan))

    exact = Reader(tiny, precision="fp32")
    middle = Backend("broken", non_finite, precision="bf16", error=0.01, load_finer=lambda: backend_of(exact))
    fast = Backend("broken", non_finite, precision="int8", error=0.1, load_finer=lambda: middle)
    assert Reader(tiny, backend=fast).answer(*pairs(5))["score"] == exact.answer(*pairs(5))["score"]


def test_backends_are_judged_on_other_text_than_they_were_fitted_to():
    judged, fitted = ({text for pair in each for text in pair} for each in (PROBES, CALIBRATION))
    assert not any(one in other or other in one for one in judged for other in fitted)
    scripts = {unicodedata.name(letter).split()[0] for text in judged for letter in text if letter.isalpha()}
    assert scripts >= {"LATIN", "CJK", "ARABIC", "DEVANAGARI"}
