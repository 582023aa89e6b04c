"""Reading by a guide, which says whether a document answers and picks the sentences that the model reads."""

import math
from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np
import pyarrow as pa

from spanmill.reader.guide.features import Features
from spanmill.reader.guide.guide import Lesson
from spanmill.reader.request import Request
from spanmill.reader.schema import ANSWERED, NO_ANSWER, VALID, Row, joined_notes
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.windows import WindowPlan

_SENTENCES, _BEHIND = 2, 1.0  # at most this many are read, each within this many logits of the best
# The model has a say: this share of how far it puts a span ahead of no-answer, within these bounds.
_MODEL_SHARE, _MOST_AGAINST, _MOST_FOR = 0.08, 12, 8
_SCORE_SLOPE = 2


def read_taught(
    tokens: TokenisedPairs,
    request: Request,
    lessons: Mapping[int, Lesson],
    read: Callable[[WindowPlan], pa.Table],
) -> list[Row]:
    """A row for each pair in `lessons`, in their order."""
    best: dict[int, float] = {}
    chosen: list[tuple[int, float, tuple[int, int]]] = []  # a pair, a sentence's logit, and its tokens
    for _, group in groupby(lessons, key=lambda pair: tokens.context_of[pair]):
        pairs = list(group)
        document = tokens.document(pairs[0])
        features, passage_of = Features.of(document), document.passages.passage_of
        for pair in pairs:
            logits = lessons[pair].sentence_logits(features, passage_of)
            best[pair] = top = float(logits.max())
            if _least_gap(top) <= request.margin:
                ahead = [
                    at for at in np.argsort(-logits, kind="stable")[:_SENTENCES] if logits[at] > top - _BEHIND
                ]
                chosen += [(pair, float(logits[at]), tuple(document.sentence_ranges[at])) for at in ahead]

    found: dict[int, list[tuple[float, Row]]] = {pair: [] for pair in lessons}
    if chosen:
        forced = request.model_copy(update={"always_answer": True})
        table = read(WindowPlan.chosen(tokens, forced, [(pair, [[piece]]) for pair, _, piece in chosen]))
        for (pair, logit, _), row in zip(chosen, table.to_pylist(), strict=True):
            found[pair].append((logit, row))
    return [_result(request, best[pair], found[pair]) for pair in lessons]


def _least_gap(logit: float) -> float:
    """However sure the model might be."""
    return -(logit + _MODEL_SHARE * _MOST_FOR)


def _score(logit: float) -> float:
    """One half at the guide's threshold."""
    return (1 + math.tanh(_SCORE_SLOPE * logit / 2)) / 2


def _result(request: Request, top: float, sentences: list[tuple[float, Row]]) -> Row:
    for _, row in sentences:
        if row["status"] not in VALID:
            return row
    gaps = [
        (_MODEL_SHARE * min(max(row["readings"][0]["gap"], -_MOST_FOR), _MOST_AGAINST) - logit, row)
        for logit, row in sentences
        if row["candidates"]
    ]
    gap, row = min(gaps, key=lambda each: each[0], default=(math.inf if sentences else _least_gap(top), {}))
    # Lower candidates keep their place behind the first.
    spans = row.get("candidates", [])
    candidates = [span | {"score": _score(-gap) * span["score"] / (spans[0]["score"] or 1)} for span in spans]
    note = joined_notes(row.get("note"), "text skipped: read by the guide")
    reading = {
        "gap": gap,
        "no_answer_score": _score(-top),
        "candidates": candidates,
        "note": note,
        "no_answer_up_to": gap,
        "answer_from": gap if sentences else math.inf,
        "highest_margin": math.inf,
        "stands_if_forced": bool(sentences),
    }
    result = {
        "note": note,
        "latency_ms": sum(row["latency_ms"] for _, row in sentences),
        "readings": [reading],
    }
    if gap > request.margin:
        return result | {"status": NO_ANSWER, "score": reading["no_answer_score"], "candidates": []}
    best: Row = candidates[0]
    return result | best | {"status": ANSWERED, "answer": best["text"], "candidates": candidates}
