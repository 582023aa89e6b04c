"""The columns of an answer table."""

import math
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

ANSWERED, NO_ANSWER, INVALID, FAILED = STATUSES = ("answered", "no_answer", "invalid", "failed")
VALID = (ANSWERED, NO_ANSWER)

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
# One reading of a row, before any margin is applied to it.
STORED_READING = pa.struct(
    [
        ("gap", pa.float64()),  # how far no-answer is ahead of the best span, in logits
        ("no_answer_score", pa.float64()),
        ("candidates", pa.list_(CANDIDATE)),
        ("note", pa.string()),
        # Between these two margins the reading is a close call, or leads on to more of the text.
        ("no_answer_up_to", pa.float64()),
        ("answer_from", pa.float64()),
        ("highest_margin", pa.float64()),  # above it, text that is read before this would answer
        ("stands_if_forced", pa.bool_()),  # by always_answer
    ]
)
_READINGS = pa.field(
    "readings", pa.list_(STORED_READING)
)  # at any margin, the first that stands is the result
DETAILED_SCHEMA = SCHEMA.append(_READINGS)
# What a job keeps of each row, from which the rest follows.
STORED_SCHEMA = pa.schema([*map(SCHEMA.field, ("status", "note", "latency_ms")), _READINGS])

Row = dict[str, Any]  # of DETAILED_SCHEMA


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None


def invalid_table(notes: Sequence[str], model: str) -> pa.Table:
    rows = [{"status": INVALID, "candidates": [], "note": note, "model": model} for note in notes]
    return pa.Table.from_pylist(rows, DETAILED_SCHEMA)


def with_details(table: pa.Table) -> pa.Table:
    """A reader without logits has made its decision, which is stored as one that no margin changes."""
    if table.schema == DETAILED_SCHEMA:
        return table

    def readings(row: Row) -> list[Row]:
        gap = -math.inf if row["status"] == ANSWERED else math.inf
        margins = {"gap": gap, "no_answer_up_to": gap, "answer_from": gap, "highest_margin": math.inf}
        reading = row | margins | {"no_answer_score": row["score"], "stands_if_forced": True}
        return [reading] if row["status"] in VALID else []

    return pa.Table.from_pylist(
        [row | {"readings": readings(row)} for row in table.to_pylist()], DETAILED_SCHEMA
    )
