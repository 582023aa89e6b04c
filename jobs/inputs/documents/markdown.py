"""Markdown, as it is written but for its tables."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from spanmill.jobs.inputs.documents.table_text import table_lines


def markdown_text(text: str) -> str:
    if "|" not in text:
        return text
    lines = text.split("\n")
    nodes = SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).walk()
    for table in reversed([node for node in nodes if node.type == "table"]):
        rows = [
            [
                "".join(part.content for part in cell.walk() if not part.children and part.token)
                for cell in row.children
            ]
            for row in table.walk()
            if row.type == "tr"
        ]
        lines[slice(*table.map or ())] = table_lines(rows, has_headings=any(rows[0]))
    return "\n".join(lines)
