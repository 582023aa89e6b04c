"""What a reviewer's verdict makes of a result."""

from dataclasses import replace

from spanmill.reader.guide.verdicts import CONFIRMED, CORRECTED
from spanmill.reader.result import Candidate, Result
from spanmill.reader.rows import Row
from spanmill.reader.schema import REVIEW


def with_review(row: Row, result: Result) -> Result:
    if not (verdict := row.request.verdict_for(row.question, row.context)):
        return result
    return replace(
        result.answering(Candidate.at(row.context, span, 1.0) for span in verdict.spans),
        no_answer_score=0.0 if verdict.spans else 1.0,
        note=CORRECTED if verdict.corrected else CONFIRMED,
        source=REVIEW,
        sure=True,
        value=verdict.value,
        whole=True,
    )
