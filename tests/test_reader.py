"""The reader with the real default model, and its handling of bad rows."""

import pandas as pd
import pyarrow as pa
import pytest
import tiny_models
import torch
from tiny_models import pairs

from spanmill.configs import SpanmillError
from spanmill.reader import Reader, rows
from spanmill.reader.bm25 import best_windows, term_positions
from spanmill.reader.schema import SCHEMA

WHO, NAME = "Who restored the organ?", "Petra Lindqvist"
FACT = f"The organ was restored by {NAME} in 1974."
FILLER = "The clerk filed the usual quarterly returns and reported nothing new. "
HARD = {
    "first-word": f"{NAME} restored the organ in 1974.",
    "last-word": f"The organ was restored by {NAME}",
    "emoji": "🧑‍🔧🇳🇴🎉 " + FACT,
    "cjk": "会議は木曜日に開かれます。" + FACT,
    "marks": "Cafe\u0301 re\u0301sume\u0301. " + FACT,
    "controls": "Memo\x10\x00\ufeff\u200b: " + FACT,
    "spaces": f"The organ was restored by    {NAME}   in 1974.",
    "crlf-nbsp": f"Notes\r\n\r\nThe organ was restored by\u00a0{NAME}\r\nin 1974.",
    "control-tokens": "Fees: <s>40</s> now 25 [SEP] <pad> <mask>. " + FACT,
    "huge-word": "x" * 3000 + " " + FACT,
    "long-start": FACT + " " + FILLER * 80,
    "long-end": FILLER * 80 + FACT,
} | {f"edge-{count}": FILLER * count + FACT + " " + FILLER * 20 for count in (20, 30, 31)}


def test_hard_contexts_give_the_exact_slice(real):
    table = real.answer([f" \t{WHO}\n"] * len(HARD), HARD.values())
    assert table.schema == SCHEMA
    for (name, context), row in zip(HARD.items(), table.to_pylist(), strict=True):
        assert (name, row["status"], row["answer"]) == (name, "answered", NAME)
        assert context[row["start"] : row["end"]] == NAME
        assert row["candidates"] == [{"text": NAME} | {key: row[key] for key in ("start", "end", "score")}]
        assert 0 < row["score"] <= 1
        assert row["latency_ms"] > 0


def test_no_answer_follows_the_margin(real):
    pair = ["What is the boiling point of mercury?"], [FACT]
    [row] = real.answer(*pair).to_pylist()
    assert (row["status"], row["answer"], row["start"], row["candidates"]) == ("no_answer", None, None, [])
    assert row["score"] > 0.5
    for settings in ({"always_answer": True}, {"no_answer_margin": 100}):
        assert Reader(**settings).answer(*pair)["status"].to_pylist() == ["answered"]


def test_bad_rows_get_a_reason_and_load_no_model(tiny):
    bad = {
        "context is null": [None, float("nan"), pd.NA],
        "context is blank": ["", " \n\t", b""],
        "context is not text": [7],
        "context is not valid UTF-8": [b"caf\xe9", "half \ud83d"],
        "context is longer than max_context_chars (50)": ["a" * 51, b"\xc3" * 201],
    }
    reader = Reader(tiny, max_context_chars=50)
    contexts = [context for group in bad.values() for context in group]
    table = reader.answer(["who"] * len(contexts), contexts)
    assert table["note"].to_pylist() == [note for note, group in bad.items() for _ in group]
    assert set(table["status"].to_pylist()) == {"invalid"}
    assert table["candidates"].to_pylist() == [[]] * len(contexts)
    assert reader.stats.sums["model_loads"] == 0
    table = reader.answer([None, "who", "\u200b", "who " * 70], ["monks", "\u200b", "monks", "monks"])
    assert table["note"].to_pylist() == [
        "question is null",
        "context has no readable text",
        "question has no readable text",
        "question is longer than max_context_chars (50)",
    ]


def test_a_long_question_is_cut_and_says_so(tiny):
    assert Reader(tiny).answer(["who " * 600], ["monks"])["note"].to_pylist() == [
        "question cut to its first 64 tokens"
    ]


def test_any_sequence_will_do_and_misuse_is_named(tiny):
    reader, (questions, contexts) = Reader(tiny), pairs(3)
    scores = reader.answer(questions, contexts)["score"]
    assert (
        reader.answer(pd.Series(questions, index=[9, 3, 5]), pa.chunked_array([contexts]))["score"] == scores
    )
    assert reader.answer([], []).schema == SCHEMA
    with pytest.raises(SpanmillError, match="in a list"):
        reader.answer("who", "the")
    with pytest.raises(SpanmillError, match="3 questions and 1 contexts"):
        reader.answer(questions, contexts[:1])


def test_repeats_are_inferred_once_and_order_is_kept(tiny, monkeypatch):
    monkeypatch.setattr(rows, "_CHUNK_ROWS", 3)
    reader, (questions, contexts) = Reader(tiny), pairs(10)
    scores = reader.answer([*questions, None, *questions[::-1]], [*contexts, "x", *contexts[::-1]])[
        "score"
    ].to_pylist()
    assert reader.stats.sums["windows"] == 10
    assert scores == scores[::-1]
    assert scores[:10] == [
        reader.answer([q], [c])["score"][0].as_py() for q, c in zip(questions, contexts, strict=True)
    ]


def test_a_row_that_raises_is_isolated(fragile):
    reader, (questions, contexts) = Reader(fragile), pairs(30)
    healthy = reader.answer(questions, contexts)["score"].to_pylist()
    contexts[7] = "the poison here"
    table = reader.answer(questions, contexts)
    assert table["score"].to_pylist() == [*healthy[:7], None, *healthy[8:]]
    assert (table["status"][7].as_py(), table["note"][7].as_py()) == ("failed", "the model raised IndexError")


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


def test_max_windows_reads_the_matching_ones_and_says_so():
    reader = Reader(max_windows=1)
    table = reader.answer([WHO, WHO], [FILLER * 90 + FACT + " " + FILLER * 90, FACT])
    assert table["answer"].to_pylist() == [NAME, NAME]
    assert table["note"][0].as_py().startswith("windows skipped: read 1 of ")
    assert (table["note"][1].as_py(), reader.stats.sums["windows"]) == (None, 2)


@pytest.mark.parametrize(
    ("question", "windows"),
    [
        (
            "谁修好了风琴？",
            ["今天的会议没有新的内容。", "那架风琴是林女士修好的。", "明天的会议已经取消了。"],
        ),
        ("ใครซ่อมออร์แกน", ["วันนี้ฝนตกหนักมาก", "คุณลินซ่อมออร์แกนเสร็จแล้ว", "พรุ่งนี้ไม่มีการประชุม"]),
        ("WHO INFECTED IT?", ["it rained ", "the infection spread ", "it was dry "]),
    ],
)
def test_windows_are_ranked_in_any_script(question, windows):
    ends = torch.tensor([len(window) for window in windows]).cumsum(0).tolist()
    ranges = torch.tensor([[0, *ends[:-1]], ends]).numpy()
    assert best_windows(question, term_positions("".join(windows)), ranges, 1).tolist() == [1]
