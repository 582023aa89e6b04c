"""Learning a question's span scorer from documents with labelled places.

A document has too many spans to learn from them all. So a rough scorer is fitted to a few, and the wrong ones
that it likes best are added to them, more than once.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanmill.configs import RequestSettings
from spanmill.reader.guide.spans.candidates import Page, highest
from spanmill.reader.guide.spans.fitting import Problem, Sample
from spanmill.reader.guide.spans.priors import prior_groups
from spanmill.reader.guide.spans.scorer import SpanScorer
from spanmill.reader.guide.words import Words
from spanmill.reader.text.passages import Indices
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.parsing import PARSED_TYPES

_ROUNDS, _ROUGH_ITERATIONS, _ITERATIONS = 2, 15, 40
_RIVALS, _FEWEST_RIVALS, _ALL_RIVALS = 80, 10, 16_000  # in each round: of a document, and of them all
_LONGEST, _LENGTH_SLACK = 100, 1.3  # words
_MOST_WEIGHTS, _LEAST_WEIGHT, _DIGITS = 12_000, 0.005, 3  # that a guide keeps

_STRAY_CHARACTERS = 80
# Toward naive Bayes, which helps a few examples and hinders many.
_LEAN, _LEAN_FADES = 0.1, (25, 60)  # between so many documents


class LabelledText(NamedTuple):
    text: str
    items: list[list[Span]]  # for each labelled value, wherever it stands


class SpanLearner:
    def __init__(
        self,
        question: str,
        settings: RequestSettings,
        documents: Sequence[LabelledText],
        page_of: Callable[[str], Page],
    ) -> None:
        """At least one of the documents has an answer."""
        self._settings, self._is_parsed, self._is_list = (
            settings,
            settings.type in PARSED_TYPES,
            settings.type == "list",
        )
        self._count = int(np.clip(_ALL_RIVALS // len(documents), _FEWEST_RIVALS, _RIVALS))
        # A number's many clues repeat each other, which misleads naive Bayes.
        self._lean = float(np.interp(len(documents), _LEAN_FADES, (_LEAN, 0))) * (settings.type != "number")
        self._random = np.random.default_rng(0)
        documents = documents if self._is_parsed else self._with_stray_lines(documents)
        labels = [each.text[slice(*spans[0])] for each in documents for spans in each.items]
        self._blank = SpanScorer(
            slots=[],
            weights=[],
            none=0,
            longest=min(_LONGEST, int(_LENGTH_SLACK * max(len(Words(label)) for label in labels)) + 2),
            most_items=2 * max(len(each.items) for each in documents) if self._is_list else 1,
            opening_marks=_marks_kept(documents, opening=True),
            closing_marks=_marks_kept(documents, opening=False),
        )

        rivals, samples, vocabularies = [], [], []
        for document in documents:
            page = page_of(document.text)
            rivals.append(self._first_rivals(page, document))
            samples.append(self._sample(page, document, rivals[-1]))
            vocabularies.append(page.layout.vocabulary)
        groups = prior_groups(question, vocabularies)
        self._problem = Problem(samples, self._is_list, groups, self._lean)
        for _ in range(1 if self._is_parsed else _ROUNDS):
            rough = self.scorer(np.ones(len(documents), bool), _ROUGH_ITERATIONS)
            for at, document in enumerate(documents):
                page = page_of(document.text)
                found, logits = rough.scored(page, settings, self._count)
                best = highest(logits, self._count)
                rivals[at] = np.hstack((rivals[at], [found.first[best], found.last[best]]))
                samples[at] = self._sample(page, document, rivals[at])
            self._problem = Problem(samples, self._is_list, groups, self._lean)

    def scorer(self, taught: NDArray[np.bool_], iterations: int = _ITERATIONS) -> SpanScorer:
        """From those of the documents that `taught` marks."""
        slots, weights, none = self._problem.fit(taught, iterations)
        sizes = np.abs(weights).astype(np.float64)
        # With a lean, thousands of small weights balance the large ones, and none can be spared.
        kept = highest(sizes, len(sizes) if self._lean else _MOST_WEIGHTS)
        kept = kept[sizes[kept] >= _LEAST_WEIGHT]
        rounded = weights[kept].astype(np.float64).round(_DIGITS)
        return self._blank.model_copy(
            update={"slots": slots[kept].tolist(), "weights": rounded.tolist(), "none": round(none, _DIGITS)}
        )

    def _with_stray_lines(self, documents: Sequence[LabelledText]) -> list[LabelledText]:
        """Where a value opens its text, every other document gets a line of another's above it.

        Many features say that nothing stands before it, and together they would outweigh what the value is
        like. The next document may start with a stamp, a fax header or a speck of dust.
        """
        changed = list(documents)
        for at in range(1, len(documents), 2):
            text, items = documents[at]
            if any("\n" not in text[: spans[0].start].lstrip() for spans in items) and "\n" in text.strip():
                lines = [line for line in documents[at - 1].text.splitlines() if line.strip()]
                stray = lines[self._random.integers(len(lines))][:_STRAY_CHARACTERS] + "\n"
                moved = [[Span(start + len(stray), end + len(stray)) for start, end in own] for own in items]
                changed[at] = LabelledText(stray + text, moved)
        return changed

    def _right_runs(self, page: Page, document: LabelledText) -> tuple[Indices, Indices, Indices]:
        """Their first and last words, and which value each is."""
        places = [(*span, item) for item, spans in enumerate(document.items) for span in spans]
        starts, ends, items = np.array(places, np.int64).reshape(-1, 3).T
        first, last = page.words.covering(starts, ends)
        has_words = first <= last
        return first[has_words], last[has_words], items[has_words]

    def _first_rivals(self, page: Page, document: LabelledText) -> Indices:
        """[first or last, rival]: some at random, and near misses of the right runs."""
        if self._is_parsed:
            values = page.values(self._settings)
            return np.stack((values.first, values.last))[
                :, self._random.permutation(len(values.first))[: self._count]
            ]
        firsts = self._random.integers(len(page.words), size=self._count // 2)
        lasts = firsts + self._random.integers(self._blank.longest, size=len(firsts))
        first, last, _ = (each[:3] for each in self._right_runs(page, document))
        steps = np.array([-2, -1, 1, 2])[:, None]
        firsts = np.concatenate((firsts, (first + steps).ravel(), np.tile(first, len(steps))))
        lasts = np.concatenate((lasts, np.tile(last, len(steps)), (last + steps).ravel()))
        return np.stack((firsts, lasts))[:, (firsts >= 0) & (firsts <= lasts) & (lasts < len(page.words))]

    def _sample(self, page: Page, document: LabelledText, rivals: Indices) -> Sample:
        first, last, items = self._right_runs(page, document)
        if self._is_parsed:
            candidates = page.values(self._settings)
            is_right = (candidates.first[:, None] <= last) & (candidates.last[:, None] >= first)
            # "__ May 2020" has no value, and so no label, though it stands just where a date is wanted.
            is_rival = np.isin(candidates.first, rivals[0]) & (candidates.keys != 0)
        else:
            candidates = page.runs(*np.unique(np.hstack((rivals, [first, last])), axis=1))
            is_right = (candidates.first[:, None] == first) & (candidates.last[:, None] == last)
            is_rival = np.ones(len(is_right), bool)
        labels = np.where(is_right, items, -1).max(axis=1, initial=-1)
        is_rival &= ~np.isin(candidates.keys, candidates.keys[labels >= 0])  # the same value in another place
        kept = np.flatnonzero((labels >= 0) | is_rival)
        return Sample.of(page, candidates.take(kept), labels[kept], with_inside=not self._is_parsed)


def _marks_kept(documents: Sequence[LabelledText], opening: bool) -> list[int]:
    """The punctuation at one end of the values that most labels take in, such as the stop of "Inc."."""
    votes: Counter[str] = Counter()
    for text, items in documents:
        for start, end in (spans[0] for spans in items):
            votes[text[start] if opening else text[end - 1]] += 1
            votes[text[start - 1 : start] if opening else text[end : end + 1]] -= 1
    return sorted(ord(mark) for mark, count in votes.items() if count > 0 and mark in ".%$€£¥#+-!?°")
