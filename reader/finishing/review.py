"""What a reviewer's verdict makes of a result."""

from dataclasses import replace

from spanmill.reader.guide.verdicts import CONFIRMED, CORRECTED
from spanmill.reader.result import Candidate, Result
from spanmill.reader.rows import Row
from spanmill.reader.schema import REVIEW


def is_settled(row: Row) -> bool:
    verdict = row.request.verdict_for(row.question, row.context)
    return verdict is not None and not verdict.doubt


def with_review(row: Row, result: Result) -> Result:
    """A verdict that settles nothing leaves the answer as it is, to be checked."""
    if not (verdict := row.request.verdict_for(row.question, row.context)):
        return result
    if verdict.doubt:
        return replace(result.noting(verdict.doubt), sure=False)
    return replace(
        result.answering(Candidate.at(row.context, span, 1.0) for span in verdict.spans_in(row.context)),
        no_answer_score=0.0 if verdict.spans else 1.0,
        note=CORRECTED if verdict.corrected else CONFIRMED,
        source=REVIEW,
        sure=True,
        value=verdict.value,
        items=(),
        whole=True,
    )
