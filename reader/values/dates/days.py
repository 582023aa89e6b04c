"""Days of the calendar, and ranges of them."""

from datetime import date

import regex

NO_SUCH_DATE = "the calendar has no such date"
A_RANGE = "the date is a range or a choice of days"

TO = r"(?:\s?[-–—&/]\s?|,?\s(?:to|through|thru|till|until|and|or|bis(?:\szum)?|und|au|et|al?|y|e|tot|en)\s)"
# The "5 to" of "5 to 7 May". With (?r) it is matched backwards, from where the date starts.
FIRST_DAY = regex.compile(rf"(?ri)(?<![\w.,:/-])(\d\d?)(?:st|nd|rd|th|er|\.)?{TO}(?:the\s)?")

_YEARS = range(1000, 2200)  # later ones are of another calendar, such as the Thai
_FIRST_SHORT_YEAR = 1969


def iso_date(year: str, month: str | int, day: str | int) -> tuple[str, ...]:
    """As the values of a `Parsed`: one, or none if the calendar has no such date."""
    full = int(year) if len(year) != 2 else _FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100
    try:
        return (date(full, int(month), int(day)).isoformat(),) if full in _YEARS else ()
    except ValueError:
        return ()
