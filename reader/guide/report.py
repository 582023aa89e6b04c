"""What teaching says about each question."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

FEWEST_ANSWERS = 2  # documents: one to learn from, and one to check with
ENOUGH_ANSWERS = 8
GOOD = 0.7  # precision and recall


class Tally(NamedTuple):
    """The values of one cell: how many are right, how many were given, and how many it has."""

    hits: int
    given: int
    wanted: int

    @property
    def is_right(self) -> bool:
        return self.hits == self.given == self.wanted


class Accuracy(BaseModel):
    """Of values, where a list counts by its items. None where there is nothing to divide by."""

    precision: float | None
    recall: float | None
    f: float | None
    right: float | None  # the share of cells that are wholly right, empty ones included

    @classmethod
    def of(cls, cells: Iterable[Tally]) -> Self:
        tallies = list(cells)
        hits, given, wanted = (sum(each[at] for each in tallies) for at in range(3))
        return cls(
            precision=hits / given if given else None,
            recall=hits / wanted if wanted else None,
            f=2 * hits / (given + wanted) if given + wanted else None,
            right=sum(each.is_right for each in tallies) / len(tallies) if tallies else None,
        )


class NotFound(BaseModel):
    document: str | None
    value: str
    nearest: str | None


class QuestionReport(BaseModel):
    question: str
    type: str
    documents: int
    with_answer: int  # in which it was found
    not_found: list[NotFound]
    measure: Literal["exact", "overlap"]
    agreement: bool  # the labels are a run's own answers, so the figures are not accuracy
    learned: bool = False
    method: str | None = None
    taught: Accuracy | None = None
    untaught: Accuracy | None = None
    sure_share: float | None = None
    sure_right: float | None = None
    # Where the labels settled them.
    date_order: str | None = None
    decimal_mark: str | None = None
    advice: str | None = None


def advice_for(report: QuestionReport) -> str | None:
    more = f"label {ENOUGH_ANSWERS - report.with_answer} more documents that answer it"
    if report.taught is None:
        return f"left out: {more}"
    if not report.learned and report.method:
        return "left out: the model does better untaught; label more documents"
    if not report.learned:
        return "left out: its answers have too little in common; check the labels, or add more"
    if report.with_answer < ENOUGH_ANSWERS:
        return more
    if (report.taught.recall or 0) < GOOD:
        return "it misses answers: label more documents that answer it"
    if (report.taught.precision or 0) < GOOD:
        return "it gives wrong answers: label more documents, with and without an answer"
    return None
