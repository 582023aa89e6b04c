"""The documents that the review page holds, and what is known of their cells."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from spanmill.reader.guide.reviews import Review
from spanmill.reader.guide.verdicts import question_key
from spanmill.reader.request import Request
from spanmill.reader.result import Candidate, Result
from spanmill.reader.rows import Row

# To teach is to go through whole documents. The daily job is to go through the cells that are not sure.
Mode = Literal["teach", "unsure"]


class Suggestion(NamedTuple):
    result: Result  # finished
    runners_up: tuple[Candidate, ...] = ()


@dataclass(eq=False)
class SampledCell:
    question: str
    request: Request
    published: Result  # as OUTPUT has it
    reviews: list[Review] = field(default_factory=list)  # those that stand, the oldest first
    reread: Suggestion | None = None  # by the guide that is being taught

    @property
    def label(self) -> str:
        return self.request.name or self.question

    @cached_property
    def key(self) -> str:
        """As a guide knows its question."""
        return question_key(self.question)

    @property
    def suggestion(self) -> Suggestion:
        return self.reread or Suggestion(self.published, self.published.candidates)

    @property
    def decision(self) -> Review | None:
        return self.reviews[-1] if self.reviews and not self.reviews[-1].doubt else None

    def is_asked(self, mode: Mode) -> bool:
        """The daily job goes by the table, since that is what its users get."""
        return mode == "teach" or not self.published.sure or bool(self.reviews and not self.decision)

    def row(self, text: str) -> Row:
        return Row(self.question, text, self.request)


@dataclass(frozen=True, eq=False)
class Pages:
    """Of a PDF or a scan."""

    starts: list[int]  # in the text
    word_boxes: bytes
    path: str  # in INPUT
    hashes: frozenset[str]  # SHA-256 of each file that gave this text


@dataclass(eq=False)
class SampledDocument:
    id: str  # the digest of its text
    label: str
    text: str
    cells: list[SampledCell]
    names: list[tuple[str, str]] = field(default_factory=list)  # that its reviews keep
    pages: Pages | None = None
    drawn_at_random: bool = True  # and not for its doubts or its reviews
    fit: int = -1  # the number of the fit that read it last
    version: int = 0  # goes up when its suggestions change

    def open_cells(self, mode: Mode) -> list[SampledCell]:
        return [cell for cell in self.cells if cell.is_asked(mode) and not cell.decision]

    @property
    def is_begun(self) -> bool:
        return any(cell.decision for cell in self.cells)

    @property
    def is_half_done(self) -> bool:
        """The daily job leaves sure cells open on purpose."""
        return self.is_begun and bool(self.open_cells("unsure"))
