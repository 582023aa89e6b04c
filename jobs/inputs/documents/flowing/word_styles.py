"""What a Word document's styles and numbering make of its paragraphs, runs and cells."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from spanmill.jobs.inputs.documents.flowing.markup import Node, attribute, children, find, name_of
from spanmill.jobs.inputs.documents.flowing.numbering import ListCounter, bullet, numeral, whole_number
from spanmill.jobs.inputs.documents.flowing.writer import PLAIN, Look, Shift

NUMERALS = {
    "decimalZero": "01",
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "none": "",
}
_SHIFTS: dict[str | None, Shift] = {"superscript": "raised", "subscript": "lowered"}
_RAISED = 6  # half-points above the line


def is_on(switch: Node | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")


def is_shaded(cell_properties: Node | None) -> bool:
    return (attribute(find(cell_properties, "shd"), "fill") or "auto").lower() not in ("auto", "ffffff")


def formatted(look: Look, run_properties: Node | None) -> Look:
    struck = []
    for setting in () if run_properties is None else run_properties:
        match name_of(setting):
            case "vanish":
                look = look._replace(hidden=is_on(setting))
            case "strike" | "dstrike" | "del" | "moveFrom":
                struck.append(is_on(setting))
            case "b":
                look = look._replace(bold=is_on(setting))
            case "vertAlign":
                look = look._replace(shift=_SHIFTS.get(attribute(setting), ""))
            case "position" if whole_number(attribute(setting), 0) >= _RAISED:
                look = look._replace(shift="raised")
            case "rFonts":
                look = look._replace(font=attribute(setting, "ascii") or look.font)
    return look._replace(struck=any(struck)) if struck else look


class Styles:
    def __init__(self, styles: Node | None) -> None:
        self._by_id = {attribute(style, "styleId"): style for style in children(styles, "style")}
        self.lineage = cache(self._lineage)
        self.applied = cache(self._applied)

    def _lineage(self, style_id: str | None) -> list[Node]:
        """A style, and then those that it is based on."""
        found: list[Node] = []
        while style_id and (style := self._by_id.get(style_id)) is not None and style not in found:
            found.append(style)
            style_id = attribute(find(style, "basedOn"))
        return found

    def _applied(self, look: Look, style_id: str | None) -> Look:
        for style in reversed(self.lineage(style_id)):
            look = formatted(look, find(style, "rPr"))
        return look

    def run_look(self, look: Look, run_properties: Node | None) -> Look:
        if run_properties is None:
            return look
        return formatted(self.applied(look, attribute(find(run_properties, "rStyle"))), run_properties)

    def first_row_stands_out(self, table_properties: Node | None) -> bool:
        """Whether the table's style gives it a header row, and the table has that switched on."""
        options = find(table_properties, "tblLook")
        is_switched_on = attribute(options, "firstRow") in ("1", "true") or (
            attribute(options, "firstRow") is None and int(attribute(options) or "20", 16) & 0x20
        )
        return bool(is_switched_on) and any(
            formatted(PLAIN, find(region, "rPr")).bold or is_shaded(find(region, "tcPr"))
            for style in self.lineage(attribute(find(table_properties, "tblStyle")))
            for region in children(style, "tblStylePr")
            if attribute(region, "type") == "firstRow"
        )


class Numbering:
    """Counts the numbered paragraphs, which must be shown to it in order."""

    def __init__(self, numbering: Node | None, styles: Styles) -> None:
        self._styles = styles
        self._lists = {attribute(each, "numId"): each for each in children(numbering, "num")}
        self._schemes = {
            attribute(each, "abstractNumId"): each for each in children(numbering, "abstractNum")
        }
        self._counters: defaultdict[Node | None, ListCounter] = defaultdict(ListCounter)
        self._restarted: set[tuple[str, int]] = set()
        self._levels = cache(self._read_levels)

    def marker(self, paragraph_properties: Node | None) -> str:
        lineage = self._styles.lineage(attribute(find(paragraph_properties, "pStyle")))
        settings = [find(paragraph_properties, "numPr"), *(find(each, "pPr", "numPr") for each in lineage)]
        list_id = next(_values(settings, "numId"), "0")
        levels = self._levels(list_id)
        style_ids = [attribute(style, "styleId") for style in lineage]
        of_style = (
            at for each in style_ids for at in levels if attribute(find(levels[at], "pStyle")) == each
        )
        depth = whole_number(next(_values(settings[:1], "ilvl"), None), -1)
        if depth < 0:
            depth = next(of_style, whole_number(next(_values(settings, "ilvl"), None), 0))
        if (level := levels.get(depth)) is None:
            return ""
        numbers = self._advance(list_id, depth)
        pattern = attribute(find(level, "lvlText")) or ""
        if attribute(find(level, "numFmt")) == "bullet":
            return bullet(pattern, formatted(PLAIN, find(level, "rPr")).font)

        def shown(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            style = NUMERALS.get(attribute(find(levels.get(at), "numFmt")) or "", "1")
            is_legal = is_on(find(level, "isLgl")) and style.isalpha()  # "Article IV" has "Section 4.1"
            return numeral(numbers.get(at, 1), "1" if is_legal else style)

        return re.sub(r"%(\d)", shown, pattern).strip()

    def _advance(self, list_id: str, depth: int) -> dict[int, int]:
        """Lists of one scheme share their count, but one that overrides its start restarts it once."""
        levels, counter = self._levels(list_id), self._counters[self._scheme(list_id)]
        starts = {at: whole_number(attribute(find(level, "start")), 0) for at, level in levels.items()}
        for override in children(self._lists.get(list_id), "lvlOverride"):
            at = whole_number(attribute(override, "ilvl"), 0)
            if (start := attribute(find(override, "startOverride"))) is not None:
                starts[at] = whole_number(start, 1)
                if at == depth and (list_id, at) not in self._restarted:
                    self._restarted.add((list_id, at))
                    counter.restart(at)
        for at in range(depth):  # a level that was skipped counts as begun
            counter.numbers.setdefault(at, starts.get(at, 1))

        def restarts(deeper: int) -> bool:
            return depth < whole_number(attribute(find(levels.get(deeper), "lvlRestart")), deeper)

        counter.advance(depth, starts[depth], restarts)
        return counter.numbers

    def _scheme(self, list_id: str | None, follow_link: bool = True) -> Node | None:
        scheme = self._schemes.get(attribute(find(self._lists.get(list_id), "abstractNumId")))
        if follow_link and (linked := self._styles.lineage(attribute(find(scheme, "numStyleLink")))):
            return self._scheme(attribute(find(linked[0], "pPr", "numPr", "numId")), follow_link=False)
        return scheme

    def _read_levels(self, list_id: str) -> dict[int, Node]:
        holders = [self._scheme(list_id), *children(self._lists.get(list_id), "lvlOverride")]
        return {
            whole_number(attribute(level, "ilvl"), 0): level
            for holder in holders
            for level in children(holder, "lvl")
        }


def _values(settings: Sequence[Node | None], name: str) -> Iterator[str]:
    return (value for setting in settings if (value := attribute(find(setting, name))) is not None)
