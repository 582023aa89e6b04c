"""Windows and decoding against brute force, on seeded random text and crafted logits."""

import random
import unicodedata

import numpy as np
import pytest
import torch
from tiny_models import WORDS

from spanmill.configs import Settings
from spanmill.reader import batch as fields
from spanmill.reader import plan as planning
from spanmill.reader import tokens
from spanmill.reader.batch import Logits
from spanmill.reader.bundle import open_bundle
from spanmill.reader.decoder import decode
from spanmill.reader.plan import Plan
from spanmill.reader.spans import LOGIT, RIVAL, Spans
from spanmill.reader.tokens import Tokeniser
from spanmill.reader.words import answer_bounds

ODD = [
    "  ",
    "\r\n",
    "\u00a0",
    "会議は木曜",
    "ภาษาไทย",
    "🧑‍🔧",
    "re\u0301sume\u0301",
    "[SEP]",
    "</s>",
    "3.5%",
    "x" * 25,
    "\u200b",
]


def random_text(rng, words):
    return "".join(
        rng.choice(ODD if rng.random() < 0.2 else WORDS) + rng.choice(["", " ", " ", " "])
        for _ in range(words)
    )


def random_plan(folder, seed, **fixed):
    rng = random.Random(seed)
    settings = Settings(
        window=rng.randint(28, 48),
        overlap=rng.randint(0, 16),
        max_question_tokens=rng.randint(1, 7),
        max_answer_tokens=rng.randint(1, 12),
        **{"top_k": rng.randint(1, 5)} | fixed,
    )
    bundle = open_bundle(folder, settings)
    contexts = ["a " + random_text(rng, rng.randint(0, 40)) for _ in range(3)]
    pairs = [("who " + random_text(rng, rng.randint(0, 4)), rng.choice(contexts)) for _ in range(5)]
    tokeniser = Tokeniser(bundle.file("tokenizer.json"), 1)
    return Plan(pairs, tokeniser, bundle.manifest.template, settings), settings, tokeniser


def brute_force(batch, values, part, settings):
    """Every span of every window, best first; the lowest no-answer logit; and the log of the normaliser."""
    role, first, last, owner, slot = batch.tokens[fields.ROLE :].tolist()
    spans, nulls, by_slot = [], [], {}
    for low, high in zip(
        batch.windows.offsets[:-1].tolist(), batch.windows.offsets[1:].tolist(), strict=True
    ):
        if owner[low] != part:
            continue
        nulls += [values[at] for at in range(low, high) if role[at] == fields.NULL]
        edges = [at for at in range(low, high) if role[at] == fields.EDGE]
        for start in edges:
            by_slot[slot[start]] = np.maximum(by_slot.get(slot[start], -np.inf), values[start])
            ends = [end for end in edges if 0 <= end - start < settings.max_answer_tokens]
            spans += [(values[start, 0] + values[end, 1], first[start], last[end]) for end in ends]
    null = min(nulls, key=sum)
    return sorted(spans, reverse=True), null.sum(), np.logaddexp.reduce([null, *by_slot.values()]).sum()


@pytest.mark.parametrize("name", ["bert", "roberta", "xlnet"])
def test_decoder_matches_brute_force(family, name, monkeypatch):
    monkeypatch.setattr(planning, "PART_WINDOWS", 10_000)
    for seed in range(25):
        plan, settings, _ = random_plan(family(name), seed)
        batch = plan.pack(plan.parts_of(plan.readable))
        values = 3 * torch.randn((batch.tokens.shape[1], 2), generator=torch.Generator().manual_seed(seed))
        found = Spans(decode(Logits(values), batch, settings.top_k, settings.max_answer_tokens, True).numpy())
        for part in range(batch.parts):
            spans, null, normaliser = brute_force(batch, values.numpy(), part, settings)
            assert found.null[part] == pytest.approx(null, abs=1e-5)
            for rank, candidate in enumerate(found.candidates[part]):
                if not spans:
                    assert candidate[LOGIT] == -np.inf
                    continue
                logit, start, end = spans[0]
                rival = next((span[0] for span in spans if span[1:] != (start, end)), -np.inf)
                assert candidate.tolist() == pytest.approx([start, end, logit, rival], abs=1e-5)
                assert found.scores()[part, 1 + rank] == pytest.approx(
                    np.exp((logit - normaliser) / 2), rel=1e-4
                )
                spans = [span for span in spans if span[2] <= start or span[1] >= end]


