"""Which lines surely are a table with headings. Anything less sure keeps its lines and columns."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spanmill.jobs.inputs.documents.pages.glyphs import FIELD_FONT, SCANNED_FONT
from spanmill.jobs.inputs.documents.pages.layout.lines import Line, PrintedCell, step

_LONGEST_HEADING = 60  # characters
_WRAP = 1.5  # the most ems from one line of a cell to its next
_ROW_GAP = 5  # and from one row to the next
_MOST_BETWEEN = 4  # lines between two rows that are not part of either
_FIGURE = re.compile(r"(?:[^\W\d]{3,9}\.? )?[^\s\d]{0,4}\d\S*(?: \S{1,9}){0,3}")  # an amount, date or code
_HEADING = re.compile(r"[^\d:]*(?:\b(?:[A-Z]{1,2}\d\d?|(?:19|20)\d\d)\b[^\d:]*)?(?<!,):?")
_LABEL = re.compile(r".*:$|[^\s\d]+: \d")
_YEAR = re.compile(r"(?:19|20)\d\d")


class Row(NamedTuple):
    """Each column has the pieces of its heading and of its cell, as both may wrap."""

    page: int
    headings: Sequence[Sequence[PrintedCell]]
    cells: list[list[PrintedCell]]


class _Column(NamedTuple):
    left: float
    right: float


def with_tables(lines: Sequence[Line]) -> Iterator[Line | Row]:
    """The lines, with those of each table replaced by its rows."""
    at = 0
    while at < len(lines):
        if found := _table_at(lines, at):
            rows, at = found
            yield from rows
        else:
            yield lines[at]
            at += 1


def _table_at(lines: Sequence[Line], at: int) -> tuple[list[Line | Row], int] | None:
    """The table whose headings start on this line, and where it ends."""
    headings, start = _headings(lines, at)
    if len(headings) < 2 or start == len(lines) or len(lines[start]) < 2:
        return None
    if at and _goes_on(lines[at - 1], lines[at]):
        return None
    table = _Table(headings, lines[start])
    if not (table.is_set_apart or any(map(_is_figure, lines[start]))):
        return None
    end = table.read(lines, start, lines[at:start])
    if len(table.rows) == 1 and not _are_labels_over_values(lines, at, start):
        return None
    return (table.rows, end) if table.is_sure() else None


def _are_labels_over_values(lines: Sequence[Line], at: int, row: int) -> bool:
    """One row says little, so it must line up with its headings, and be no part of something larger."""
    if row != at + 1 or len(lines[at]) != len(lines[row]) or not all(map(_line_up, lines[at], lines[row])):
        return False
    after = lines[row + 1] if row + 1 < len(lines) else None
    return not after or not 0 < step(lines[row], after) < _WRAP or (len(after) > 1 and _could_head(after))


def _line_up(first: PrintedCell, second: PrintedCell) -> bool:
    left, right = first.left - second.left, first.right - second.right
    return min(abs(left), abs(right), abs(left + right) / 2) < 0.7 * first.size


def _is_figure(cell: PrintedCell) -> bool:
    return bool(_FIGURE.fullmatch(cell.text))


def _is_label(cell: PrintedCell) -> bool:
    return bool(_LABEL.match(cell.text))


def _could_head(line: Line) -> bool:
    if not all(len(cell.text) <= _LONGEST_HEADING and _HEADING.fullmatch(cell.text) for cell in line):
        return False
    labels = sum(cell.text.endswith(":") for cell in line)
    if 0 < labels < len(line) or not all(
        _same_type(line[0], cell) and cell.font != FIELD_FONT for cell in line
    ):
        return False  # labels and their values
    return sum(bool(_YEAR.fullmatch(cell.text)) for cell in line) != 1  # one year alone is a value


def _overlap(first: PrintedCell | _Column, second: PrintedCell | _Column) -> float:
    return min(first.right, second.right) - max(first.left, second.left)


def _extent(cells: Sequence[PrintedCell]) -> _Column:
    return _Column(min(cell.left for cell in cells), max(cell.right for cell in cells))


def _same_type(first: PrintedCell, second: PrintedCell) -> bool:
    return first.font == second.font and (first.font == SCANNED_FONT or abs(first.size - second.size) < 0.4)


def _headings(lines: Sequence[Line], at: int) -> tuple[list[list[PrintedCell]], int]:
    """Each column's heading, and the line after them."""
    if not _could_head(lines[at]):
        return [], at
    headings, end = [[cell] for cell in lines[at]], at + 1
    while end < min(len(lines), at + 8):
        line = lines[end]
        if not (
            0 < step(lines[end - 1], line) < _WRAP and _same_type(line[0], lines[at][0]) and _could_head(line)
        ):
            break
        under = [[each for each in headings if _overlap(_extent(each), cell) > 0] for cell in line]
        taken = [id(each) for found in under for each in found]
        is_title = len(lines[at]) == 1 and len(line) > 1 and lines[at][0].left < line[0].right
        is_astray = any(
            not _line_up(each[-1], cell) for cell, found in zip(line, under, strict=True) for each in found
        )
        if is_title or is_astray or len(set(taken)) < len(taken) or any(len(found) > 1 for found in under):
            return [], at
        for cell, found in zip(line, under, strict=True):
            if found:
                found[0].append(cell)
            else:
                headings.append([cell])
        end += 1
    return sorted(headings, key=lambda heading: heading[0].left), end


