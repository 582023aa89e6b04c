"""Passages and their scores, without Spark."""

import random
from collections import Counter

import numpy as np
import pytest

from spanmill.reader.search.index import PassageBatch, indexed
from spanmill.reader.search.scoring import Scorer, Statistics, query_terms, terms_of, widened
from spanmill.reader.text.terms import words_of

FILLER = "The clerk filed the usual quarterly returns and reported nothing new. "


def batch_of(*texts):
    return PassageBatch.of(indexed(text.encode() for text in texts))


def statistics_of(batch, terms):
    terms = np.array(sorted(terms), np.uint32)
    holders = dict(zip(terms.tolist(), batch.counts(terms).getnnz(axis=0).tolist(), strict=True))
    return Statistics(len(batch.lengths), len(batch.stems), Counter(holders))


def ranked(batch, weights):
    hits = Scorer.of([weights], statistics_of(batch, [])).best(batch, 10, 1)
    return [hit.document for hit in hits]


@pytest.mark.parametrize("seed", range(20))
def test_passages_hold_every_word_once_and_none_is_too_long(seed):
    chance = random.Random(seed)
    pieces = [FILLER, "\n\n", "(a) “Term” ", "合同于五月签订。", "😀 ", "word " * 400, "é ", "...", "\r\n"]
    text = "".join(chance.choices(pieces, k=chance.randrange(30)))
    batch = batch_of(text)
    passages = [text[start:end] for start, end in zip(batch.starts, batch.ends, strict=True)]
    assert [word for each in passages for word in words_of(each)] == words_of(text)
    assert all(each == each.strip() and each[-1] not in "(“" for each in passages)
    assert batch.lengths.max(initial=0) <= 170


def test_a_word_counts_by_its_rarity_in_the_whole_corpus():
    batch = batch_of(
        "rent rent and a deposit", "", "rent is due", "rent and an escrow", "nothing", "rent " * 3
    )
    asked = query_terms("rent escrow")
    assert ranked(batch, statistics_of(batch, asked).weighted(asked)) == [3, 5, 0, 2]


def test_the_best_passages_lead_to_one_that_has_no_word_of_the_query():
    clause = "Neither party shall hire or entice away any employee of the other"
    batch = batch_of(*[f"Non-solicitation. {clause} {n}." for n in range(3)], f"{clause}.", *[FILLER] * 20)
    asked = query_terms("non-solicitation")
    weights = statistics_of(batch, asked).weighted(asked)
    assert ranked(batch, weights) == [0, 1, 2]
    best = batch.stems_of(range(3))
    wider = widened(weights, best, statistics_of(batch, {term for own in best for term in terms_of(own)}))
    assert ranked(batch, wider)[:4] == [0, 1, 2, 3]
