import re

import pytest
import tiny_models
import torch
from backends import backend_of, watched
from tiny_models import pairs

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.reader.backends.budget import TokenBudget
from spanmill.reader.backends.cpu import ops


def test_a_row_that_raises_is_isolated(fragile):
    reader, (questions, contexts) = Reader(fragile), pairs(30)
    healthy = reader.answer(questions, contexts)["score"].to_pylist()
    contexts[7] = "the poison here"
    table = reader.answer(questions, contexts)
    assert table["score"].to_pylist() == [*healthy[:7], None, *healthy[8:]]
    assert (table["status"][7].as_py(), reader.stats.fallbacks) == ("failed", [])
    cause = r"the model raised IndexError at spanmill\.reader\.model\.encoder:\d+"
    assert re.fullmatch(cause, table["note"][7].as_py())
    verbose = Reader(fragile, verbose=True).answer(questions, contexts)
    assert re.fullmatch(cause + ": index out of range.*", verbose["note"][7].as_py())


def test_non_finite_logits_fail_and_are_never_no_answer(tmp_path):
    def spoil(module):
        module.bert.embeddings.word_embeddings.weight[1000] = torch.inf

    folder = tiny_models.save(tmp_path, edit=spoil, vocab_size=1001)
    known = len((folder / "vocab.txt").read_text().splitlines())
    with (folder / "vocab.txt").open("a") as file:
        file.write("".join(f"[unused{index}]\n" for index in range(1000 - known)) + "poison\n")
    for precision in ("auto", "fp32"):
        table = Reader(folder, precision=precision, always_answer=True).answer(
            ["who"] * 2, ["the poison", "the monks"]
        )
        assert table["status"].to_pylist() == ["failed", "answered"]
        assert table["note"][0].as_py() == "the model gave non-finite logits"


def test_a_bug_of_ours_stops_the_run_and_no_batch_is_split(tiny, monkeypatch):
    calls = []
    reader = watched(tiny, calls.append, precision="fp32", threads=1)
    monkeypatch.setattr(ops, "_bits", None)
    with pytest.raises(
        SpanmillError, match=r"internal error \(TypeError at spanmill.reader.backends.cpu.ops:\d+\)"
    ):
        reader.answer(*pairs(30))
    assert len(calls) == 1


def test_a_bug_outside_the_model_is_never_blamed_on_a_row(tiny, monkeypatch):
    reader = Reader(tiny)
    monkeypatch.setattr(
        "spanmill.reader.decoding.decoder._best_ahead", lambda values, *_: values[:1, None, 5]
    )
    with pytest.raises(
        SpanmillError, match=r"internal error \(IndexError at spanmill.reader.decoding.decoder"
    ):
        reader.answer(*pairs(30))


def test_a_model_that_fails_on_every_row_stops_the_run(tiny):
    def broken(windows):
        raise RuntimeError("a secret row")

    with pytest.raises(SpanmillError, match=r"whatever the row \(RuntimeError at spanmill") as caught:
        watched(tiny, broken).answer(*pairs(30))
    assert "secret" not in str(caught.value)


def test_a_failure_that_no_row_explains_is_reported(tiny):
    def only_one(windows):
        if len(windows.lengths) > 1:
            raise RuntimeError

    reader = watched(tiny, only_one, precision="fp32")
    assert "failed" not in reader.answer(*pairs(6))["status"].to_pylist()
    assert reader.stats.fallbacks[0].startswith("a batch was split, though none of its rows fails alone")


def test_a_padded_backend_counts_its_padding(family):
    padded_sizes = []
    reader = watched(
        family("albert"),
        lambda windows: padded_sizes.append(len(windows.lengths) * int(windows.lengths.max())),
        precision="fp32",
        batch_tokens=1000,
        read="all",
    )
    questions, contexts = pairs(80, words=(2, 6))
    contexts[:2] = pairs(1, words=(100, 100))[1][0], pairs(1, words=(900, 900))[1][0]
    reader.answer(questions, contexts)
    assert 700 < max(padded_sizes) <= 1000


def test_the_budget_recovers_from_a_passing_shortage(tiny):
    shortages = [torch.OutOfMemoryError]

    def once(windows):
        if shortages:
            raise shortages.pop()

    reader = watched(tiny, once, precision="fp32", batch_tokens=1024, threads=1)
    reader.answer(*pairs(40))
    budget = backend_of(reader).budget
    assert (reader.stats.counts["out_of_memory"], budget.tokens <= 512) == (1, True)
    reader.answer(*pairs(1000))
    assert budget.tokens == 1024


def test_a_lasting_shortage_is_tried_less_and_less_often():
    budget, failures = TokenBudget(1024), []
    for batch in range(2000):
        if budget.tokens > 512:
            failures.append(batch)
            budget.shrink(512)
        else:
            budget.note_success()
    assert failures == [0, 33, 98, 227, 484, 997]
