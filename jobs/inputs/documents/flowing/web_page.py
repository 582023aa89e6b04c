"""The text of HTML as a browser would lay it out: a paragraph for each block."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import turbohtml
from turbohtml import Element, Text

from spanmill.jobs.inputs.documents.charsets import decode_as_browser
from spanmill.jobs.inputs.documents.flowing.numbering import BULLET, numeral, whole_number
from spanmill.jobs.inputs.documents.flowing.web_styles import PageStyles, Style
from spanmill.jobs.inputs.documents.flowing.writer import PLAIN, SMALLEST_PICTURE, Look, Writer, tick_box
from spanmill.jobs.inputs.documents.omissions import Omission

_NEVER_SHOWN = frozenset("script style noscript noframes template datalist rp meta link source".split())  # noqa: SIM905
_BLOCKS = frozenset(
    "address article aside blockquote caption center dd details dialog div dl dt fieldset figcaption "  # noqa: SIM905
    "figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre section "
    "summary table td th title tr ul".split()
)
_BLOCK_DISPLAYS = ("block", "flex", "grid", "list-item", "table", "table-row")
_OMITTED = {"math": Omission.EQUATION, "canvas": Omission.PICTURE} | dict.fromkeys(
    ("iframe", "frame", "embed", "object", "video", "audio"), Omission.OBJECT
)
_NUMERALS = {
    "decimal": "1",
    "decimal-leading-zero": "01",
    "lower-alpha": "a",
    "lower-latin": "a",
    "upper-alpha": "A",
    "upper-latin": "A",
    "lower-roman": "i",
    "upper-roman": "I",
}
_QUOTED_MAIL = "blockquote[type=cite i], blockquote.gmail_quote"
_DEEPEST_TABLE = 500  # elements; below 512 the parser, like a browser, stops nesting them
_SPACES = re.compile(r"[ \t\r\n\f]+")


class _Visit(NamedTuple):
    element: Element
    writer: Writer
    look: Look  # of its parent


# Each step yields the elements to write before it goes on. Unclosed tags nest too deep for recursion.
_Steps = Iterator[_Visit]


def decode_page(content: bytes, encoding: str | None) -> str:
    page = turbohtml.parse(content, positions=False)
    declares = page.select_one("meta[charset], meta[content*=charset i]") is not None
    return decode_as_browser(content, page.encoding if declares else None, encoding)


def write_page(html: str, writer: Writer) -> None:
    page = turbohtml.parse(html, positions=False)
    page.remove("svg title, svg desc, svg defs, svg metadata")
    assert page.root
    walk = _Page(PageStyles(page)).element
    stack = [walk(_Visit(page.root, writer, PLAIN))]
    while stack:
        if visit := next(stack[-1], None):
            stack.append(walk(visit))
        else:
            stack.pop()
    writer.end_paragraph()


class _Page:
    def __init__(self, styles: PageStyles) -> None:
        self._styles = styles
        self._next_numbers: dict[Element, int] = {}  # by list

    def element(self, visit: _Visit) -> _Steps:
        element, writer, tag = visit.element, visit.writer, visit.element.tag
        if tag in _NEVER_SHOWN:
            return
        style = Style(element)
        look = self._styles.look(element, style, visit.look)
        if look.hidden:
            if "".join(map(str, element.xpath(".//text()[not(parent::script or parent::style)]"))).strip():  # type: ignore[arg-type]
                writer.omit(Omission.HIDDEN)
            return
        edge = _edge(element, style, writer)
        edge()
        if tag == "br":
            writer.write("\n")
        elif tag in _OMITTED:
            writer.omit(_OMITTED[tag], look)
        elif tag == "img":
            _write_picture(element, style, writer, look)
        elif tag in ("input", "select", "textarea"):
            _write_field(element, writer, look._replace(hidden=style.hides_text))
        elif tag == "table" and len(list(element.ancestors)) < _DEEPEST_TABLE:
            yield from self._table(element, writer, look)
        elif tag == "li":
            marker = self._marker(element, style)
            writer.mark_item(marker if look.is_read else "")
            yield from self._children(element, style, writer, look)
            writer.end_item()
        elif tag == "blockquote" and element.matches(_QUOTED_MAIL):
            quoted = writer.inner()
            yield from self._children(element, style, quoted, look)
            writer.add_block("\n".join(f"> {line}" for line in quoted.text().splitlines()))
        else:
            yield from self._children(element, style, writer, look)
        edge()

    def _children(self, element: Element, style: Style, writer: Writer, look: Look) -> _Steps:
        text_look = look._replace(hidden=style.hides_text)
        spacing = style["white-space"]
        keeps_lines = spacing.startswith(("pre", "break")) or element.closest("pre") is not None
        lays_out_children = style["display"].endswith(("flex", "grid"))
        for child in element.flattened_children:
            if isinstance(child, Element):
                yield _Visit(child, writer, look)
            elif isinstance(child, Text):
                text = child.text if keeps_lines else _SPACES.sub(" ", child.text)
                writer.write(
                    text.lstrip(" ") if writer.ends_in_space and not keeps_lines else text, text_look
                )
            if lays_out_children:
                writer.space()

    def _marker(self, item: Element, style: Style) -> str:
        parent, named = item.parent, style["list-style-type"]
        if named == "none" or not isinstance(parent, Element):
            return ""
        if parent.tag != "ol" and named not in _NUMERALS:
            return BULLET
        step = -1 if "reversed" in parent.attrs else 1
        if parent not in self._next_numbers:
            count = len(_children_named(parent, "li")) if step < 0 else 1
            self._next_numbers[parent] = whole_number(parent.attr("start"), count)
        number = whole_number(item.attr("value"), self._next_numbers[parent])
        self._next_numbers[parent] = number + step
        return numeral(number, _NUMERALS.get(named) or item.attr("type") or parent.attr("type") or "1") + "."

    def _table(self, table: Element, writer: Writer, look: Look) -> _Steps:
        for caption in _children_named(table, "caption"):
            yield _Visit(caption, writer, look)
        rows = []
        for name in ("thead", "tbody", "tfoot"):  # as they are shown, in whatever order they are written
            for group in _children_named(table, name):
                group_look = self._styles.look(group, Style(group), look)
                for row in _children_named(group, "tr"):
                    row_style, cells = Style(row), []
                    row_look = self._styles.look(row, row_style, group_look)
                    for cell in _children_named(row, "td", "th"):
                        inner, style = writer.inner(), Style(cell)
                        yield _Visit(cell, inner, row_look)
                        spans = [whole_number(cell.attr(span), 1) for span in ("colspan", "rowspan")]
                        is_heading = name == "thead" or (cell.tag == "th" and cell.attr("scope") != "row")
                        shaded = _is_shaded(cell, style) or _is_shaded(row, row_style)
                        if style["display"] != "none":
                            cells.append(inner.cell(spans[0], spans[1], is_heading, shaded))
                    if not row_look.hidden:
                        rows.append(cells)
        # Mail frameworks lay pages out with <th>, around further tables.
        first_row = table.select_one("tr")
        has_tables = first_row is not None and first_row.select_one("table") is not None
        is_layout = has_tables or table.attr("role") in ("presentation", "none")
        writer.add_table(rows, is_layout)


def _children_named(element: Element, *tags: str) -> list[Element]:
    return [child for child in element.children if isinstance(child, Element) and child.tag in tags]


def _edge(element: Element, style: Style, writer: Writer) -> Callable[[], object]:
    """What parts an element from its neighbours."""
    display = style["display"]
    if display == "table-cell" and element.tag not in ("td", "th"):
        return lambda: writer.write("" if writer.ends_in_space else "\t")
    if display in _BLOCK_DISPLAYS or (element.tag in _BLOCKS and not display.startswith("inline-")):
        return writer.end_paragraph
    is_spaced = (
        display.startswith("inline-")
        or style["float"] != "none"
        or element.tag in ("button", "text", "input", "select", "textarea")
        or any(style.length(f"{box}-{side}") for box in ("margin", "padding") for side in ("left", "right"))
    )
    return writer.space if is_spaced else lambda: None


def _is_shaded(element: Element, style: Style) -> bool:
    colour = (element.attr("bgcolor") or style["background-color"]).lower()
    return colour not in ("transparent", "white", "#fff", "#ffffff")


def _write_picture(picture: Element, style: Style, writer: Writer, look: Look) -> None:
    source = picture.attr("src") or ""
    if source.startswith("cid:"):  # a part of the mail, which accounts for it
        return
    sizes = (style.length(side) or whole_number(picture.attr(side), 100) for side in ("width", "height"))
    if min(sizes) >= SMALLEST_PICTURE:
        writer.omit(Omission.PICTURE, look)
    if not source.startswith("data:") and (substitute := picture.attr("alt")):  # as nothing is fetched
        writer.space()
        writer.write(" ".join(substitute.split()) + " ", look)


def _write_field(field: Element, writer: Writer, look: Look) -> None:
    kind = (field.attr("type") or "").lower()
    if field.tag == "select":
        chosen = field.select("option[selected]") or field.select("option")[:1]
        writer.write(", ".join(" ".join(option.text.split()) for option in chosen), look)
    elif field.tag == "textarea":
        writer.write(field.text, look)
    elif kind in ("checkbox", "radio"):
        writer.write(tick_box(field.checked), look)
    elif kind not in ("hidden", "password", "range", "color", "file", "image"):
        writer.write(field.attr("value") or "", look)
