"""What must hold on a GPU. Where there is none, these run on the pretend one, or skip if they cannot."""

import subprocess
import sys
from contextlib import nullcontext

import pytest
import torch
from backends import backend_of, packed, watched
from fake_gpu import fake_gpu
from tiny_models import pairs

from spanmill.reader import Reader
from spanmill.reader.backends.cuda.recorder import GraphRecorder

ROWS = pairs(60, words=(5, 200))
ON_GPU = {"device": "cuda", "batch_tokens": 1024}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def gpu():
    with nullcontext() if torch.cuda.is_available() else fake_gpu():
        yield


def answers(reader, **request):
    return reader.answer(*ROWS, **request)["answer"].to_pylist()


def differences(reader, model, **request):
    right = answers(Reader(model, precision="fp32", device="cpu"), **request)
    return sum(ours != theirs for ours, theirs in zip(answers(reader, **request), right, strict=True))


@pytest.mark.parametrize(
    ("name", "precision", "ran"),
    [
        ("roberta", "auto", ("graphs", "fp16")),
        ("bert", "fp32", ("torch", "fp32")),
        ("albert", "auto", ("transformers", "fp16")),
    ],
)
def test_each_backend_gives_the_cpus_answers(family, name, precision, ran):
    reader = Reader(family(name), precision=precision, **ON_GPU).load()
    assert differences(reader, family(name), always_answer=True, top_k=2) <= 1
    assert (reader.stats.facts["path"], reader.stats.facts["precision"]) == ran
    assert reader.stats.fallbacks == []
    assert reader.stats.facts["gpu_name"]
    assert reader.stats.facts["gpu_uuid"].startswith("GPU-")


@torch.inference_mode()
def test_a_graph_gives_the_logits_of_the_same_calls_made_one_by_one(tiny):
    reader = Reader(tiny, **ON_GPU)
    backend = backend_of(reader)
    # A large batch, smaller ones in what it left behind, too many windows for a graph, and too many tokens.
    for count, words in ((9, (20, 30)), (1, (20, 30)), (4, (20, 30)), (20, (1, 2)), (40, (20, 30))):
        windows = packed(reader, *pairs(count, words=words)).windows.to(backend.runner.device)
        with backend.runner.active():
            graphed, eager = backend.forward(windows).values, backend.forward._forward(windows).values
        torch.testing.assert_close(graphed, eager, rtol=0, atol=0.01)


@pytest.mark.parametrize("dropped", [0, 1])
def test_a_model_still_answers_once_another_is_dropped(tiny, dropped):
    readers = [Reader(tiny, device="cuda", batch_tokens=128) for _ in range(2)]
    rows = pairs(4, words=(5, 20))
    [right, _] = (reader.answer(*rows)["answer"] for reader in readers)
    readers.pop(dropped).close()
    [kept] = readers
    assert kept.answer(*rows)["answer"] == right
    assert (kept.stats.facts["path"], kept.stats.fallbacks) == ("graphs", [])


@pytest.mark.parametrize("setting", ["high", "medium", "newer"])
def test_fp32_is_not_rounded_to_tf32_and_the_callers_setting_survives(tiny, setting):
    matmul, seen = torch.backends.cuda.matmul, set()

    def note(windows):
        seen.add((matmul.fp32_precision, matmul.allow_tf32, torch.backends.cudnn.allow_tf32))

    try:
        if setting == "newer":
            matmul.fp32_precision = "tf32"
        else:
            torch.set_float32_matmul_precision(setting)
        reader = watched(tiny, note, precision="fp32", **ON_GPU)
        answers(reader)
        assert (seen, backend_of(reader).name) == ({("ieee", False, False)}, "torch")
        assert (matmul.fp32_precision, torch.backends.cudnn.allow_tf32) == ("tf32", True)
        assert setting == "newer" or torch.get_float32_matmul_precision() == setting
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_token_outside_the_vocabulary_fails_its_row_and_never_reaches_the_gpu(fragile):
    highest = []
    reader = watched(fragile, lambda windows: highest.append(int(windows.input_ids.max())), **ON_GPU)
    table = reader.answer(["who", *ROWS[0][:5]], ["poison", *ROWS[1][:5]])
    assert [status == "failed" for status in table["status"].to_pylist()] == [True] + 5 * [False]
    assert "outside its vocabulary" in table["note"][0].as_py()
    assert max(highest) < reader.model.prepared.manifest.config["vocab_size"]


@needs_gpu
def test_memory_stays_flat_and_is_given_back(tiny):
    reader = Reader(tiny, device="cuda").load()
    answers(reader)
    held = torch.cuda.memory_allocated()
    for _ in range(20):
        answers(reader)
    assert torch.cuda.memory_allocated() == held
    reader.close()
    assert torch.cuda.memory_allocated() < held


FAILING_MID_RUN = """
import sys
from dataclasses import replace
import torch
from spanmill.reader import Reader

loaded = (reader := Reader(sys.argv[1], batch_tokens=512).load()).model.loaded
usual, lives = loaded.backend.forward, iter(range(3))

def forward(windows):
    if next(lives, None) is None:
        windows.input_ids[windows.input_ids + 10**6]  # trips a device-side assertion
    return usual(windows)

loaded.backend = replace(loaded.backend, forward=forward)
table = reader.answer([f"who {row}" for row in range(200)], 200 * [20 * "the monks began "])
print(table["status"].to_pylist().count("failed"), reader.stats.facts["device"], file=open(sys.argv[2], "w"))
"""


@needs_gpu
def test_the_process_outlives_its_gpu_and_exits_cleanly(tiny, tmp_path):
    subprocess.check_call([sys.executable, "-c", FAILING_MID_RUN, tiny, tmp_path / "result"])
    assert (tmp_path / "result").read_text().split() == ["0", "cpu"]


def test_a_capture_that_fails_steps_down_to_plain_torch(tiny, monkeypatch):
    capture = GraphRecorder.capture

    def reading_back(recorder, forward, static):
        return capture(recorder, lambda windows: (forward(windows), windows.roles.sum().item())[0], static)

    monkeypatch.setattr(GraphRecorder, "capture", reading_back)
    reader = Reader(tiny, **ON_GPU)
    assert differences(reader, tiny) <= 1
    assert (reader.stats.facts["path"], reader.stats.facts["precision"]) == ("torch", "fp16")
    assert [reason.partition(":")[0] for reason in reader.stats.fallbacks] == ["graphs fp16 dropped"]
