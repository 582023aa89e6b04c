"""Cutting a long text, and ranking its passages."""

import random

import numpy as np
import pytest
from random_text import random_text

from spanmill.reader import Reader
from spanmill.reader.text.ranking import ranked_windows

FILLER = "The clerk filed the usual quarterly returns and reported nothing new. "


def document(reader, context, question="who"):
    tokens = reader.model.loaded.tokenise([(question, context)], reader.request)
    return tokens, tokens.document(0)


def sentences(passages):
    chars = passages.sentence_chars.tolist()
    return [passages.text[start:end].strip() for start, end in zip(chars, chars[1:], strict=False)]  # noqa: RUF007


def test_sentences_end_where_people_end_them(real):
    text = (
        "Lease\n\nIt is between Acme, Inc. (the U.S. firm) and Dr. J. Quill, as follows:\n\n"
        "Rent is 3.5 units. Is it due? It is paid\n\non the first. 会議です。次"
    )
    assert sentences(document(real, text)[1].passages) == [
        "Lease",
        "It is between Acme, Inc. (the U.S. firm) and Dr. J. Quill, as follows: Rent is 3.5 units.",
        "Is it due?",
        "It is paid on the first.",
        "会議です。",
        "次",
    ]


def test_a_heading_starts_its_passage(real):
    passages = document(
        real, FILLER * 5 + "\n\nGoverning Law\n\n" + FILLER * 5 + "7.2 Notices. " + FILLER * 5
    )[1].passages
    starts = passages.sentence_chars[passages.first_sentences[:-1]]
    assert [passages.text[start:][:9] for start in starts] == ["The clerk", "Governing", "7.2 Notic"]


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_ranked_windows_fit_and_hold_every_token_and_every_short_span(family, name):
    reader = Reader(family(name), precision="fp32")
    for seed in range(40):
        rng = random.Random(seed)
        window = rng.choice([24, 60, 384])
        request = reader.request.overridden({"window": window, "overlap": 0, "max_question_tokens": 8})
        parts = (
            random_text(rng, rng.choice([3, 20, 400])) + rng.choice([". A", "\n\nB", ", ", "。"])
            for _ in range(12)
        )
        tokens = reader.model.loaded.tokenise([("who began", "".join(parts))], request)
        found, count = tokens.document(0), tokens.context_tokens[0]
        windows = ranked_windows(tokens, 0)
        assert max(sum(end - start for start, end in window) for window in windows) <= tokens.room[0]
        reach = np.zeros(count, int)  # how far a span from each token can run
        for start, end in (piece for window in windows for piece in window):
            reach[start:end] = np.maximum(reach[start:end], end)
        assert (reach > np.arange(count)).all()
        for cut in found.passages.sentence_tokens[1:][found.passages.cut_short]:
            assert reach[cut - 1] >= min(count, cut + found.overhang)


@pytest.mark.parametrize(
    ("question", "filler", "fact"),
    [
        ("谁修好了风琴？", "今天的会议没有新的内容。", "那架风琴是林女士修好的。"),
        ("ใครซ่อมออร์แกน", "วันนี้ฝนตกหนักมาก ", "คุณลินซ่อมออร์แกนเสร็จแล้ว "),
        ("WHO INFECTED IT?", FILLER, "The infection spread. "),
    ],
)
def test_the_first_window_has_the_opening_and_the_best_match_in_any_script(real, question, filler, fact):
    context = filler * 100 + fact + filler * 100
    tokens, _ = document(real, context, question)
    first = ranked_windows(tokens, 0)[0]
    read = "".join(context[tokens.bounds[0, start] : tokens.bounds[1, end - 1]] for start, end in first)
    assert (first[0][0], fact[2:-2] in read) == (0, True)
