"""The value that a question's type asks for, at some place in a text."""

from spanmill.configs import RequestSettings
from spanmill.reader.values.dates import find_dates
from spanmill.reader.values.excerpt import Excerpt, Parsed, Span
from spanmill.reader.values.numbers import find_numbers

PARSED_TYPES = ("date", "number")

_VALUE_REACH = 200  # characters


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
    if not touched:
        return None
    whole = excerpt.in_context(touched[0].span.joined(touched[-1].span))
    if len({each.values for each in touched}) > 1:
        return Parsed(whole.joined(span), (), f"the answer holds more than one {request.type}")
    # A number keeps the unit that the model took with it.
    return touched[0]._replace(span=whole if request.type == "date" else whole.joined(span))
