"""What a page's style sheets make of each element, in a desktop browser's window."""

import re
from collections.abc import Iterator
from contextlib import suppress

import tinycss2
from turbohtml import Document, Element
from turbohtml.cssom import StyleDeclaration, StyleSheet, computed_style

from spanmill.jobs.inputs.documents.flowing.writer import Look, Shift

_WINDOW_WIDTH = 1280  # pixels
_OFF_SCREEN = -999  # pixels
_WIDTH_QUERY = re.compile(r"\(\s*(min|max)-(?:device-)?width\s*:\s*(\d+\.?\d*)(px|r?em)\s*\)")
_LENGTH = re.compile(r"-?\d*\.?\d+")
_SHIFTS: dict[str, Shift] = {"sup": "raised", "super": "raised", "sub": "lowered"}


class Style:
    """One element's. The browser's own sheet is not in it, so a `<p>` is `inline` here."""

    def __init__(self, element: Element) -> None:
        self._computed = computed_style(element)

    def __getitem__(self, name: str) -> str:
        return self._computed[name].lower()

    def length(self, name: str) -> float | None:
        """In whatever unit it has."""
        found = _LENGTH.match(self._computed[name])
        return float(found[0]) if found else None

    @property
    def hides_text(self) -> bool:
        """By properties that a child may set back."""
        return self["visibility"] in ("hidden", "collapse") or self.length("font-size") == 0


class PageStyles:
    def __init__(self, page: Document) -> None:
        self._has_scripts = page.select_one("script") is not None
        self._struck = set(page.select("s, strike, del"))
        for sheet in page.select("style"):
            # The cascade skips @media rules, and knows nothing of text-decoration.
            applies = _matches_window(sheet.attr("media") or "all") and not sheet.closest("noscript")
            sheet.text = "\n".join(_rules_for_window(sheet.text)) if applies else ""
            for rule in StyleSheet(sheet.text).rules:
                if _strikes(rule.style):
                    with suppress(ValueError):  # a browser skips a selector that it does not know
                        self._struck.update(page.select(rule.selector_text))
        self._struck.update(
            element
            for element in page.select("[style*=line-through i]")
            if _strikes(StyleDeclaration.parse(element.attr("style") or ""))
        )

    def look(self, element: Element, style: Style, around: Look) -> Look:
        weight = style["font-weight"]
        is_bold = (
            element.tag in ("b", "strong") or "bold" in weight or (style.length("font-weight") or 0) > 500
        )
        return Look(
            hidden=around.hidden or self._is_hidden(element, style),
            struck=around.struck or element in self._struck,
            bold=around.bold or is_bold,
            shift=_SHIFTS.get(element.tag) or _SHIFTS.get(style["vertical-align"], around.shift),
            font=_own_font(element) or around.font,
        )

    def _is_hidden(self, element: Element, style: Style) -> bool:
        if element.tag in ("html", "body"):  # a script reveals the page once it has loaded
            return False
        is_clipped = style["overflow-y"] == "hidden" and any(
            style.length(name) == 0 or style[name] == "1px" for name in ("height", "max-height", "max-width")
        )
        is_off_screen = style["position"] != "static" and any(
            (style.length(side) or 0) <= _OFF_SCREEN for side in ("left", "top")
        )
        return (
            style["display"] == "none"
            or "hidden" in element.attrs
            or (element.tag == "dialog" and "open" not in element.attrs)
            or (style.length("opacity") == 0 and not self._has_scripts)  # scripts fade text in
            or is_clipped
            or is_off_screen
        )


def _own_font(element: Element) -> str:
    """Only where the element itself names it, as Outlook does for a symbol."""
    inline = element.attr("style") or ""
    named = StyleDeclaration.parse(inline).get("font-family") if "font-family" in inline else None
    return (named or element.attr("face") or "").partition(",")[0].strip("'\" ")


def _strikes(declared: StyleDeclaration) -> bool:
    return any(
        "line-through" in (declared.get(name) or "").lower()
        for name in ("text-decoration", "text-decoration-line")
    )


def _rules_for_window(sheet: str) -> Iterator[str]:
    for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
        if rule.type == "qualified-rule":
            yield rule.serialize()
        elif rule.type == "at-rule" and rule.content:
            keyword, query = rule.lower_at_keyword, tinycss2.serialize(rule.prelude)
            if keyword == "layer" or (keyword == "media" and _matches_window(query)):
                yield from _rules_for_window(rule.content)


def _matches_window(queries: str) -> bool:
    def matches(query: str) -> bool:
        for bound, number, unit in _WIDTH_QUERY.findall(query):
            pixels = float(number) * (1 if unit == "px" else 16)
            if (pixels > _WINDOW_WIDTH) if bound == "min" else (pixels < _WINDOW_WIDTH):
                return False
        return set(_WIDTH_QUERY.sub("", query).split()) <= {"only", "all", "screen", "and"}

    return any(map(matches, queries.lower().split(",")))
