"""A PowerPoint file, slide by slide: the title, the other shapes in reading order, and the notes."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pptx

from spanmill.jobs.inputs.documents.document import DocumentText
from spanmill.jobs.inputs.documents.flowing.drawings import (
    graphic_text,
    omit_picture,
    part_of_type,
    part_xml,
)
from spanmill.jobs.inputs.documents.flowing.markup import (
    Node,
    attribute,
    children,
    choose_alternatives,
    descendants,
    find,
    name_of,
    text_of,
)
from spanmill.jobs.inputs.documents.flowing.numbering import ListCounter, bullet, numeral, whole_number
from spanmill.jobs.inputs.documents.flowing.writer import Look, Shift, Writer
from spanmill.jobs.inputs.documents.omissions import Omission
from spanmill.jobs.inputs.documents.table_text import TableCell

_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_TRUE, _FALSE = ("1", "true"), ("0", "false")
_MARGIN = 0.1  # of a shape's size; its text seldom reaches so near its edge, so neighbours may overlap there


class _Box(NamedTuple):
    text: str
    down: tuple[float, float]  # where it starts and ends
    across: tuple[float, float]


def slides_text(content: bytes) -> DocumentText:
    """Each slide is a page. What a layout or a footer repeats stands once, where it is first shown."""
    deck, texts, repeated = Writer(), [], set[object]()
    for slide in pptx.Presentation(io.BytesIO(content)).slides:
        writer = deck.inner()
        if slide.element.get("show") in _FALSE:
            writer.omit(Omission.HIDDEN_SLIDE)
        else:
            _write_slide(slide, writer, repeated)
        texts.append(writer.text())
        deck.add_block(texts[-1])
    starts = [0]
    for text in texts[:-1]:
        starts.append(starts[-1] + len(text and f"{text}\n\n"))
    return deck.document()._replace(page_starts=starts)


def _write_slide(slide: Any, writer: Writer, repeated: set[object]) -> None:
    choose_alternatives(slide.element)
    titles, footers, others = [], [], []
    for shape in slide.shapes:
        role = _role(shape)
        if role in ("title", "ctrTitle"):
            titles.append(shape)
        elif role in ("ftr", "dt"):
            footers.append(shape)
        elif role != "sldNum":
            others.append(shape)
    for shapes in (titles, others):
        writer.add_block(_shapes_text(shapes, writer))
    for above, below in ((slide, slide.slide_layout), (slide.slide_layout, slide.slide_layout.slide_master)):
        if above.element.get("showMasterSp") in _FALSE:
            break
        if below.part not in repeated:
            repeated.add(below.part)
            footers += [shape for shape in below.shapes if not shape.is_placeholder]
    for shape in footers:
        if (text := _shapes_text([shape], writer)) not in repeated:
            repeated.add(text)
            writer.add_block(text)
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
        text = _shapes_text([notes], writer)
        writer.add_block(text and f"Speaker notes:\n{text}")
    writer.omissions[Omission.COMMENT] += len(
        list(children(part_xml(part_of_type(slide.part, "comments")), "cm"))
    )


def _shapes_text(shapes: Iterable[Any], writer: Writer) -> str:
    def extent(start: int | None, size: int | None) -> tuple[float, float]:
        return (start or 0) + _MARGIN * (size or 0), (start or 0) + (1 - _MARGIN) * (size or 0)

    boxes = [
        _Box(text, extent(shape.top, shape.height), extent(shape.left, shape.width))
        for shape in shapes
        if (text := _shape_text(shape, writer))
    ]
    return "\n\n".join(box.text for box in _in_reading_order(boxes))


def _in_reading_order(boxes: list[_Box]) -> Iterator[_Box]:
    """Shapes are parted at the widest empty band, down or across, and each side is ordered in turn."""
    waiting = [boxes]
    while waiting:
        group = sorted(waiting.pop(), key=lambda box: (box.down[0], box.across[0]))
        widest, sides = 0.0, None
        for axis in ("down", "across"):
            ordered = sorted(group, key=lambda box: getattr(box, axis))
            reach = float("-inf")
            for at, box in enumerate(ordered):
                start, end = getattr(box, axis)
                if at and start - reach > widest:
                    widest, sides = start - reach, (ordered[at:], ordered[:at])
                reach = max(reach, end)
        if sides:
            waiting += sides
        else:
            yield from group


def _shape_text(shape: Any, writer: Writer) -> str:
    node, inner = shape.element, writer.inner()
    if attribute(next(descendants(node, "cNvPr"), None), "hidden") in _TRUE:
        inner.write("".join(map(text_of, descendants(node, "t"))), Look(hidden=True))
    elif name_of(node) == "grpSp":
        return _shapes_text(shape.shapes, writer)
    elif name_of(node) == "pic":
        omit_picture(node, writer)
    elif (table := find(node, "graphic", "graphicData", "tbl")) is not None:
        inner.add_table(_rows(table, writer))
    elif (graphic := next(children(find(node, "graphic", "graphicData")), None)) is not None:
        return graphic_text(graphic, shape.part, writer)
    else:
        _write_paragraphs(find(node, "txBody"), inner, _list_styles(shape))
    return inner.text()


def _list_styles(shape: Any) -> list[Node | None]:
    """A placeholder inherits its bullets from its layout, and a slide's body from the master too."""
    styles = [find(shape.element, "txBody", "lstStyle")]
    if shape.is_placeholder and (layout := getattr(shape.part, "slide_layout", None)):
        if (inherited := layout.placeholders.get(idx=shape.placeholder_format.idx)) is not None:
            styles.append(find(inherited.element, "txBody", "lstStyle"))
        if _role(shape) in ("body", "obj"):
            styles.append(find(layout.slide_master.element, "txStyles", "bodyStyle"))
    return styles


