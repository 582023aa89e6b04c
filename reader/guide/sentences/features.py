"""A document as a guide sees it: hashed words and word pairs, in each passage and each sentence."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spanmill.reader.text.pairs import CutText
from spanmill.reader.text.passages import Indices
from spanmill.reader.text.terms import TermIndex, Terms, pairs_of, stems_of

Floats = NDArray[np.float64]

_LONGEST_NUMBER = 5  # digits that are told apart
_ANY_MONTH = _LONGEST_NUMBER + 1
_MONTHS = stems_of(
    [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ]
)
_LENGTH_FLOOR = 20  # terms, so that a lone heading does not outweigh a clause
# Small, since a few examples easily teach a place that the next document does not keep to.
_PLACE_SCALE, _MATCH_SCALE = 0.25, 0.5


@dataclass(frozen=True)
class Bag:
    """A sparse [unit, term] matrix, where the units are a document's passages or its sentences."""

    index: TermIndex
    terms: Terms  # distinct, and sorted
    rows: Indices  # [entry]
    columns: Indices  # [entry]: places in `terms`
    values: Floats  # [entry]

    def clues(self, question: str) -> Floats:
        """[unit, clue]: where it stands in the document, and how well it matches the question."""
        place, match = np.arange(self.index.unit_count), self.index.bm25(question)
        share = place / len(place)
        where = np.stack((place == 0, np.exp(-place / 3), np.exp(-place / 15), share, share**2), axis=1)
        return np.hstack(
            (_PLACE_SCALE * where, _MATCH_SCALE * np.stack((match / (match.max() + 1), match / 8), 1))
        )


class Features(NamedTuple):
    passages: Bag
    sentences: Bag

    @classmethod
    def of(cls, document: CutText) -> Self:
        words, stems = document.sentence_terms.words, document.sentence_terms.stems.copy()
        # A number counts only by its length, so that one year teaches every other.
        numbers = np.flatnonzero(np.fromiter(map(str.isdigit, words), np.bool_, len(words))).tolist()
        stems[numbers] = [min(len(words[at]), _LONGEST_NUMBER) for at in numbers]
        # A month counts as itself, and as any month.
        is_month = np.isin(stems, _MONTHS)
        general = np.where(is_month, np.uint32(_ANY_MONTH), stems)
        months, month_pairs = np.flatnonzero(is_month), np.flatnonzero(is_month[:-1] | is_month[1:])
        every_term = stems, pairs_of(stems), general[months], pairs_of(general)[month_pairs]
        terms, columns = np.unique(np.concatenate(every_term), return_inverse=True)

        def bag(index: TermIndex) -> Bag:
            unit_of = index.unit_of
            units = np.concatenate((unit_of, unit_of[:-1], unit_of[months], unit_of[month_pairs]))
            entries, counts = np.unique(units * len(terms) + columns, return_counts=True)
            rows, own_columns = np.divmod(entries, max(1, len(terms)))
            lengths = np.bincount(rows, minlength=index.unit_count) + _LENGTH_FLOOR
            return Bag(index, terms, rows, own_columns, (1 + np.log(counts)) / np.sqrt(lengths[rows]))

        return cls(bag(document.passage_terms), bag(document.sentence_terms))
