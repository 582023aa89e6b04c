"""In an email thread, the newest message that answers wins.

A model prefers the message that states a thing in full to the reply that changes it. So where its answer
lies in the quoted history, each newer message is read alone.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa

from spanmill.reader.inference.threads import Line, Thread
from spanmill.reader.request import Request
from spanmill.reader.result import Candidate, Result, results_of, table_of
from spanmill.reader.rows import in_order
from spanmill.reader.text.offsets import EditedText
from spanmill.reader.text.pairs import Pairs

ReadPairs = Callable[[Pairs, Sequence[Request]], pa.Table]

FROM_HISTORY = "the answer is in the quoted history"

# Added to the margin. A reply read alone is one more chance to find a wrong answer. But a reply that changes
# a figure, as in "moved to 27 March", seldom says again what the figure is for.
_PLAIN_BONUS, _CHANGE_BONUS = -2.0, 12.0
_CHANGE = re.compile(
    r"\b(?:now|instead|actually|final|make (?:it|that)|new (?:one|date|time|price|total)|(?:up|down) to"
    r"|(?:mov|chang|revis|updat|reduc|increas|rais|reschedul|postpon)(?:e|es|ed|ing)|corrected|correction"
    r"|(?:amend|extend|lower|delay|rebook|push)(?:s|ed|ing)?|drop(?:s|ped)|slip(?:ped|ping))\b",
    re.IGNORECASE,
)
_BEFORE, _AFTER = 50, 12  # characters around a figure in which a word of change bears on it
_ACKNOWLEDGEMENT = re.compile(r"(?:Noted|Thanks|Thank you|Understood|OK|Okay|Fine|Perfect|Will do)\b")
_KINDS = [
    re.compile(pattern)
    for pattern in (r"\d", "[$£€¥]", "%", r"\b(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)|\d/\d")
]


def _kind_of(text: str) -> list[bool]:
    """Whether it is a figure, money, a share and a date."""
    return [bool(kind.search(text)) for kind in _KINDS]


@dataclass
class _Search:
    """One pair's best result so far."""

    question: str
    request: Request
    thread: Thread
    result: Result

    @property
    def answer_line(self) -> Line | None:
        """The oldest, where the answer is a list."""
        spans = (self.result.items or self.result.candidates[:1]) if self.result.best else ()
        lines = (self.thread.line_at(span.start) for span in spans)
        return max(lines, key=lambda line: line.age, default=None)

    def newer_message(self, age: int, for_change: bool) -> EditedText | None:
        """Headers and signatures overrule only their like, or a message's date would answer every "when"."""
        line, best = self.answer_line, self.result.best
        if not (line and best and age < line.age):
            return None
        message = self.thread.message(age, body_only=line.is_body)
        if for_change and not (line.is_body and any(_kind_of(best.text)) and _CHANGE.search(message.text)):
            return None
        return message if message.text.strip() else None

    def consider(self, message: EditedText, newer: Result, for_change: bool) -> None:
        latency_ms = (self.result.latency_ms or 0) + (newer.latency_ms or 0)
        moved = replace(
            newer, candidates=_in_thread(newer.candidates, message), items=_in_thread(newer.items, message)
        )
        if not newer.is_valid or (
            moved.candidates and moved.best and self._overrules(moved.best, for_change)
        ):
            self.result = moved
        self.result = replace(self.result, latency_ms=latency_ms)

    def _overrules(self, newer: Candidate, for_change: bool) -> bool:
        line, older_line, older = self.thread.line_at(newer.start), self.answer_line, self.result.best
        assert older_line and older
        if not for_change:
            return (line.is_body or not older_line.is_body) and not _ACKNOWLEDGEMENT.match(newer.text)
        before = self.thread.text[max(0, newer.start - _BEFORE) : newer.start].rpartition("\n\n")[2]
        around = before + self.thread.text[newer.start : newer.end + _AFTER]
        return line.is_body and _kind_of(newer.text) == _kind_of(older.text) and bool(_CHANGE.search(around))

    def finished(self) -> Result:
        line = self.answer_line
        result = replace(self.result, doubt=None)  # under another margin, other messages would be read
        return result.noting(FROM_HISTORY if line and line.age else None)


def _in_thread(spans: Sequence[Candidate], message: EditedText) -> tuple[Candidate, ...]:
    """Without any span that another message's lines interrupt."""
    places = np.array([(span.start, span.end) for span in spans], np.int32).reshape(-1, 2)
    starts, ends = (each.tolist() for each in message.original(places[:, 0], places[:, 1]))
    return tuple(
        replace(span, start=start, end=end)
        for span, start, end in zip(spans, starts, ends, strict=True)
        if end - start == span.end - span.start
    )


def read_newest_first(pairs: Pairs, requests: Sequence[Request], read: ReadPairs) -> pa.Table:
    """The pairs of one context are neighbours. A guide's answer stands, as it learned from whole texts."""
    table = read(pairs, requests)
    threads = {
        at: thread
        for context, places in groupby(range(len(pairs)), key=lambda at: pairs[at][1])
        if (thread := Thread.of(context))
        for at in places
        if not requests[at].lesson_for(pairs[at][0])
    }
    if not threads:
        return table
    results = results_of(table.take(list(threads)))
    searches = [
        _Search(pairs[at][0], requests[at], threads[at], result)
        for at, result in zip(threads, results, strict=True)
    ]
    for age in range(max(line.age if (line := each.answer_line) else 0 for each in searches)):
        for for_change in (False, True):
            _read_messages(searches, age, for_change, read)
    others = [at for at in range(len(pairs)) if at not in threads]
    groups = [(list(threads), table_of(search.finished() for search in searches))]
    return in_order([*groups, (others, table.take(others))] if others else groups)


def _read_messages(searches: list[_Search], age: int, for_change: bool, read: ReadPairs) -> None:
    wanted = [(search, message) for search in searches if (message := search.newer_message(age, for_change))]
    if not wanted:
        return
    bonus = _CHANGE_BONUS if for_change else _PLAIN_BONUS
    # One copy of each request, so that its pairs still share batches.
    requests = {
        key: request.model_copy(
            update={"always_answer": False, "no_answer_margin": request.no_answer_margin + bonus}
        )
        for key, request in {id(search.request): search.request for search, _ in wanted}.items()
    }
    table = read(
        [(search.question, message.text) for search, message in wanted],
        [requests[id(search.request)] for search, _ in wanted],
    )
    for (search, message), result in zip(wanted, results_of(table), strict=True):
        search.consider(message, result, for_change)
