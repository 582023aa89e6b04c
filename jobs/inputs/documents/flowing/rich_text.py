"""Rich Text Format, by striprtf's syntax and tables of names.

Its own reading keeps hidden and deleted text, and drops headers, footnotes and numbering. So the control
words are followed here.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from striprtf.striprtf import PATTERN, charset_map, destinations, specialchars

from spanmill.jobs.inputs.documents.flowing.numbering import bullet
from spanmill.jobs.inputs.documents.flowing.rich_text_tables import Story
from spanmill.jobs.inputs.documents.flowing.web_page import write_page
from spanmill.jobs.inputs.documents.flowing.writer import PLAIN, Look, Writer, tick_box, with_margins
from spanmill.jobs.inputs.documents.omissions import Omission

_TOKEN = re.compile(rf"([^\\{{}}\r\n]+)|{PATTERN.pattern}", PATTERN.flags)  # plain text comes in runs
_SYMBOL_FIELD = re.compile(r'SYMBOL (\d{1,3}) +\\f +"([^"]+)"')
_SYMBOL_CHARSET = 2
_UNSET = 25  # the result of a form field that shows its default
_CODE_PAGES = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
_CHARACTERS = specialchars | {"_": "-", "-": "", "page": "\n", "column": "\n"}
_LOOKS: dict[str, Callable[[Look, bool], Look]] = {
    "v": lambda look, on: look._replace(hidden=on),
    "b": lambda look, on: look._replace(bold=on),
    "sub": lambda look, on: look._replace(shift="lowered" if on else ""),
    "nosupersub": lambda look, on: look._replace(shift=""),
    **dict.fromkeys(("super", "up"), lambda look, on: look._replace(shift="raised" if on else "")),
    **dict.fromkeys(("strike", "striked", "deleted"), lambda look, on: look._replace(struck=on)),
}
_OMITTED = {
    "pict": Omission.PICTURE,
    "object": Omission.OBJECT,
    "annotation": Omission.COMMENT,
    "mmath": Omission.EQUATION,
}
_MARGINS = tuple(kind + pages for kind in ("header", "footer") for pages in ("f", "", "r", "l"))
_READ_APART = (*_MARGINS, "footnote", "shptxt", "dptxbxtext", "listtext", "pntext", "fldinst", "ffl")
_HOLDERS = ("shp", "shpgrp", "shpinst", "shppict", "sp", "sv", "do", "upr", "formfield", "nesttableprops")
_DESTINATIONS = destinations | {"nonshppict", *_READ_APART}

# A holder has no text of its own, but groups in it may have.
_Mode = Literal["text", "fonts", "holder", "skipped"]


@dataclass
class _Group:
    """What is in force between a pair of braces."""

    story: Story
    outer: "_Group | None" = None  # in which the story began
    name: str = ""  # of the destination that this very group opened
    mode: _Mode = "text"
    look: Look = PLAIN
    font: int = 0
    table_depth: int = 0
    fallback_length: int = 1  # of what follows a Unicode character, for programs that cannot show it
    is_optional: bool = False
    only_in_rtf: bool = False  # Outlook's rendering of the HTML that it wraps
    in_nested_row: bool = False

    @property
    def writer(self) -> Writer:
        return self.story.writer(self.table_depth)


@dataclass
class _FormField:
    settings: dict[str, int] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)

    def text(self) -> str:
        state = self.settings.get("ffres", _UNSET)
        state = self.settings.get("ffdefres", 0) if state == _UNSET else state
        if self.settings.get("fftype") == 1:
            return tick_box(state == 1)
        return "".join(self.choices[state : state + 1])


def write_rich_text(content: bytes, writer: Writer) -> None:
    text = _Reader(writer.inner()).read(content.decode("latin-1"))
    # A character beyond U+FFFF is written as two halves.
    writer.add_block(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _tokens(source: str) -> Iterator[bytes | tuple[str, int | None]]:
    """Bytes of text, and control words with their numbers. A brace counts as a word."""
    place, text = 0, bytearray()
    while token := _TOKEN.match(source, place):
        plain, word, number, code, symbol, brace, _ = token.groups()
        place = token.end()
        if plain or code or symbol in ("\\", "{", "}"):
            text += bytes.fromhex(code) if code else (plain or symbol).encode("latin-1")
        elif word == "bin":
            place += max(0, int(number or 0))
        elif word or symbol or brace:
            if text:
                yield bytes(text)
                text.clear()
            yield word or symbol or brace, None if number is None else int(number)
    yield bytes(text)


class _Reader:
    def __init__(self, body: Writer) -> None:
        self._body = body
        self._groups = [_Group(Story(self._body))]
        self._code_page, self._default_font = "cp1252", 0
        self._font_names: dict[int, str] = {}
        self._font_code_pages: dict[int, str] = {}
        self._to_skip = 0
        self._switches: set[str] = set()
        self._margins: list[tuple[str, str]] = []
        self._notes: list[str] = []
        self._form_field = _FormField()
        self._html: list[str] = []

    def read(self, source: str) -> str:
        for token in _tokens(source[source.index("{") :]):
            group = self._groups[-1]
            if isinstance(token, bytes):
                self._text(token, group)
            elif token[0] == "{":
                self._groups.append(replace(group, name="", is_optional=False))
                self._to_skip = 0
            elif token[0] == "}":
                self._close(self._groups.pop())
                if len(self._groups) == 1:
                    break
            elif group.mode != "skipped":
                self._control_word(*token, group)
        else:
            self._body.omit(Omission.MISSING_END)
        body = self._groups[0].story.finished()
        if self._html:
            write_page("".join(self._html), body)
        shown = {"f": "titlepg" in self._switches, "l": "facingp" in self._switches}
        headers, footers = (
            [text for name, text in self._margins if name[:6] == kind and shown.get(name[6:], True)]
            for kind in ("header", "footer")
        )
        return with_margins(headers, body, self._notes, footers)

    def _text(self, encoded: bytes, group: _Group) -> None:
        encoded, self._to_skip = encoded[self._to_skip :], max(0, self._to_skip - len(encoded))
        if group.mode == "fonts":
            self._font_names[group.font] = self._font_names.get(group.font, "") + encoded.decode("latin-1")
        elif group.mode == "text" and encoded:
            try:
                text = encoded.decode(self._font_code_pages.get(group.font, self._code_page), "replace")
            except LookupError:
                text = encoded.decode("ascii", "replace")
            self._write(text.replace("\0", ""), group)

    def _write(self, text: str, group: _Group) -> None:
        if group.mode != "text":
            return
        if "fromhtml" not in self._switches:
            group.writer.write(text, group.look._replace(font=self._font_name(group)))
        elif not group.only_in_rtf:
            self._html.append(text)

    def _font_name(self, group: _Group) -> str:
        return self._font_names.get(group.font, "").strip(" ;")

    def _control_word(self, word: str, number: int | None, group: _Group) -> None:
        is_optional, group.is_optional = group.is_optional, word == "*"
        if word in _DESTINATIONS or is_optional:
            self._open(word, group)
        elif word in _LOOKS:
            group.look = _LOOKS[word](group.look, number != 0)
        elif word in ("par", "sect", "\n", "\r"):
            self._write("\n", group)
            if group.mode == "text" and group.look.is_read:
                group.writer.end_item()
        elif word in ("cell", "row", "nestcell", "nestrow"):
            depth = max(2, group.table_depth) if word.startswith("nest") else 1
            (group.story.end_cell if word.endswith("cell") else group.story.end_row)(depth)
        elif word in _CHARACTERS:
            self._write(_CHARACTERS[word], group)
        elif word == "u":
            self._write(chr((number or 0) % 0x10000), group)
            self._to_skip = group.fallback_length
        elif word == "chftn":
            in_note = any(each.name == "footnote" for each in self._groups[-10:])
            if not in_note:
                group.writer.refer_to_note(str(len(self._notes) + 1), group.look)
        else:
            self._setting(word, 1 if number is None else number, group)

    def _setting(self, word: str, number: int, group: _Group) -> None:
        match word:
            case "plain":
                group.look, group.font = PLAIN, self._default_font
            case "f":
                group.font = number
            case "deff":
                group.font = self._default_font = number
            case "fcharset" if number == _SYMBOL_CHARSET or (number and number in charset_map):
                self._font_code_pages[group.font] = charset_map.get(number, "latin-1")
            case "ansicpg" | "mac" | "pc" | "pca" if number:
                self._code_page = _CODE_PAGES.get(word, f"cp{number}")
            case "uc":
                group.fallback_length = max(0, number)
            case "pard" | "intbl" | "itap":
                group.table_depth = {"pard": 0, "intbl": max(1, group.table_depth), "itap": number}[word]
            case "htmlrtf":
                group.only_in_rtf = number != 0
            case "titlepg" | "facingp" | "fromhtml":
                self._switches.add(word)
            case "fftype" | "ffres" | "ffdefres":
                self._form_field.settings[word] = number
            case _ if group.in_nested_row:
                group.story.nested_row.define(word, number)
            case _:
                group.story.in_row = group.story.in_row or word == "trowd"
                group.story.outer_row.define(word, number)

    def _open(self, name: str, group: _Group) -> None:
        """A destination says what the rest of its group is."""
        if name in _READ_APART:
            group.outer = replace(group)
            group.story, group.mode, group.table_depth = Story(self._body.inner()), "text", 0
            group.look = group.look._replace(shift="")
        elif name in _HOLDERS:
            group.mode, group.in_nested_row = "holder", name == "nesttableprops"
        elif name in ("ud", "htmltag"):
            group.mode, group.only_in_rtf = "text", False
        elif name == "fonttbl":
            group.mode = "fonts"
        elif name not in ("field", "fldrslt"):
            group.mode = "skipped"
            if name in _OMITTED:
                self._body.omit(_OMITTED[name], group.look if name != "annotation" else PLAIN)
        group.name = name if name in (*_READ_APART, "formfield") else group.name

    def _close(self, group: _Group) -> None:
        self._to_skip = 0
        if not (group.name and group.outer):
            return
        if group.name == "formfield":  # which stands in a field's instruction
            group.outer.writer.write(self._form_field.text(), group.look)
            self._form_field = _FormField()
            return
        text = group.story.finished().text()
        match group.name:
            case "ffl":
                self._form_field.choices.append(text)
            case "fldinst":
                if symbol := _SYMBOL_FIELD.match(text):
                    group.outer.writer.write(chr(int(symbol[1])), group.look._replace(font=symbol[2]))
            case "listtext" | "pntext":
                is_bullet = len(text) == 1 and (text == "o" or not text.isalnum())
                group.outer.story.next_marker = bullet(text) if is_bullet else text
            case "footnote":
                self._notes.append(text and f"[{len(self._notes) + 1}] {text}")
            case "shptxt" | "dptxbxtext":
                group.outer.writer.add_floating(text)
            case _:
                self._margins.append((group.name, text))
