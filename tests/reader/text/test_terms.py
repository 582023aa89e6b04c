import math
import random
from itertools import pairwise

import numpy as np
import pytest

from spanmill.reader.text.terms import TermIndex, stems_of, words_of


def test_ascii_text_has_the_words_that_it_would_have_beside_an_accent():
    text = "".join(f"a{chr(point)}B{point} " for point in range(128))
    assert words_of(text) == words_of(f"{text}é")[:-1]
    assert words_of("Net_total: $1,200.50") == ["net", "total", "1", "200", "50"]


def plain_bm25(units, asked):
    """A pair of words counts half, in the unit of its first word."""
    placed = [(word, at) for at, unit in enumerate(units) for word in unit]
    placed += [((first, second), at) for (first, at), (second, _) in pairwise(placed)]
    usual, scores = max(1, sum(map(len, units)) / len(units)), np.zeros(len(units))
    for term, weight in (dict.fromkeys(asked, 1) | dict.fromkeys(pairwise(asked), 0.5)).items():
        hits = [placed.count((term, at)) for at in range(len(units))]
        holders = sum(map(bool, hits))
        rarity = math.log(1 + (len(units) - holders + 0.5) / (holders + 0.5))
        for at, unit in enumerate(units):
            scores[at] += weight * rarity * hits[at] / (hits[at] + 0.6 + 0.6 * len(unit) / usual)
    return scores


@pytest.mark.parametrize("seed", range(20))
def test_units_are_scored_by_bm25(seed):
    rng = random.Random(seed)
    units = [rng.choices("abcdef", k=rng.randint(0, 9)) for _ in range(rng.randint(1, 6))]
    asked, words = rng.choices("abcxy", k=rng.randint(0, 5)), [word for unit in units for word in unit]
    unit_of = np.repeat(np.arange(len(units)), list(map(len, units)))
    index = TermIndex(words, stems_of(words), unit_of, len(units))
    assert index.bm25(" ".join(asked)) == pytest.approx(plain_bm25(units, asked))
