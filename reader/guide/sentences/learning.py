"""Fitting one question's sentence ranker to labelled documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from spanmill.reader.guide.sentences.features import Bag, Features, Floats
from spanmill.reader.guide.sentences.ranker import Ranker, SentenceRanker
from spanmill.reader.text.passages import Indices, Passages

_REGULARISATION = 0.1  # scikit-learn's C
_PRIOR_UNITS = 3  # how many ordinary units a term's rate among the answers is smoothed with
_RATIO_POWER = 0.8
_LEAST_OVERLAP = 60  # characters of a label, or else half of it, that a unit must hold
_DIGITS = 4  # that a weight keeps in the file


class Labelled(NamedTuple):
    passages: Passages
    features: Features
    places: Sequence[Sequence[tuple[int, int]]]  # for each gold answer, wherever it stands


def fit_sentence_ranker(question: str, documents: Sequence[Labelled]) -> SentenceRanker:
    """At least one of the documents has an answer."""
    passages = [
        (each.features.passages, each.passages.sentence_chars[each.passages.first_sentences])
        for each in documents
    ]
    sentences = [(each.features.sentences, each.passages.sentence_chars) for each in documents]
    rankers = []
    for units in (passages, sentences):
        labels = [_labels(edges, each.places) for (_, edges), each in zip(units, documents, strict=True)]
        rankers.append(_fit_ranker(question, [bag for bag, _ in units], np.concatenate(labels)))
    return SentenceRanker(question=question, passages=rankers[0], sentences=rankers[1])


def _labels(edges: Indices, places: Sequence[Sequence[tuple[int, int]]]) -> Floats:
    """[unit]: 1 where an answer first stands, and 0 where none does. A name said again later is NaN."""

    def overlaps(start: int, end: int) -> Indices:
        return np.asarray(np.minimum(end, edges[1:]) - np.maximum(start, edges[:-1]))

    labels = np.zeros(len(edges) - 1)
    for start, end in (place for found in places for place in found):
        labels[overlaps(start, end) > 0] = np.nan
    for start, end in (found[0] for found in places):
        held = overlaps(start, end)
        labels[(held > min(_LEAST_OVERLAP, (end - start) / 2)) | (held == held.max())] = 1
    return labels


def _fit_ranker(question: str, bags: Sequence[Bag], labels: Floats) -> Ranker:
    firsts = np.cumsum([0, *(bag.index.unit_count for bag in bags)])
    rows = np.concatenate([bag.rows + first for bag, first in zip(bags, firsts, strict=False)])
    entry_terms = np.concatenate([bag.terms[bag.columns] for bag in bags])
    # Only terms that stand in some answer: the rest are many, and say little.
    terms = np.unique(entry_terms[labels[rows] == 1])
    kept = np.isin(entry_terms, terms)
    values = np.concatenate([bag.values for bag in bags])[kept]
    matrix = sparse.csr_matrix(
        (values, (rows[kept], terms.searchsorted(entry_terms[kept]))), (len(labels), len(terms))
    )
    clues = np.vstack([bag.clues(question) for bag in bags])

    known, positive = ~np.isnan(labels), labels == 1
    if positive[known].all():  # every text is one unit, and answers
        return Ranker(terms=[], weights=[], clue_weights=[0] * clues.shape[1], bias=1)
    repeated = (
        matrix.getnnz(axis=0) > 1
    )  # a term seen once is a name or a typo, and the guide keeps no trace of it
    terms, matrix = terms[repeated], matrix[:, repeated]
    scales = _log_count_ratios(matrix[positive], matrix[labels == 0])
    inputs = sparse.hstack((matrix @ sparse.diags(scales), clues), "csr")
    weights = np.where(positive, (labels == 0).sum() / positive.sum(), 1)  # both classes count alike
    model = LogisticRegression(C=_REGULARISATION, solver="liblinear", intercept_scaling=2, random_state=0)
    model.fit(inputs[known], positive[known], sample_weight=weights[known])
    term_weights, clue_weights = np.split(model.coef_[0], [len(terms)])
    return Ranker(
        terms=terms.tolist(),
        weights=(term_weights * scales).round(_DIGITS).tolist(),
        clue_weights=clue_weights.round(_DIGITS).tolist(),
        bias=round(float(model.intercept_[0]), _DIGITS),
    )


def _log_count_ratios(answers: sparse.csr_matrix, others: sparse.csr_matrix) -> Floats:
    """Naive Bayes's measure of each term. Scaling by it lets a regression learn from a few examples."""
    usual = (others.getnnz(axis=0) + 1) / others.shape[0]
    in_answers = (answers.getnnz(axis=0) + _PRIOR_UNITS * usual) / (answers.shape[0] + _PRIOR_UNITS)
    return np.asarray(np.abs(np.log(in_answers / usual)) ** _RATIO_POWER)
