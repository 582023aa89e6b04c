"""A document's candidates for a value, with their features, which all its questions share."""

import zlib
from collections.abc import Callable
from datetime import date
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanmill.configs import RequestSettings
from spanmill.reader.guide.matching import parsed_in
from spanmill.reader.guide.options import Option
from spanmill.reader.guide.spans.features import (
    Features,
    end_features,
    inside_features,
    join_features,
    run_features,
    start_features,
    value_features,
)
from spanmill.reader.guide.spans.layout import Layout, scrambled
from spanmill.reader.guide.words import Hashes, Words
from spanmill.reader.text.passages import Indices
from spanmill.reader.values.excerpt import Parsed, Span

Weights = NDArray[np.float32]  # [slot]
_Edge = Callable[[Layout, Indices], Features]
_Parser = tuple[str, str | None, str | None]
_Key = tuple[_Edge, _Parser | None]  # features at every word, or at the edges of that parser's values

_BARRED = -1024.0  # the score of crossing words that are left out
_BLOCK = 1 << 16  # words whose features are held at once


class Candidates(NamedTuple):
    """Each array is [candidate]."""

    first: Indices  # word
    last: Indices
    starts: Indices  # character
    ends: Indices
    keys: Hashes  # equal for the same value
    own: Features

    def take(self, which: Indices) -> "Candidates":
        own = self.own[:, which]
        return Candidates(
            self.first[which], self.last[which], self.starts[which], self.ends[which], self.keys[which], own
        )

    def overlapping(self, which: NDArray[np.bool_]) -> NDArray[np.bool_]:
        at = np.flatnonzero(which)[:, None]
        return np.asarray(((self.first <= self.last[at]) & (self.last >= self.first[at])).any(axis=0))


class _Values(NamedTuple):
    parsed: list[Parsed]
    candidates: Candidates


def summed(weights: Weights, features: Features) -> NDArray[np.float32]:
    return np.asarray(weights.take(features, mode="wrap").sum(axis=0))


class Page:
    """A document, as a span scorer sees it."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self._features: dict[_Key, Features] = {}
        self._values: dict[_Parser, _Values] = {}

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.words)

    def runs(self, first: Indices, last: Indices) -> Candidates:
        words, own = self.words, run_features(self.layout, first, last)
        return Candidates(
            first, last, words.starts[first], words.ends[last], words.hash_of_run(first, last), own
        )

    def best_runs(
        self, weights: Weights, longest: int, count: int, among: Indices | None = None
    ) -> tuple[Candidates, NDArray[np.float32]]:
        """Those of up to `longest` words that score highest by their words, and their whole scores.

        `among` has the words that they may be made of, in order.
        """
        words = np.arange(len(self.words)) if among is None else among
        starts, ends, inside, joins = (
            self._scores(weights, edge, words, (edge, None) if among is None else None)
            for edge in (start_features, end_features, inside_features, join_features)
        )
        joins[1:][np.diff(words) > 1] = _BARRED
        sums = np.cumsum(inside + joins, dtype=np.float64)
        # A run has no join before its first word.
        opening, closing = starts - (sums - inside), np.append(ends + sums, np.full(longest, -np.inf))
        # The best runs start at the words with the best runs, so only those are laid out in full.
        reach = _running_max(closing, longest)[: len(opening)]
        firsts = highest(opening + reach, count)
        scores = (opening[firsts, None] + closing[firsts[:, None] + np.arange(longest)]).ravel()
        best = highest(scores, count)
        best = best[scores[best] > _BARRED / 2]
        first = words[firsts[best // longest]]
        runs = self.runs(first, first + best % longest)
        return runs, scores[best].astype(np.float32) + summed(weights, runs.own)

    def _scores(self, weights: Weights, edge: _Edge, words: Indices, key: _Key | None) -> NDArray[np.float32]:
        """With a key, the features are kept for the next question."""
        if len(words) > _BLOCK or not key:
            blocks = np.array_split(words, len(words) // _BLOCK + 1)
            return np.concatenate([summed(weights, edge(self.layout, block)) for block in blocks])
        if key not in self._features:
            self._features[key] = self.features_at(edge, words)
        return summed(weights, self._features[key])

    def features_at(self, edge: _Edge, words: Indices) -> Features:
        known = self._features.get((edge, None))
        return edge(self.layout, words) if known is None else known.take(words, axis=1)

    def values(self, settings: RequestSettings) -> Candidates:
        """Every date, or every number."""
        return self._parsed(settings).candidates

    def value_scores(self, weights: Weights, settings: RequestSettings) -> NDArray[np.float32]:
        values, key = self.values(settings), _parser_of(settings)
        opening = self._scores(weights, start_features, values.first, (start_features, key))
        closing = self._scores(weights, end_features, values.last, (end_features, key))
        return summed(weights, values.own) + opening + closing

    def value_at(self, span: Span, settings: RequestSettings) -> Option:
        """The first date or number that the span touches. If there is none, the option has no key."""
        values = self._parsed(settings)
        at = int(values.candidates.ends.searchsorted(span.start, "right"))
        if at == len(values.parsed) or not (found := values.parsed[at]).span.overlaps(span):
            return Option(span, 0, "")
        return Option(found.span, 0, " ".join(found.values) or str(found.span), found.value)

    def _parsed(self, settings: RequestSettings) -> _Values:
        key = _parser_of(settings)
        if key not in self._values:
            # Half a date is still the date of its document. A time or a telephone number is no amount.
            found = [
                each
                for each in parsed_in(self.words.text, settings)
                if each.values or settings.type == "date"
            ]
            places = np.fromiter(chain.from_iterable(each.span for each in found), np.int64)
            starts, ends = places.reshape(-1, 2).T
            first, last = self.words.covering(starts, ends)
            keys = scrambled(np.array([_key(each.values) for each in found], np.uint64))
            sizes = np.array([_size(each.values, settings.type) for each in found])
            own = value_features(self.layout, first, last, keys, sizes)
            self._values[key] = _Values(found, Candidates(first, last, starts, ends, keys, own))
        return self._values[key]


def _parser_of(settings: RequestSettings) -> _Parser:
    return settings.type, settings.date_order, settings.decimal_mark


@lru_cache(4096)
def _key(values: tuple[str, ...]) -> int:
    """Zero where there is no value."""
    return zlib.crc32(" ".join(values).encode())


def _size(values: tuple[str, ...], kind: str) -> float:
    if not values:
        return 0
    return date.fromisoformat(values[0]).toordinal() if kind == "date" else float(values[0])


def highest(scores: NDArray[np.float64], count: int) -> Indices:
    return (
        np.arange(len(scores)) if len(scores) <= count else np.sort(np.argpartition(-scores, count)[:count])
    )


def _running_max(values: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    """Of each `width` values in a row, in as many steps as that has binary digits."""
    covered = 1
    while covered < width:
        step = min(covered, width - covered)
        values, covered = np.maximum(values[:-step], values[step:]), covered + step
    return values