def _goes_on(before: Line, line: Line) -> bool:
    """Whether this line only goes on with a form or table that began above it."""
    if len(before) < 2 or not 0 < step(before, line) < 2.5:
        return False
    if step(before, line) < _WRAP and len(before) > 2 and any(map(_is_figure, before)):
        return True
    return _same_type(before[0], line[0]) and all(
        any(_line_up(above, cell) for above in before) for cell in line
    )


class _Table:
    def __init__(self, headings: list[list[PrintedCell]], first: Line) -> None:
        # The column that names the rows often has no heading.
        has_stub = len(first) > len(headings) and first[0].right < _extent(headings[0]).left
        self._headings = [[], *headings] if has_stub else headings
        self._columns = [_extent(heading or first[:1]) for heading in self._headings]
        self.rows: list[Line | Row] = []
        self._full: list[Row] = []
        self._figures, self._filled = [0] * len(self._columns), [0] * len(self._columns)
        places = self._places(first) or []
        self.is_set_apart = bool(places) and not any(
            _same_type(heading, cell)
            for place, cell in zip(places, first, strict=True)
            for heading in self._headings[place][:1]
        )

    def read(self, lines: Sequence[Line], start: int, heading_lines: Sequence[Line]) -> int:
        """Takes rows for as long as they fit, and gives the line after the last."""
        repeats = [[cell.text for cell in line] for line in heading_lines]
        end, pitch = start, step(lines[start - 1], lines[start])
        between: list[Line] = []
        for at in range(start, len(lines)):
            line, before = lines[at], lines[at - 1]
            is_new_page = line[0].words.page != before[0].words.page
            down = step(before, line)
            if len(line) > 1 and [cell.text for cell in line] in repeats:
                continue
            crosses_page = is_new_page or (bool(between) and between[0][0].words.page != line[0].words.page)
            places = self._places(line)
            if places and self._is_row(line, places) and (0 < down < _ROW_GAP or crosses_page):
                if crosses_page and not (len(self._full) > 1 and len(line) >= len(self._columns) - 1):
                    break
                self._add(line, places, between)
                end, pitch, between = at + 1, pitch if crosses_page or between else down, []
            elif not self._full:
                break
            elif places and not between and not is_new_page and self._wraps(line, places, down, pitch):
                for place, cell in zip(places, line, strict=True):
                    self._full[-1].cells[place].append(cell)
                end = at + 1
            elif len(between) < _MOST_BETWEEN and self._may_interrupt(lines, at, places):
                between.append(line)
            else:
                break
        return end

    def is_sure(self) -> bool:
        """A form has labels and values in turn, all set alike from its first line on. A table differs."""
        rows = len(self._full)
        of_figures = [at for at, count in enumerate(self._figures) if count == self._filled[at] > rows / 2]
        of_figures = [at for at in of_figures if self._headings[at]]
        if not rows:
            return False
        if self.is_set_apart:
            is_filled_in = all(cell.font == FIELD_FONT for cells in self._full[0].cells for cell in cells)
            return bool(of_figures) or len(self._columns) > 2 or is_filled_in
        if len(self._columns) < 3 or any(cell.text.endswith(":") for each in self._headings for cell in each):
            return False
        if rows > 3:
            return bool(of_figures)
        return len(of_figures) > 1 and not all(at % 2 for at in of_figures)

    def _places(self, line: Line) -> list[int] | None:
        """The column of each cell, if each is in a column of its own."""
        columns, places = self._columns, [-1]
        lefts = [column.left for column in columns]
        for at, cell in enumerate(line):
            place = bisect_right(lefts, cell.right) - 1
            if place < 0 or columns[place].right < cell.left:
                # A short value need not reach under its heading. It is in a gap, so one side must be taken.
                if place == places[-1]:
                    place += 1
                elif place + 1 < len(columns) and not (
                    at + 1 < len(line) and _overlap(line[at + 1], columns[place + 1]) > 0
                ):
                    return None
            elif place and columns[place - 1].right > cell.left:
                return None
            if not places[-1] < place < len(columns):
                return None
            places.append(place)
        return places[1:]

    def _is_row(self, line: Line, places: Sequence[int]) -> bool:
        if 2 * len(line) <= len(self._columns) or any(map(_is_label, line)):
            return False
        if len(self._full) == 1 and self.is_set_apart and _same_type(line[-1], self._headings[-1][0]):
            return False  # more labels, over values of their own
        expected = [
            cell
            for place, cell in zip(places, line, strict=True)
            if 2 * self._figures[place] > self._filled[place]
        ]
        words = sum(len(cell.text) > 3 and not _is_figure(cell) for cell in expected)
        if words and (2 * words >= len(expected) or places[0] > 0):
            return False  # other headings, or the label of a total
        return places[0] == 0 or not self._full or len(line) == len(self._columns) - 1 > 1

    def _wraps(self, line: Line, places: Sequence[int], down: float, pitch: float) -> bool:
        """Whether the line goes on with the cells of the row above."""
        above = self._full[-1].cells
        if down <= 0 or not all(above[place] for place in places) or any(map(_is_label, line)):
            return False
        if places[0] == 0:
            return down < _WRAP and (down < 0.9 * pitch or line[0].text[0].islower())
        return down < (0.9 * pitch if any(map(_is_figure, line)) else _WRAP)

    def _may_interrupt(self, lines: Sequence[Line], at: int, places: Sequence[int] | None) -> bool:
        """A group's name within the table, or what stands at the foot or head of a page."""
        near = lines[max(0, at - 2) : at + 3]
        is_sparse = 2 * len(lines[at]) <= len(self._columns) and not any(map(_is_label, lines[at]))
        is_at_page_end = near[0][0].words.page != near[-1][0].words.page and len(lines[at]) < 4
        return (bool(places) and is_sparse and len(self._full) > 1) or is_at_page_end

    def _add(self, line: Line, places: Sequence[int], between: Sequence[Line]) -> None:
        row = Row(line[0].words.page, self._headings, [[] for _ in self._columns])
        for place, cell in zip(places, line, strict=True):
            row.cells[place].append(cell)
            left, right = self._columns[place]
            self._columns[place] = _Column(min(left, cell.left), max(right, cell.right))
            self._filled[place] += 1
            self._figures[place] += _is_figure(cell)
        self.rows += [*between, row]
        self._full.append(row)
