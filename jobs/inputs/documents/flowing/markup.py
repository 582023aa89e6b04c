"""The XML inside office files. Names are matched without their namespaces, which differ in strict OOXML."""

from collections.abc import Iterator

from lxml import etree

Node = etree._Element

_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)


def parse_xml(content: bytes) -> Node:
    return etree.fromstring(content, _PARSER)


def name_of(node: Node) -> str:
    return str(node.tag).rpartition("}")[2]


def find(node: Node | None, *path: str) -> Node | None:
    for name in path:
        node = next(children(node, name), None)
    return node


def children(node: Node | None, *names: str) -> Iterator[Node]:
    return iter(()) if node is None else node.iterchildren(*(f"{{*}}{name}" for name in names))


def descendants(node: Node | None, *names: str) -> Iterator[Node]:
    return iter(()) if node is None else node.iterdescendants(*(f"{{*}}{name}" for name in names))


def attribute(node: Node | None, name: str = "val") -> str | None:
    for key, value in () if node is None else node.items():
        if key.rpartition("}")[2] == name:
            return value
    return None


def text_of(node: Node | None) -> str:
    return "" if node is None else "".join(node.itertext())


def choose_alternatives(root: Node) -> None:
    """Office writes some things twice, the second time for older programs. This keeps the first."""
    for alternatives in list(descendants(root, "AlternateContent")):
        parent = alternatives.getparent()
        assert parent is not None
        for node in next((list(each) for each in alternatives if len(each)), []):
            alternatives.addprevious(node)
        parent.remove(alternatives)
