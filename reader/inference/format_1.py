"""Reading by a lesson of format 1, which picks the sentences that the model reads, among its own tokens."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from spanmill.reader.guide.sentences.features import Features, Floats
from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.inference.taught import GUIDED
from spanmill.reader.request import Request
from spanmill.reader.result import Result, results_of, without_overlaps
from spanmill.reader.schema import GUIDE, joined_notes
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.windows import Read, WindowPlan

_SENTENCES, _BEHIND = 2, 1.0  # at most this many are read, each within this many logits of the best
# The model has a say: this share of how far it puts a span ahead of no-answer, within these bounds.
_MODEL_SHARE, _MOST_AGAINST, _MOST_FOR = 0.08, 12, 8
_SCORE_SLOPE = 2


def sentence_logits(
    tokens: TokenisedPairs, lessons: Mapping[int, SentenceRanker]
) -> Iterator[tuple[int, Floats]]:
    """Each pair, and its lesson's opinion of each sentence."""
    for _, group in groupby(lessons, key=lambda pair: tokens.context_of[pair]):
        pairs = list(group)
        document = tokens.document(pairs[0])
        features, passage_of = Features.of(document), document.passages.passage_of
        for pair in pairs:
            yield pair, lessons[pair].sentence_logits(features, passage_of)


def read_taught(
    tokens: TokenisedPairs, request: Request, lessons: Mapping[int, SentenceRanker], read: Read
) -> list[Result]:
    """A result for each pair in `lessons`, in their order."""
    best: dict[int, float] = {}
    chosen: list[tuple[int, float, tuple[int, int]]] = []  # a pair, a sentence's logit, and its tokens
    for pair, logits in sentence_logits(tokens, lessons):
        best[pair] = top = float(logits.max())
        if _least_gap(top) <= request.margin:
            ahead = [
                at for at in np.argsort(-logits, kind="stable")[:_SENTENCES] if logits[at] > top - _BEHIND
            ]
            chosen += [(pair, float(logits[at]), tokens.document(pair).sentence(at)) for at in ahead]

    found: dict[int, list[tuple[float, Result]]] = {pair: [] for pair in lessons}
    if chosen:
        forced = request.model_copy(update={"always_answer": True})
        table = read(WindowPlan.chosen(tokens, forced, [(pair, [[piece]]) for pair, _, piece in chosen]))
        for (pair, logit, _), result in zip(chosen, results_of(table), strict=True):
            found[pair].append((logit, result))
    return [_result(request, best[pair], found[pair]) for pair in lessons]


def _least_gap(logit: float) -> float:
    """However sure the model might be."""
    return -(logit + _MODEL_SHARE * _MOST_FOR)


def guide_score(logit: float) -> float:
    """One half at the guide's threshold."""
    return (1 + math.tanh(_SCORE_SLOPE * logit / 2)) / 2


def _result(request: Request, top: float, sentences: list[tuple[float, Result]]) -> Result:
    for _, result in sentences:
        if not result.is_valid:
            return result
    gaps = [
        (_MODEL_SHARE * min(max(result.gap or 0, -_MOST_FOR), _MOST_AGAINST) - logit, result)
        for logit, result in sentences
        if result.candidates
    ]
    gaps.sort(key=lambda each: each[0])
    gap, closest = gaps[0] if gaps else (math.inf if sentences else _least_gap(top), Result())
    # A sentence's lower candidates keep their distance from its first.
    candidates = [
        replace(span, score=guide_score(-own_gap) * span.score / (own.candidates[0].score or 1))
        for own_gap, own in gaps
        for span in own.candidates
    ]
    candidates = without_overlaps(sorted(candidates, key=lambda span: -span.score))[: request.top_k]
    result = Result(
        no_answer_score=guide_score(-top),
        candidates=tuple(candidates),
        note=joined_notes(closest.note, GUIDED),
        latency_ms=sum(each.latency_ms or 0 for _, each in sentences),
        source=GUIDE,
        gap=gap,
    )
    return result.answering(candidates) if gap <= request.margin else result
