"""A sheet as an Excel workbook. Text is always written as text, so none of it becomes a formula or a link."""

import io
import traceback
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from spanmill.configs import SpanmillError
from spanmill.jobs.analysis.labels.typed_in import NO_ANSWER_WORD
from spanmill.jobs.review.sheets import headers
from spanmill.jobs.review.sheets.cells import Value
from spanmill.jobs.review.sheets.table import Sheet, SheetColumn, SheetRow
from spanmill.reader.values.parsing import PARSED_TYPES

MOST_ROWS = 1_048_575  # under the header
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767  # UTF-16 code units
_MOST_LINKS, _LONGEST_LINK = 65_530, 2_079  # Excel's limits
_FIRST_DATE = date(1900, 3, 1)  # Excel has none before 1900, and counts that February wrong

_UNSURE, _UNCHECKED, _REVIEWED, _TO_FILL = "#ffe699", "#e7e6e6", "#d5ecd4", "#e8f1fb"
_HEADER, _QUIET_HEADER, _LINK = "#24486e", "#6b7f95", "#0563c1"
_WIDTHS = {
    None: 34,
    headers.DOCUMENT: 26,
    headers.QUESTION: 40,
    headers.TO_CHECK: 16,
    headers.EVIDENCE: 70,
    headers.SCORE: 10,
    headers.NOTE: 24,
    headers.RIGHT: 10,
    headers.CORRECTION: 26,
}  # the other columns are hidden
_SHORT_WIDTH, _ABOUT_WIDTHS = 13, (22, 100)
_LINE_POINTS, _MOST_LINES = 15, 12
_TO_BE_FILLED = (headers.RIGHT, headers.CORRECTION)
_HOW_TO_REVIEW = (
    "Where a value is right, or rightly empty, choose yes beside it. Otherwise copy the right words from "
    f"the document into its correction, or write {NO_ANSWER_WORD} if the document has no answer. "
    "For a list, give every item, with semicolons between them. A cell that you skip counts neither way."
)


def check_size(sheet: Sheet, rows: int) -> None:
    for count, most, unit in ((rows, MOST_ROWS, "rows"), (len(sheet.columns), _MOST_COLUMNS, "columns")):
        if count > most:
            raise SpanmillError(
                f"the sheet would have {count:,} {unit}, and Excel holds {most:,}: export to .csv"
            )


def write_workbook(path: Path, sheet: Sheet, rows: Iterable[SheetRow]) -> list[str]:
    """It returns notes for the user."""
    packed = io.BytesIO()  # where closing a half-written archive cannot fail again
    book = Workbook(packed, {"constant_memory": True, "use_zip64": True, "tmpdir": path.parent})
    writer = _Writer(book, sheet)
    writer.write_answers(rows)
    writer.write_about()
    try:
        book.close()
    except FileCreateError as error:  # which wraps the OSError
        traceback.clear_frames(error.args[0].__traceback__)  # closes the archive that it left open
        raise error.args[0] from None
    path.write_bytes(packed.getbuffer())
    cut = f"{writer.cut:,} cell(s) were cut to Excel's {_LONGEST_TEXT:,} characters; .csv keeps them whole"
    return [cut] if writer.cut else []


def _height(contents: Sequence[Value], widths: Sequence[int | None]) -> int:
    """LibreOffice does not fit a row to its wrapped text when it opens a file."""
    lines = (
        sum(1 + int(1.1 * len(line) / width) for line in str(content).split("\n"))
        for content, width in zip(contents, widths, strict=True)
        if width
    )
    return 3 + _LINE_POINTS * min(max(lines), _MOST_LINES)


