"""A Word document as it would print with its tracked changes accepted."""

import io
from collections.abc import Callable, Iterator

from pptx.opc.package import OpcPackage, Part  # it opens any Office file, even one with broken links

from spanmill.jobs.inputs.documents.document import DocumentText
from spanmill.jobs.inputs.documents.flowing.drawings import (
    graphic_text,
    linked_part,
    omit_picture,
    part_of_type,
    part_xml,
)
from spanmill.jobs.inputs.documents.flowing.markup import (
    Node,
    attribute,
    children,
    descendants,
    find,
    name_of,
    text_of,
)
from spanmill.jobs.inputs.documents.flowing.numbering import numeral, whole_number
from spanmill.jobs.inputs.documents.flowing.word_styles import NUMERALS, Numbering, Styles, is_on, is_shaded
from spanmill.jobs.inputs.documents.flowing.writer import PLAIN, Look, Writer, tick_box, with_margins
from spanmill.jobs.inputs.documents.omissions import Omission
from spanmill.jobs.inputs.documents.table_text import Merge, TableCell
from spanmill.jobs.inputs.limits import UnreadableError

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def write_word(content: bytes, whole: Writer, read_inserted: Callable[[bytes], DocumentText]) -> None:
    """`read_inserted` reads a file that the document includes whole, as an altChunk."""
    main = OpcPackage.open(io.BytesIO(content)).main_document_part
    body = find(part_xml(main), "body")
    if body is None:
        raise UnreadableError("the file is not a Word document: give it the extension of its format")
    document, writer = _Document(main, read_inserted), whole.inner()
    story = _Story(document, main)
    story.write(body, writer, PLAIN)
    if story.in_field_code:  # the field was never closed
        writer.omit(Omission.HIDDEN)
    headers, footers = (list(document.margin_texts(body, kind, writer)) for kind in ("header", "footer"))
    whole.add_block(with_margins(headers, writer, document.note_texts, footers))


class _Document:
    """What all the parts of a document share."""

    def __init__(self, main: Part, read_inserted: Callable[[bytes], DocumentText]) -> None:
        self.read_inserted = read_inserted
        self.styles = Styles(part_xml(part_of_type(main, "styles")))
        self.numbering = Numbering(part_xml(part_of_type(main, "numbering")), self.styles)
        self.note_texts: list[str] = []
        self._main, self._settings = main, part_xml(part_of_type(main, "settings"))
        self._note_counts = {"footnote": 0, "endnote": 0}
        self._notes = {
            (kind, attribute(note, "id")): (part, note)
            for kind in self._note_counts
            if (part := part_of_type(main, f"{kind}s"))
            for note in children(part_xml(part), kind)
        }

    def write_note(self, reference: Node, writer: Writer) -> None:
        kind = name_of(reference).removesuffix("Reference")
        mark = ""
        if attribute(reference, "customMarkFollows") not in ("1", "true"):
            self._note_counts[kind] += 1
            named = attribute(find(self._settings, f"{kind}Pr", "numFmt"))
            style = NUMERALS.get(named or ("lowerRoman" if kind == "endnote" else ""), "1")
            mark = numeral(self._note_counts[kind], style)
            writer.refer_to_note(mark)
        if found := self._notes.pop((kind, attribute(reference, "id")), None):
            (part, note), inner = found, writer.inner()
            inner.mark_item(mark and f"[{mark}]")
            _Story(self, part).write(note, inner, PLAIN)
            self.note_texts.append(inner.text())

    def margin_texts(self, body: Node, kind: str, writer: Writer) -> Iterator[str]:
        """A file keeps the headers of first and even pages even where they are switched off."""
        links: dict[str | None, str | None] = {}  # a section inherits those that it does not name
        used = []
        for section in descendants(body, "sectPr"):
            links |= {
                attribute(each, "type"): attribute(each, "id")
                for each in children(section, f"{kind}Reference")
            }
            shown = {
                "first": is_on(find(section, "titlePg")),
                "default": True,
                "even": is_on(find(self._settings, "evenAndOddHeaders")),
            }
            used += [links.get(pages) for pages in shown if shown[pages]]
        for link in dict.fromkeys(used):
            if (part := linked_part(self._main, link)) and (root := part_xml(part)) is not None:
                inner = writer.inner()
                _Story(self, part).write(root, inner, PLAIN)
                yield inner.text()


