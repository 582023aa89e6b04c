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

    @property
    def columns(self) -> list[SheetColumn]:
        """A reader wants the values side by side, and a reviewer wants each beside its evidence."""
        names = list(self.questions) or [headers.ANSWER]
        first = [headers.DOCUMENT, *([] if self.questions else [headers.QUESTION]), headers.TO_CHECK]
        columns = [SheetColumn(None, part) for part in first]
        if not self.review:
            columns += [SheetColumn(name, None) for name in names]
            parts = headers.EVIDENCE, headers.SCORE, headers.NOTE
            return columns + [SheetColumn(name, part) for name in names for part in parts]
        together = None, headers.RIGHT, headers.CORRECTION, headers.EVIDENCE, headers.SCORE, headers.NOTE
        columns += [SheetColumn(name, part) for name in names for part in together]
        return [
            *columns,
            SheetColumn(None, headers.DOCUMENT_ID),
            *(SheetColumn(name, headers.PLACE) for name in names),
        ]
