"""Which way each pair is read: for a list, by its guide, best windows first, or all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.inference.best_first import read_best_first, skipped_note
from spanmill.reader.inference.format_1 import read_taught
from spanmill.reader.inference.mentions import read_mentions
from spanmill.reader.request import Request
from spanmill.reader.result import Result, results_of, table_of
from spanmill.reader.rows import groups_of, in_order
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.passages import Indices
from spanmill.reader.text.ranking import ranked_windows
from spanmill.reader.text.windows import Read, WindowPlan, sliding_window_counts

_SHORT_TEXT = 2  # windows; up to this, there is nothing to gain by ranking


def answer_pairs(tokens: TokenisedPairs, requests: Sequence[Request], read: Read, model: str) -> pa.Table:
    """Each pair has its request."""
    return in_order(
        (
            pairs,
            found if isinstance(found, pa.Table) else table_of(replace(each, model=model) for each in found),
        )
        for group in groups_of(map(id, requests))
        for pairs, found in _answer_alike(tokens, requests[group[0]], np.array(group), read)
    )


def _answer_alike(
    tokens: TokenisedPairs, request: Request, pairs: Indices, read: Read
) -> Iterator[tuple[list[int], pa.Table | list[Result]]]:
    """The pairs that are read in each way, with their results."""
    readable = pairs[tokens.readable[pairs]]
    lessons = {
        pair: lesson
        for pair in (readable.tolist() if request.taught else [])
        if isinstance(lesson := request.lesson_for(tokens.pairs[pair][0]), SentenceRanker)
    }
    whole = np.ones(len(tokens.pairs), bool)
    if request.type == "list":
        whole[readable] = False
        yield readable.tolist(), read_mentions(tokens, request, readable.tolist(), lessons, read)
    else:
        most = min(_SHORT_TEXT if request.read == "best-first" else np.inf, request.max_windows or np.inf)
        whole[list(lessons)] = False
        if long := pairs[whole[pairs] & (sliding_window_counts(tokens, request)[pairs] > most)].tolist():
            whole[long] = False
            read_long = read_best_first if request.read == "best-first" else _read_best_together
            yield long, read_long(tokens, request, long, read)
        if lessons:
            yield list(lessons), read_taught(tokens, request, lessons, read)
    if len(rest := pairs[whole[pairs]]):
        yield rest.tolist(), read(WindowPlan.sliding(tokens, request, rest))


def _read_best_together(
    tokens: TokenisedPairs, request: Request, pairs: list[int], read: Read
) -> list[Result]:
    """`max_windows` of them, as one text."""
    ranked = [ranked_windows(tokens, pair) for pair in pairs]
    chosen = [windows[: request.max_windows] for windows in ranked]
    results = results_of(read(WindowPlan.chosen(tokens, request, list(zip(pairs, chosen, strict=True)))))
    return [
        result.noting(skipped_note(len(taken), len(windows))) if result.is_valid else result
        for result, taken, windows in zip(results, chosen, ranked, strict=True)
    ]
