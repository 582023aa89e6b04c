"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class SpanmillError(Exception):
    """One line that names the cause and the fix. It never quotes a row's text."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def suggest(name: str, known: Iterable[str], likeness: float = 0.5) -> str:
    """The tail of a message about a misspelt name."""
    return "".join(
        f" (did you mean {match!r}?)" for match in get_close_matches(name, list(known), 1, likeness)
    )
