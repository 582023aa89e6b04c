import random
import unicodedata

import numpy as np
import pytest
from random_text import random_plan, random_text

from spanmill.reader.text import tokens
from spanmill.reader.text.words import answer_bounds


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
