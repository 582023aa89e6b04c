"""From readings to the table that users see."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spanmill.reader.decoding.spans import Flags, Floats, Reading, gap_doubt
from spanmill.reader.pair_reader import Pairs
from spanmill.reader.schema import (
    ANSWERED,
    CANDIDATE,
    DETAILED_SCHEMA,
    FAILED,
    INVALID,
    NO_ANSWER,
    STORED_READING,
)
from spanmill.reader.text.windows import WindowPlan


class Readings(NamedTuple):
    first: Reading
    first_error: float  # of the backend that made it
    final: Reading  # the first, with its close calls replaced
    read_again: Flags  # [row]


def answer_table(plan: WindowPlan, readings: Readings, model: str) -> pa.Table:
    final, count = readings.final, len(plan.pairs)
    usable, answered = final.spans.usable, final.spans.answered(plan.request)
    invalid = plan.windows_read == 0
    invalid[list(plan.tokenizer_errors)] = False
    status = np.select([answered, usable, invalid], [ANSWERED, NO_ANSWER, INVALID], FAILED)

    candidates = _candidates(plan.pairs, final)
    best = candidates.values.take(pa.array(candidates.offsets.to_numpy()[:-1], mask=~answered))
    answer, start, end, _ = best.flatten()
    none = pa.array([[]], candidates.type)
    first_candidates = _candidates(plan.pairs, readings.first) if readings.read_again.any() else candidates
    first_margins = readings.first.spans.settled_margins(readings.first_error)
    final_margins = _final_margins(readings, answered, plan.request.margin)
    columns = {
        "status": pa.array(status.tolist(), pa.string()),
        "answer": answer,
        "start": start,
        "end": end,
        "score": pa.array(np.where(answered, final.scores[:, 0], final.no_answer_scores), mask=~usable),
        "candidates": pa.concat_arrays([candidates, none]).take(np.where(answered, np.arange(count), count)),
        "note": pa.array(_notes(plan, final), pa.string()),
        "model": pa.repeat(model, count),
        "latency_ms": pa.array(1000 * final.seconds, mask=~usable),
        "first_reading": _stored(
            readings.first, first_candidates, first_margins, readings.first.spans.usable
        ),
        "final_reading": _stored(final, candidates, final_margins, readings.read_again & usable),
    }
    return pa.table(columns, schema=DETAILED_SCHEMA)


def _candidates(pairs: Pairs, reading: Reading) -> pa.ListArray:
    """Every row's spans, whether or not no-answer beats them."""
    found = reading.spans.logits > -np.inf  # [row, rank]
    found &= reading.spans.usable[:, None]
    bounds = reading.spans.bounds[found].astype(np.int32)
    places = zip(np.nonzero(found)[0].tolist(), bounds.tolist(), strict=True)
    texts = pa.array([pairs[row][1][start:end] for row, (start, end) in places], pa.string())
    values = pa.StructArray.from_arrays([texts, *bounds.T, reading.scores[found]], fields=list(CANDIDATE))
    return pa.ListArray.from_arrays(np.concatenate(([0], found.sum(axis=1).cumsum()), dtype=np.int32), values)


def _final_margins(readings: Readings, answered: Flags, margin: float) -> tuple[Floats, Floats]:
    """A close call's last reading stands at any margin, but lower candidates were settled only if shown."""
    spans = readings.final.spans
    if spans.top_k == 1:
        return spans.gap, spans.gap
    # Nearer its gap, a fresh run might say no_answer before it ever reached this reading.
    clearly_answered = np.minimum(margin, spans.gap + gap_doubt(readings.first_error))
    return spans.gap, np.where(answered, clearly_answered, np.inf)


def _stored(reading: Reading, candidates: pa.Array, margins: tuple[Floats, Floats], valid: Flags) -> pa.Array:
    arrays = [reading.spans.gap, reading.no_answer_scores, candidates, *margins]
    return pa.StructArray.from_arrays(arrays, fields=list(STORED_READING), mask=pa.array(~valid))


def _notes(plan: WindowPlan, reading: Reading) -> list[str | None]:
    notes: list[str | None] = [None] * len(plan.pairs)
    for row in np.flatnonzero(plan.question_tokens > plan.request.max_question_tokens):
        notes[row] = f"question cut to its first {plan.request.max_question_tokens} tokens"
    for row in np.flatnonzero(plan.windows_read < plan.windows_in_text):
        skipped = f"windows skipped: read {plan.windows_read[row]} of {plan.windows_in_text[row]}"
        notes[row] = f"{notes[row]}; {skipped}" if notes[row] else skipped
    for row in np.flatnonzero(~reading.spans.usable):
        if row in plan.tokenizer_errors:
            notes[row] = f"the tokenizer raised {plan.tokenizer_errors[int(row)]}"
        elif not plan.windows_read[row]:
            notes[row] = f"{'context' if plan.question_tokens[row] else 'question'} has no readable text"
        elif row in reading.errors:
            notes[row] = f"the model raised {reading.errors[int(row)]}"
        else:
            notes[row] = "the model gave non-finite logits"
    return notes
