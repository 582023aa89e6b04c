"""The one way in which every format's paragraphs, raised text and tables become text."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from spanmill.jobs.inputs.documents.document import DocumentText
from spanmill.jobs.inputs.documents.flowing.symbols import from_symbol_font
from spanmill.jobs.inputs.documents.omissions import Omission, Omissions
from spanmill.jobs.inputs.documents.table_text import CELL_GAP, TableCell, table_text

Shift = Literal["", "raised", "lowered"]

_SMALL_FORMS = {
    "raised": str.maketrans("0123456789+-−()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾"),
    "lowered": str.maketrans("0123456789+-−()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎"),
}
_SMALL_NUMBER = re.compile(r"[-+−(]*\d[-+−()\d, ]*")
_ORDINAL_ENDING = re.compile(r"st|nd|rd|th|er|re|ère|e|ème|o|º|ª", re.IGNORECASE)
_POWER_OF_TEN = re.compile(r"(?<![\d.,])10$")
_PRICE = re.compile(r"[$£€][\d,]+$")
_LOOSE_FIXED_SPACE = re.compile(r"(?<!\d)\xa0|\xa0(?!\d)")  # between digits it groups them
_LINE_END_SPACE = re.compile(r"(?<![^\S\n])[^\S\n]+(?=\n)")
_BLANK_LINES = re.compile(r"\n{3,}")
SMALLEST_PICTURE = 36  # points; one that is narrower or lower is an icon, a rule or a spacer


class Look(NamedTuple):
    """As much of a run's formatting as bears on its text."""

    hidden: bool = False
    struck: bool = False
    bold: bool = False
    shift: Shift = ""
    font: str = ""

    @property
    def is_read(self) -> bool:
        return not (self.hidden or self.struck)


PLAIN = Look()


def tick_box(ticked: bool) -> str:
    return "☒" if ticked else "☐"


class Writer:
    """Collects the text of a document, or of a part of one such as a cell."""

    def __init__(self, omissions: Omissions | None = None) -> None:
        self.omissions = Omissions() if omissions is None else omissions
        self._blocks: list[str] = []
        self._runs: list[tuple[str, Shift]] = []  # of the paragraph that is being written
        self._marker = ""
        self._floating: list[str] = []
        self._after_omission = False
        self._all_bold = True

    def inner(self) -> "Writer":
        """For a part whose text is placed later. What it leaves out is in this document's note."""
        return Writer(self.omissions)

    def write(self, text: str, look: Look = PLAIN) -> None:
        if not look.is_read:
            if text.strip():
                self.omissions[Omission.HIDDEN if look.hidden else Omission.STRUCK] += 1
            self._after_omission = True
            return
        if self._after_omission and self.ends_in_space:
            text = text.removeprefix(" ")  # two spaces would part cells
        if text:
            self._after_omission = False
            self._all_bold = self._all_bold and (look.bold or text.isspace())
            self._runs.append((from_symbol_font(text, look.font), look.shift))

    @property
    def ends_in_space(self) -> bool:
        return not self._runs or self._runs[-1][0].endswith((" ", "\n", "\t"))

    def space(self) -> None:
        if not self.ends_in_space:
            self.write(" ")

    def omit(self, kind: Omission, look: Look = PLAIN) -> None:
        if look.is_read:
            self.omissions[kind] += 1

    def mark_item(self, marker: str) -> None:
        """A list's number or bullet, which goes before the next block."""
        self._marker += marker and f"{marker} "

    def refer_to_note(self, mark: str, look: Look = PLAIN) -> None:
        """Apart and in brackets, so that the mark of a footnote is never taken for part of a number."""
        if look.is_read:
            self.space()
            self.write(f"[{mark}]", Look(bold=True))

    def add_floating(self, text: str) -> None:
        """A text box follows the paragraph that anchors it, so that it splits no sentence."""
        self._floating.append(text)

    def end_paragraph(self) -> None:
        text = ""
        for shift, runs in groupby(self._runs, key=lambda run: run[1]):
            run = "".join(part for part, _ in runs)
            text += shifted(run, shift, text[-20:]) if shift else run
        blocks = [text.replace("\t", CELL_GAP).strip(), *self._floating]
        self._runs, self._floating = [], []
        for block in blocks:
            self._append(block)

    def end_item(self) -> None:
        """An item with no text still shows its number."""
        self.end_paragraph()
        marker, self._marker = self._marker, ""
        if any(map(str.isalnum, marker)):
            self._append(marker)

    def add_block(self, text: str) -> None:
        self.end_paragraph()
        self._append(text)

    def add_table(self, rows: Sequence[Sequence[TableCell]], is_layout: bool = False) -> None:
        self.add_block(table_text(rows, is_layout))
        self._all_bold = False

    def _append(self, block: str) -> None:
        if block.strip():
            self._blocks.append(self._marker + block.strip("\n").rstrip())
            self._marker = ""

    def text(self) -> str:
        self.end_item()
        text = _LOOSE_FIXED_SPACE.sub(" ", "\n\n".join(self._blocks))
        return _BLANK_LINES.sub("\n\n", _LINE_END_SPACE.sub("", text))

    def cell(
        self, columns: int = 1, rows: int = 1, is_heading: bool = False, shaded: bool = False
    ) -> TableCell:
        text = self.text().replace("\n\n", "\n").strip()
        return TableCell(text, columns, rows, is_heading, shaded or self._all_bold)

    def document(self) -> DocumentText:
        text = self.text()
        if "\ufffd" in text:
            self.omit(Omission.CHARACTER)
        return DocumentText(text, note=self.omissions.note())


def shifted(run: str, shift: Shift, before: str) -> str:
    """Raised or lowered text never joins a number or a word, except as in 1st, m², 10³ and CO₂."""
    text = run.strip()
    if _SMALL_NUMBER.fullmatch(text):
        belongs = _POWER_OF_TEN.search(before) or (len(text) == 2 and _PRICE.search(before))
        apart = shift == "raised" and before[-1:].isdigit() and not belongs
        run = run.translate(_SMALL_FORMS[shift])
    else:
        is_ending = before[-1:].isdigit() and _ORDINAL_ENDING.fullmatch(text)
        apart = shift == "raised" and not is_ending and (text[:1].isalnum() or text.startswith("["))
    return f" {run}" if apart and before[-1:].strip() and not run[0].isspace() else run


def with_margins(headers: Sequence[str], body: Writer, notes: Sequence[str], footers: Sequence[str]) -> str:
    """Each distinct page header stands once at the start, and each footer at the end, after the footnotes."""

    def distinct(texts: Sequence[str]) -> list[str]:
        blocks = dict.fromkeys(block for text in texts for block in text.split("\n\n"))
        return [block for block in blocks if not (block.isdigit() and len(block) < 4)]  # a page number

    return "\n\n".join(filter(None, (*distinct(headers), body.text(), *notes, *distinct(footers))))
