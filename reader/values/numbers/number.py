"""A number while it is being read."""

from dataclasses import dataclass
from decimal import Decimal

NOT_READ = "the number is in a form that is not read"


@dataclass(slots=True)
class Number:
    start: int
    end: int
    meanings: tuple[Decimal, ...]  # several, or none, only where there is a doubt
    doubt: str | None = None
    figures: str = ""  # as they are written; empty for a number in words
    mark_is_open: bool = False  # its two meanings are those of a decimal point and of a decimal comma
    currency: str = ""
    power: int = 0  # of ten, from its scale words
    unit: str = ""  # the word or sign after it, in lower case
    in_brackets: bool = False

    def question(self, doubt: str) -> None:
        """Take its value away. The first reason stays."""
        self.doubt = self.doubt or doubt

    def multiply(self, factor: Decimal | int) -> None:
        self.meanings = tuple(each * factor for each in self.meanings)

    def may_multiply(self, factor: Decimal | int, doubt: str) -> None:
        self.meanings += tuple(each * factor for each in self.meanings)
        self.question(doubt)
