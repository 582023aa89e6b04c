"""The bulleted or numbered list that a span is in, or leads into."""

import re
from collections.abc import Iterator

import numpy as np
import regex

from spanmill.reader.values.excerpt import Span, trimmed
from spanmill.reader.values.names import name_at, without_full_stop
from spanmill.reader.values.prose import Series
from spanmill.reader.values.sentences import MARKER, may_end_a_sentence

_SHORT_WORDS = 12  # longer numbered paragraphs are clauses of the document, unless a colon leads into them
_DESCRIPTION = re.compile(r"\s*\(\W*[\"“]|,? (?:an?|with|having|whose|of) ")
_LEAD_IN = regex.compile(r"(?r)[^\n]*:\s*")  # matched backwards from the list's start
_COLON_LINE = re.compile(r":(?=[^\S\n]*\n)")
_LINE = re.compile(r"(\s+)(\S[^\n]*)")
_NEW_LINE = re.compile(r"\n([^\S\n]*)(\S?)")
_LAST_WORD = re.compile(r"(?<=[;,])\s+(?:and|or)\s*\Z|\Z")


class Bullets:
    """All the lists of a text."""

    def __init__(self, text: str) -> None:
        self._lists: list[Series] = []
        self._list_at = np.full(len(text), -1, np.int32)  # [character]: the innermost list that it is in
        for start, block in [*_plain_lines(text), *_blocks(text)]:
            if len(block) < 2:
                continue
            lead_in = _LEAD_IN.match(text, 0, start)
            if lead_in or all(len(text[slice(*item)].split()) <= _SHORT_WORDS for item in block):
                self._list_at[lead_in.start() if lead_in else start : block[-1].end] = len(self._lists)
                self._lists.append(Series(_names(text, block) or block, block[0].joined(block[-1])))

    def around(self, span: Span) -> Series | None:
        at = self._list_at[slice(*span)].max(initial=-1)
        return self._lists[at] if at >= 0 else None


def _names(text: str, block: list[Span]) -> list[Span] | None:
    """Where each bullet is a name with its description, the names are the items."""
    names = [name for item in block if (name := name_at(text, *item)) and _DESCRIPTION.match(text, name.end)]
    return names if len(names) == len(block) else None


def _markers(text: str) -> Iterator[re.Match[str]]:
    numbers = set()
    for marker in MARKER.finditer(text):
        if not may_end_a_sentence(marker) or int(marker["number"]) - 1 in numbers:
            numbers.add(int(marker["number"] or 0))
            yield marker


def _blocks(text: str) -> list[tuple[int, list[Span]]]:
    """Where each run of like bullets starts, and their texts. Outer lists come before inner ones."""
    markers = list(_markers(text))
    blocks: list[tuple[int, list[Span]]] = []
    open_blocks: dict[tuple[int, str], list[Span]] = {}  # by indent and style
    for marker, following in zip(markers, [*markers[1:], None], strict=False):
        indent, limit = len(marker["indent"]), following.start() if following else len(text)
        open_blocks = {key: items for key, items in open_blocks.items() if key[0] <= indent}
        key = indent, re.sub(r"[A-Z]+", "A", re.sub(r"[a-z]+", "a", re.sub(r"\d+", "1", marker["marker"])))
        if key not in open_blocks:
            blocks.append((marker.start(), open_blocks.setdefault(key, [])))
        end = _item_end(text, marker, limit)
        last_word = _LAST_WORD.search(text, marker.end(), end)
        item = trimmed(text, marker.end(), last_word.start() if last_word else end, ";,")
        open_blocks[key].append(without_full_stop(text, item))
        if text[end:limit].strip():  # prose ends every list
            open_blocks = {}
    return blocks


def _plain_lines(text: str) -> Iterator[tuple[int, list[Span]]]:
    """Short lines under a colon, evenly spaced. Text taken from Word or a web page has lost its bullets."""
    for lead_in in _COLON_LINE.finditer(text):
        items: list[Span] = []
        spacing = None
        for line in _LINE.finditer(text, lead_in.end()):
            is_even = not items or spacing in (None, line[1].count("\n"))
            if not is_even or len(line[2].split()) > _SHORT_WORDS or line[2].rstrip().endswith((".", ":")):
                break
            spacing = line[1].count("\n") if items else None
            items.append(trimmed(text, *line.span(2), ";,"))
        yield lead_in.end(), items


def _item_end(text: str, marker: re.Match[str], limit: int) -> int:
    """An item goes on over lines that are indented further, or that start in the middle of a sentence."""
    for line in _NEW_LINE.finditer(text, marker.end(), limit):
        if not line[2] or (len(line[1]) <= len(marker["indent"]) and not line[2].islower()):
            return line.start()
    return limit
