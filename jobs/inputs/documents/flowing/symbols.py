"""Fonts that draw a symbol in a letter's place: in Wingdings, `þ` is a ticked box."""

_PRIVATE_USE = 0xF000  # Office often adds this to a symbol's code


def _by_code(*ranges: tuple[int, str]) -> dict[int, str]:
    return {first + at: symbol for first, symbols in ranges for at, symbol in enumerate(symbols)}


_FONTS = {
    "symbol": _by_code(
        (0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"),
        (0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
        (0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…"),
        (0xD2, "®©™∏√⋅"),
        (0xE2, "®©™∑"),
    ),
    "wingdings": _by_code(
        (0x28, "☎✆✉✉"),
        (0x4A, "☺😐☹"),
        (0x6C, "●○■☐☐☐☐"),
        (0x78, "☒"),
        (0xA1, "○"),
        (0xA4, "◉"),
        (0xA7, "▪☐"),
        (0xD8, "➢"),
        (0xDF, "←→↑↓"),
        (0xE7, "←→↑↓"),
        (0xFB, "✗✓☒☑"),
    ),
    "wingdings 2": _by_code((0x2A, "☐"), (0x4F, "✗✓☒☑☒☒"), (0x97, "●●○"), (0xA3, "☐")),
    "wingdings 3": {},
    "webdings": _by_code((0x61, "✓"), (0x63, "☐"), (0x72, "✗")),
}


def from_symbol_font(text: str, font: str) -> str:
    """A symbol that is not known becomes U+FFFD, which the note reports."""
    symbols = _FONTS.get(font.lower()) if font else None
    if symbols is None:
        return text

    def drawn(character: str) -> str:
        code = ord(character)
        if _PRIVATE_USE <= code <= _PRIVATE_USE + 0xFF:
            code -= _PRIVATE_USE
        return chr(code) if code <= ord(" ") or code > 0xFF else symbols.get(code, "\ufffd")

    return "".join(map(drawn, text))
