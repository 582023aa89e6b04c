"""SQuAD's rules for comparing an answer with the accepted ones."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def characters(text: str) -> list[str]:
    """For scripts written without spaces, whose punctuation is not ASCII either."""
    return [char for char in "".join(words(text)) if not unicodedata.category(char).startswith("P")]


def _f1(answer: Sequence[str], gold: Sequence[str]) -> float:
    if answer == gold:
        return 1.0
    return 2 * (Counter(answer) & Counter(gold)).total() / (len(answer) + len(gold))


def grade(answer: str | None, gold: Iterable[str | None], by_character: bool = False) -> tuple[float, float]:
    """Exact match and F1, from 0 to 1, against the closest accepted answer. No gold means unanswerable."""
    split = characters if by_character else words
    accepted = [units for text in gold if (units := split(text or ""))] or [[]]
    given = split(answer or "")
    return float(given in accepted), max(_f1(given, units) for units in accepted)


def grade_items(items: Iterable[str], gold: Iterable[str]) -> tuple[float, float]:
    """The same for a list, where gold has every item. Each is given in plain form, and counts as a word."""
    given, wanted = (sorted(set(side) - {""}) for side in (items, gold))
    return float(given == wanted), _f1(given, wanted)
