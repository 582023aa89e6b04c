"""The reader with the real default model, and its handling of bad rows."""

import pandas as pd
import pyarrow as pa
import pytest
from tiny_models import pairs

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.reader.backends.backend import Backend
from spanmill.reader.batch import Logits
from spanmill.reader.schema import answer_schema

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
    assert table.schema == answer_schema(False)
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
    assert row["score"] is None
    assert row["no_answer_score"] > 0.5
    for settings in ({"always_answer": True}, {"no_answer_margin": 100}):
        assert Reader(**settings).answer(*pair)["status"].to_pylist() == ["answered"]


def test_sorting_by_score_puts_the_document_that_answers_first(real):
    table = real.answer(WHO, [FILLER, FILLER * 90, FILLER * 40 + FACT, "It rained.", None]).to_pandas()
    assert table.sort_values("score", ascending=False).index[0] == 2
    assert table["score"].notna().tolist() == [False, False, True, False, False]
    assert (table["no_answer_score"] > 0.5).tolist() == [True, True, False, True, False]
    assert table["no_answer_score"].notna().sum() == 4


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
    assert reader.stats.counts["model_loads"] == 0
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
    assert reader.answer([], []).schema == answer_schema(False)
    with pytest.raises(SpanmillError, match="an item per row"):
        reader.answer(["who"], 7)
    with pytest.raises(SpanmillError, match="3 questions and 1 contexts"):
        reader.answer(questions, contexts[:1])


def test_repeats_are_inferred_once_and_order_is_kept(tiny, monkeypatch):
    monkeypatch.setattr("spanmill.reader.text.pairs._CHUNK_ROWS", 3)
    reader, (questions, contexts) = Reader(tiny), pairs(10)
    scores = reader.answer([*questions, None, *questions[::-1]], [*contexts, "x", *contexts[::-1]])[
        "score"
    ].to_pylist()
    assert reader.stats.counts["windows"] == 10
    assert scores == scores[::-1]
    assert scores[:10] == [
        reader.answer([q], [c])["score"][0].as_py() for q, c in zip(questions, contexts, strict=True)
    ]


def test_max_windows_reads_the_matching_ones_and_says_so():
    reader = Reader(max_windows=1)
    table = reader.answer([WHO, WHO], [FILLER * 90 + FACT + " " + FILLER * 90, FACT])
    assert table["answer"].to_pylist() == [NAME, NAME]
    assert table["note"][0].as_py().startswith("text skipped: read 1 of ")
    assert (table["note"][1].as_py(), reader.stats.counts["windows"]) == (None, 2)


def test_the_model_in_a_settings_file_is_used_unless_one_is_given(family, tmp_path):
    (tmp_path / "job.toml").write_text(f"model = {family('bert')!r}\ntop_k = 2")
    reader = Reader(config=tmp_path / "job.toml")
    assert (reader.model.prepared.name, reader.request.top_k) == (family("bert"), 2)
    assert Reader(family("roberta"), config=tmp_path / "job.toml").model.prepared.name == family("roberta")


def test_one_loaded_model_serves_any_request():
    reader, rows = Reader(device="cpu"), ([WHO, "What is the boiling point of mercury?"], [FACT, FILLER * 40])
    for request in ({"top_k": 3}, {"no_answer_margin": 50}, {"window": 256, "always_answer": True}, {}):
        ours, fresh = reader.answer(*rows, **request), Reader(device="cpu", **request).answer(*rows)
        assert ours.drop_columns("latency_ms") == fresh.drop_columns("latency_ms")
    assert reader.stats.counts["model_loads"] == 1
    for request, message in [
        ({"precision": "fp32"}, "give it to Reader"),
        ({"topk": 2}, "did you mean 'top_k'"),
        ({"window": 600}, "set window to 512"),
    ]:
        with pytest.raises(SpanmillError, match=message):
            reader.answer(*rows, **request)


def test_an_injected_backend_supplies_the_logits(tiny):
    def last_word(windows):
        return Logits(windows.position_ids.float()[:, None].repeat(1, 2))

    reader = Reader(tiny, backend=Backend("crafted", last_word))
    assert reader.answer(["who"], ["the monks began"])["answer"].to_pylist() == ["began"]
    assert (reader.stats.facts["path"], reader.stats.counts["model_loads"]) == ("crafted", 0)


def test_readers_share_a_model_which_reads_each_distinct_pair_once(tiny):
    first = Reader(tiny)
    second = Reader(first.model, top_k=2, always_answer=True)
    table = second.answer(["who"] * 4, ["the monks began", None, "salt trade", "the monks began"])
    assert table["status"].to_pylist() == ["answered", "invalid", "answered", "answered"]
    assert (table[0:1], len(table["candidates"][0])) == (table[3:4], 2)
    assert (table["source"].to_pylist(), table["sure"].null_count) == (["model"] * 4, 4)
    assert (first.stats.counts["windows"], first.stats.counts["model_loads"]) == (2, 1)
