"""Weights that score a document's sentences, and the passages that they stand in."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from spanmill.reader.guide.sentences.features import Bag, Features, Floats
from spanmill.reader.guide.stored import Stored
from spanmill.reader.text.passages import Indices

_CLUES = 7
_NEIGHBOUR_SHARE = 0.15  # of each neighbouring passage's score, above the document's usual


class Ranker(Stored):
    """A logistic regression over one kind of unit."""

    terms: list[Annotated[int, Field(ge=0, lt=2**32)]]
    weights: list[float]
    clue_weights: Annotated[list[float], Field(min_length=_CLUES, max_length=_CLUES)]
    bias: float

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.terms) != len(self.weights):
            raise ValueError("terms and weights differ in length")
        return self

    @cached_property
    def _arrays(self) -> tuple[Indices, Floats]:
        return np.array(self.terms, np.int64), np.array(self.weights)

    def logits(self, bag: Bag, question: str) -> Floats:
        """[unit]"""
        terms, weights = self._arrays
        own = np.zeros(len(bag.terms))
        _, in_bag, in_ranker = np.intersect1d(bag.terms, terms, assume_unique=True, return_indices=True)
        own[in_bag] = weights[in_ranker]
        from_terms = np.bincount(bag.rows, own[bag.columns] * bag.values, bag.index.unit_count)
        return np.asarray(from_terms + bag.clues(question) @ self.clue_weights + self.bias)


class SentenceRanker(Stored):
    """By itself, it is all that a lesson of format 1 has."""

    question: str
    passages: Ranker
    sentences: Ranker
    threshold: float = 0.0

    def sentence_logits(self, features: Features, passage_of: Indices) -> Floats:
        """[sentence]: half its own and half its passage's, less the threshold."""
        passages = self.passages.logits(features.passages, self.question)
        raised = np.pad(passages - np.median(passages), 1)
        passages = passages + _NEIGHBOUR_SHARE * (raised[:-2] + raised[2:])
        return (
            passages[passage_of] + self.sentences.logits(features.sentences, self.question)
        ) / 2 - self.threshold
