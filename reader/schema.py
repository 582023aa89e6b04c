"""The columns of an answer table."""

from collections.abc import Sequence

import pyarrow as pa

ANSWERED, NO_ANSWER, INVALID, FAILED = STATUSES = ("answered", "no_answer", "invalid", "failed")

CANDIDATE = pa.struct(
    [("text", pa.string()), ("start", pa.int32()), ("end", pa.int32()), ("score", pa.float64())]
)
SCHEMA = pa.schema(
    [
        ("status", pa.string()),
        ("answer", pa.string()),
        ("start", pa.int32()),
        ("end", pa.int32()),
        ("score", pa.float64()),
        ("candidates", pa.list_(CANDIDATE)),
        ("note", pa.string()),
        ("model", pa.string()),
        ("latency_ms", pa.float64()),
    ]
)
# The job also keeps the best span of a no_answer row, and how far no-answer was ahead, for `evaluate`.
DETAILED_SCHEMA = pa.schema([*SCHEMA, ("best", pa.string()), ("gap", pa.float64())])


def invalid_table(notes: Sequence[str], model: str) -> pa.Table:
    rows = [{"status": INVALID, "candidates": [], "note": note, "model": model} for note in notes]
    return pa.Table.from_pylist(rows, DETAILED_SCHEMA)


def with_details(table: pa.Table) -> pa.Table:
    """A reader without logits has no details, so they are null."""
    if table.schema == DETAILED_SCHEMA:
        return table
    return pa.concat_tables([DETAILED_SCHEMA.empty_table(), table.cast(SCHEMA)], promote_options="default")
