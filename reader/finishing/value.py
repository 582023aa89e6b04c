"""The last step for a row: a reviewer's verdict if there is one, and the value that its type asks for.

It needs only the spans that the model found, so a stored result can be finished in any way later.
"""

import json

from spanmill.reader.guide.verdicts import CONFIRMED, CORRECTED, Verdict
from spanmill.reader.request import Request
from spanmill.reader.schema import VALID, Row, answering, joined_notes, without_overlaps
from spanmill.reader.values.excerpt import Span, tidy
from spanmill.reader.values.lists import list_items
from spanmill.reader.values.parsing import PARSED_TYPES, parse_at
from spanmill.reader.values.sentences import whole_sentence, without_heading

_PASSAGE_REACH = 2000  # characters
# Of the best candidate's score. One further behind is some other date of the text, and no answer at all.
_CLOSE_BEHIND = 0.25


def finish(row: Row, question: str, context: str, request: Request) -> Row:
    """From a row of SCHEMA to one of TYPED_SCHEMA."""
    row = {"value": None, "items": []} | row
    if row["status"] not in VALID:
        return row
    if verdict := request.verdict_for(question, context):
        return _as_reviewed(row, verdict, context, request)
    if not (found := row["candidates"]) or request.type == "yes_no":
        return row
    if request.type == "list" and row.get("quoted"):
        return _with_items(row, without_overlaps(found), request)
    if request.type == "list":
        items = list_items(context, list(map(_span, found)))
        return _with_items(row, [_at(item, found[at], context) for item, at in items], request)
    if request.type in PARSED_TYPES:
        found, value, doubt = _best_parsed(found, context, request)
        row |= {"value": value, "note": joined_notes(doubt and f"no value: {doubt}", row["note"])}
        return answering(row, without_overlaps(found)[: request.top_k])
    if request.type == "passage":
        grown = [
            _at(whole_sentence(context, without_heading(context, _span(each)), _PASSAGE_REACH), each, context)
            for each in found
        ]
        row = answering(row, without_overlaps(grown))
    return _with_text(row, request)


def _span(candidate: Row) -> Span:
    return Span(candidate["start"], candidate["end"])


def _at(span: Span, candidate: Row, context: str) -> Row:
    return candidate | {"text": context[span.start : span.end], "start": span.start, "end": span.end}


def _best_parsed(
    found: list[Row], context: str, request: Request
) -> tuple[list[Row], str | None, str | None]:
    """The candidates with the winner first, its value, and else the reason that it has none."""
    for candidate in found:
        if candidate["score"] < _CLOSE_BEHIND * found[0]["score"]:
            break
        # A better one that is a date, though an unclear one, is not passed over for another date.
        if parsed := parse_at(context, _span(candidate), request):
            others = [each for each in found if each is not candidate]
            return [_at(parsed.span, candidate, context), *others], parsed.value, parsed.doubt
    return found, None, f"the answer holds no whole {request.type}"


def _with_text(row: Row, request: Request) -> Row:
    answer = row["answer"]
    return row | {"value": tidy(answer) if answer and request.type == "passage" else answer}


def _with_items(row: Row, best_first: list[Row], request: Request) -> Row:
    items = sorted(best_first, key=_span)
    value = json.dumps([tidy(item["text"]) for item in items], ensure_ascii=False) if items else None
    return answering(row, best_first[: request.top_k]) | {"items": items, "value": value}


def _as_reviewed(row: Row, verdict: Verdict, context: str, request: Request) -> Row:
    spans = [_at(Span(*span), {"score": 1.0}, context) for span in verdict.spans]
    row |= {"note": CORRECTED if verdict.corrected else CONFIRMED, "no_answer_score": 0.0 if spans else 1.0}
    if request.type == "list":
        return _with_items(row, spans, request)
    row = answering(row, spans[: request.top_k])
    if request.type == "yes_no":
        return row | {"value": verdict.value if spans else None}
    if not spans or request.type not in PARSED_TYPES:
        return _with_text(row, request)
    parsed = parse_at(context, _span(spans[0]), request)
    if parsed and verdict.value in parsed.values:
        return row | {"value": verdict.value}
    return row | {"value": parsed and parsed.value}
