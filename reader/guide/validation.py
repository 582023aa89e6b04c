"""Trying ways to answer one question on documents that each was not taught."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spanmill.configs import RequestSettings
from spanmill.reader.guide.document import Document
from spanmill.reader.guide.labels import Cell
from spanmill.reader.guide.lesson import Lesson
from spanmill.reader.guide.options import Option
from spanmill.reader.guide.report import Accuracy, Tally
from spanmill.reader.guide.sentences import learning as sentence_learning
from spanmill.reader.guide.sentences.features import Floats
from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.guide.spans import learning as span_learning
from spanmill.reader.guide.spans.scorer import SpanScorer
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.parsing import PARSED_TYPES

_FOLDS, _MOST_FOLDS = 5, 10  # with no more documents than that, each is left out by itself
_MOST_MENTIONS = 30  # of one value in one document
_MOST_RANKED = 150  # documents that a sentence ranker is fitted to, since it holds all their words

_LONG_LIST, _LENGTH_WEIGHT = 3, 1.2  # items, and how much the usual lengths of lists move their thresholds
_STEPS = np.arange(-8, 8, 0.05)  # logits from the threshold that is expected


class _Expectation(NamedTuple):
    """Of a threshold, before any result is seen."""

    threshold: float
    softness: float  # logits; a result near a threshold counts partly on each side
    shrinkage: float
    wrong_guess: float  # what it costs to give a wrong value where there is a right one


_OF_SENTENCES = _Expectation(0.0, 0.3, 0.3, 0.42)
# A guess that is marked for checking helps more than an empty cell.
_OF_VALUES = _Expectation(-5.0, 1.5, 0.02, 0.1)
_OF_ITEMS = _Expectation(-2.5, 0.5, 0.1, 0.42)
_BREAK_EVEN = 0.42  # F-score gains from an answer that is right more often than half the F-score


class Method(NamedTuple):
    spans: bool
    ranker_weight: float = 0
    model_weight: float = 0
    series_weight: float = 0


class Trial(NamedTuple):
    """What a method made of each cell."""

    method: Method
    thresholds: list[float]
    options: list[list[Option]]
    tallies: list[Tally]

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.tallies)


class CrossValidation:
    def __init__(
        self,
        question: str,
        settings: RequestSettings,
        cells: Sequence[Cell],
        by_overlap: bool,
        document_of: Callable[[str], Document],
    ) -> None:
        self.question, self.settings, self.by_overlap = question, settings, by_overlap
        self._document_of = document_of
        # Documents with an answer are dealt out first, so that every fold leaves some to learn from.
        self.cells = sorted(cells, key=lambda cell: (not cell.items, not cell.teaches))
        self._fold_count = len(cells) if len(cells) <= _MOST_FOLDS else _FOLDS
        self._folds = np.arange(len(cells)) % self._fold_count
        self._teaching = [cell for cell in self.cells if cell.teaches]
        # Where documents have several values, such as parties and their short names, each is mentioned all
        # through the text. They are learned where they are introduced.
        sizes = [len(cell.items) for cell in cells if cell.items]
        self._by_first_mention = settings.type == "list" or 2 * sum(size > 1 for size in sizes) > len(sizes)

    @cached_property
    def _scorers(self) -> list[SpanScorer]:
        """Without each fold, and last with them all."""
        mentions = 1 if self._by_first_mention else _MOST_MENTIONS
        documents = [
            span_learning.LabelledText(cell.text, [spans[:mentions] for spans in cell.items])
            for cell in self._teaching
        ]
        learner = span_learning.SpanLearner(
            self.question, self.settings, documents, lambda text: self._document_of(text).page
        )
        return [learner.scorer(self._folds[: len(documents)] != fold) for fold in range(self._fold_count + 1)]

    @cached_property
    def _rankers(self) -> list[SentenceRanker]:
        """Without each fold, and last with them all."""
        answering = sum(bool(cell.items) for cell in self._teaching)
        without = min(len(self._teaching) - answering, max(_MOST_RANKED // 3, _MOST_RANKED - answering))
        labelled = {}
        for at in [*range(min(answering, _MOST_RANKED - without)), *range(answering, answering + without)]:
            document = self._document_of(self.cells[at].text)
            labelled[at] = sentence_learning.LabelledSentences(
                document.passages, document.sentence_features, self._likeliest_first(self.cells[at])
            )
        learner = sentence_learning.SentenceLearner(self.question, list(labelled.values()))
        return [learner.ranker(self._folds[list(labelled)] != fold) for fold in range(self._fold_count + 1)]

    def _likeliest_first(self, cell: Cell) -> list[list[Span]]:
        """A state may be named in an address, and again in the clause that answers. The spans tell which."""
        if self.by_overlap or self._by_first_mention or all(len(spans) == 1 for spans in cell.items):
            return cell.items
        found, logits = self._scorers[-1].scored(self._document_of(cell.text).page, self.settings)

        def logit(span: Span) -> float:
            return float(logits[(found.starts < span.end) & (found.ends > span.start)].max(initial=-np.inf))

        # The values are alternatives, so one place is enough.
        return [sorted((span for spans in cell.items for span in spans), key=logit, reverse=True)]

    def lesson(self, method: Method, thresholds: list[float], without: int | None = None) -> Lesson:
        """Taught by every cell, or by those outside the fold of the cell `without`."""
        fold = self._fold_count if without is None else int(self._folds[without])
        parts: dict[str, Any] = self.settings.model_dump(include={"type", "date_order", "decimal_mark"})
        return Lesson(
            question=self.question,
            documents=len(self._teaching),
            spans=self._scorers[fold] if method.spans else None,
            ranker=self._rankers[fold] if method.ranker_weight else None,
            ranker_weight=method.ranker_weight,
            series_weight=method.series_weight,
            model_weight=method.model_weight,
            thresholds=thresholds,
            **parts,
        )

    def trial(self, method: Method) -> Trial:
        """Of a method that has no use for the model."""
        options = [
            self.lesson(method, [0], at).options(self._document_of(cell.text))
            for at, cell in enumerate(self.cells)
        ]
        return self.judged(method, options)

    def judged(self, method: Method, options: list[list[Option]]) -> Trial:
        thresholds = self._thresholds(method, options)
        lesson = self.lesson(method, thresholds)
        tallies = [
            self.tally(cell, lesson.decide(own).chosen) for cell, own in zip(self.cells, options, strict=True)
        ]
        return Trial(method, thresholds, options, tallies)

    def is_right(self, cell: Cell, option: Option) -> bool:
        return cell.overlaps(option) if self.by_overlap else cell.has_value(option, self.settings)

    def tally(self, cell: Cell, chosen: Sequence[Option]) -> Tally:
        wanted = len(cell.keys) if self.settings.type == "list" else int(cell.has_answer)
        hits = min(wanted, sum(self.is_right(cell, option) for option in chosen))
        return Tally(hits, max(hits, sum(map(self.has_value, chosen))), wanted)

    def has_value(self, option: Option) -> bool:
        """A date or a number that the text leaves open gives none."""
        return self.settings.type not in PARSED_TYPES or option.value is not None

    def _thresholds(self, method: Method, options: list[list[Option]]) -> list[float]:
        """The few results only pull them away from what is expected."""
        is_list = self.settings.type == "list"
        expected = _OF_SENTENCES if not method.spans else _OF_ITEMS if is_list else _OF_VALUES
        centres = expected.threshold - (self._odds_of_one_more() if is_list else np.zeros(1))
        centres = np.maximum.accumulate(centres)  # or else one long list would let any item follow a third
        gains = -expected.shrinkage * _STEPS**2
        for cell, own in zip(self.cells, options, strict=True):
            for rank, option in enumerate(own if is_list else own[:1]):
                cost = expected.wrong_guess if cell.has_answer else _BREAK_EVEN
                worth = 1 - _BREAK_EVEN if self.is_right(cell, option) else -cost
                above = option.logit - centres[min(rank, len(centres) - 1)] - _STEPS
                gains = gains + worth * (1 + np.tanh(above / expected.softness / 2)) / 2
        return [round(float(centre + _STEPS[np.argmax(gains)]), 2) for centre in centres]

    def _odds_of_one_more(self) -> Floats:
        """[items so far]: the log-odds that a list goes on. The last entry is for any longer one."""
        sizes = np.array([len(cell.keys) for cell in self.cells])
        counts = np.arange(min(sizes.max(), _LONG_LIST) + 1)[:, None]
        goes_on, stops = (sizes > counts).sum(axis=1), (sizes == counts).sum(axis=1)
        goes_on[-1], stops[-1] = np.maximum(sizes - counts[-1], 0).sum(), (sizes >= counts[-1]).sum()
        return np.asarray(np.log((goes_on + 1) / (stops + 1)) * _LENGTH_WEIGHT)
