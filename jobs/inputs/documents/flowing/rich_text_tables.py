"""RTF has no element for a table. Paragraphs say how deep in tables they are, and rows are defined apart."""

from dataclasses import dataclass, field

from spanmill.jobs.inputs.documents.flowing.writer import Writer
from spanmill.jobs.inputs.documents.table_text import Merge, TableCell

_DEEPEST_TABLE = 20


@dataclass
class CellFormat:
    right_edge: int = 0
    merged_with: Merge = ""
    shaded: bool = False


@dataclass
class RowFormat:
    cells: list[CellFormat] = field(default_factory=lambda: [CellFormat()])  # the last is being defined
    is_heading: bool = False

    def define(self, word: str, number: int) -> None:
        match word:
            case "trowd":
                self.cells, self.is_heading = [CellFormat()], False
            case "trhdr":
                self.is_heading = True
            case "clvmrg" | "clmrg":
                self.cells[-1].merged_with = "above" if word == "clvmrg" else "left"
            case "clcbpat":
                self.cells[-1].shaded = number > 0
            case "cellx":
                self.cells[-1].right_edge = number
                self.cells.append(CellFormat())


class _Table:
    def __init__(self, around: Writer) -> None:
        self.around, self.cell = around, around.inner()
        self._row: list[TableCell] = []
        self._rows: list[list[tuple[TableCell, int]]] = []  # each cell with its right edge

    def end_cell(self) -> None:
        self._row.append(self.cell.cell())
        self.cell = self.around.inner()

    def end_row(self, row: RowFormat) -> None:
        self._rows.append([])
        for cell, shape in zip(self._row, row.cells + [CellFormat()] * len(self._row), strict=False):
            shown = cell._replace(
                is_heading=row.is_heading,
                stands_out=cell.stands_out or shape.shaded,
                merged_with=shape.merged_with,
            )
            self._rows[-1].append((shown, shape.right_edge))
        self._row = []

    def close(self) -> None:
        """A cell spans the columns whose edges it covers."""
        self.end_row(RowFormat())
        edges = sorted({edge for row in self._rows for _, edge in row})
        columns = {edge: column for column, edge in enumerate(edges, 1)}
        rows = []
        for row in self._rows:
            ends = [0, *(columns[edge] for _, edge in row)]
            rows.append([cell._replace(columns=ends[at + 1] - ends[at]) for at, (cell, _) in enumerate(row)])
        self.around.add_table(rows)
        self.around.add_block(self.cell.text())


class Story:
    """One run of text, such as the body or a header, with the tables that are open in it."""

    def __init__(self, writer: Writer) -> None:
        self.outer_row, self.nested_row = RowFormat(), RowFormat()
        self.in_row = False  # some programs do not mark a row's paragraphs
        self.next_marker = ""  # it comes before its paragraph says whether it is in a table
        self._writer, self._tables = writer, list[_Table]()

    def writer(self, depth: int) -> Writer:
        """For a paragraph inside `depth` tables."""
        depth = min(max(depth, self.in_row), _DEEPEST_TABLE)
        while len(self._tables) > depth:
            self._tables.pop().close()
        while len(self._tables) < depth:
            self._tables.append(_Table(self._tables[-1].cell if self._tables else self._writer))
        writer = self._tables[-1].cell if self._tables else self._writer
        writer.mark_item(self.next_marker)
        self.next_marker = ""
        return writer

    def end_cell(self, depth: int) -> None:
        self.writer(depth)
        self._tables[-1].end_cell()

    def end_row(self, depth: int) -> None:
        self.writer(depth)
        self._tables[-1].end_row(self.outer_row if depth == 1 else self.nested_row)
        self.in_row = self.in_row and depth > 1

    def finished(self) -> Writer:
        self.in_row = False
        return self.writer(0)
