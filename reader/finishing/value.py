"""The value that a question's type asks for.

It needs only the spans that were found, so a stored result can be given a value in any way later.
"""

import json
from dataclasses import replace

from spanmill.reader.result import Candidate, Result, without_overlaps
from spanmill.reader.rows import Row
from spanmill.reader.schema import REVIEW
from spanmill.reader.values.excerpt import Parsed, tidy
from spanmill.reader.values.lists import Lists
from spanmill.reader.values.parsing import PARSED_TYPES, parse_at
from spanmill.reader.values.sentences import whole_sentence, without_heading

_PASSAGE_REACH = 2000  # characters
# Of the best candidate's score. One further behind is some other date of the text, and no answer at all.
_CLOSE_BEHIND = 0.25


def with_value(row: Row, result: Result) -> Result:
    if not result.best:
        return replace(result, value=None)
    kind = row.request.type
    if kind == "list":
        result = _with_items(row, result)
    elif kind in PARSED_TYPES:
        result = _with_parsed_value(row, result)
    elif kind == "passage":
        result = _with_passage(row, result)
    elif kind == "text":
        result = replace(result, value=result.candidates[0].text)
    return result.answering(result.candidates[: row.request.top_k])


def _with_items(row: Row, result: Result) -> Result:
    found = result.candidates
    if result.whole:
        best_first = without_overlaps(found)
    else:
        placed = Lists(row.context).items(row.question, [each.span for each in found])
        best_first = [Candidate.at(row.context, item, found[at].score) for item, at in placed]
    if not best_first:
        return _without_value(result, "the answer holds no item")
    items = tuple(sorted(best_first, key=lambda item: item.span))
    value = json.dumps([tidy(item.text) for item in items], ensure_ascii=False)
    return replace(result.answering(best_first), items=items, value=value)


def _with_passage(row: Row, result: Result) -> Result:
    def grown(candidate: Candidate) -> Candidate:
        span = whole_sentence(row.context, without_heading(row.context, candidate.span), _PASSAGE_REACH)
        return Candidate.at(row.context, span, candidate.score)

    if not result.whole:
        result = result.answering(without_overlaps(list(map(grown, result.candidates))))
    return replace(result, value=tidy(result.candidates[0].text))


def _with_parsed_value(row: Row, result: Result) -> Result:
    if result.whole:
        parsed = parse_at(row.context, result.candidates[0].span, row.request)
    else:
        result, parsed = _best_parsed(row, result)
    value = parsed and (result.value if result.value in parsed.values else parsed.value)
    if value or result.source == REVIEW:
        return replace(result, value=value)
    doubt = parsed.doubt if parsed else f"the answer holds no whole {row.request.type}"
    return _without_value(result, doubt)


def _without_value(result: Result, doubt: str | None) -> Result:
    return replace(result, value=None).noting(f"no value: {doubt}").doubted()


def _best_parsed(row: Row, result: Result) -> tuple[Result, Parsed | None]:
    """The best candidate that is a date or a number comes first, with all of its words."""
    found = result.candidates
    for candidate in found:
        if candidate.score < _CLOSE_BEHIND * found[0].score:
            break
        # A better one that is a date, though an unclear one, is not passed over for another date.
        if parsed := parse_at(row.context, candidate.span, row.request):
            others = [each for each in found if each is not candidate]
            winner = Candidate.at(row.context, parsed.span, candidate.score)
            return result.answering(without_overlaps([winner, *others])), parsed
    return result, None
