"""The answers that a lesson weighs for one document, and how it decides among them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanmill.reader.values.excerpt import Span

_MOST_LOGIT = 30.0


class Option(NamedTuple):
    span: Span
    logit: float
    key: str  # equal for the same value
    value: str | None = None  # of a date or a number, where that is settled
    share: float = 1.0  # of a list's item: its probability beside the other ways to cut the same words


class Decision(NamedTuple):
    chosen: list[Option]  # none, one, or a list's items
    lead: float  # the log-odds of this decision against all others, before calibration
    strength: float  # by how much its weakest part passes the threshold


def best_first(options: Sequence[Option]) -> list[Option]:
    return sorted(options, key=lambda option: -option.logit)


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def decide_one(options: Sequence[Option], threshold: float, margin: float = 0) -> Decision:
    """The options are best first."""
    logits = [option.logit for option in options]
    if not options or logits[0] + margin < threshold:
        lead = threshold - float(np.logaddexp.reduce([threshold - _MOST_LOGIT, *logits]))
        return Decision([], lead, lead)
    rest = float(np.logaddexp.reduce([threshold, *logits[1:]]))
    return Decision([options[0]], logits[0] - rest, logits[0] - threshold)


def decide_list(options: Sequence[Option], thresholds: Sequence[float], margin: float = 0) -> Decision:
    """The first item must pass the first threshold, and so on. The last holds for all the rest."""
    ahead = [option.logit - thresholds[min(at, len(thresholds) - 1)] for at, option in enumerate(options)]
    count = next((at for at, own in enumerate(ahead) if own + margin < 0), len(ahead))
    all_right = math.prod(
        sigmoid(own) * option.share for own, option in zip(ahead[:count], options, strict=False)
    )
    none_missed = math.prod(sigmoid(-own) for own in ahead[count:])
    chance = min(max(all_right * none_missed, sigmoid(-_MOST_LOGIT)), sigmoid(_MOST_LOGIT))
    lead = math.log(chance / (1 - chance))
    return Decision(list(options[:count]), lead, min(ahead[:count], default=lead))
