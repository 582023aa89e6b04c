"""What comes of asking an LLM, and what that makes of a result."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pyarrow as pa

from spanmill.reader.result import Candidate, Result
from spanmill.reader.rows import Row
from spanmill.reader.schema import FAILED, LLM

# A reply that is REJECTED quotes nothing that it was sent.
QUOTED, DECLINED, REJECTED = "quoted", "declined", "rejected"
TOKENS = ("prompt_tokens", "completion_tokens")
COUNTS = ("sent", QUOTED, DECLINED, REJECTED, FAILED, *TOKENS)

_NOTES = {DECLINED: "the LLM found no answer", REJECTED: "the LLM's reply quoted nothing in the text"}


@dataclass(frozen=True)
class Reply:
    outcome: str  # one of those above, or FAILED
    model: str = ""
    starts: tuple[int, ...] = ()  # of its quotes, in the context
    ends: tuple[int, ...] = ()
    yes: bool | None = None
    cause: str | None = None  # of a failure
    prompt_tokens: int = 0
    completion_tokens: int = 0
    latency_ms: float = 0.0


REPLY_SCHEMA = pa.schema(
    [
        ("outcome", pa.string()),
        ("model", pa.string()),
        ("starts", pa.list_(pa.int32())),
        ("ends", pa.list_(pa.int32())),
        ("yes", pa.bool_()),
        ("cause", pa.string()),
        *((name, pa.int64()) for name in TOKENS),
        ("latency_ms", pa.float64()),
    ]
)


def reply_counts(replies: Iterable[Reply]) -> Counter[str]:
    """By the names in COUNTS, each after `llm_`."""
    counts: Counter[str] = Counter()
    for reply in replies:
        counts.update(["llm_sent", f"llm_{reply.outcome}"])
        counts.update(llm_prompt_tokens=reply.prompt_tokens, llm_completion_tokens=reply.completion_tokens)
    return counts


def with_reply(row: Row, result: Result, reply: Reply) -> Result:
    """Our own answer stands unless the LLM quotes one. To a yes or no question we have none of our own."""
    result = replace(result, latency_ms=(result.latency_ms or 0) + reply.latency_ms)
    if reply.outcome == QUOTED:
        return _quoting(row, result, reply)
    note = f"the LLM failed: {reply.cause}" if reply.outcome == FAILED else _NOTES[reply.outcome]
    if row.request.type != "yes_no":
        return result.noting(note)
    if reply.outcome == FAILED:
        return Result(FAILED, note=note, model=result.model, source=LLM, sure=result.doubted().sure)
    return replace(result.answering([]), source=LLM).noting(note).doubted()


def _quoting(row: Row, result: Result, reply: Reply) -> Result:
    """A score is always our own: that of our span where the LLM quotes that too, and otherwise 0."""
    ours = result.candidates if result.best else ()

    def quote(start: int, end: int) -> Candidate:
        scores = (own.score for own in ours if own.start < end and start < own.end)
        return Candidate.at(row.context, (start, end), max(scores, default=0.0))

    quotes = list(map(quote, reply.starts, reply.ends))
    quoted = replace(
        result.answering(quotes),
        model=reply.model,
        source=LLM,
        value=result.value if reply.yes is None else str(reply.yes).lower(),
        whole=row.request.type == "list",
    )
    shown = ours if row.request.type == "list" else ours[:1]
    agrees = reply.yes is None and {own.span for own in shown} == {each.span for each in quotes}
    return quoted if agrees else quoted.doubted()
