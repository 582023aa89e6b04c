"""How a text's words stand on the page: their shapes, and the gaps, lines, cells and columns among them."""

from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spanmill.reader.guide.spans.places import places_in
from spanmill.reader.guide.words import (
    DIGIT,
    LINE_BREAK,
    LOWER,
    PUNCTUATION,
    SPACE,
    SYLLABLE,
    TAB,
    UPPER,
    Hashes,
    Words,
)
from spanmill.reader.text.passages import Indices

ATTACHED, SPACED, NEW_CELL, NEW_LINE, NEW_PARAGRAPH = range(5)  # how far a word is from the one before
CUTS_NAME, CUTS_WORD = 1, 2
IN_PLACE, OPENS_PLACE, CLOSES_PLACE = 1, 2, 4

_STEM = 4  # letters
_LONGEST_NUMBER = 12  # digits that are told apart
_COLUMN_SLACK = 2  # characters by which a word may miss the one above it
_HEADER_STEPS = 6  # each doubles the rows that are climbed
_ROW = 1 << 32  # more columns than any line has
_SPREAD = np.uint64(0xD6E8FEB86659FD93)

_Kind = TypeVar("_Kind", bound=np.generic)

# A few examples cannot teach that these words are alike. A change here changes what a guide's weights mean.
_ALIKE = (
    "inc incorporated corp corporation ltd limited plc llc llp lp co company gmbh ag kg "
    "sa sas sarl srl spa bv nv ab oy pty pte pvt bhd",
    "january february march april june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec",
)


def hashes_of(text: str) -> Hashes:
    """Of each word."""
    words = Words(text)
    return words.hash_of_run(np.arange(len(words)), np.arange(len(words)))


_ALIKE_HASHES = list(map(hashes_of, _ALIKE))


