"""A guide: for each question, weights that score sentences, and a threshold below which none answers.

It is a JSON file of numbers. Words are there only as hashes.
"""

import hashlib
import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from spanmill.configs import SpanmillError
from spanmill.reader.guide.features import Bag, Features, Floats
from spanmill.reader.guide.verdicts import Verdict
from spanmill.reader.text.passages import Indices

FORMAT_VERSION = 1  # raise when a file's numbers would be read differently, as after a change to the features

_CLUES = 7
_NEIGHBOUR_SHARE = 0.15  # of each neighbouring passage's score, above the document's usual


class _Plain(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Ranker(_Plain):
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


class Lesson(_Plain):
    question: str
    passages: Ranker
    sentences: Ranker
    threshold: float = 0.0

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:32]

    def sentence_logits(self, features: Features, passage_of: Indices) -> Floats:
        """[sentence]: half its own and half its passage's, less the threshold."""
        passages = self.passages.logits(features.passages, self.question)
        raised = np.pad(passages - np.median(passages), 1)
        passages = passages + _NEIGHBOUR_SHARE * (raised[:-2] + raised[2:])
        return (
            passages[passage_of] + self.sentences.logits(features.sentences, self.question)
        ) / 2 - self.threshold


class Guide(_Plain):
    format_version: int = FORMAT_VERSION
    lessons: list[Lesson]
    verdicts: list[Verdict] = []  # of any two on one cell, the later holds

    @cached_property
    def by_question(self) -> dict[str, Lesson]:
        return {question_key(lesson.question): lesson for lesson in self.lessons}

    @cached_property
    def reviewed(self) -> dict[str, dict[str, Verdict]]:
        """By question and document."""
        reviewed: dict[str, dict[str, Verdict]] = {}
        for verdict in self.verdicts:
            reviewed.setdefault(question_key(verdict.question), {})[verdict.document] = verdict
        return reviewed

    def has_settled(self, verdict: Verdict) -> bool:
        """Whether it already gives this cell this answer."""
        known = self.reviewed.get(question_key(verdict.question), {}).get(verdict.document)
        return known is not None and known.spans == verdict.spans and verdict.value in (None, known.value)


class _Header(BaseModel):
    format_version: int


def question_key(question: str) -> str:
    """Letter case and spacing make no other question."""
    return re.sub(r"\s+", " ", question).strip().lower()


def load_guide(path: str) -> Guide:
    try:
        return _parsed(Path(path).expanduser().read_bytes(), path)
    except OSError as error:
        raise SpanmillError(
            f"cannot read guide {path} ({error.strerror}): make it with `spanmill teach`"
        ) from None


@lru_cache(4)
def _parsed(content: bytes, path: str) -> Guide:
    try:
        if _Header.model_validate_json(content).format_version > FORMAT_VERSION:
            raise SpanmillError(f"guide {path} was made by a newer spanmill: upgrade, or teach it again")
        return Guide.model_validate_json(content)
    except ValidationError:
        raise SpanmillError(f"{path} is not a guide, or is damaged: make it with `spanmill teach`") from None
