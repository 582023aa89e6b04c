"""From readings to a table of results. A short row never becomes a Python object."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spanmill.reader.decoding.spans import Reading, gap_doubt
from spanmill.reader.schema import ANSWERED, CANDIDATE, FAILED, INVALID, MODEL, NO_ANSWER, RESULT_SCHEMA
from spanmill.reader.text.windows import WindowPlan


class Readings(NamedTuple):
    first: Reading
    first_error: float  # of the backend that made it
    final: Reading  # the first, with its close calls replaced


def result_table(plan: WindowPlan, readings: Readings, model: str) -> pa.Table:
    final, count = readings.final, len(plan)
    usable, answered = final.spans.usable, final.spans.answered(plan.request)
    invalid = ~plan.tokens.readable
    invalid[list(plan.tokens.errors)] = False
    status = np.select([answered, usable, invalid[plan.pair_of]], [ANSWERED, NO_ANSWER, INVALID], FAILED)
    columns = {
        "status": status.tolist(),
        "no_answer_score": pa.array(final.no_answer_scores, mask=~usable),
        "candidates": _candidates(plan, final),
        "note": _notes(plan, final),
        "model": pa.repeat(model, count),
        "latency_ms": pa.array(1000 * final.seconds, mask=~usable),
        "source": pa.repeat(MODEL, count),
        "sure": pa.nulls(count, pa.bool_()),
        "value": pa.nulls(count, pa.string()),
        "items": pa.ListArray.from_arrays(np.zeros(count + 1, np.int32), pa.array([], CANDIDATE)),
        "whole": np.zeros(count, bool),
        "gap": pa.array(final.spans.gap, mask=~usable),
        "doubt": _doubt(plan, readings),
        "settled": readings.first.spans.clear(readings.first_error)[:, -1],
    }
    return pa.table(columns, schema=RESULT_SCHEMA)


def _candidates(plan: WindowPlan, reading: Reading) -> pa.ListArray:
    """Every row's spans, whether or not no-answer beats them."""
    found = (reading.spans.logits > -np.inf) & reading.spans.usable[:, None]  # [row, rank]
    bounds, pairs = reading.spans.bounds[found].astype(np.int32), plan.tokens.pairs
    places = zip(plan.pair_of[np.nonzero(found)[0]].tolist(), bounds.tolist(), strict=True)
    texts = pa.array([pairs[pair][1][start:end] for pair, (start, end) in places], pa.string())
    values = pa.StructArray.from_arrays([texts, *bounds.T, reading.scores[found]], fields=list(CANDIDATE))
    return pa.ListArray.from_arrays(np.concatenate(([0], found.sum(axis=1).cumsum()), dtype=np.int32), values)


def _doubt(plan: WindowPlan, readings: Readings) -> pa.Array:
    """Under a margin further than this from its gap, a row would be read just as it was."""
    first, final, doubt = readings.first.spans.gap, readings.final.spans.gap, gap_doubt(readings.first_error)
    decided = np.abs(first - plan.request.margin) >= doubt
    with np.errstate(invalid="ignore"):  # a text with no span has an infinite gap
        moved = np.nan_to_num(np.abs(final - first))
    return pa.array(doubt + moved, mask=~(decided & readings.final.spans.usable))


def _notes(plan: WindowPlan, reading: Reading) -> list[str | None]:
    tokens, most = plan.tokens, plan.request.max_question_tokens
    notes: list[str | None] = [None] * len(plan)
    for row in np.flatnonzero(tokens.question_tokens[plan.pair_of] > most).tolist():
        notes[row] = f"question cut to its first {most} tokens"
    for row in np.flatnonzero(~reading.spans.usable).tolist():
        pair = int(plan.pair_of[row])
        if pair in tokens.errors:
            notes[row] = f"the tokenizer raised {tokens.errors[pair]}"
        elif not tokens.readable[pair]:
            notes[row] = f"{'context' if tokens.question_tokens[pair] else 'question'} has no readable text"
        elif row in reading.errors:
            notes[row] = f"the model raised {reading.errors[row]}"
        else:
            notes[row] = "the model gave non-finite logits"
    return notes