class _Writer:
    def __init__(self, book: Any, sheet: Sheet) -> None:
        self._book, self._sheet, self._page = book, sheet, book.add_worksheet("Answers")
        usual = {"valign": "top", "align": "left", "text_wrap": True, "border": 1, "border_color": "#d9dee4"}
        self._format = cache(lambda **more: book.add_format(usual | more))
        self._bold = book.add_format({"bold": True})
        self.cut = 0

    def write_answers(self, rows: Iterable[SheetRow]) -> None:
        page, columns, last = self._page, self._sheet.columns, 0
        widths = list(map(self._width, columns))
        page.set_row(0, _height([column.header for column in columns], widths))
        for at, column in enumerate(columns):
            page.set_column(at, at, widths[at], None, {"hidden": widths[at] is None})
            colour = _HEADER if column.name is None or column.part is None else _QUIET_HEADER
            page.write_string(
                0,
                at,
                self._fitted(column.header),
                self._format(bold=True, font_color="white", bg_color=colour),
            )
        for last, row in enumerate(rows, 1):
            page.set_row(last, _height([column.content(row) for column in columns], widths))
            for at, column in enumerate(columns):
                self._write(last, at, column, row)
        for at in (at for at, column in enumerate(columns) if column.part == headers.RIGHT and last):
            page.data_validation(
                1, at, last, at, {"validate": "list", "source": ["yes", "no"], "show_error": False}
            )
        page.freeze_panes(1, 1)
        page.autofilter(0, 0, last, len(columns) - 1)
        page.set_landscape()
        page.repeat_rows(0)
        page.repeat_columns(0)

    def _width(self, column: SheetColumn) -> int | None:
        is_short = column.part is None and self._sheet.types.get(column.name or "") in PARSED_TYPES
        return _SHORT_WIDTH if is_short else _WIDTHS.get(column.part)

    def _write(self, line: int, at: int, column: SheetColumn, row: SheetRow) -> None:
        content, cell, style = column.content(row), row.cells.get(column.name or ""), dict[str, Any]()
        if cell and column.part is None and (cell.reviewed or not cell.sure):
            style["bg_color"] = {False: _UNSURE, None: _UNCHECKED, True: _REVIEWED}[cell.sure]
        if column.part in _TO_BE_FILLED:  # as text, or Excel would make a date of whatever looks like one
            style |= {"bg_color": _TO_FILL, "num_format": "@"}
        if column.part not in _WIDTHS:
            style["text_wrap"] = False

        if (
            column == (None, headers.DOCUMENT)
            and row.link
            and line <= _MOST_LINKS
            and len(row.link) <= _LONGEST_LINK
        ):
            # In lower case, the library takes the address for a Windows path, and makes it a relative one.
            self._page.write_url(line, at, row.link.replace("file:", "FILE:", 1))
            style |= {"font_color": _LINK, "underline": 1}  # the name is written over the address

        if isinstance(content, float):
            style |= {"num_format": "0.00"} if column.part == headers.SCORE else {}
            self._page.write_number(line, at, content, self._format(**style))
        elif isinstance(content, date) and content >= _FIRST_DATE:
            self._page.write_datetime(line, at, content, self._format(num_format="yyyy-mm-dd", **style))
        elif not content:
            self._page.write_blank(line, at, None, self._format(**style))
        elif (
            cell
            and column.part == headers.EVIDENCE
            and len(str(content)) < _LONGEST_TEXT // 2
            and sum(map(bool, cell.evidence)) > 1
        ):
            runs = (
                [self._bold, text] if turn % 2 else [text] for turn, text in enumerate(cell.evidence) if text
            )
            self._page.write_rich_string(line, at, *(part for run in runs for part in run), self._format())
        else:
            self._page.write_string(line, at, self._fitted(str(content)), self._format(**style))

    def _fitted(self, text: str) -> str:
        if text.startswith("<r>"):  # the library takes such a text for rich text of its own making
            text = " " + text
        units = text.encode("utf-16-le")
        if len(units) <= 2 * _LONGEST_TEXT:
            return text
        self.cut += 1
        return units[: 2 * _LONGEST_TEXT - 2].decode("utf-16-le", "ignore") + "…"

    def write_about(self) -> None:
        page = self._book.add_worksheet("About")
        for at, width in enumerate(_ABOUT_WIDTHS):
            page.set_column(at, at, width)
        lines = [
            *([("How to review", _HOW_TO_REVIEW, _TO_FILL)] if self._sheet.review else []),
            ("Sure", "On documents that were checked, such cells were almost always right.", "white"),
            ("Unsure", "It needs checking, and its note says why.", _UNSURE),
            ("Unchecked", "Nothing has been measured for its column, so any cell may be wrong.", _UNCHECKED),
            ("Reviewed", "Someone has confirmed or corrected it.", _REVIEWED),
            ("Empty", "No answer was found.", "white"),
            *((*line, "white") for line in (*self._sheet.questions.items(), *self._sheet.about)),
        ]
        for line, (label, text, colour) in enumerate(lines):
            page.set_row(line, _height([label, text], _ABOUT_WIDTHS))
            page.write_string(line, 0, self._fitted(label), self._format(bold=True, bg_color=colour))
            page.write_string(line, 1, self._fitted(text), self._format())
