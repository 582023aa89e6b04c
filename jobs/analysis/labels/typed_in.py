"""What people mean by what they type in a cell, of a sheet or of their own records."""

import re
from datetime import date, timedelta

NO_ANSWER_WORD = "none"
_NO_ANSWER = {NO_ANSWER_WORD, "no answer", "n/a", "-", "–", "—"}
_MISSING = re.compile(r"#(?:N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|#+)|NaN|NaT|NULL|<NA>")
_DAY_ZERO = date(1899, 12, 30)  # of a spreadsheet's dates


def is_missing(typed: str) -> bool:
    """A spreadsheet's error, or a program's word for null."""
    return bool(_MISSING.fullmatch(typed))


def with_serial_as_date(typed: str) -> str:
    """A date's cell that has lost its format holds a count of days."""
    return (_DAY_ZERO + timedelta(int(typed))).isoformat() if re.fullmatch(r"[1-9][0-9]{4}", typed) else typed


def means_no_answer(typed: str) -> bool:
    return typed.strip().casefold() in _NO_ANSWER


def items_in(typed: str) -> list[str]:
    """Of a list."""
    return list(filter(None, map(str.strip, re.split(r"[;\n]", typed))))
