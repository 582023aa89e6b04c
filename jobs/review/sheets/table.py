"""A sheet's columns, and what each holds for a row, whatever the kind of file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spanmill.jobs.review.documents import ID_PREFIX
from spanmill.jobs.review.sheets import headers
from spanmill.jobs.review.sheets.cells import UNCHECKED, SheetCell, Value


class SheetRow(NamedTuple):
    document: str
    digest: str | None
    question: str | None  # where each row has its own
    cells: dict[str, SheetCell]  # by the question's name
    link: str | None = None  # to its file

    def names_where(self, sure: bool | None) -> list[str]:
        return [name for name, cell in self.cells.items() if cell.sure is sure]

    @property
    def to_check(self) -> str:
        unchecked = ", ".join(self.names_where(None))
        return "; ".join(filter(None, [*self.names_where(False), unchecked and f"{UNCHECKED}: {unchecked}"]))


class SheetColumn(NamedTuple):
    name: str | None  # of its question
    part: str | None  # None for a question's value

    @property
    def header(self) -> str:
        return str(self.part) if self.name is None else headers.header(self.name, self.part)

    def content(self, row: SheetRow) -> Value:
        if self.name is None:
            return {
                headers.DOCUMENT: row.document,
                headers.QUESTION: row.question,
                headers.TO_CHECK: row.to_check,
                headers.LINK: row.link,
                headers.DOCUMENT_ID: row.digest and ID_PREFIX + row.digest,
            }[str(self.part)]
        if (cell := row.cells.get(self.name)) is None:
            return None
        match self.part:
            case None:
                return cell.value
            case headers.EVIDENCE:
                return "".join(cell.evidence)
            case headers.SCORE:
                return cell.score and round(cell.score, 2)
            case headers.NOTE:
                return cell.note
            case headers.PLACE:
                return str(cell.shown)
        return None  # for the reviewer to fill


@dataclass(frozen=True)
class Sheet:
    questions: Mapping[str, str]  # by name; none where each row has its own
    types: Mapping[str, str]  # of those that are named
    review: bool
    about: Sequence[tuple[str, str]]
    has_links: bool = False

    @property
    def columns(self) -> list[SheetColumn]:
        """The values come first, each with the columns to judge it in, and their evidence further right."""
        names = list(self.questions) or [headers.ANSWER]

        def of_row(*parts: str) -> list[SheetColumn]:
            return [SheetColumn(None, part) for part in parts]

        def of_questions(*parts: str | None) -> list[SheetColumn]:
            return [SheetColumn(name, part) for name in names for part in parts]

        columns = of_row(headers.DOCUMENT, *([] if self.questions else [headers.QUESTION]), headers.TO_CHECK)
        columns += (
            of_questions(None, headers.RIGHT, headers.CORRECTION) if self.review else of_questions(None)
        )
        columns += of_questions(headers.EVIDENCE, headers.SCORE, headers.NOTE)
        if self.has_links:
            columns += of_row(headers.LINK)
        if self.review:
            columns += of_row(headers.DOCUMENT_ID) + of_questions(headers.PLACE)
        return columns
