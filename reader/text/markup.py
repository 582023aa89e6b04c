"""HTML tags and entities in a text. Angle brackets that are not markup, as in `<5 mg` or `<name>`, stay."""

import html
import re
from collections.abc import Iterator

from spanmill.reader.text.offsets import Edit

# Tags that stand inside a word or a line. Any other separates words.
INLINE_TAGS = frozenset(
    [
        "a",
        "abbr",
        "b",
        "bdi",
        "bdo",
        "big",
        "cite",
        "code",
        "data",
        "del",
        "dfn",
        "em",
        "font",
        "i",
        "ins",
        "kbd",
        "mark",
        "nobr",
        "q",
        "s",
        "samp",
        "small",
        "span",
        "strike",
        "strong",
        "sub",
        "sup",
        "time",
        "tt",
        "u",
        "var",
        "wbr",
    ]
)
# These count even alone: they need no closing tag, or a text cut from a page has often lost it.
_PLAINLY_TAGS = frozenset(
    [
        "blockquote",
        "body",
        "br",
        "dd",
        "div",
        "dl",
        "dt",
        "em",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "hr",
        "html",
        "img",
        "li",
        "ol",
        "p",
        "span",
        "strong",
        "tbody",
        "td",
        "th",
        "thead",
        "tr",
        "ul",
        "wbr",
    ]
)
_HIDDEN_CONTENT = ("script", "style")

_NAME = r"[A-Za-z][\w:-]{0,60}"
_ATTRIBUTE = r"""\s+[\w:.@-]+(?:\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))?"""
_MARKUP = re.compile(
    rf"<(?P<closing>/?)(?P<name>{_NAME})(?P<attributes>(?:{_ATTRIBUTE})*+)\s*(?P<alone>/?)>"
    r"|(?P<comment><!--)|(?i:<!doctype\s|<\?xml\b)[^<>]*>"
    r"|&(?:amp;)*(?P<entity>[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
)
_MAY_OPEN = re.compile("[<&]")  # many times quicker to look for
_CLOSING = re.compile(rf"</({_NAME})\s*>")


def markup_edits(text: str) -> Iterator[Edit]:
    last_closing = {found[1].lower(): found.start() for found in _CLOSING.finditer(text)}
    last_comment_end, opened, place = text.rfind("-->"), set(), 0
    while opening := _MAY_OPEN.search(text, place):
        if not (found := _MARKUP.match(text, opening.start())):
            place = opening.end()
            continue
        start, place = found.span()
        name = (found["name"] or "").lower()
        if found["entity"]:
            if (character := html.unescape(f"&{found['entity']};"))[-1:] != ";" or len(character) == 1:
                yield start, place, character
        elif found["comment"]:
            if place <= last_comment_end:
                place = text.index("-->", place) + len("-->")
                yield start, place, ""
        elif not name:
            yield start, place, ""
        elif found["closing"]:
            if name != "s" or name in opened:  # alone, `</s>` is a language model's token
                yield start, place, _gap(name)
        elif _is_tag(found, name, closed=last_closing.get(name, -1) >= place):
            opened.add(name)
            if name in _HIDDEN_CONTENT and (end := _closing(name, text, place, last_closing)):
                place = end
            yield start, place, _gap(name)


def _is_tag(found: re.Match[str], name: str, closed: bool) -> bool:
    """In `if a<b and c>d`, `and` and `c` would be attributes with no value."""
    if found["attributes"]:
        return "=" in found["attributes"] or (closed and len(name) > 1)
    return closed or name in _PLAINLY_TAGS or bool(found["alone"])


def _closing(name: str, text: str, start: int, last_closing: dict[str, int]) -> int | None:
    if last_closing.get(name, -1) < start:
        return None
    return next(found.end() for found in _CLOSING.finditer(text, start) if found[1].lower() == name)


def _gap(name: str) -> str:
    return "" if name in INLINE_TAGS else " "
