"""A number while it is being read."""

import re
from dataclasses import dataclass
from decimal import Decimal

NOT_READ = "the number is in a form that is not read"
IN_A_CODE = "the figures are part of a word or a code"
MAY_BE_NEGATIVE = "the number may be negative"
MAY_BE_SCALED = "the word after the number may be a scale"
MAY_BE_TWO = "the figures may be one number or two"
A_LIMIT = "the number is a limit or a margin"

DASHES = "-‐‑‒–−－"

_TWO_DECIMALS = re.compile(r"[.,]\d\d\Z")


@dataclass(slots=True)
class Number:
    start: int
    end: int
    meanings: tuple[Decimal, ...]  # several, or none, only where there is a doubt
    doubt: str | None = None
    figures: str = ""  # as they are written; empty for a number in words
    mark_is_open: bool = False  # its meanings alternate: with a decimal point, and with a decimal comma
    currency: str = ""
    power: int = 0  # of ten, from its scale words
    unit: str = ""  # the word or sign after it, in lower case
    in_brackets: bool = False

    @property
    def looks_like_a_price(self) -> bool:
        return bool(_TWO_DECIMALS.search(self.figures))

    def question(self, doubt: str) -> None:
        """Take its value away. The first reason stays."""
        self.doubt = self.doubt or doubt

    def multiply(self, factor: Decimal | int) -> None:
        self.meanings = tuple(each * factor for each in self.meanings)

    def may_multiply(self, factor: Decimal | int, doubt: str) -> None:
        self.meanings += tuple(each * factor for each in self.meanings)
        self.question(doubt)

    def scale(self, power: int) -> None:
        self.power += power
        self.multiply(10**power)

    def add(self, part: Decimal) -> None:
        """To its size, whatever its sign."""
        self.meanings = tuple(each + part.copy_sign(each) for each in self.meanings)
