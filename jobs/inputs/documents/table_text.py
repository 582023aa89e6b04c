"""A table as sentences. A model cannot look up a column, so each cell is given its heading."""

import re
from collections.abc import Sequence

_LONGEST_HEADING = 60  # characters
_NUMBER = re.compile(r"\d")
_YEAR_OR_WORDS = re.compile(r"(19|20)\d\d|.*[^\W\d].*")

Row = Sequence[str]


def table_lines(rows: Sequence[Row], has_headings: bool) -> list[str]:
    """As in `Plan: Team, Monthly price: $95.` Without headings, two cells are a label and its value."""
    if not has_headings or len(rows) < 2:
        return [
            _sentence(": " if len(row) == 2 else ", ", [cell.removesuffix(":") for cell in row])
            for row in rows
        ]
    headings, *body = rows
    lines = []
    for row in body:
        named = zip([*headings, *[""] * len(row)], row, strict=False)
        lines.append(
            _sentence(", ", [f"{heading}: {cell}" if heading else cell for heading, cell in named if cell])
        )
    return lines


def could_be_headings(row: Row) -> bool:
    return len(row) > 1 and all(map(_is_heading, row[1:])) and (not row[0] or _is_heading(row[0]))


def looks_headed(rows: Sequence[Row]) -> bool:
    """For a table that does not mark its headings."""
    if len(rows) < 2 or not could_be_headings(rows[0]):
        return False
    first, *body = rows
    if len(first) > 2:
        return True
    # Two columns are as often labels and values, unless a word stands over a column of figures.
    figures = all(len(row) == 2 and _is_figure(row[1]) for row in body)
    return figures and len(body) > 1 and not _NUMBER.search(first[1])


def _is_heading(cell: str) -> bool:
    return (
        len(cell) <= _LONGEST_HEADING
        and not cell.endswith((":", ","))
        and bool(_YEAR_OR_WORDS.fullmatch(cell))
    )


def _is_figure(cell: str) -> bool:
    return bool(_NUMBER.search(cell)) and len(cell.split()) <= 2


def _sentence(separator: str, parts: Sequence[str]) -> str:
    text = separator.join(filter(None, parts))
    return text if not text or text.endswith((".", "!", "?")) else f"{text}."
