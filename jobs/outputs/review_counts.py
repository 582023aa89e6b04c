"""What became of an OUTPUT's reviews in one run, as run.json has it."""

from pydantic import BaseModel

MOST_NAMED = 1000  # lapses in run.json
_SHOWN = 10  # in a terminal


class Lapse(BaseModel):
    document: str
    question: str
    reason: str


class ReviewCounts(BaseModel):
    held: int
    lapsed: int
    absent: int  # their documents were not among this run's rows
    lapses: list[Lapse]

    def summary(self) -> list[str]:
        counts = f"reviews: {self.held:,} held, {self.lapsed:,} lapsed"
        if self.absent:
            counts += f", {self.absent:,} of documents that are not in this run"
        named = [f"  {each.document!r}, {each.question!r}: {each.reason}" for each in self.lapses[:_SHOWN]]
        return [counts, *named, *(["  run.json names more"] if self.lapsed > _SHOWN else [])]
