"""What is expected of a value before any example is seen. Examples can overrule all of it."""

from collections.abc import Sequence

import numpy as np

from spanmill.reader.guide.spans.features import slots_of
from spanmill.reader.guide.spans.fitting import Group
from spanmill.reader.guide.spans.layout import (
    CUTS_NAME,
    CUTS_WORD,
    IN_PLACE,
    NEW_CELL,
    NEW_LINE,
    NEW_PARAGRAPH,
    Layout,
)
from spanmill.reader.guide.words import Hashes, Words

_QUESTION_PRIOR = 0.5  # the weight of a word of the question, just before a value
_SHORTEST_ASKED = 4  # letters
_COMMON_SHARES, _FEWEST_COMMON = (0.2, 0.5), 3  # of the documents, that have a word


def prior_groups(question: str, vocabularies: Sequence[Hashes]) -> list[Group]:
    return [*_whole_groups(), *_asked_groups(question), *_common_groups(vocabularies)]


def _whole_groups() -> list[Group]:
    """A value tends to fill its cell or its line, and no more. It seldom cuts a word or a name in two."""

    def at_edges(name: str, values: Sequence[int], prior: float) -> Group:
        slots = [slots_of(f"{edge}: {name}", np.array(values)) for edge in ("start", "end")]
        return Group(np.concatenate(slots), prior)

    breaks = NEW_CELL, NEW_LINE, NEW_PARAGRAPH
    return [
        at_edges("cut", [CUTS_NAME], -1),
        at_edges("cut", [CUTS_WORD], -1),
        at_edges("place name", [IN_PLACE], -2),
        at_edges("gap", breaks, 1.5),
        Group(slots_of("join: gap", np.array(breaks)), -2),
    ]


def _asked_groups(question: str) -> list[Group]:
    """A value is likeliest just after the question's own words."""
    words = Words(question)
    stems = Layout(words).stem[:-1][words.ends - words.starts >= _SHORTEST_ASKED]
    near = [
        Group(slots_of(name, stems), _QUESTION_PRIOR)
        for name in ("start: near labels", "start: labels in line")
    ]
    return [*near, Group(slots_of("start: far labels", stems))]


def _common_groups(vocabularies: Sequence[Hashes]) -> list[Group]:
    """Words that many documents have are the form, and seldom what was filled in."""
    words, documents = np.unique(np.concatenate(vocabularies), return_counts=True)
    return [
        Group(slots_of(name, words[documents >= max(_FEWEST_COMMON, share * len(vocabularies))]))
        for share in _COMMON_SHARES
        for name in ("inside: word", "start: word", "end: word", "start: word before", "end: word after")
    ]
