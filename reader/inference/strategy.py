"""Which way each pair is read: by its guide, best windows first, or all at once."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from spanmill.reader.inference.best_first import read_best_first, skipped_note
from spanmill.reader.inference.taught import read_taught
from spanmill.reader.request import Request
from spanmill.reader.schema import DETAILED_SCHEMA, Row, joined_notes
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.ranking import ranked_windows
from spanmill.reader.text.windows import WindowPlan, sliding_window_counts

_SHORT_TEXT = 2  # windows; up to this, there is nothing to gain by ranking

Read = Callable[[WindowPlan], pa.Table]


def answer_pairs(tokens: TokenisedPairs, request: Request, read: Read, model: str) -> pa.Table:
    windows = sliding_window_counts(tokens, request)
    ranked = windows > min(
        _SHORT_TEXT if request.read == "best-first" else np.inf, request.max_windows or np.inf
    )
    readable = np.flatnonzero(tokens.readable).tolist() if request.taught else []
    lessons = {pair: lesson for pair in readable if (lesson := request.lesson_for(tokens.pairs[pair][0]))}
    ranked[list(lessons)] = False
    whole = ~ranked
    whole[list(lessons)] = False

    tables = [read(WindowPlan.sliding(tokens, request, np.flatnonzero(whole)))] if whole.any() else []
    if whole.all():
        return tables[0]
    long = np.flatnonzero(ranked).tolist()
    read_long = read_best_first if request.read == "best-first" else _read_best_together
    rows = [
        *(read_long(tokens, request, long, read) if long else []),
        *read_taught(tokens, request, lessons, read),
    ]
    tables.append(pa.Table.from_pylist([row | {"model": model} for row in rows], DETAILED_SCHEMA))
    return pa.concat_tables(tables).take(np.argsort([*np.flatnonzero(whole), *long, *lessons]))


def _read_best_together(tokens: TokenisedPairs, request: Request, pairs: list[int], read: Read) -> list[Row]:
    """`max_windows` of them, as one text."""
    ranked = [
        ranked_windows(tokens.document(pair), tokens.questions[pair], int(tokens.room[pair]))
        for pair in pairs
    ]
    chosen = [windows[: request.max_windows] for windows in ranked]
    rows: list[Row] = read(
        WindowPlan.chosen(tokens, request, list(zip(pairs, chosen, strict=True)))
    ).to_pylist()
    for row, taken, windows in zip(rows, chosen, ranked, strict=True):
        for each in [row, *row["readings"]] if row["readings"] else []:
            each["note"] = joined_notes(each["note"], skipped_note(len(taken), len(windows)))
    return rows
