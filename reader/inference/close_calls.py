"""Read fast first, and then again at a finer precision wherever rounding could have changed the result."""

import numpy as np

from spanmill.reader.backends.backend import Backend
from spanmill.reader.decoding.spans import Flags, Reading
from spanmill.reader.decoding.table import Readings
from spanmill.reader.inference.engine import Engine
from spanmill.reader.text.passages import Indices
from spanmill.reader.text.windows import WindowPlan


def read_until_settled(engine: Engine, plan: WindowPlan, backend: Backend) -> Readings:
    first = reading = engine.read(plan, plan.readable, backend)
    first_error = backend.error
    settled = reading.spans.settled(plan.request, backend.error)  # [row, rank]
    close_calls = _unsettled(plan.readable, settled)
    if backend.load_finer:
        engine.stats.counts["redone"] += len(close_calls)

    while len(close_calls) and backend.finer:
        backend = backend.finer
        again = engine.read(plan, close_calls, backend)
        confirmed = _confirmed(reading, again, settled)
        reading = _merge(reading, again, close_calls, confirmed)
        # Only logits that are not finite are worth a third reading, and the memory of a third model.
        close_calls = close_calls[~again.spans.usable[close_calls]]
    return Readings(first, first_error, reading)


def _unsettled(rows: Indices, settled: Flags) -> Indices:
    return rows[~settled[rows].all(axis=1)]


def _confirmed(first: Reading, again: Reading, settled: Flags) -> Flags:
    """[row, rank]: this candidate and all before it were not in doubt, and were found again."""
    same = (first.spans.bounds == again.spans.bounds).all(axis=2)
    return np.logical_and.accumulate(settled & same, axis=1)


def _merge(first: Reading, again: Reading, rows: Indices, confirmed: Flags) -> Reading:
    """Take `rows` from `again`. Confirmed candidates keep their scores, which so do not depend on top_k."""
    spans, scores, no_answer_scores = first.spans.copy(), first.scores.copy(), first.no_answer_scores.copy()
    spans.matrix[rows] = again.spans.matrix[rows]
    scores[rows] = np.where(confirmed[rows], first.scores[rows], again.scores[rows])
    no_answer_scores[rows] = again.no_answer_scores[rows]
    descending = np.minimum.accumulate(scores, axis=1)  # scores of two readings may cross
    return Reading(spans, descending, no_answer_scores, first.seconds + again.seconds, again.errors)
