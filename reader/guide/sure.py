"""The probability that a decision is right, and whether held-out documents support calling it sure."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from spanmill.reader.guide.options import Decision, sigmoid
from spanmill.reader.guide.spans.layout import Layout, scrambled
from spanmill.reader.guide.stored import Stored

_SKETCH = 256  # bytes
_MOST_SKETCHES = 100
_FEWEST_AS_UNLIKE = 3  # held-out documents that were as unlike the rest as a familiar one may be
_LIKENESS_SLACK = 0.8

# What is expected before any result is seen, and how far results may move it: bias, lead, weakness.
_PRIOR = np.array([0.3, 0.75, -0.1])
_PRIOR_SPREAD = np.array([0.7, 0.2, 0.12])
_MOST_LEAD = 6.0  # beyond it, a wrong label is likelier than a wrong lesson
_PER_ITEM = 2.0  # each item of a list is one more chance of that
_FEW_RIGHT = 3
_NEWTON_STEPS = 25

_FEWEST_ERRORS = 0.5  # that the precision must allow among the held-out cells, or they are too few to tell
_LUCK = 0.5  # errors by which so few held-out cells may miss the precision
_RISK_OF_ONE = 3  # no sure cell is more times as likely to be wrong as sure cells may be on the whole
_PESSIMISM = 1.4  # of held-out probabilities, whose lessons were taught fewer documents than the guide is

Sketch = NDArray[np.uint8]
_SEEDS = scrambled(np.arange(1, _SKETCH + 1, dtype=np.uint64)).astype(np.uint32) | np.uint32(1)


def sketch_of(layout: Layout) -> Sketch:
    """A MinHash of its words. One byte of each least hash is enough to compare by, and gives no word away."""
    words = (scrambled(layout.vocabulary) >> np.uint64(32)).astype(np.uint32)
    least = np.full(_SKETCH, 2**32 - 1, np.uint32)
    for block in np.array_split(words, len(words) // 4096 + 1) if len(words) else []:
        least = np.minimum(least, (block[:, None] * _SEEDS).min(axis=0))
    return (least >> np.uint32(4)).astype(np.uint8)


def _likenesses(sketch: Sketch, others: Sketch) -> NDArray[np.float64]:
    """The share of their words that two documents have in common."""
    return np.asarray((others == sketch).mean(axis=-1))


class Familiarity(Stored):
    sketches: list[
        Annotated[list[Annotated[int, Field(ge=0, lt=256)]], Field(min_length=_SKETCH, max_length=_SKETCH)]
    ]
    least_likeness: float

    @classmethod
    def of(cls, sketches: Sketch) -> Self:
        """A document is familiar if it is about as like some taught one as those are like each other."""
        kept, nearest = [0], _likenesses(sketches[0], sketches)
        while len(kept) < _MOST_SKETCHES and nearest.min() < 1:
            kept.append(int(nearest.argmin()))
            nearest = np.maximum(nearest, _likenesses(sketches[kept[-1]], sketches))
        alike = np.stack([_likenesses(sketches[at], sketches) for at in kept], axis=1)
        if len(sketches) > 1:
            alike[kept, np.arange(len(kept))] = (len(kept) == 1) * 1.0
        held_out = np.sort(alike.max(axis=1))
        least = _LIKENESS_SLACK * held_out[min(_FEWEST_AS_UNLIKE + len(held_out) // 100, len(held_out)) - 1]
        return cls(sketches=sketches[kept].tolist(), least_likeness=round(float(least), 3))

    @cached_property
    def _array(self) -> Sketch:
        return np.array(self.sketches, np.uint8).reshape(-1, _SKETCH)

    def knows(self, sketch: Sketch) -> bool:
        return bool((_likenesses(sketch, self._array) >= self.least_likeness).any())


class Outcome(NamedTuple):
    """Of a document that the lesson had not seen."""

    decision: Decision
    is_right: bool


class Curve(Stored):
    """A logistic regression from a decision to its being right."""

    weights: tuple[float, float, float] = (0.0, 0.8, 0.0)
    usual_strength: float = 0.0
    sure_from: float | None = None  # the least probability that is sure

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], precision: float | None) -> Self:
        strengths = [each.decision.strength for each in outcomes if each.is_right]
        blank = cls(usual_strength=round(float(np.median(strengths or [0])), 3))
        inputs = np.array([blank._inputs(each.decision) for each in outcomes]).reshape(-1, len(_PRIOR))
        right = np.array([each.is_right for each in outcomes], bool)
        # What was hardly ever right, as an empty cell is where all documents answer, starts out unlikely.
        prior = _PRIOR + np.array([min(0, 2 * math.log((right.sum() + 0.5) / _FEW_RIGHT)), 0, 0])
        weights, pull = prior.copy(), _PRIOR_SPREAD**-2
        for _ in range(_NEWTON_STEPS):
            chances = (1 + np.tanh(inputs @ weights / 2)) / 2
            gradient = inputs.T @ (chances - right) + pull * (weights - prior)
            # A quarter is the most that the curvature can be, so no step overshoots.
            weights -= np.linalg.solve(inputs.T @ inputs / 4 + np.diag(pull), gradient)
        curve = blank.model_copy(update={"weights": tuple(weights.round(4).tolist())})
        chances = np.array([curve.probability(each.decision) for each in outcomes])
        return curve.model_copy(update={"sure_from": precision and _sure_from(chances, right, precision)})

    def _inputs(self, decision: Decision) -> tuple[float, float, float]:
        """The best of a poor lot may lead by far, so it also counts how much weaker than usual it is."""
        lead = _MOST_LEAD * math.tanh(decision.lead / _MOST_LEAD)
        lead -= _PER_ITEM * math.log(max(1, len(decision.chosen)))
        return 1, lead, min(max(0, self.usual_strength - decision.strength), 20)

    def probability(self, decision: Decision) -> float:
        return sigmoid(float(np.dot(self.weights, self._inputs(decision))))

    def is_sure(self, decision: Decision) -> bool:
        return self.sure_from is not None and self.probability(decision) >= self.sure_from


def _sure_from(chances: NDArray[np.float64], right: NDArray[np.bool_], precision: float) -> float | None:
    """As low as both the held-out results and their probabilities keep to the precision."""
    order, risk = np.argsort(-chances, kind="stable"), 1 - precision
    chances, right, counts = chances[order], right[order], np.arange(1, len(order) + 1)
    floor, fewest = 1 - _RISK_OF_ONE * risk, _FEWEST_ERRORS / max(risk, 1e-9) - 1e-6
    supported = np.flatnonzero(
        (counts >= fewest / 2)
        & (np.cumsum(right) + _LUCK >= precision * counts)
        & (np.cumsum(1 - chances) <= _PESSIMISM * risk * counts)
        & (chances >= floor)
        & right
    )
    if len(chances) < fewest or not len(supported):
        return None
    last = supported[-1]
    following = max(floor, chances[last + 1]) if last + 1 < len(chances) else floor
    return math.floor(float(chances[last] + following) / 2 * 1e4) / 1e4


class Calibration(Stored):
    is_measured: bool = False  # against labels, and not only a run's own answers
    answers: Curve = Curve()
    blanks: Curve = Curve()
    familiarity: Familiarity = Familiarity(sketches=[], least_likeness=1)

    def curve_for(self, decision: Decision) -> Curve:
        return self.answers if decision.chosen else self.blanks
