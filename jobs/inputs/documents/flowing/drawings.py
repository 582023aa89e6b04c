"""DrawingML, in which Word and PowerPoint keep charts, diagrams, pictures and the text of slides."""

from pptx.opc.package import Part

from spanmill.jobs.inputs.documents.flowing.markup import (
    Node,
    attribute,
    choose_alternatives,
    descendants,
    find,
    name_of,
    parse_xml,
    text_of,
)
from spanmill.jobs.inputs.documents.flowing.numbering import whole_number
from spanmill.jobs.inputs.documents.flowing.writer import SMALLEST_PICTURE, Writer
from spanmill.jobs.inputs.documents.omissions import Omission

_UNITS_PER_POINT = 12_700


def part_xml(part: Part | None) -> Node | None:
    if part is None:
        return None
    root = parse_xml(part.blob)
    choose_alternatives(root)
    return root


def linked_part(part: Part, link: str | None) -> Part | None:
    relation = part.rels.get(link or "")
    return None if relation is None or relation.is_external else relation.target_part


def part_of_type(part: Part, kind: str) -> Part | None:
    links = (link for link, relation in part.rels.items() if relation.reltype.endswith(f"/{kind}"))
    return linked_part(part, next(links, None))


def omit_picture(picture: Node, writer: Writer) -> None:
    size = find(picture, "spPr", "xfrm", "ext")
    sides = (whole_number(attribute(size, side), 0) / _UNITS_PER_POINT for side in ("cx", "cy"))
    if not 0 < min(sides) < SMALLEST_PICTURE:
        writer.omit(Omission.PICTURE)


def graphic_text(graphic: Node, part: Part, writer: Writer) -> str:
    """The words of a SmartArt diagram, or a chart's title. Anything else is an embedded object."""
    holder = None
    if name_of(graphic) == "relIds":
        holder = part_xml(linked_part(part, attribute(graphic, "dm")))
    elif name_of(graphic) == "chart":
        holder = find(part_xml(linked_part(part, attribute(graphic, "id"))), "chart", "title")
        writer.omit(Omission.CHART)
    else:
        writer.omit(Omission.OBJECT)
    lines = (
        "".join(" " if name_of(run) == "br" else text_of(run) for run in descendants(paragraph, "t", "br"))
        for paragraph in descendants(holder, "p")
    )
    return "\n".join(filter(None, lines))