def _role(shape: Any) -> str | None:
    return (
        (attribute(next(descendants(shape.element, "ph")), "type") or "obj") if shape.is_placeholder else None
    )


def _rows(table: Node, writer: Writer) -> list[list[TableCell]]:
    styled_heading = attribute(find(table, "tblPr"), "firstRow") in _TRUE
    rows: list[list[TableCell]] = []
    for row in children(table, "tr"):
        cells = []
        for cell in children(row, "tc"):
            if cell.get("hMerge") not in _TRUE and cell.get("vMerge") not in _TRUE:
                inner = writer.inner()
                _write_paragraphs(find(cell, "txBody"), inner, [])
                width, height = (whole_number(cell.get(span), 1) for span in ("gridSpan", "rowSpan"))
                cells.append(inner.cell(width, height, shaded=styled_heading and not rows))
        rows.append(cells)
    return rows


def _write_paragraphs(body: Node | None, writer: Writer, list_styles: list[Node | None]) -> None:
    counter = ListCounter()
    for paragraph in children(body, "p"):
        if text_of(paragraph).strip():
            writer.mark_item(_marker(find(paragraph, "pPr"), list_styles, counter))
        for node in paragraph:
            match name_of(node):
                case "r" | "fld":
                    writer.write(text_of(find(node, "t")), _look(find(node, "rPr")))
                case "br":
                    writer.write("\n")
                case "m":
                    writer.omit(Omission.EQUATION)
        writer.end_item()


def _marker(own: Node | None, list_styles: list[Node | None], counter: ListCounter) -> str:
    level = whole_number(attribute(own, "lvl"), 0)
    candidates = (own, *(find(style, f"lvl{level + 1}pPr") for style in list_styles))
    settings = next(
        (each for each in candidates if list(children(each, "buNone", "buChar", "buAutoNum"))), None
    )
    numbered = find(settings, "buAutoNum")
    number = counter.advance(level, whole_number(attribute(numbered, "startAt"), 1))
    if numbered is None:
        counter.restart(level)
        font = attribute(find(settings, "buFont"), "typeface")
        return bullet(attribute(find(settings, "buChar"), "char") or "", font or "")
    scheme = attribute(numbered, "type") or ""  # such as "romanLcParenR"
    pattern = next((each for ending, each in _PUNCTUATION.items() if scheme.endswith(ending)), "{}.")
    return pattern.format(numeral(number, _NUMERALS.get(scheme[:7], "1")))


def _look(settings: Node | None) -> Look:
    height = whole_number((attribute(settings, "baseline") or "").rstrip("%"), 0)
    shift: Shift = "raised" if height > 0 else "lowered" if height < 0 else ""
    return Look(
        struck=attribute(settings, "strike") in ("sngStrike", "dblStrike"),
        bold=attribute(settings, "b") in _TRUE,
        shift=shift,
        font=attribute(find(settings, "latin"), "typeface") or "",
    )
