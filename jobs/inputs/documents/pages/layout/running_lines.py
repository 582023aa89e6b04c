"""Running headers and footers are given once, so that they split no sentence and no table."""

import re
from collections.abc import Sequence

from spanmill.jobs.inputs.documents.pages.layout.lines import Line, PageLines, step

_MARGIN = 0.13  # of a page's height, at its top and bottom
_CLEARANCE = 1.7  # ems from a header's or footer's baseline to the body's
_PAGE_NUMBER = re.compile(
    r"(?i)\b(?:page|p\.|pg\.?|seite|página|pagina|sida|side|strona)\s*:?\s*(\d{1,4})\b"
    r"|(?:^|(?<=\t)|(?<=[|–—-] ))[-–—(\[]?(\d{1,4})(?=(?: ?(?:/|of) ?\d{1,4})? ?[-–—)\]]?(?:$|\t| \|))"
)
_AMOUNT = re.compile(r"[$€£¥₹] ?\d|\d[.,]\d\d(?![\d.,])")
_FRONT_PAGES = 50  # by which printed page numbers may differ from the file's

_Key = tuple[str, tuple[int, ...]]


def without_running_lines(pages: Sequence[PageLines]) -> list[list[Line]]:
    """A header stays where it first stands, and a footer where it last does. Nothing is moved.

    Lines are the same only if they differ in nothing but the page's number.
    """
    heads = [_margin(page.body, page.top, page, number) for number, page in enumerate(pages)]
    feet = [_margin(page.body[::-1], page.bottom, page, number) for number, page in enumerate(pages)]
    bodies = []
    for number, page in enumerate(pages):
        # Left and right pages may take turns.
        start = _repeated(page.body, heads[number], heads[max(0, number - 2) : number])
        end = _repeated(page.body[::-1], feet[number], feet[number + 1 : number + 3])
        bodies.append(page.body[start : len(page.body) - end])
    return bodies


def _margin(inward: Sequence[Line], edge: float, page: PageLines, number: int) -> list[_Key]:
    keys = []
    for line in inward:
        if abs(line[0].baseline - edge) > _MARGIN * (page.bottom - page.top):
            break
        text = "\t".join(cell.text for cell in line)
        if _AMOUNT.search(text):  # two pages may well have the same total
            break
        keys.append(_key(text, number))
    return keys


def _key(text: str, page: int) -> _Key:
    """The text without page numbers, and by how much each differs from the page's place in the file."""
    offsets = []

    def masked(found: re.Match[str]) -> str:
        offset = int(found[1] or found[2]) - page
        if abs(offset) > _FRONT_PAGES and not found[1]:
            return found[0]
        offsets.append(offset)
        return "#"

    return _PAGE_NUMBER.sub(masked, text), tuple(offsets)


def _repeated(inward: Sequence[Line], keys: Sequence[_Key], others: Sequence[Sequence[_Key]]) -> int:
    """How many lines from the edge stand on one of the other pages too, and are set off from the body."""
    count = 0
    for at, key in enumerate(keys):
        if not any(key in other for other in others):
            break
        if key[1] or at + 1 == len(inward) or abs(step(inward[at], inward[at + 1])) > _CLEARANCE:
            count = at + 1
    return count
