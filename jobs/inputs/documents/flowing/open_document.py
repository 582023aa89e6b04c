"""An OpenDocument text, as LibreOffice would print it with its tracked changes accepted."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import odfdo

from spanmill.jobs.inputs.documents.flowing.markup import (
    Node,
    attribute,
    children,
    descendants,
    find,
    name_of,
    parse_xml,
    text_of,
)
from spanmill.jobs.inputs.documents.flowing.numbering import ListCounter, bullet, numeral, whole_number
from spanmill.jobs.inputs.documents.flowing.writer import PLAIN, Look, Shift, Writer, tick_box, with_margins
from spanmill.jobs.inputs.documents.omissions import Omission
from spanmill.jobs.inputs.documents.table_text import TableCell
from spanmill.jobs.inputs.limits import UnreadableError

_SPACES = re.compile(r"[ \t\r\n]+")
_MOST_REPEATS = 64  # of a space, a cell or a row; more only pad a table out
_NOT_SHOWN = ("forms", "number", "ruby-text", "script", "binary-data", "event-listeners")
_OMITTED = {
    "annotation": Omission.COMMENT,
    "image": Omission.PICTURE,
    "object": Omission.OBJECT,
    "object-ole": Omission.OBJECT,
    "plugin": Omission.OBJECT,
    "placeholder": Omission.EMPTY_FIELD,
}


def write_open_document(content: bytes, whole: Writer) -> None:
    package = odfdo.Container(io.BytesIO(content))

    def part(path: str) -> Node:
        found = package.get_part(path) if path in package.parts else None
        return parse_xml(found if isinstance(found, bytes) else b"<missing/>")

    if next(descendants(part("META-INF/manifest.xml"), "encryption-data"), None) is not None:
        raise UnreadableError("the file is encrypted: save it again without a password")
    main, shared = part("content.xml"), part("styles.xml")
    body = find(main, "body", "text")
    if body is None:
        raise UnreadableError("the file is not an OpenDocument text: give it the extension of its format")
    story, writer = _Story(main, shared), whole.inner()
    story.write(body, writer, PLAIN)
    pages = story.page_styles(shared)
    margins = _Story(shared, shared)  # they have automatic styles of their own, under the same names
    headers, footers = (list(margins.margin_texts(pages, kind, writer)) for kind in ("header", "footer"))
    whole.add_block(with_margins(headers, writer, story.note_texts, footers))


class _Story:
    def __init__(self, root: Node, shared: Node) -> None:
        self.note_texts: list[str] = []
        self._styles = {
            (attribute(style, "family") or name_of(style), attribute(style, "name")): style
            for holder in (find(shared, "styles"), find(root, "automatic-styles"))
            for style in children(holder, "style", "list-style")
        }
        self._outline = find(shared, "styles", "outline-style")
        self._controls = {
            attribute(control, "id"): control for form in descendants(root, "form") for control in form
        }
        self._counters: defaultdict[Node | None, ListCounter] = defaultdict(ListCounter)
        self._list_ids: dict[str | None, ListCounter] = {}
        self._page_names: dict[str | None, None] = {}
        self._lineage = cache(self._read_lineage)
        self._styled = cache(self._apply_style)

    def _read_lineage(self, family: str, name: str | None) -> list[Node]:
        """A style, and then those that it is based on."""
        found: list[Node] = []
        while (style := self._styles.get((family, name))) is not None and style not in found:
            found.append(style)
            name = attribute(style, "parent-style-name")
        return found

    def _inherited(self, family: str, node: Node, setting: str, *path: str) -> str | None:
        styles = self._lineage(family, attribute(node, "style-name"))
        return next((each for style in styles if (each := attribute(find(style, *path), setting))), None)

    def _apply_style(self, look: Look, family: str, name: str | None) -> Look:
        for style in reversed(self._lineage(family, name)):
            settings = find(style, "text-properties")
            if shown := attribute(settings, "display"):
                look = look._replace(hidden=shown == "none")
            if line := attribute(settings, "text-line-through-style"):
                look = look._replace(struck=line != "none")
            if weight := attribute(settings, "font-weight"):
                look = look._replace(bold=weight == "bold" or whole_number(weight, 0) > 500)
            if position := attribute(settings, "text-position"):
                look = look._replace(shift=_shift(position))
            look = look._replace(font=attribute(settings, "font-name") or look.font)
        return look

    def page_styles(self, shared: Node) -> list[Node]:
        """Those in use: a file keeps others too."""
        known = {attribute(page, "name"): page for page in descendants(shared, "master-page")}
        names = [name for name in self._page_names if name]
        if not names or not next(iter(self._page_names)):
            names.insert(0, "Standard" if "Standard" in known else next(iter(known), None) or "")
        names += [attribute(known.get(name), "next-style-name") or name for name in names]
        return [known[name] for name in dict.fromkeys(names) if name in known]

    def margin_texts(self, pages: list[Node], kind: str, writer: Writer) -> Iterator[str]:
        for page in pages:
            for name in (f"{kind}-first", kind, f"{kind}-left"):
                if (margin := find(page, name)) is not None and attribute(margin, "display") != "false":
                    yield self._text_apart(margin, writer)

    def _text_apart(self, parent: Node, writer: Writer, marker: str = "") -> str:
        inner = writer.inner()
        inner.mark_item(marker)
        self.write(parent, inner, PLAIN)
        return inner.text()

    def write(self, parent: Node, writer: Writer, look: Look) -> None:
        def write_text(text: str | None) -> None:
            text = _SPACES.sub(" ", text or "")
            writer.write(text.lstrip(" ") if writer.ends_in_space else text, look)

        write_text(parent.text)
        for node in parent:
            self._write_node(node, writer, look)
            write_text(node.tail)

    def _write_node(self, node: Node, writer: Writer, look: Look) -> None:
        match name := name_of(node):
            case "p" | "h":
                self._paragraph(node, writer, look)
            case "span" | "a":
                self.write(node, writer, self._styled(look, "text", attribute(node, "style-name")))
            case "s":
                writer.write(" " * min(whole_number(attribute(node, "c"), 1), _MOST_REPEATS), look)
            case "tab" | "line-break":
                writer.write("\t" if name == "tab" else "\n", look)
            case "list":
                self._list(node, writer, look)
            case "table":
                self._page_names.setdefault(self._inherited("table", node, "master-page-name"))
                writer.add_table(list(self._rows(node, writer, look, is_heading=False)))
            case "note" if look.is_read:
                mark = text_of(find(node, "note-citation"))
                writer.refer_to_note(mark)
                self.note_texts += [self._text_apart(each, writer, f"[{mark}]") for each in node[1:]]
            case "frame":  # what follows its first child is a preview of that
                for child in node[:1]:
                    self._write_node(child, writer, look)
            case "tracked-changes":  # deleted text is kept here, outside the body
                for deletion in descendants(node, "deletion"):
                    writer.write(
                        "".join(map(text_of, children(deletion, "p", "h", "list"))), Look(struck=True)
                    )
            case "control":
                self._control(self._controls.get(attribute(node, "control")), writer, look)
            case "fieldmark":
                self._form_field(node, writer, look)
            case "content-control" if attribute(node, "showing-place-holder") == "true":
                writer.omit(Omission.EMPTY_FIELD, look)
            case _ if attribute(node, "display") == "none" or attribute(node, "is-hidden") == "true":
                writer.write(text_of(node), Look(hidden=True))
            case _ if name in _OMITTED:
                writer.omit(_OMITTED[name], look)
            case _ if name in _NOT_SHOWN or name.endswith(("-source", "-decls")) or node.prefix == "svg":
                pass
            case _ if node.prefix == "draw" and look.is_read:  # a text box or a shape
                writer.add_floating(self._text_apart(node, writer))
            case _:
                self.write(node, writer, look)

    def _paragraph(self, paragraph: Node, writer: Writer, look: Look) -> None:
        self._page_names.setdefault(self._inherited("paragraph", paragraph, "master-page-name"))
        look = self._styled(look, "paragraph", attribute(paragraph, "style-name"))
        if any(attribute(each, "is-hidden") == "true" for each in descendants(paragraph, "hidden-paragraph")):
            look = look._replace(hidden=True)
        parent = paragraph.getparent()
        in_list = parent is not None and name_of(parent) in ("list-item", "list-header")
        if name_of(paragraph) == "h" and not in_list and attribute(paragraph, "is-list-header") != "true":
            depth = whole_number(attribute(paragraph, "outline-level"), 1) - 1
            marker = _marker(self._outline, depth, self._counters[self._outline], paragraph)
            writer.mark_item(marker if look.is_read else "")
        self.write(paragraph, writer, look)
        writer.end_item()

    def _list(self, node: Node, writer: Writer, look: Look) -> None:
        name = attribute(node, "style-name")
        for paragraph in [] if name else list(descendants(node, "p", "h"))[:1]:
            name = self._inherited("paragraph", paragraph, "list-style-name")
        style = self._styles.get(("list-style", name), self._outline if name == "Outline" else None)
        if attribute(node, "continue-numbering") != "true":
            self._counters[style] = self._list_ids.get(attribute(node, "continue-list") or "", ListCounter())
        self._list_ids[attribute(node, "id")] = self._counters[style]
        self._items(node, writer, look, style, self._counters[style], 0)

    def _items(
        self, node: Node, writer: Writer, look: Look, style: Node | None, counter: ListCounter, depth: int
    ) -> None:
        for item in node:
            first = next(children(item, "p", "h", "list"), None)
            for child in item:
                if name_of(child) == "list":
                    self._items(child, writer, look, style, counter, depth + 1)
                    continue
                if child is first and name_of(item) == "list-item":
                    marker = _marker(style, depth, counter, item)
                    is_read = self._styled(look, "paragraph", attribute(child, "style-name")).is_read
                    writer.mark_item(marker if is_read else "")
                self._write_node(child, writer, look)

    def _rows(self, parent: Node, writer: Writer, look: Look, is_heading: bool) -> Iterator[list[TableCell]]:
        for node in parent:
            if name_of(node) != "table-row":
                yield from self._rows(node, writer, look, is_heading or name_of(node) == "table-header-rows")
                continue
            cells = []
            for cell in children(node, "table-cell"):
                inner = writer.inner()
                self.write(cell, inner, look)
                width, height, repeats = (
                    whole_number(attribute(cell, f"number-{count}"), 1)
                    for count in ("columns-spanned", "rows-spanned", "columns-repeated")
                )
                fill = self._inherited("table-cell", cell, "background-color", "table-cell-properties")
                shaded = (fill or "transparent").lower() not in ("transparent", "#ffffff")
                cells += [inner.cell(width, height, is_heading, shaded)] * min(repeats, _MOST_REPEATS)
            yield from [cells] * min(whole_number(attribute(node, "number-rows-repeated"), 1), _MOST_REPEATS)

    @staticmethod
    def _control(control: Node | None, writer: Writer, look: Look) -> None:
        if control is None or name_of(control) in ("password", "hidden"):
            return
        texts = [attribute(control, "label") or attribute(control, "current-value") or ""]
        if name_of(control) in ("checkbox", "radio"):
            state = attribute(control, "current-state") or attribute(control, "current-selected")
            texts.insert(0, tick_box(state in ("checked", "true")))
        options = children(control, "option")
        texts += [attribute(each, "label") or "" for each in options if attribute(each, "current-selected")]
        writer.space()
        writer.write(" ".join(filter(None, texts)) + " ", look)

    @staticmethod
    def _form_field(field: Node, writer: Writer, look: Look) -> None:
        """A tick box that came from Word."""
        if (attribute(field, "type") or "").endswith("CHECKBOX"):
            settings = {attribute(each, "name"): attribute(each, "value") for each in field}
            writer.write(tick_box(settings.get("Checkbox_Checked") == "true"), look)


def _shift(position: str) -> Shift:
    height = position.split()[0].rstrip("%")
    if height == "sub" or height.startswith("-"):
        return "lowered"
    return "raised" if height.strip("0.") else ""


def _marker(style: Node | None, depth: int, counter: ListCounter, item: Node) -> str:
    levels = {whole_number(attribute(each, "level"), 1) - 1: each for each in children(style)}
    starts = {at: whole_number(attribute(level, "start-value"), 1) for at, level in levels.items()}
    level = levels.get(depth)
    if given := attribute(item, "start-value"):
        counter.restart(depth)
    counter.advance(depth, whole_number(given, starts.get(depth, 1)))
    if level is None or attribute(level, "num-format") is None:
        font = attribute(find(level, "text-properties"), "font-name")
        return bullet(attribute(level, "bullet-char") or "•", font or "")

    def shown(at: int) -> str:
        number = counter.numbers.setdefault(at, starts.get(at, 1))
        style = attribute(levels.get(at), "num-format") or ""
        is_legal = attribute(level, "is-legal") == "true" and style.isalpha()
        return numeral(number, "1" if is_legal else style.partition(",")[0])

    if pattern := attribute(level, "num-list-format"):
        return re.sub(r"%(\d+)%", lambda place: shown(int(place[1]) - 1), pattern).strip()
    first = max(0, depth + 1 - whole_number(attribute(level, "display-levels"), 1))
    number = ".".join(filter(None, map(shown, range(first, depth + 1))))
    return f"{attribute(level, 'num-prefix') or ''}{number}{attribute(level, 'num-suffix') or ''}".strip()
