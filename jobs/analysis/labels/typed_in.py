"""What people mean by what they type in a cell, of a sheet or of their own records."""

import re

NO_ANSWER_WORD = "none"
_NO_ANSWER = {NO_ANSWER_WORD, "no answer", "n/a", "-", "–", "—"}


def means_no_answer(typed: str) -> bool:
    return typed.strip().casefold() in _NO_ANSWER


def items_in(typed: str) -> list[str]:
    """Of a list."""
    return list(filter(None, map(str.strip, re.split(r"[;\n]", typed))))
