"""What a PDF only implies by where its lines stand: running headers and footers, and tables."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from spanmill.jobs.inputs.documents.table_text import could_be_headings, looks_headed, table_lines

_MARGIN = 0.13  # of a page's height, at its top and bottom
_LINE_STEP = 0.025  # the most that one line of a cell stands below the one before
_NUMBER = re.compile(r"\d{1,6}")
_OUTER_NUMBER = re.compile(r"^\d{1,4}\b(?![.)])|(?<![\d.,])\d{1,4}$")
_FRONT_PAGES = 50  # by which printed page numbers may differ from the file's


class Cell(NamedTuple):
    left: float
    right: float
    text: str


class Line(NamedTuple):
    text: str
    page: int  # from 0
    height: float  # from 0 at the bottom of the page to 1
    cells: list[Cell]  # where wide gaps split it


class _Pattern(NamedTuple):
    """What can repeat from page to page, in the same place."""

    place: int
    words: str | None  # None where they change with the chapter, beside a page number
    offset: int | None  # of a number in it from the page's own


def without_running_lines(lines: list[Line], page_count: int) -> list[Line]:
    """Each header or footer is kept once, as it may hold an answer, at the very start or the very end."""
    pages = Counter(
        pattern for pattern, _ in {(pattern, line.page) for line in lines for pattern in _patterns(line)}
    )
    usual = 2 if page_count <= 5 else 3
    running = {
        pattern
        for pattern, count in pages.items()
        if count >= (usual if pattern.words else max(4, page_count / 5))
    }
    first: dict[str, Line] = {}
    last: dict[str, Line] = {}
    body = []
    for line in lines:
        if not (patterns := _patterns(line) & running):
            body.append(line)
            continue
        # Lines that differ only in a page number are one line. Other numbers, as of invoices, all count.
        is_numbered = any(each.offset is not None and abs(each.offset) < _FRONT_PAGES for each in patterns)
        key = _NUMBER.sub("#", line.text) if is_numbered or line.text.isdigit() else line.text
        if line.page == 0 and line.height > 0.5:
            first[key] = line
        elif key not in first:
            last[key] = line._replace(page=page_count - 1, cells=[])
    return [*first.values(), *body, *last.values()]


def _patterns(line: Line) -> set[_Pattern]:
    if _MARGIN < line.height < 1 - _MARGIN:
        return set()
    text, patterns = line.text, set()
    # Ink stands a little higher or lower with its letters, so each line has two places.
    for place in (int(line.height * 100), int(line.height * 100) + 1):
        patterns.add(_Pattern(place, text, None))
        for found in _NUMBER.finditer(text):
            patterns.add(
                _Pattern(place, f"{text[: found.start()]}#{text[found.end() :]}", int(found[0]) - line.page)
            )
        patterns |= {
            _Pattern(place, None, int(found[0]) - line.page) for found in _OUTER_NUMBER.finditer(text)
        }
    return patterns


def with_tables(lines: list[Line]) -> Iterator[Line]:
    at = 0
    while at < len(lines):
        could_head = could_be_headings([cell.text for cell in lines[at].cells])
        rows, end = _rows_under(lines, at) if could_head else ([], at)
        if looks_headed([cells for _, cells in rows]):
            texts = table_lines([cells for _, cells in rows], has_headings=True)
            yield from (start._replace(text=text) for (start, _), text in zip(rows[1:], texts, strict=True))
            at = end
        else:
            yield lines[at]
            at += 1


def _rows_under(lines: list[Line], at: int) -> tuple[list[tuple[Line, list[str]]], int]:
    """The rows of the table that this line heads, each with its first line, and where the table ends."""
    headings = lines[at].cells
    rows, end = [(lines[at], [cell.text for cell in headings])], at + 1
    wrapped: list[Line] = []  # lines in the first column alone, which start a row or else follow the table
    for index in range(at + 1, len(lines)):
        line, before = lines[index], lines[index - 1]
        if not (texts := _by_column(headings, line.cells)):
            break
        filled = sum(map(bool, texts))
        if texts[0] and filled == 1:
            wrapped.append(line)
            continue
        if wrapped:
            if texts[0] or line.page != before.page or line.height <= before.height:
                break
            rows.append((wrapped[0], [" ".join(each.text for each in wrapped), *texts[1:]]))
        elif texts[0] or filled == len(headings) - 1 > 1:
            rows.append((line, texts))
        elif line.page == before.page and before.height - line.height < _LINE_STEP:
            cells = rows[-1][1]
            cells[:] = (" ".join(filter(None, pair)) for pair in zip(cells, texts, strict=True))
        else:
            break
        wrapped, end = [], index + 1
    return rows, end


def _by_column(headings: list[Cell], cells: list[Cell]) -> list[str] | None:
    """None unless each cell is nearest to a heading of its own."""
    row = [""] * len(headings)
    for cell in cells:
        overlaps = [min(cell.right, heading.right) - max(cell.left, heading.left) for heading in headings]
        column = overlaps.index(max(overlaps))
        if row[column] or sum(overlap > 0 for overlap in overlaps) > 1:
            return None
        row[column] = cell.text
    return row if cells else None
