"""Which rows an LLM is asked about, and what its reply makes of them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from spanmill.reader.schema import FAILED, VALID, Row, answering, joined_notes

# What came of asking. A reply that is REJECTED quotes nothing that it was sent.
QUOTED, DECLINED, REJECTED = "quoted", "declined", "rejected"

REPLY = pa.struct(
    [
        ("outcome", pa.string()),  # one of those, or FAILED
        ("model", pa.string()),
        ("starts", pa.list_(pa.int32())),  # of its quotes, in the context
        ("ends", pa.list_(pa.int32())),
        ("yes", pa.bool_()),
        ("cause", pa.string()),  # of a failure
        ("prompt_tokens", pa.int64()),
        ("completion_tokens", pa.int64()),
        ("latency_ms", pa.float64()),
    ]
)

COUNTS = ("sent", QUOTED, DECLINED, REJECTED, FAILED, "prompt_tokens", "completion_tokens")

_NOTES = {DECLINED: "the LLM found no answer", REJECTED: "the LLM's reply quoted nothing in the text"}


class Inquiry(NamedTuple):
    question: str
    context: str
    kind: str  # the question's type
    start: int | None  # of our own answer, whose passage the LLM is always shown


def reply_counts(replies: Iterable[Row]) -> Counter[str]:
    """By the names in COUNTS, each after `llm_`. A reply may be the sum of several `rows`."""
    counts: Counter[str] = Counter()
    for reply in replies:
        counts.update({f"llm_{name}": reply[name] for name in ("prompt_tokens", "completion_tokens")})
        counts.update(dict.fromkeys(("llm_sent", f"llm_{reply['outcome']}"), reply.get("rows", 1)))
    return counts


def is_unsure(row: Row, kind: str, below: float) -> bool:
    if row["status"] not in VALID:
        return False
    confidence = row["no_answer_score"] if row["score"] is None else row["score"]
    return kind == "yes_no" or below >= 1 or confidence < below


def with_reply(row: Row, reply: Row, context: str, kind: str) -> Row:
    """A score is always our own model's: that of its span where the LLM quotes that too, and otherwise 0."""
    row = row | {"latency_ms": row["latency_ms"] + reply["latency_ms"]}
    if reply["outcome"] == FAILED:
        lost = {"status": FAILED, "no_answer_score": None, "latency_ms": None}
        return answering(row, []) | lost | {"note": f"the LLM server failed: {reply['cause']}"}
    if reply["outcome"] != QUOTED:
        row |= {"note": joined_notes(_NOTES[reply["outcome"]], row["note"])}
        return answering(row, []) if kind == "yes_no" else row

    def quote(start: int, end: int) -> Row:
        ours = (own["score"] for own in row["candidates"] if own["start"] < end and start < own["end"])
        return {"text": context[start:end], "start": start, "end": end, "score": max(ours, default=0.0)}

    row = answering(row, list(map(quote, reply["starts"], reply["ends"])))
    # `quoted` says that its items are whole already.
    return row | {
        "model": reply["model"],
        "quoted": True,
        "value": None if reply.get("yes") is None else str(reply["yes"]).lower(),
    }