class Layout:
    """Each array has an entry for each word, and one more for "no word", which both -1 and `count` index."""

    def __init__(self, words: Words) -> None:
        self.words, self.count = words, len(words)
        starts, ends, edges = words.starts, words.ends, words.edges
        first, last, sizes = words.kinds[starts], words.kinds[ends - 1], ends - starts
        is_number = first == DIGIT
        self.is_label = _padded(~is_number)  # a word that may name a value

        self.exact = _padded(words.hash_of_letters(edges[:-1], edges[1:]))
        # Kana and kanji differ as capitals and small letters do.
        script = np.where(first == SYLLABLE, np.minimum(words.points[starts] >> 5, 0x3100 >> 5) // 3, 0)
        case = first + 16 * (last == UPPER) + 32 * script
        shape = case + (np.where(is_number, np.minimum(sizes, _LONGEST_NUMBER), sizes == 1) << 16)
        self.case, self.shape = _padded(case.astype(np.uint64)), _padded(shape.astype(np.uint64))
        for group, hashes in enumerate(_ALIKE_HASHES, 1):
            self.shape[np.isin(self.exact, hashes)] = group << 24
        # A number counts only by its length, so that one amount teaches every other, and none is kept.
        self.word = np.where(self.is_label, self.exact, self.shape * _SPREAD)
        stems = words.hash_of_letters(edges[:-1], np.minimum(edges[:-1] + _STEM, edges[1:]))
        self.stem = np.where(self.is_label, _padded(stems), self.case)

        # Entry i is about the gap before word i, and the last is about the end of the text.
        gap_starts, gap_ends = np.append(0, ends), np.append(starts, len(words.text))

        def in_gaps(is_wanted: NDArray[np.bool_]) -> tuple[Indices, Indices, Indices]:
            places = np.flatnonzero(is_wanted)
            return places, places.searchsorted(gap_starts), places.searchsorted(gap_ends)

        marks, low, high = in_gaps(words.kinds == PUNCTUATION)
        points = _padded(words.points[marks].astype(np.uint64))
        self.first_mark, self.last_mark = points[low] * (high > low), points[high - 1] * (high > low)
        spaced = gap_ends - gap_starts > high - low

        blank = words.kinds == SPACE
        wide = (words.kinds == TAB) | (words.points == ord("|"))
        wide[1:] |= blank[1:] & blank[:-1]
        wide[:-1] &= ~wide[1:]
        _, low, high = in_gaps(wide)
        in_new_cell = high > low
        breaks, low, high = in_gaps(words.kinds == LINE_BREAK)
        self.gap = np.select(
            [high - low > 1, high > low, in_new_cell, spaced], [NEW_PARAGRAPH, NEW_LINE, NEW_CELL, SPACED]
        )
        self.gap[[0, -1]] = NEW_PARAGRAPH
        self.column = gap_ends - np.append(0, breaks + 1)[high]

        # Lines and cells that have words. "No word" is a line and a cell of its own, the last.
        self.line, self.cell = (np.cumsum(self.gap >= least) - 1 for least in (NEW_LINE, NEW_CELL))
        self.line_starts, self.cell_starts = (
            np.append(np.flatnonzero(self.gap >= least), self.count + 1) for least in (NEW_LINE, NEW_CELL)
        )
        # With "no word" at both ends, for the steps that go past them.
        self._fenced_labels = np.concatenate(([self.count], np.flatnonzero(self.is_label), [self.count]))
        self.labels_before = np.cumsum(self.is_label) - self.is_label

    def label_near(self, at: Indices, steps: Indices) -> Indices:
        """[word, step]: the words with letters that many before it, or from 0 on, at it and after it."""
        places = self.labels_before[at] + 1 + steps[:, None]  # by step in memory, as features are
        return np.asarray(self._fenced_labels.take(places, mode="clip").T)

    def near(self, at: Indices, step: int) -> Indices:
        return np.maximum(at + step, -1) if step < 0 else np.minimum(at + step, self.count)

    def phrase(self, first: Indices, after: Indices) -> Hashes:
        """One hash of a run's words with letters."""
        return self._label_sums[after] - self._label_sums[first]

    def pattern(self, first: Indices, after: Indices) -> Hashes:
        """One hash of a run's shapes, and of the marks between them."""
        shapes, marks = self._pattern_sums
        return shapes[after] - shapes[first] + marks[after] - marks[np.minimum(first + 1, after)]

    @cached_property
    def _label_sums(self) -> Hashes:
        return _sums(scrambled(self.word) * self.is_label)

    @cached_property
    def _pattern_sums(self) -> tuple[Hashes, Hashes]:
        return _sums(scrambled(self.shape)), _sums(scrambled(self.last_mark))

    @cached_property
    def line_phrase(self) -> Hashes:
        """[line]"""
        return self.phrase(self.line_starts[:-1], self.line_starts[1:])

    @cached_property
    def cell_phrase(self) -> Hashes:
        """[cell]"""
        return self.phrase(self.cell_starts[:-1], self.cell_starts[1:])

    @cached_property
    def line_kind(self) -> Indices:
        """[line]: whether it has a colon, and a comma, and how long its longest number is."""
        firsts, is_inner = self.line_starts[:-1], self.gap < NEW_LINE
        colon, comma = (
            np.maximum.reduceat(np.isin(self.first_mark, list(map(ord, marks))) & is_inner, firsts)
            for marks in (":：", ",，、")
        )
        digits = np.maximum.reduceat(
            np.append(self.words.ends - self.words.starts, 0) * ~self.is_label, firsts
        )
        return np.asarray(colon + 2 * comma + 4 * np.searchsorted([0, 3, 5], digits))

    @cached_property
    def cut(self) -> Indices:
        """[gap]: what a span that starts or ends there cuts in two: nothing, a name, or a word or a code."""
        is_capital = self.case & np.uint64(15) == UPPER
        in_name = is_capital & np.roll(is_capital, 1) & (self.gap == SPACED) & (self.first_mark == 0)
        is_spaced = self.case & np.uint64(15) != SYLLABLE
        in_word = (self.gap == ATTACHED) & is_spaced & np.roll(is_spaced, 1)
        return np.asarray(CUTS_NAME * in_name + CUTS_WORD * in_word)

    @cached_property
    def place_name(self) -> Indices:
        """IN_PLACE for each word of a place's name, with OPENS_PLACE and CLOSES_PLACE at its ends."""
        first, last = places_in(self.words)
        opens, closes = np.zeros((2, self.count + 1), np.int64)
        opens[first], closes[last] = 1, 1
        inside = np.cumsum(opens - closes) + closes
        return np.asarray(IN_PLACE * inside + OPENS_PLACE * opens + CLOSES_PLACE * closes)

    @cached_property
    def above(self) -> Indices:
        return self._in_column(-1)

    @cached_property
    def below(self) -> Indices:
        return self._in_column(1)

    @cached_property
    def header(self) -> Indices:
        """The nearest word with letters above it, past any numbers."""
        header = self.above
        for _ in range(_HEADER_STEPS):
            header = np.where(self.is_label[header], header, header[header])
        return header

    def _in_column(self, direction: int) -> Indices:
        """The word that its cell meets in the next line in this direction, or else in the line after that."""
        lefts = (self.line * _ROW + self.column)[:-1]
        rights = lefts + self.words.ends - self.words.starts
        cell = self.cell[:-1]
        cell_rights = rights[self.cell_starts[cell + 1] - 1]
        found = np.full(self.count, self.count)
        for lines in (2 * direction, direction):
            met = rights.searchsorted(lefts + lines * _ROW - _COLUMN_SLACK)
            meets = lefts.take(met, mode="clip") <= cell_rights + lines * _ROW + _COLUMN_SLACK
            found = np.where(meets, met, found)
        return np.append(found, self.count)

    @property
    def vocabulary(self) -> Hashes:
        return np.unique(self.word[self.is_label])

    @cached_property
    def mentions(self) -> "Repeats":
        """Of each word in the text."""
        return repeats(self.exact)

    @cached_property
    def pair_mentions(self) -> Indices:
        """How often the text has this word after the one that it follows here."""
        return repeats(scrambled(np.roll(self.exact, 1)) + self.exact).total

    @cached_property
    def is_ever_small(self) -> NDArray[np.bool_]:
        """Whether the text has this word anywhere without a capital, as it never has a name."""
        group = self.mentions.group
        return np.bincount(group, self.case == LOWER)[group] > 0


class Repeats(NamedTuple):
    """Each array is [key]."""

    total: Indices  # of the keys that are equal to it
    is_first: NDArray[np.bool_]  # of those
    is_last: NDArray[np.bool_]
    group: Indices  # the same for equal keys, and counted from 0


def repeats(keys: Hashes) -> Repeats:
    order = np.argsort(keys)
    ordered = keys[order]
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1])[: len(keys)])
    sizes = np.diff(firsts, append=len(keys))
    group, (is_first, is_last) = np.empty(len(keys), np.int64), np.zeros((2, len(keys)), np.bool_)
    group[order] = np.repeat(np.arange(len(sizes)), sizes)
    is_first[np.minimum.reduceat(order, firsts)] = is_last[np.maximum.reduceat(order, firsts)] = True
    return Repeats(sizes[group], is_first, is_last, group)


def scrambled(values: Hashes) -> Hashes:
    """Sums of these differ where sums of the values themselves might not."""
    spread = values * _SPREAD
    return np.asarray((spread ^ (spread >> np.uint64(32))) * _SPREAD)


def _sums(values: Hashes) -> Hashes:
    return np.concatenate((np.zeros(1, np.uint64), np.cumsum(values)))


def _padded(values: NDArray[_Kind]) -> NDArray[_Kind]:
    return np.append(values, np.zeros(1, values.dtype))
