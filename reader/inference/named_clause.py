"""A question that names a numbered clause is asked of that clause first.

A model does not know that a line which starts with "2.2" is clause 2.2, so it would answer from wherever
the words "clause 2.2" stand, which is in some other clause.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from spanmill.reader.inference.newest_first import ReadPairs
from spanmill.reader.request import Request
from spanmill.reader.result import results_of, table_of
from spanmill.reader.rows import in_order
from spanmill.reader.text.pairs import Pairs

_WORD = r"(?i:(?:sub-?)?(?:clause|section|paragraph)|article|§)"
_NUMBER = r"(\d{1,3}(?:\.\d{1,3}){0,5})"
_DIGIT = re.compile(r"\d")
_REFERENCE = re.compile(rf"{_WORD} ?{_NUMBER}(?!\w)")
_CLAUSE_START = re.compile(
    rf"^[ \t#*]*+(?:{_WORD} ?)?{_NUMBER}[.):]?[ \t]+(?=[^\W\d_a-z]|[\"“(*])", re.MULTILINE
)


class Clause(NamedTuple):
    heading: str  # what the model reads in place of its number: the question's own name for it
    start: int  # after its number
    end: int


def named_clause(question: str, context: str) -> Clause | None:
    """With its sub-clauses. Of two with that number, as in a table of contents, it is the longer."""
    if not _DIGIT.search(question):  # most have none, and this is many times quicker to find out
        return None
    references = {found[1]: found[0] for found in _REFERENCE.finditer(question)}
    if len(references) != 1:
        return None
    [(wanted, name)], places, start = references.items(), [], None
    for found in _CLAUSE_START.finditer(context):
        if start is not None and not found[1].startswith(f"{wanted}."):
            places.append((start, found.start()))
            start = None
        if found[1] == wanted:
            start = found.end()
    if start is not None:
        places.append((start, len(context)))
    return Clause(f"Under {name}: ", *max(places, key=lambda place: place[1] - place[0])) if places else None


def read_named_clauses(read: ReadPairs, pairs: Pairs, requests: Sequence[Request]) -> pa.Table:
    """Where the clause has no answer, the whole text is read. A guide always reads the whole text."""
    clauses = {
        at: clause
        for at, (question, context) in enumerate(pairs)
        if (clause := named_clause(question, context)) and not requests[at].lesson_for(question)
    }
    if not clauses:
        return read(pairs, requests)
    excerpts = [
        (pairs[at][0], clause.heading + pairs[at][1][clause.start : clause.end])
        for at, clause in clauses.items()
    ]
    results, found = results_of(read(excerpts, [requests[at] for at in clauses])), {}
    for (at, clause), result in zip(clauses.items(), results, strict=True):
        shift = clause.start - len(clause.heading)
        moved = [replace(each, start=each.start + shift, end=each.end + shift) for each in result.candidates]
        if result.best and moved[0].start >= clause.start:
            found[at] = result.answering(each for each in moved if each.start >= clause.start)
    if unanswered := [at for at in clauses if at not in found]:
        results = results_of(read([pairs[at] for at in unanswered], [requests[at] for at in unanswered]))
        found |= zip(unanswered, results, strict=True)
    # Under another margin, other text would be read.
    tables = [(list(clauses), table_of(replace(found[at], doubt=None) for at in clauses))]
    if others := [at for at in range(len(pairs)) if at not in clauses]:
        tables.append((others, read([pairs[at] for at in others], [requests[at] for at in others])))
    return in_order(tables)
