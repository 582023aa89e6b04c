"""Fitting one question's sentence ranker to labelled documents.

Most of a document is plainly no answer. So a first ranker finds the near misses, such as ending an agreement
for cause where the question is about ending it without, and a second learns what tells those apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from spanmill.reader.guide.sentences.features import Bag, Features, Floats
from spanmill.reader.guide.sentences.ranker import Ranker, SentenceRanker
from spanmill.reader.text.passages import Indices, Passages
from spanmill.reader.text.terms import Terms

_REGULARISATION = 0.3  # scikit-learn's C
_PRIOR_UNITS = 3  # how many ordinary units a term's rate among the answers is smoothed with
_RATIO_POWER = 0.7
_LEAST_OVERLAP = 60  # characters of a label, or else half of it, that a unit must hold
_DIGITS = 4  # that a weight keeps in the file

_NEAR_MISSES = 1.5  # units for each document
_NEAR_MISS_SHARE = 0.15  # their weight together, beside that of all the units that do not answer
_DOUBT = 1.0  # logits; where one clause is labelled, another like it may only have been overlooked
_LIFT = 0.9  # logits, so that zero is about where answering starts to pay

Mask = NDArray[np.bool_]


class LabelledSentences(NamedTuple):
    passages: Passages
    features: Features
    places: Sequence[Sequence[tuple[int, int]]]  # for each gold answer, wherever it stands


class SentenceLearner:
    def __init__(self, question: str, documents: Sequence[LabelledSentences]) -> None:
        """At least one of the documents has an answer."""
        self._question = question
        self._passages = _Units(
            question,
            [each.features.passages for each in documents],
            [
                _labels(each.passages.sentence_chars[each.passages.first_sentences], each.places)
                for each in documents
            ],
        )
        self._sentences = _Units(
            question,
            [each.features.sentences for each in documents],
            [_labels(each.passages.sentence_chars, each.places) for each in documents],
        )

    def ranker(self, taught: Mask) -> SentenceRanker:
        """From those of the documents that `taught` marks."""
        return SentenceRanker(
            question=self._question,
            passages=self._passages.ranker(taught),
            sentences=self._sentences.ranker(taught),
        )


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


class _Units:
    """The passages of all the documents, or their sentences."""

    def __init__(self, question: str, bags: Sequence[Bag], labels: Sequence[Floats]) -> None:
        known = ~np.isnan(np.concatenate(labels))
        self._terms, matrix = _matrix(bags)
        self._matrix, self._answers = matrix[known], np.concatenate(labels)[known] == 1
        self._clues = np.vstack([bag.clues(question) for bag in bags])[known]
        self._documents = np.repeat(np.arange(len(bags)), list(map(len, labels)))[known]

        self._near = np.zeros(len(self._answers), np.bool_)
        first = self.ranker(np.ones(len(bags), np.bool_))
        logits = self._matrix[:, self._terms.searchsorted(first.terms)] @ np.array(first.weights)
        logits += self._clues @ first.clue_weights
        logits -= _DOUBT * np.isin(self._documents, self._documents[self._answers])
        others = np.flatnonzero(~self._answers)
        self._near[others[np.argsort(-logits[others], kind="stable")[: int(_NEAR_MISSES * len(bags))]]] = True

        # No other term can get a weight, and they are most of the matrix.
        kept = self._matrix[self._answers | self._near].getnnz(axis=0) > 0
        self._terms, self._matrix = self._terms[kept], self._matrix[:, kept]

    def ranker(self, taught: Mask) -> Ranker:
        from sklearn.linear_model import LogisticRegression  # takes a second, which forms need not wait for

        rows = taught[self._documents]
        matrix, answers, near = self._matrix[rows], self._answers[rows], self._near[rows]
        others = int((~answers).sum())
        if not (others and answers.any()):  # as where every text is one unit, and answers
            bias = 1 if answers.any() else -1
            return Ranker(terms=[], weights=[], clue_weights=[0] * self._clues.shape[1], bias=bias)

        in_all, in_answers, in_near = (
            each.getnnz(axis=0) for each in (matrix, matrix[answers], matrix[near])
        )
        # A term seen once is a name or a typo, and the guide keeps no trace of it.
        kept = ((in_answers > 0) & (in_all > 1)) | (in_near > 1)
        usual = (in_all - in_answers + 1) / others
        scales = np.maximum(_scales(in_answers, answers, usual), _scales(in_near, near, usual))[kept]
        inputs = sparse.hstack((matrix[:, kept] @ sparse.diags(scales), self._clues[rows]), "csr")
        # Both classes count alike, and near misses count again.
        weights = np.where(
            answers, others / answers.sum(), 1 + near * _NEAR_MISS_SHARE * others / max(1, near.sum())
        )
        model = LogisticRegression(C=_REGULARISATION, solver="liblinear", intercept_scaling=2, random_state=0)
        model.fit(inputs, answers, sample_weight=weights)
        term_weights, clue_weights = np.split(model.coef_[0], [len(scales)])
        return Ranker(
            terms=self._terms[kept].tolist(),
            weights=(term_weights * scales).round(_DIGITS).tolist(),
            clue_weights=clue_weights.round(_DIGITS).tolist(),
            bias=round(float(model.intercept_[0]) + _LIFT, _DIGITS),
        )


def _matrix(bags: Sequence[Bag]) -> tuple[Terms, sparse.csr_matrix]:
    """Their terms, and [unit, term]."""
    terms = np.unique(np.concatenate([bag.terms for bag in bags]))
    sizes = np.concatenate([[0], *(np.bincount(bag.rows, minlength=bag.index.unit_count) for bag in bags)])
    columns = np.concatenate([terms.searchsorted(bag.terms)[bag.columns] for bag in bags])
    values = np.concatenate([bag.values for bag in bags])
    return terms, sparse.csr_matrix((values, columns, np.cumsum(sizes)), (len(sizes) - 1, len(terms)))


def _scales(counts: Indices, among: Mask, usual: Floats) -> Floats:
    """Naive Bayes's measure of each term. Scaling by it lets a regression learn from a few examples."""
    rates = (counts + _PRIOR_UNITS * usual) / (among.sum() + _PRIOR_UNITS)
    return np.asarray(np.abs(np.log(rates / usual)) ** _RATIO_POWER)
