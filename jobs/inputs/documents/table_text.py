"""A table as lines. A model cannot look up a column, so each cell is given its heading where that is sure."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

CELL_GAP = "  "

_LONGEST_HEADING = 80  # characters
_LONGEST_CELL = 1000  # characters; a table with longer ones lays out a page, unless it marks its headings
_LONGEST_KEY = 120  # characters that name a row, and may be repeated for each of its cells
_WIDEST_ALIGNED = 160  # characters; the columns of a wider table are not padded
_WIDEST_TABLE = 200  # columns; a wider one gets no grid, whose size would outgrow the file's
_FIGURE = re.compile(r"\W*(?:[A-Z]{3} ?)?\d[\d\W]*(?:[^\W\d]{1,3}\W*)?")
_YEAR = re.compile(r"(19|20)\d\d([-–/]\d\d(\d\d)?)?")


# Word and RTF write a merged cell again in each place, and say with which neighbour it is merged.
Merge = Literal["", "above", "left"]


class TableCell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1
    is_heading: bool = False  # the file says so
    stands_out: bool = False  # it is bold or shaded
    merged_with: Merge = ""


class _Slot(NamedTuple):
    """One place of the grid, with the cell that covers it."""

    cell: TableCell
    from_left: bool = False  # the cell starts in an earlier column
    from_above: bool = False

    @property
    def own_text(self) -> str:
        return "" if self.from_left or self.from_above else self.cell.text


_Row = list[_Slot]
_EMPTY = _Slot(TableCell(""))


def table_lines(rows: Sequence[Sequence[str]], has_headings: bool) -> list[str]:
    """For a table with no merged cells, of which it is known whether its first row holds headings."""
    grid = [[_Slot(TableCell(text)) for text in row] for row in rows]
    return _headed_lines(grid[:1], grid[1:]) if has_headings else _plain_lines(grid)


def table_text(rows: Sequence[Sequence[TableCell]], is_layout: bool = False) -> str:
    """A row lists only the cells that start in it, as in HTML."""
    if any(len(row) > _WIDEST_TABLE for row in rows):
        return "\n".join(CELL_GAP.join(cell.text for cell in row if cell.text) for row in rows)
    grid = [row for row in _grid(rows) if any(slot.own_text for slot in row)]
    used = sorted({column for row in grid for column, slot in enumerate(row) if slot.own_text})
    grid = [[row[column] for column in used if column < len(row)] for row in grid]  # the others are spacers
    if is_layout:
        return "\n".join(_plain_lines(grid))
    lines = []
    for section in _sections(grid):
        # Titles may stand above the headings.
        first = next((at for at, row in enumerate(section) if not _is_title(row)), len(section))
        if last := _count_heading_rows(section[first:]):
            lines += _plain_lines(section[:first])
            lines += _headed_lines(section[first : first + last], section[first + last :])
        else:
            lines += _plain_lines(section)
    return "\n".join(lines)


def _grid(rows: Sequence[Sequence[TableCell]]) -> Iterator[_Row]:
    carried: dict[int, tuple[_Slot, int]] = {}  # by column: a slot, and the last row that it reaches
    above: _Row = []
    for number, row in enumerate(rows):
        carried = {column: (slot, last) for column, (slot, last) in carried.items() if last >= number}
        slots = {column: slot._replace(from_above=True) for column, (slot, _) in carried.items()}
        column = 0
        for cell in row:
            for step in range(min(max(1, cell.columns), _WIDEST_TABLE)):
                while column in slots:
                    column += 1
                if cell.merged_with == "above" and column < len(above):
                    slots[column] = above[column]._replace(from_above=True)
                elif cell.merged_with == "left" and column:
                    slots[column] = slots[column - 1]._replace(from_left=True)
                else:
                    slots[column] = _Slot(cell, from_left=step > 0)
                if cell.rows > 1 and column < _WIDEST_TABLE:
                    carried[column] = slots[column], number + cell.rows - 1
        above = [slots.get(column, _EMPTY) for column in range(max(slots, default=-1) + 1)]
        yield above


def _sections(grid: list[_Row]) -> Iterator[list[_Row]]:
    """Marked headings further down begin another table."""
    start = 0
    for at in range(1, len(grid)):
        if _is_marked(grid[at]) and not _is_marked(grid[at - 1]) and _could_be_headings(grid[at]):
            yield grid[start:at]
            start = at
    yield grid[start:]


def _filled(row: _Row) -> list[TableCell]:
    return [slot.cell for slot in row if slot.own_text]


def _is_title(row: _Row) -> bool:
    return all(slot.from_left for slot in row[1:])


def _is_marked(row: _Row) -> bool:
    return not _is_title(row) and all(cell.is_heading for cell in _filled(row))


def _stands_out(row: _Row) -> bool:
    return all(cell.is_heading or cell.stands_out for cell in _filled(row))


def _is_figure(text: str) -> bool:
    return bool(_FIGURE.fullmatch(text))


def _could_be_headings(row: _Row) -> bool:
    """Labels end in a colon, and figures are values. Only the corner may be empty."""
    texts = [slot.cell.text for slot in row]
    return all(texts[1:]) and not any(
        len(text) > _LONGEST_HEADING
        or text.endswith(":")
        or ": " in text
        or (_is_figure(text) and not _YEAR.fullmatch(text))
        for text in texts
    )


def _count_heading_rows(rows: list[_Row]) -> int:
    """0 unless the table surely has headings."""
    if len(rows) < 2:
        return 0
    has_subheadings = any(slot.from_left for slot in rows[0]) and len(rows) > 2
    if _is_marked(rows[0]):
        count = next((at for at, row in enumerate(rows) if not _is_marked(row)), 0)
        if count != 1:
            return count
        return 2 if has_subheadings and _stands_out(rows[1]) and _could_be_headings(rows[1]) else 1
    count = 2 if has_subheadings and _could_be_headings(rows[1]) else 1
    headings, body = rows[:count], [row for row in rows[count:] if not _is_title(row)]
    if not body or not _could_be_headings(headings[-1]):
        return 0
    if any(len(cell.text) > _LONGEST_CELL for row in body for cell in _filled(row)):
        return 0
    if all(map(_stands_out, headings)) and not _stands_out(body[0]):
        # In a form, rows of labels and rows of values take turns.
        is_form = len(body) > 2 and _stands_out(body[1]) and not _stands_out(body[2])
        return 0 if is_form else count
    return count if _has_column_of_figures(headings[-1], body) else 0


def _has_column_of_figures(headings: _Row, body: list[_Row]) -> bool:
    """Where a form would not have one: its even number of columns are labels and values in turn."""
    if len(body) < 2 or len(headings) < 3:
        return False
    for column in range(0, len(headings), 1 if len(headings) % 2 else 2):
        texts = [text for row in body if column < len(row) and (text := row[column].own_text)]
        if len(texts) > 1 and sum(map(_is_figure, texts)) >= 0.8 * len(texts):
            return True
    return False


def _headed_lines(heading_rows: list[_Row], body: list[_Row]) -> list[str]:
    """As in `Plan: Team, Monthly price: $95.` A cell that spans rows is repeated in each of them."""
    headings = [
        " ".join(dict.fromkeys(_one_line(slot.cell.text).removesuffix(":") for slot in column)).strip()
        for column in zip_longest(*heading_rows, fillvalue=_EMPTY)
    ]
    # Columns under a shared heading are too alike to tell apart in one line, so each gets its own.
    top = heading_rows[0] if len(heading_rows) > 1 else []
    grouped = {column - back for column, slot in enumerate(top) if slot.from_left for back in (0, 1)}
    lines, used = [], set[str]()
    for row in body:
        if _is_title(row) and len(headings) > 1:
            lines.append(row[0].cell.text)
            continue
        keys: list[str] = []
        values: list[str] = []
        for column, slot in enumerate(row):
            if slot.cell.text and not slot.from_left:
                end = next((at for at in range(column + 1, len(row)) if not row[at].from_left), len(row))
                spanned = dict.fromkeys(filter(None, headings[column:end]))
                heading, text = " / ".join(spanned), _one_line(slot.cell.text)
                (values if column in grouped else keys).append(f"{heading}: {text}" if heading else text)
                used.update(spanned)
        if values and 0 < sum(map(len, keys)) <= _LONGEST_KEY:
            lines += [_sentence([*keys, value]) for value in values]
        elif keys or values:
            lines.append(_sentence(keys + values))
    # The heading of an empty column would otherwise be lost.
    return lines if used >= set(filter(None, headings)) else [*_plain_lines(heading_rows), *lines]


def _sentence(parts: list[str]) -> str:
    text = ", ".join(parts)
    return text if text.endswith((".", "!", "?")) else f"{text}."


def _plain_lines(grid: list[_Row]) -> list[str]:
    """A line for each row, with its cells in their columns. Cells of several lines follow one another."""
    rows = [[slot.own_text for slot in row] for row in grid]
    starts = _column_starts([row for row in rows if not any("\n" in text for text in row)])
    lines = []
    for row in rows:
        filled = list(filter(None, row))
        if any("\n" in text for text in filled[:-1]):
            lines.append("\n" + "\n\n".join(filled) + "\n")
        elif filled and "\n" in filled[-1]:
            lines.append(CELL_GAP.join(filled) + "\n")
        elif filled:
            line = ""
            for text, start in zip_longest(row, starts, fillvalue=None):
                if text:
                    line = (line and line + CELL_GAP).ljust(start or 0) + text
            lines.append(line)
    return lines


def _column_starts(rows: list[list[str]]) -> list[int]:
    """A cell may run on over the empty ones to its right. A table that is too wide gets no columns."""
    starts = [0] * max(map(len, rows), default=0)
    ends = [0] * len(rows)
    for column in range(len(starts)):
        filled = [at for at, row in enumerate(rows) if column < len(row) and row[column]]
        starts[column] = max([starts[max(0, column - 1)], *(ends[at] for at in filled)])
        for at in filled:
            ends[at] = starts[column] + len(rows[at][column]) + len(CELL_GAP)
    return starts if max(starts, default=0) <= _WIDEST_ALIGNED else []


def _one_line(text: str) -> str:
    return re.sub(r"\s{2,}|\n", " ", text)
