"""The bulleted or numbered list that a span is in, or leads into."""

import re
from collections.abc import Iterator

from spanmill.reader.values.excerpt import Excerpt, Span
from spanmill.reader.values.names import name_at, without_full_stop
from spanmill.reader.values.sentences import MARKER

_SHORT_WORDS = 12  # longer numbered paragraphs are clauses of the document, unless a colon leads into them
_DESCRIPTION = re.compile(r"\s*\(\W*[\"“]|,? (?:an?|with|having|whose|of) ")
_COLON_LINE = re.compile(r":(?=[^\S\n]*\n)")
_LINE = re.compile(r"(\s+)(\S[^\n]*)")
_NEW_LINE = re.compile(r"\n([^\S\n]*)(\S?)")
_LAST_WORD = re.compile(r"(?<=[;,])\s+(?:and|or)\s*\Z|\Z")


def bullets_around(excerpt: Excerpt) -> list[Span]:
    """Their texts, or none."""
    text, mention = excerpt.text, excerpt.span
    for start, block in [*_blocks(excerpt), *_plain_lines(excerpt)]:
        if len(block) < 2:
            continue
        before = text[:start].rstrip()
        led_in = before.endswith(":")
        is_short = all(len(text[slice(*item)].split()) <= _SHORT_WORDS for item in block)
        whole = Span(before.rfind("\n") + 1 if led_in else start, block[-1].end)
        if (led_in or is_short) and mention.overlaps(whole):
            # Where each bullet is a name with its description, the names are the items.
            names = [
                name
                for item in block
                if (name := name_at(text, *item)) and _DESCRIPTION.match(text, name.end)
            ]
            return names if len(names) == len(block) else block
    return []


def _blocks(excerpt: Excerpt) -> list[tuple[int, list[Span]]]:
    """Where each run of like bullets starts, and their texts. Inner lists come before outer ones."""
    text, markers = excerpt.text, list(MARKER.finditer(excerpt.text))
    blocks: list[tuple[int, list[Span]]] = []
    open_blocks: dict[tuple[int, str], list[Span]] = {}  # by indent and style
    for marker, following in zip(markers, [*markers[1:], None], strict=False):
        indent, limit = len(marker["indent"]), following.start() if following else len(text)
        open_blocks = {key: items for key, items in open_blocks.items() if key[0] <= indent}
        key = indent, re.sub(r"[A-Z]+", "A", re.sub(r"[a-z]+", "a", re.sub(r"\d+", "1", marker["marker"])))
        if key not in open_blocks:
            blocks.insert(0, (marker.start(), open_blocks.setdefault(key, [])))
        end = _item_end(text, marker, limit)
        last_word = _LAST_WORD.search(text, marker.end(), end)
        item = excerpt.trimmed(marker.end(), last_word.start() if last_word else end, ";,")
        open_blocks[key].append(without_full_stop(text, item))
        if text[end:limit].strip():  # prose ends every list
            open_blocks = {}
    return blocks


def _plain_lines(excerpt: Excerpt) -> Iterator[tuple[int, list[Span]]]:
    """Short lines under a colon, evenly spaced. Text taken from Word or a web page has lost its bullets."""
    for lead_in in _COLON_LINE.finditer(excerpt.text):
        items: list[Span] = []
        spacing = None
        for line in _LINE.finditer(excerpt.text, lead_in.end()):
            is_even = not items or spacing in (None, line[1].count("\n"))
            if not is_even or len(line[2].split()) > _SHORT_WORDS or line[2].rstrip().endswith((".", ":")):
                break
            spacing = line[1].count("\n") if items else None
            items.append(excerpt.trimmed(*line.span(2), ";,"))
        yield lead_in.end(), items


def _item_end(text: str, marker: re.Match[str], limit: int) -> int:
    """An item goes on over lines that are indented further, or that start in the middle of a sentence."""
    for line in _NEW_LINE.finditer(text, marker.end(), limit):
        if not line[2] or (len(line[1]) <= len(marker["indent"]) and not line[2].islower()):
            return line.start()
    return limit
