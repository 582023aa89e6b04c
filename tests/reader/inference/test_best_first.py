"""Long texts, read best windows first."""

from dataclasses import replace

import pytest
import torch
from backends import backend_of, gaps_of
from tiny_models import pairs

from spanmill.reader import Reader
from spanmill.reader.backends.backend import Backend
from spanmill.reader.batch import Logits

FILLER = "The clerk filed the usual quarterly returns and reported nothing new. "
OPENING = "This lease is made between Ormsby Mills and Tove Halvorsen. "
WHO, FACT = "Who restored the organ?", "The organ was restored by Petra Lindqvist in 1974. "


def read(reader, question, context, **request):
    reader.stats.take()
    [row] = reader.answer([question], [context], **request).to_pylist()
    return row, reader.stats.counts["windows"]


def test_an_answer_in_the_best_match_or_the_opening_costs_one_window(real):
    context = OPENING + FILLER * 150 + FACT + FILLER * 150
    row, windows = read(real, WHO, context)
    assert (row["answer"], context[row["start"] : row["end"]], windows) == (
        "Petra Lindqvist",
        row["answer"],
        1,
    )
    assert row["note"].startswith("text skipped: read 1 of ")
    for request in ({}, {"max_windows": 1}, {"max_windows": 1, "read": "all"}):
        row, windows = read(real, "Who are the parties?", context, **request)
        assert (row["answer"], windows) == ("Ormsby Mills and Tove Halvorsen", 1)


def test_reading_widens_to_an_answer_that_shares_no_word_with_its_question(real):
    row, windows = read(
        real,
        "Who wrote it?",
        FILLER * 100 + "The author of this report is Petra Lindqvist. " + FILLER * 9,
    )
    assert (row["answer"], windows > 2) == ("Petra Lindqvist", True)


def test_no_answer_means_that_everything_was_read_unless_the_note_says_not(real):
    question, context = "What is the boiling point of mercury?", FILLER * 150
    row, _ = read(real, question, context)
    tokens = real.stats.counts["tokens"]
    assert (row["status"], row["note"], tokens > 150 * 12) == ("no_answer", None, True)
    assert read(real, question, context, read="all")[1] > read(real, question, context)[1]  # which overlaps
    assert read(real, question, context, max_windows=2)[0]["note"].startswith("text skipped: read 2 of ")
    assert read(real, question, context, always_answer=True)[0]["status"] == "answered"


def test_a_short_text_is_read_as_ever(tiny):
    reader, rows = Reader(tiny), pairs(30, words=(5, 140))
    assert reader.answer(*rows).drop_columns("latency_ms") == reader.answer(*rows, read="all").drop_columns(
        "latency_ms"
    )
    assert reader.stats.counts["windows"] > 60


def test_a_long_row_is_the_same_alone_and_at_any_top_k(tiny):
    reader, (questions, contexts) = Reader(tiny, no_answer_margin=-5), pairs(12, words=(5, 2500))
    together = reader.answer(questions, contexts)
    alone = [
        reader.answer([question], [context], top_k=3).to_pylist()[0]
        for question, context in zip(questions, contexts, strict=True)
    ]
    assert together["answer"].to_pylist() == [row["answer"] for row in alone]
    assert together["score"].to_pylist() == pytest.approx([row["score"] for row in alone], abs=1e-5)
    assert len(set(together["note"].to_pylist())) > 2


def test_no_span_crosses_text_that_was_left_out(real):
    def longest_spans(windows):
        place = windows.position_ids.float()
        return Logits(torch.stack((-place, place), dim=1) * (windows.roles == 1)[:, None])

    reader = Reader(backend=Backend("longest", longest_spans), max_answer_tokens=384, top_k=3)
    [candidates] = reader.answer([WHO], [OPENING + FILLER * 150 + FACT + FILLER * 150])[
        "candidates"
    ].to_pylist()
    assert len(candidates) > 1
    assert max(len(one["text"]) for one in candidates) < 384 * 6


def test_only_the_window_in_doubt_is_read_again(tiny):
    read_again, exact = [], backend_of(Reader(tiny, precision="fp32"))

    def noting(windows):
        read_again.append(len(windows.lengths))
        return exact.forward(windows)

    rough = replace(exact, precision="int8", error=0.001, load_finer=lambda: replace(exact, forward=noting))
    reader, rows = Reader(tiny, backend=rough, no_answer_margin=-50), pairs(1, words=(3000, 3000))
    [least] = gaps_of(reader, *rows)
    read_again.clear()
    reader.answer(*rows, no_answer_margin=least - 0.001)
    assert reader.stats.counts["windows"] > 20
    assert 1 <= sum(read_again) <= 2
