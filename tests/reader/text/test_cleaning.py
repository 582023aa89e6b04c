"""Cleaning: what the model reads, and the way back to the text as given."""

import random
import re

import numpy as np
import pytest
from random_text import ODD
from tiny_models import WORDS

from spanmill.reader import Reader
from spanmill.reader.text.cleaning import may_need_cleaning
from spanmill.reader.text.offsets import EditedText
from spanmill.reader.text.tokens import Tokeniser

MESS = [
    *ODD,
    "<p>",
    "</b>",
    '<a href="x">',
    "&amp;",
    "&#233;",
    "&nbsp;",
    "-\n",
    "\u00ad",
    "ﬁ",
    "<",
    "<!-- x -->",
    "THE TOWN",
    "İß",
]


@pytest.fixture(scope="module")
def clean(real):
    return Tokeniser(real.model.prepared.file("tokenizer.json"), 1).clean


def messy_text(rng):
    return "".join(
        rng.choice(MESS if rng.random() < 0.5 else WORDS) + rng.choice(["", " "])
        for _ in range(rng.randint(1, 25))
    )


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("  a \t b\u00a0c\r\n\r\n   d\x00e ", "a b c d e"),
        ("zero\u200bwidth, soft\u00ad\nhyphen, \ufeffmark", "zerowidth, softhyphen, mark"),
        ("re\u0301sume\u0301 of the ﬁrst ofﬁce, 한", "résumé of the first office, 한"),
        ("the agree-\r\n  ment on chloro-\nplasts", "the agreement on chloroplasts"),
        ("a well-\nknown Anglo-\nSaxon, 1990-\n1995 -\nso", "a well-known Anglo-Saxon, 1990-1995 - so"),
        ("会議は木\n曜日", "会議は木曜日"),
        ("<p>One</p><p>T<b>wo</b>&nbsp;&amp;amp; 3&#8364;<br/>x</p>", "One Two & 3€ x"),
        ("a<script>if (x<1) y()</script><style>p {}</style><!-- <b> -->b", "a b"),
        ("<?xml version='1'?><party id=1>Ada</party>", "Ada"),
        (
            "THE TENANT SHALL PAY RENT. IT IS DUE IN NEW YORK ON THE 5TH.",
            "The tenant shall pay rent. It is due in New York on the 5th.",
        ),
        ("WHO WON?", "Who won?"),
        ("WHO IS O'BRIEN?", "Who is O'Brien?"),
        (
            "It says NASA SHALL NOT BE LIABLE FOR ANY LOSS of it.",
            "It says NASA shall not be liable for any loss of it.",
        ),
        ("It is sold by BANK OF THE NORTH, Inc.", "It is sold by Bank of the North, Inc."),
        ("THE COMPANY'S AGREE-\nMENT", "The company's agreement"),
    ],
)
def test_what_the_model_reads(clean, given, read):
    assert clean(given).text == read


@pytest.mark.parametrize(
    "text",
    [
        "The US, UK and EU asked the WHO and NASA JPL for an IBM PC.",
        "It is <5 mg, >9 g, and if a<b and c>d then x <y.",
        "Mail <ada@example.com>, or run copy <input> <output> on a List<String>.",
        "AT&T, R&D; &c; a=1&b=2; </s> <!-- never closed",
        "NASA在2020年与US合作",
    ],
)
def test_ordinary_text_stays(clean, text):
    assert clean(text).text == text


def test_an_uncased_model_needs_no_recasing(tiny):
    assert (
        Tokeniser(Reader(tiny).model.prepared.file("tokenizer.json"), 1).clean("WHO WON?").text == "WHO WON?"
    )


def test_the_offset_map_matches_a_character_by_character_one():
    for seed in range(300):
        rng = random.Random(seed)
        text = EditedText("x" * rng.randint(1, 30))
        origins = [(at, at + 1) for at in range(len(text.text))]
        for _ in range(3):
            cuts = sorted(rng.choices(range(len(text.text) + 1), k=8))
            edits = [
                (a, b, "y" * rng.randint(0, 3)) for a, b in zip(cuts[::2], cuts[1::2], strict=True) if a < b
            ]
            for start, end, new in reversed(edits):
                origins[start:end] = [(origins[start][0], origins[end - 1][1])] * len(new)
            text = text.edited(edits)
        places = np.arange(len(text.text), dtype=np.int32)
        starts, ends = text.original(places, places + 1)
        assert list(zip(starts.tolist(), ends.tolist(), strict=True)) == origins


def test_each_cleaned_word_maps_to_a_slice_that_cleans_to_it(clean):
    for seed in range(500):
        given = messy_text(random.Random(seed))
        cleaned, before = clean(given), 0
        assert may_need_cleaning(given) or cleaned.text == given
        assert not re.search(r"^\s|\s$|\s\s|[^\S ]", cleaned.text)
        for word in re.finditer(r"[a-z]+", cleaned.text):
            start, end = (
                int(side[0]) for side in cleaned.original(*np.int32([[word.start()], [word.end()]]))
            )
            assert before <= start < end <= len(given)
            assert word[0] in clean(given[start:end] + "\n").text.lower().replace("-", "")
            before = start


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_an_answer_is_a_slice_of_the_text_as_given(family, name):
    contexts = ["a " + messy_text(random.Random(seed)) for seed in range(200)]
    table = Reader(family(name), always_answer=True, top_k=3).answer(["who"] * 200, contexts)
    for context, candidates in zip(contexts, table["candidates"].to_pylist(), strict=True):
        assert candidates
        assert all(
            one["text"] == context[one["start"] : one["end"]] == one["text"].strip() != ""
            for one in candidates
        )


@pytest.mark.parametrize(
    ("question", "context", "answer"),
    [
        (
            "Who is the buyer?",
            "THIS SALE IS MADE BETWEEN ORMSBY MILLS LTD, AS SELLER, AND TOVE HALVORSEN, AS BUYER.",
            "TOVE HALVORSEN",
        ),
        (
            "WHO MENDED THE GATE?",
            "The gate broke in May. Ansel Pruitt mended it, and Ida Marsh paid.",
            "Ansel Pruitt",
        ),
        (
            "Where is the class?",
            "The class is in" + " " * 60 + "Hall" + " " * 60 + "Nine.",
            "Hall" + " " * 60 + "Nine",
        ),
        (
            "Who sells it?",
            '<p>It is sold by <a href="/b"><b>Quill &amp; Sons</b></a> in town.</p>',
            "Quill &amp; Sons",
        ),
        ("Where is the firm based?", "The firm is based in Copen-\nhagen.", "Copen-\nhagen"),
    ],
)
def test_real_text_is_answered(real, question, context, answer):
    assert real.answer([question], [context])["answer"].to_pylist() == [answer]


def test_verbatim_reads_the_text_as_it_is(real):
    tokens = []
    for verbatim in (False, True):
        real.stats.take()
        real.answer(["WHO?"], ["<p>THE   TENANT   PAYS</p>"], verbatim=verbatim)
        tokens.append(real.stats.counts["tokens"])
    assert tokens[0] + 10 < tokens[1]


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_an_endless_word_is_in_no_answer(family, name):
    reader = Reader(family(name), always_answer=True, top_k=20, max_windows=3)
    [candidates] = reader.answer(["monks"], ["the monks " + "x" * 120_000 + " began"])[
        "candidates"
    ].to_pylist()
    assert 0 < max(len(one["text"]) for one in candidates) < 20
