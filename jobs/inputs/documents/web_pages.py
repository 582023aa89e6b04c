"""The text of HTML as a browser would lay it out: a paragraph for each block."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from spanmill.jobs.inputs.documents.table_text import looks_headed, table_lines

_UNSEEN = ["script", "style", "noscript", "template", "svg"]
_BLOCKS = frozenset(
    [
        "address",
        "article",
        "aside",
        "blockquote",
        "caption",
        "dd",
        "details",
        "div",
        "dl",
        "dt",
        "fieldset",
        "figcaption",
        "figure",
        "footer",
        "form",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "header",
        "hr",
        "li",
        "main",
        "nav",
        "ol",
        "option",
        "p",
        "pre",
        "section",
        "summary",
        "table",
        "td",
        "th",
        "title",
        "tr",
        "ul",
    ]
)
_LONGEST_CELL = 1000  # characters; a table with longer ones lays out a page
_WIDEST_SPAN = 50
_BREAKS = re.compile(r" *\n[ \n]*")


def html_text(html: str | bytes) -> str:
    """Bytes are decoded as the page declares."""
    page = LexborHTMLParser(html, encoding=isinstance(html, bytes))
    page.strip_tags(_UNSEEN)
    return _text(page.root) if page.root else ""


def _text(root: LexborNode) -> str:
    pieces: list[str] = []
    waiting: list[LexborNode | str] = [root]  # not recursion, since unclosed tags nest thousands deep
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node.is_text_node:
            pieces.append(re.sub(r"\s+", " ", node.text_content or ""))
        elif node.tag == "br":
            pieces.append("\n")
        elif node.tag == "table" and (lines := _table(node)) is not None:
            pieces += ("\n\n", "\n".join(lines), "\n\n")
        else:
            edge = "\n\n" if node.tag in _BLOCKS else ""
            waiting += (edge, *reversed(list(node.iter(include_text=True))), edge)
    text = re.sub(" {2,}", " ", "".join(pieces))
    return _BREAKS.sub(lambda gap: "\n" * min(2, gap[0].count("\n")), text).strip()


def _table(table: LexborNode) -> list[str] | None:
    """None for a table that holds no data, but other tables or whole paragraphs."""
    if table.css_first("td table, th table") not in (None, table):
        return None
    cells = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in table.css("tr")]
    filled = [(row, texts) for row, texts in zip(cells, _grid(cells), strict=True) if any(texts)]
    titles = [_text(caption) for caption in table.css("caption")]
    while filled and len(filled[0][0]) == 1:  # a row across the whole table, above its headings
        titles.append(_text(filled.pop(0)[0][0]))
    rows = [texts for _, texts in filled]
    if any(len(text) > _LONGEST_CELL for row in rows for text in row):
        return None
    marked = len(rows) > 1 and _stands_out(filled[0][0]) and not _stands_out(filled[1][0])
    if rows and not marked and filled[0][0][0].tag == "th" != filled[0][0][-1].tag:  # headings down the side
        return [*titles, *table_lines(rows, has_headings=False)]
    return [*titles, *table_lines(rows, marked or looks_headed(rows))]


def _grid(rows: list[list[LexborNode]]) -> Iterator[list[str]]:
    """Each row's texts by column. A cell that spans rows is repeated in each of them."""
    carried: dict[int, tuple[str, int]] = {}  # by column: a text, and the last row that it reaches
    for number, row in enumerate(rows):
        texts = {column: text for column, (text, last) in carried.items() if last >= number}
        column = 0
        for cell in row:
            text = " ".join(_text(cell).split())
            for step in range(_span(cell, "colspan")):
                while column in texts:
                    column += 1
                texts[column] = text if cell.tag == "th" or not step else ""
                carried[column] = texts[column], number + _span(cell, "rowspan") - 1
        yield [texts.get(column, "") for column in range(max(texts, default=-1) + 1)]


def _span(cell: LexborNode, attribute: str) -> int:
    value = (cell.attributes.get(attribute) or "").strip()
    return min(max(1, int(value)), _WIDEST_SPAN) if value.isdecimal() else 1


def _stands_out(row: list[LexborNode]) -> bool:
    """Whether every cell with text is a heading cell, or is in bold."""

    def is_bold(cell: LexborNode) -> bool:
        return "".join(bold.text() for bold in cell.css("b, strong")).split() == cell.text().split()

    return all(cell.tag == "th" or is_bold(cell) for cell in row)
