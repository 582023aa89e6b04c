"""The numbers and bullets that a program puts before a list's items and a contract's clauses."""

from collections.abc import Callable

from roman_numerals import MAX, MIN, RomanNumeral

from spanmill.jobs.inputs.documents.flowing.symbols import from_symbol_font

BULLET = "•"
_BOXES = "☐☑☒✓✔✗"
_LONGEST_LETTERS = 30 * 26  # as in Word


def numeral(number: int, style: str) -> str:
    """`style` is how the list writes its first number: 1, 01, a, A, i or I. An empty one writes none."""
    if style in ("a", "A") and 0 < number <= _LONGEST_LETTERS:
        repeats, letter = divmod(number - 1, 26)
        return chr(ord(style) + letter) * (repeats + 1)
    if style in ("i", "I") and MIN <= number <= MAX:
        return RomanNumeral(number).to_lowercase() if style == "i" else RomanNumeral(number).to_uppercase()
    return style and str(number).zfill(len(style))


def bullet(character: str, font: str = "") -> str:
    """All bullets read alike, but for those of a checklist."""
    symbol = from_symbol_font(character, font).strip()
    return symbol if not symbol or symbol in _BOXES else BULLET


class ListCounter:
    """The current number at each level of a list. Levels are counted from 0."""

    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}

    def advance(
        self, level: int, start: int = 1, restarts: Callable[[int], bool] = lambda deeper: True
    ) -> int:
        self.numbers = {at: number for at, number in self.numbers.items() if at <= level or not restarts(at)}
        self.numbers[level] = self.numbers.get(level, start - 1) + 1
        return self.numbers[level]

    def restart(self, level: int) -> None:
        self.numbers.pop(level, None)


def whole_number(text: str | None, default: int) -> int:
    """An attribute's value, which a careless writer may have left empty."""
    try:
        return int(text or "")
    except ValueError:
        return default
