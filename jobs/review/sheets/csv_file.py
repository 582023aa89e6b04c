"""A sheet as CSV that Excel opens as UTF-8, and in which no text becomes a formula."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from spanmill.jobs.review.sheets.cells import Value
from spanmill.jobs.review.sheets.table import Sheet, SheetRow

# Also after a line break or a semicolon, where a spreadsheet that expects another delimiter starts a cell.
_FORMULA = re.compile(r"(^|[;\n])(\s*[=+\-@＝＋－＠])")
_GUARDED = re.compile(r"(^|[;\n])'(\s*[=+\-@＝＋－＠])")


def write_csv(path: Path, sheet: Sheet, rows: Iterable[SheetRow]) -> list[str]:
    columns = sheet.columns
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_guarded(column.header) for column in columns)
        writer.writerows((_guarded(column.content(row)) for column in columns) for row in rows)
    return []


def _guarded(value: Value) -> Value:
    if isinstance(value, float):
        return format(value, ".15g")
    return _FORMULA.sub(r"\1'\2", value) if isinstance(value, str) else value


def unguarded(text: str) -> str:
    return _GUARDED.sub(r"\1\2", text)
