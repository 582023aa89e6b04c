"""From spans to the table that users see."""

import numpy as np
import pyarrow as pa

from spanmill.reader.decoding.spans import Reading
from spanmill.reader.schema import ANSWERED, CANDIDATE, DETAILED_SCHEMA, FAILED, INVALID, NO_ANSWER
from spanmill.reader.text.windows import WindowPlan


def answer_table(plan: WindowPlan, reading: Reading, model: str) -> pa.Table:
    spans, count = reading.spans, len(plan.pairs)
    usable, answered = spans.usable, spans.answered(plan.request)
    invalid = plan.windows_read == 0
    invalid[list(plan.tokenizer_errors)] = False
    status = np.select([answered, usable, invalid], [ANSWERED, NO_ANSWER, INVALID], FAILED)

    found = (spans.logits > -np.inf) & usable[:, None]  # [row, rank]
    bounds = np.where(found[..., None], spans.bounds, 0).astype(np.int32)
    shown = found & answered[:, None]

    def texts(rows: list[int], ranges: list[list[int]]) -> pa.Array:
        return pa.array(
            [plan.pairs[row][1][a:b] for row, (a, b) in zip(rows, ranges, strict=True)], pa.string()
        )

    best = texts(list(range(count)), bounds[:, 0].tolist())
    candidates = pa.StructArray.from_arrays(
        [
            texts(np.nonzero(shown)[0].tolist(), bounds[shown].tolist()),
            *bounds[shown].T,
            reading.scores[shown],
        ],
        fields=list(CANDIDATE),
    )
    offsets = np.concatenate(([0], shown.sum(axis=1).cumsum()), dtype=np.int32)
    columns = {
        "status": pa.array(status.tolist(), pa.string()),
        "answer": best.take(pa.array(np.arange(count), mask=~answered)),
        "start": pa.array(bounds[:, 0, 0], mask=~answered),
        "end": pa.array(bounds[:, 0, 1], mask=~answered),
        "score": pa.array(np.where(answered, reading.scores[:, 0], reading.no_answer_scores), mask=~usable),
        "candidates": pa.ListArray.from_arrays(offsets, candidates),
        "note": pa.array(_notes(plan, reading), pa.string()),
        "model": pa.repeat(model, count),
        "latency_ms": pa.array(1000 * reading.seconds, mask=~usable),
        "best": best,
        "gap": pa.array(spans.gap, mask=~found[:, 0]),
    }
    return pa.table(columns, schema=DETAILED_SCHEMA)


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
