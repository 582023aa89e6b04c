"""From pages of glyphs to the text that a reader would see, with the place of each word."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from spanmill.jobs.inputs.documents.document import DocumentText
from spanmill.jobs.inputs.documents.pages.glyphs import index_ranges
from spanmill.jobs.inputs.documents.pages.layout.columns import blocks
from spanmill.jobs.inputs.documents.pages.layout.lines import Line, PageLines, PrintedCell, Words, step
from spanmill.jobs.inputs.documents.pages.layout.running_lines import without_running_lines
from spanmill.jobs.inputs.documents.pages.layout.tables import Row, with_tables
from spanmill.reader.text.word_boxes import WordBoxes, packed

_WIDEST = 240  # characters, to which a block is scaled if its type is tiny
_SENTENCE_ENDS = (".", "!", "?", "。")


class _Grid(NamedTuple):
    """How a block's places turn into spaces and empty lines."""

    left: float
    character_width: float
    paragraph_step: float


def laid_out(pages: Sequence[PageLines]) -> DocumentText:
    parts = [block for body in without_running_lines(pages) for block in blocks(body)]
    grids = {id(line): grid for block in parts for grid in [_grid(block)] for line in block}
    by_page: list[list[Line | Row]] = [[] for _ in pages]
    for item in with_tables([line for block in parts for line in block]):
        by_page[item.page if isinstance(item, Row) else item[0].words.page].append(item)

    writer, page_starts, seen = _Writer(), [], set[str]()
    for page, items in zip(pages, by_page, strict=True):
        page_starts.append(writer.length)
        pause = len(items) if page is pages[-1] else _last_pause(items)
        writer.add_all(items[:pause], grids)
        for aside in page.asides:
            # A watermark is repeated over the page, and from page to page.
            fresh = {" ".join(cell.text for cell in line): line for line in aside}
            if lines := [line for text, line in fresh.items() if text not in seen]:
                writer.add_aside(lines)
            seen.update(fresh)
        writer.add_all(items[pause:], grids)
    return DocumentText(writer.text(), page_starts, word_boxes=writer.word_boxes())


def _grid(block: Sequence[Line]) -> _Grid:
    cells = [cell for line in block for cell in line]
    left, right = min(line[0].left for line in block), max(line[-1].right for line in block)
    # Narrower than most, so that few cells are pushed out of their columns by the one before.
    widths = sorted((cell.right - cell.left) / len(cell.text) for cell in cells)
    width = max(0.9 * widths[len(widths) // 4], (right - left) / _WIDEST, 0.01)
    usual = median([step(*pair) for pair in pairwise(block)] or [0])
    return _Grid(left, width, max(1.7, 1.4 * min(usual, 2.4)))


def _last_pause(items: Sequence[Line | Row]) -> int:
    """Where an aside splits no sentence, not even one that goes on over the page."""
    for at in range(len(items), 0, -1):
        item = items[at - 1]
        if isinstance(item, Row) or len(item) > 1 or item[-1].text.endswith(_SENTENCE_ENDS):
            return at
    return 0


class _Writer:
    def __init__(self) -> None:
        self.length = 0
        self._pieces: list[str] = []
        self._placed: list[PrintedCell] = []
        self._offsets: list[int] = []

    def text(self) -> str:
        return "".join(self._pieces).rstrip()

    def add_all(self, items: Iterable[Line | Row], grids: dict[int, _Grid]) -> None:
        before: Line | Row | None = None
        for item in items:
            if isinstance(item, Row):
                self._add("\n" if isinstance(before, list) else "")
                self._add_row(item)
            else:
                grid = grids[id(item)]
                if isinstance(before, list) and step(before, item) > grid.paragraph_step:
                    self._add("\n")
                self._add_line(item, grid)
            before = item

    def add_aside(self, lines: Sequence[Line]) -> None:
        self._add("\n" if self.length else "")
        for line in lines:
            self._add_cells(line, "  ")
            self._add("\n")
        self._add("\n")

    def _add(self, text: str) -> None:
        self._pieces.append(text)
        self.length += len(text)

    def _add_cell(self, before: str, cell: PrintedCell) -> None:
        self._pieces += before, cell.text
        self._placed.append(cell)
        self._offsets.append(self.length + len(before))
        self.length += len(before) + len(cell.text)

    def _add_cells(self, cells: Sequence[PrintedCell], separator: str = " ") -> None:
        for at, cell in enumerate(cells):
            self._add_cell(separator if at else "", cell)

    def _add_line(self, line: Line, grid: _Grid) -> None:
        start, least = self.length, 0
        for cell in line:
            column = round((cell.left - grid.left) / grid.character_width)
            spaces = column - (self.length - start)
            self._add_cell(" " * (spaces if spaces > 2 else least), cell)
            least = 2
        self._add("\n")

    def _add_row(self, row: Row) -> None:
        """As other formats' rows are written: `Plan: Team, Monthly price: $95.`"""
        separator = ""
        for heading, cells in zip(row.headings, row.cells, strict=True):
            if cells:
                self._add(separator)
                self._add_cells(heading)
                if heading:
                    self._add(" " if heading[-1].text.endswith(":") else ": ")
                self._add_cells(cells)
                separator = ", "
        self._add("\n" if self._pieces[-1].endswith(_SENTENCE_ENDS) else ".\n")

    def word_boxes(self) -> bytes | None:
        if not self._placed:
            return None
        # All the document's words are numbered as if their texts stood one after another.
        sources: dict[int, Words] = {id(cell.words): cell.words for cell in self._placed}
        words = list(sources.values())
        bases = np.cumsum([0, *(each.ends[-1] for each in words)])
        base_of = dict(zip(sources, bases.tolist(), strict=False))
        starts = np.concatenate([each.starts + base for each, base in zip(words, bases, strict=False)])
        lengths = np.concatenate([each.ends - each.starts for each in words])
        pages = np.repeat([each.page + 1 for each in words], [len(each.starts) for each in words])
        boxes = np.concatenate([each.boxes for each in words])

        cell_starts = np.array([base_of[id(cell.words)] + cell.start for cell in self._placed])
        first = np.searchsorted(starts, cell_starts)
        last = np.searchsorted(starts, cell_starts + [len(cell.text) for cell in self._placed])
        which = index_ranges(first, last)
        offsets = starts[which] + np.repeat(self._offsets - cell_starts, last - first)
        phrases = np.repeat(np.arange(len(first)), last - first)
        return packed(WordBoxes(offsets, offsets + lengths[which], phrases, pages[which], boxes[which]))
