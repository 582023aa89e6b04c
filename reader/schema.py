"""The columns of a result as it is stored, and of a row as users see it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ANSWERED, NO_ANSWER, INVALID, FAILED = STATUSES = ("answered", "no_answer", "invalid", "failed")
VALID = (ANSWERED, NO_ANSWER)
MODEL, GUIDE, LLM, REVIEW = SOURCES = ("model", "guide", "llm", "review")

CANDIDATE = pa.struct(
    [("text", pa.string()), ("start", pa.int32()), ("end", pa.int32()), ("score", pa.float64())]
)
_KEPT = pa.schema(
    [
        ("no_answer_score", pa.float64()),
        ("candidates", pa.list_(CANDIDATE)),
        ("note", pa.string()),
        ("model", pa.string()),
        ("latency_ms", pa.float64()),
        ("source", pa.string()),
        ("sure", pa.bool_()),
    ]
)
# A value is text here, since one column holds those of every question.
_TYPED = pa.schema([("value", pa.string()), ("items", pa.list_(CANDIDATE))])
_HIDDEN = pa.schema(
    [("whole", pa.bool_()), ("gap", pa.float64()), ("doubt", pa.float64()), ("settled", pa.bool_())]
)

# The fields of `Result`, which says what each means.
RESULT_SCHEMA = pa.schema([("status", pa.string()), *_KEPT, *_TYPED, *_HIDDEN])

# Users get these from an answered row's first candidate.
FROM_BEST = {"answer": "text", "start": "start", "end": "end", "score": "score"}


def answer_schema(typed: bool) -> pa.Schema:
    """What users see. It has values where any question has a type."""
    best = [(name, CANDIDATE.field(field).type) for name, field in FROM_BEST.items()]
    return pa.schema([("status", pa.string()), *best, *_KEPT, *(_TYPED if typed else ())])


def answers_of(results: pa.Table, typed: bool) -> pa.Table:
    """From RESULT_SCHEMA to `answer_schema`. A row with no answer shows no candidates."""
    candidates, count = results["candidates"].combine_chunks(), len(results)
    answered = pc.equal(results["status"], ANSWERED).to_numpy()
    best = candidates.values.take(pa.array(candidates.offsets.to_numpy()[:-1], mask=~answered))
    or_none = pa.concat_arrays([candidates, pa.array([[]], candidates.type)])
    columns = dict(zip(results.column_names, results.columns, strict=True))
    columns |= zip(FROM_BEST, best.flatten(), strict=True)
    columns["candidates"] = or_none.take(np.where(answered, np.arange(count), count))
    return pa.table(columns, schema=answer_schema(typed))


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None
