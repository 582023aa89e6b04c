"""Finding numbers in text. One has a value only if all that is written at it and beside it is accounted for.

`figures` and `words` find them, `before` and `after` read each one's sign, currency, scale and unit, and
`neighbours` reads those that stand together, as in a range.
"""

import sys
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter

from spanmill.reader.values.excerpt import Parsed, Span
from spanmill.reader.values.locales import language_of
from spanmill.reader.values.numbers.after import read_after
from spanmill.reader.values.numbers.before import read_before
from spanmill.reader.values.numbers.figures import DecimalMark, in_figures, question_spaces
from spanmill.reader.values.numbers.neighbours import read_together
from spanmill.reader.values.numbers.number import Number
from spanmill.reader.values.numbers.words import in_words


def find_numbers(text: str, decimal_mark: str | None) -> list[Parsed]:
    """In the order of the text, and without overlaps."""
    language = language_of(text)
    mark = DecimalMark(text, decimal_mark, language)
    numbers: list[Number] = []
    end = 0
    for number in sorted([*in_figures(text), *in_words(text, language or "en")], key=attrgetter("start")):
        if number.start >= end:  # else it is the last one's scale or fraction
            if number.meanings:
                read_before(text, number, end)
                read_after(text, number, language)
                mark.settle(number)
                question_spaces(text, number)
            numbers.append(number)
            end = number.end
    return [_parsed(number) for number in read_together(text, numbers)]


def _parsed(number: Number) -> Parsed:
    span, values = Span(number.start, number.end), _values(number.meanings)
    if number.meanings and not values:
        return Parsed(span, (), number.doubt or "the number has more digits than a double holds")
    return Parsed(span, values, number.doubt)


@lru_cache(4096)
def _values(meanings: tuple[Decimal, ...]) -> tuple[str, ...]:
    """Of those that a double holds. Adding zero makes minus zero plain zero."""
    return tuple(dict.fromkeys(format(each.normalize() + 0, "f") for each in meanings if _fits(each)))


def _fits(number: Decimal) -> bool:
    digits = "".join(map(str, number.as_tuple().digits)).strip("0")
    return len(digits) <= sys.float_info.dig and abs(number.adjusted()) < 100