def test_a_row_read_in_parts_gives_what_it_gives_whole(tiny, monkeypatch):
    for seed in range(20):
        results = []
        for size in (10_000, 2):
            monkeypatch.setattr(planning, "PART_WINDOWS", size)
            plan, settings, _ = random_plan(tiny, seed, top_k=1)
            batch = plan.pack(plan.parts_of(plan.readable))
            table = torch.randn((5, 5000, 2), generator=torch.Generator().manual_seed(seed))
            values = table[
                torch.tensor(plan.part_rows)[batch.tokens[fields.PART]], batch.tokens[fields.START]
            ]
            decoded = decode(Logits(values), batch, 1, settings.max_answer_tokens, True)
            results.append(Spans(decoded.numpy()).by_row(plan.part_rows, 5))
        whole, parts = results
        assert parts.candidates[..., LOGIT:] == pytest.approx(whole.candidates[..., LOGIT:], abs=1e-5)
        assert parts.scores() == pytest.approx(whole.scores(), rel=1e-4)
        clear = whole.candidates[..., LOGIT] > whole.candidates[..., RIVAL]
        assert (parts.candidates[clear][:, :LOGIT] == whole.candidates[clear][:, :LOGIT]).all()


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm-roberta", "xlnet"])
def test_windows_hold_every_token_and_overlap_as_set(family, name):
    for seed in range(25):
        plan, settings, tokeniser = random_plan(family(name), seed)
        for row, (_, context) in enumerate(plan.pairs):
            batch = plan.pack(plan.parts_of([row]))
            assert batch.windows.lengths.max() <= settings.window
            read = []
            for window in batch.tokens.split(batch.windows.lengths.tolist(), dim=1):
                ids = window[fields.ID, window[fields.START] >= 0].tolist()
                shared = settings.overlap if read else 0
                assert ids[:shared] == read[len(read) - shared :]
                assert len(ids) > shared
                read += ids[shared:]
            assert read == tokeniser([context], False).ids.tolist()


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm-roberta"])
def test_tokenising_in_pieces_changes_nothing(family, name, monkeypatch):
    _, _, tokeniser = random_plan(family(name), 0)
    rng = random.Random(0)
    texts = [" ".join(random_text(rng, 3) + " the end" for _ in range(150)) for _ in range(3)]
    whole = tokeniser(texts, True)
    monkeypatch.setattr(tokens, "_PIECE_CHARS", 300)
    monkeypatch.setattr(tokens, "_CALL_CHARS", 1000)
    pieces = tokeniser(texts, True)
    assert pieces.ids.tolist() == whole.ids.tolist()
    readable = whole.bounds[1] > whole.bounds[0]
    assert pieces.bounds[:, readable].tolist() == whole.bounds[:, readable].tolist()


def test_bounds_are_whole_words_without_outer_space():
    def in_word(char):
        name = unicodedata.name(char, "")
        spaced = not name.startswith(("CJK", "HIRAGANA", "THAI"))
        return (spaced and unicodedata.category(char)[0] in "LNM") or char == "\u200d"

    for seed in range(200):
        rng = random.Random(seed)
        text = random_text(rng, 8)
        start, end = sorted(rng.choices(range(len(text) + 1), k=2))
        low, high = (int(side[0]) for side in answer_bounds(text, np.int32([start]), np.int32([end])))
        if not text[start:end].strip():
            assert low == high
            continue
        start, end = end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip())
        while start and in_word(text[start - 1]) and in_word(text[start]):
            start -= 1
        while end < len(text) and in_word(text[end - 1]) and in_word(text[end]):
            end += 1
        assert (low, high) == (start, end)
