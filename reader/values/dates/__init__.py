"""Finding dates in text. A date that the text does not settle has no value, and a reason.

`figures` and `month_names` find them, and `context` reads the words beside them.
"""

from operator import attrgetter

from spanmill.reader.values.dates.context import doubt_around
from spanmill.reader.values.dates.figures import in_figures
from spanmill.reader.values.dates.month_names import with_month_names
from spanmill.reader.values.excerpt import Parsed


def find_dates(text: str, order: str | None) -> list[Parsed]:
    """In the order of the text, and without overlaps."""
    found: list[Parsed] = []
    for each in sorted([*in_figures(text, order), *with_month_names(text, order)], key=attrgetter("span")):
        if found and each.span.start < found[-1].span.end:
            if found[-1].values or not each.values:  # a whole date takes its text from a part of one
                continue
            found.pop()
        found.append(Parsed(each.span, each.values, each.doubt or doubt_around(text, each)))
    return found
