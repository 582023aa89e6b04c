"""The value that a question's type asks for, at some place in a text."""

from spanmill.configs import RequestSettings
from spanmill.reader.values.dates import find_dates
from spanmill.reader.values.dates.context import COUNTED_FROM, counts_from_a_date
from spanmill.reader.values.excerpt import Excerpt, Parsed, Span
from spanmill.reader.values.numbers import find_numbers

PARSED_TYPES = ("date", "number")

_VALUE_REACH = 400  # characters on each side, which hold all that may bear on a value


def find_values(text: str, request: RequestSettings) -> list[Parsed]:
    """Every date in the text, or every number."""
    if request.type == "date":
        return find_dates(text, request.date_order)
    return find_numbers(text, request.decimal_mark)


def yes_or_no(word: str) -> str | None:
    """As a value."""
    return {"yes": "true", "true": "true", "no": "false", "false": "false"}.get(word.strip().lower())


def parse_at(context: str, span: Span, request: RequestSettings) -> Parsed | None:
    """The date or number that this span touches."""
    excerpt = Excerpt(context, span, _VALUE_REACH)
    touched = [each for each in find_values(excerpt.text, request) if each.span.overlaps(excerpt.span)]
    if request.type == "date" and counts_from_a_date(excerpt.text, excerpt.span):
        touched = [each._replace(doubt=COUNTED_FROM) for each in touched] or [
            Parsed(excerpt.span, (), COUNTED_FROM)
        ]
    if not touched:
        return None
    whole = excerpt.in_context(touched[0].span.joined(touched[-1].span))
    parsed = next((each for each in touched if each.doubt), touched[0])
    if len({each.values for each in touched}) > 1:
        parsed = Parsed(whole, (), f"the answer holds more than one {request.type}")
    # A number keeps the unit that the model took with it, and a doubt the words that may explain it.
    return parsed._replace(span=whole if request.type == "date" and not parsed.doubt else whole.joined(span))
