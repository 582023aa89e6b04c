"""A sheet as CSV that Excel opens as UTF-8, and in which no text becomes a formula."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from spanmill.jobs.review.sheets.cells import Value
from spanmill.jobs.review.sheets.table import Sheet, SheetColumn, SheetRow

# Also after a line break or a semicolon, where a spreadsheet that expects another delimiter starts a cell.
_FORMULA = re.compile(r"(^|[;\n])(\s*[=+\-@＝＋－＠])")
_OPEN = re.compile(r"\d+(?:[-/.,]\d+)+")
_GUARDED = re.compile(rf"(^|[;\n])'(\s*[=+\-@＝＋－＠]|{_OPEN.pattern}$)")


def write_csv(path: Path, sheet: Sheet, rows: Iterable[SheetRow]) -> list[str]:
    columns = sheet.columns
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_guarded(column.header) for column in columns)
        writer.writerows((_content(sheet, column, row) for column in columns) for row in rows)
    return []


def _content(sheet: Sheet, column: SheetColumn, row: SheetRow) -> Value:
    """A spreadsheet would settle 05/03/2025 by its own country's way, and that would pass for a review."""
    content, cell = column.content(row), row.cells.get(column.name or "")
    if sheet.review and column.part is None and cell and cell.is_open and _OPEN.fullmatch(str(content)):
        return f"'{content}"
    return _guarded(content)


def _guarded(value: Value) -> Value:
    if isinstance(value, float):
        return format(value, ".15g")
    return _FORMULA.sub(r"\1'\2", value) if isinstance(value, str) else value


def unguarded(text: str) -> str:
    return _GUARDED.sub(r"\1\2", text)