class _Story:
    """Writes one run of text: the body, a header or a footnote."""

    def __init__(self, document: _Document, part: Part) -> None:
        self._document, self._styles, self._part = document, document.styles, part
        # For each open field, whether its code has ended. Only a field's result is shown.
        self._fields: list[bool] = []

    @property
    def in_field_code(self) -> bool:
        return not all(self._fields)

    def write(self, parent: Node, writer: Writer, look: Look) -> None:
        if name_of(parent) == "sdt":
            _settle_control(parent, writer)
        for node in parent:
            match name := name_of(node):
                case "p":
                    self._paragraph(node, writer, look)
                case "r":
                    self._run(node, writer, self._styles.run_look(look, find(node, "rPr")))
                case "tbl":
                    writer.add_table(self._rows(node, writer, look))
                case "del" | "moveFrom":
                    self.write(node, Writer(), look)  # for the fields that it opens or closes
                    writer.write(text_of(node), Look(struck=True))
                case "altChunk":
                    self._inserted_file(node, writer)
                case "oMath" if any(name_of(each) not in ("r", "ctrlPr") for each in node):
                    writer.omit(Omission.EQUATION, look)
                case "subDoc" | "contentPart":
                    writer.omit(Omission.OBJECT, look)
                case _ if not name.endswith("Pr"):  # a link, a simple field, an insertion or another wrapper
                    self.write(node, writer, look)

    def _paragraph(self, paragraph: Node, writer: Writer, look: Look) -> None:
        settings = find(paragraph, "pPr")
        look = self._styles.applied(look, attribute(find(settings, "pStyle")))
        mark = find(settings, "rPr")
        mark_look = self._styles.run_look(look, mark)
        # With its mark deleted or hidden, a paragraph takes no number and runs on into the next.
        is_gone = mark_look.hidden or next(children(mark, "del", "moveFrom"), None) is not None
        runs_in = find(mark, "specVanish") is not None  # a heading that shares its line with the text
        if runs_in or not is_gone:
            marker = self._document.numbering.marker(settings)
            writer.mark_item("" if mark_look.struck else marker)
        self.write(paragraph, writer, look)
        if is_gone:
            writer.space()
        elif attribute(find(settings, "framePr"), "dropCap") not in ("drop", "margin"):
            writer.end_item()

    def _run(self, run: Node, writer: Writer, look: Look) -> None:
        for node in run:
            name = name_of(node)
            if name == "fldChar":
                self._field_mark(node, writer, look)
            elif self.in_field_code:
                continue
            elif name == "t":
                writer.write((node.text or "").replace("\n", " "), look)
            elif name in _CHARACTERS:
                writer.write(_CHARACTERS[name], look)
            elif name == "sym":
                symbol = chr(int(attribute(node, "char") or "FFFD", 16))
                writer.write(symbol, look._replace(font=attribute(node, "font") or look.font))
            elif name == "ruby":
                for base in children(node, "rubyBase"):
                    self.write(base, writer, look)
            elif name == "commentReference":
                writer.omit(Omission.COMMENT)
            elif name in ("footnoteReference", "endnoteReference") and look.is_read:
                self._document.write_note(node, writer)
            elif name in ("drawing", "pict") and look.is_read:
                self._drawing(node, writer)
            elif name == "object":
                writer.omit(Omission.OBJECT, look)

    def _field_mark(self, mark: Node, writer: Writer, look: Look) -> None:
        kind = attribute(mark, "fldCharType")
        if kind == "begin":
            # A form's tick boxes and drop-down lists keep their state here, and have no result.
            if (box := find(mark, "ffData", "checkBox")) is not None:
                state = find(box, "checked")
                writer.write(tick_box(is_on(find(box, "default") if state is None else state)), look)
            elif (choices := find(mark, "ffData", "ddList")) is not None:
                chosen = whole_number(next((attribute(each) for each in children(choices, "result")), ""), 0)
                for entry in list(children(choices, "listEntry"))[chosen : chosen + 1]:
                    writer.write(attribute(entry) or "", look)
            self._fields.append(False)
        elif kind == "separate":
            self._fields[-1:] = [True]
        else:
            del self._fields[-1:]

    def _drawing(self, parent: Node, writer: Writer) -> None:
        for node in parent:
            match name_of(node):
                case "txbxContent":
                    inner = writer.inner()
                    _Story(self._document, self._part).write(node, inner, PLAIN)
                    writer.add_floating(inner.text())
                case "textpath":  # WordArt, such as a watermark
                    writer.add_floating(attribute(node, "string") or "")
                case "pic":
                    omit_picture(node, writer)
                case "imagedata" if len(node.attrib) > 1 or attribute(node, "id"):
                    writer.omit(Omission.PICTURE)
                case "chart" | "relIds":
                    writer.add_floating(graphic_text(node, self._part, writer))
                case _ if attribute(find(node, "docPr"), "hidden") in ("1", "true"):
                    writer.write(text_of(next(descendants(node, "txbxContent"), None)), Look(hidden=True))
                case _:
                    self._drawing(node, writer)

    def _inserted_file(self, chunk: Node, writer: Writer) -> None:
        part = linked_part(self._part, attribute(chunk, "id"))
        found = self._document.read_inserted(part.blob) if part else DocumentText()
        writer.add_block(found.text or "")
        if found.note or not found.text:
            writer.omit(Omission.INSERTED_FILE)

    def _rows(self, table: Node, writer: Writer, look: Look) -> list[list[TableCell]]:
        rows: list[list[TableCell]] = []
        styled_heading = self._styles.first_row_stands_out(find(table, "tblPr"))
        for row in _unwrapped(table, "tr", writer):
            settings = find(row, "trPr")
            if find(settings, "del") is not None:
                writer.write(text_of(row), Look(struck=True))
                continue
            indent = whole_number(attribute(find(settings, "gridBefore")), 0)
            cells = [TableCell("", indent)] if indent else []
            for node in _unwrapped(row, "tc", writer):
                cell_settings, inner = find(node, "tcPr"), writer.inner()
                self.write(node, inner, look)
                width = whole_number(attribute(find(cell_settings, "gridSpan")), 1)
                shaded = is_shaded(cell_settings) or (styled_heading and not rows)
                cell = inner.cell(width, 1, is_on(find(settings, "tblHeader")), shaded)
                cells.append(cell._replace(merged_with=_merge(cell_settings)))
            rows.append(cells)
        return rows


def _merge(cell_properties: Node | None) -> Merge:
    for merge in children(cell_properties, "vMerge", "hMerge"):
        if attribute(merge) != "restart":
            return "above" if name_of(merge) == "vMerge" else "left"
    return ""


def _settle_control(control: Node, writer: Writer) -> None:
    """Make a content control's text say what it holds. A tick box may be drawn by any glyph of any font."""
    settings, glyphs = find(control, "sdtPr"), list(descendants(find(control, "sdtContent"), "t", "sym"))
    if (box := find(settings, "checkbox")) is not None:
        for glyph in glyphs[:1]:
            glyph.tag, glyph.text = "t", tick_box(is_on(find(box, "checked")))
    elif is_on(find(settings, "showingPlcHdr")):
        writer.omit(Omission.EMPTY_FIELD)
        for prompt in glyphs:
            prompt.text = ""


def _unwrapped(parent: Node, name: str, writer: Writer) -> Iterator[Node]:
    """Rows or cells, which content controls may wrap."""
    if name_of(parent) == "sdt":
        _settle_control(parent, writer)
    for node in parent:
        if name_of(node) == name:
            yield node
        elif not name_of(node).endswith("Pr"):
            yield from _unwrapped(node, name, writer)
