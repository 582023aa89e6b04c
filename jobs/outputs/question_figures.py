"""How each named question fared in a run, and what changed, as run.json has it."""

from typing import Literal

from pydantic import BaseModel

SHARES = {"answered": "are answered", "valued": "have a value", "sure": "are sure"}

Documents = Literal["all", "new"]


class CellCounts(BaseModel):
    """Of one question. Rows that could not be read count among `rows`."""

    rows: int = 0
    answered: int = 0
    valued: int = 0
    sure: int = 0

    def count(self, share: str) -> int:
        return int(getattr(self, share))

    def share(self, share: str) -> float:
        return self.count(share) / self.rows

    def __add__(self, other: "CellCounts") -> "CellCounts":
        return CellCounts(**{name: count + other.count(name) for name, count in self})

    def __sub__(self, other: "CellCounts") -> "CellCounts":
        return CellCounts(**{name: count - other.count(name) for name, count in self})


class QuestionFigures(BaseModel):
    table: CellCounts
    new: CellCounts  # of this run's documents that are new, or whose text has changed


class ChangeCounts(BaseModel):
    new: int
    changed: int
    gone: int
    write_id: str  # in the name of each file of changes/

    def summary(self) -> str:
        return f"values: {self.new:,} new, {self.changed:,} changed, {self.gone:,} gone; see changes/"


class Fall(BaseModel):
    question: str
    share: str
    documents: Documents
    rows: int
    now: float
    usual: float

    @classmethod
    def of(
        cls, question: str, share: str, documents: Documents, now: CellCounts, usual: CellCounts
    ) -> "Fall":
        shares = {"now": round(now.share(share), 4), "usual": round(usual.share(share), 4)}
        return cls(question=question, share=share, documents=documents, rows=now.rows, **shares)

    def summary(self) -> str:
        documents = "new documents" if self.documents == "new" else "documents"
        return (
            f"fall in {self.question!r}: {self.now:.0%} of {self.rows:,} {documents} {SHARES[self.share]}, "
            f"against {self.usual:.0%} before"
        )
