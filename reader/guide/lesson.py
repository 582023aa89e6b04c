"""What a guide knows about one question."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from spanmill.configs import RequestSettings
from spanmill.configs.settings import AnswerType
from spanmill.reader.guide.document import Document
from spanmill.reader.guide.options import Decision, Option, best_first, decide_list, decide_one
from spanmill.reader.guide.sentences.features import Floats
from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.guide.spans.candidates import highest
from spanmill.reader.guide.spans.scorer import SpanScorer
from spanmill.reader.guide.stored import Stored
from spanmill.reader.guide.sure import Calibration
from spanmill.reader.guide.words import plain_letters
from spanmill.reader.text.passages import Indices
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.parsing import PARSED_TYPES

_SENTENCE_OPTIONS = 6
_PASSAGES = 8  # of a long text, in which runs of words are scored
_EXCERPTS = 2  # at most this many of a document are read by the model
_SENTENCE_BEHIND = 1.0  # logits by which a sentence that is read may trail the best
_NEWCOMER_BEHIND = 1.0  # logits
_LEAST_REACH, _MOST_REACH = 100, 400  # characters that the model reads on each side of a value
_MOST_AGAINST, _MOST_FOR = 12, 8  # logits of the model's that count, for and against a sentence


class Opinion(NamedTuple):
    """What the model made of the text around one option."""

    option: Option
    spans: list[tuple[Span, float]]  # best first, with their scores
    gap: float  # how far no-answer was ahead


class Lesson(Stored):
    question: str
    type: AnswerType
    documents: int  # that taught it
    # As they were set, or as the labels settled them.
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal[".", ","] | None = None

    # With both, a span's logit gains a share of its sentence's.
    spans: SpanScorer | None = None
    ranker: SentenceRanker | None = None
    ranker_weight: float = 1.0
    series_weight: float = 0.0  # what an item gains by standing in one series with the best
    model_weight: float = 0.0
    thresholds: Annotated[list[float], Field(min_length=1)]  # of a list's first item, its second, and so on
    calibration: Calibration = Calibration()

    @model_validator(mode="after")
    def _check_scorers(self) -> Self:
        if not (self.spans or self.ranker):
            raise ValueError("a lesson scores spans, sentences or both")
        return self

    @cached_property
    def settings(self) -> RequestSettings:
        return RequestSettings(type=self.type, date_order=self.date_order, decimal_mark=self.decimal_mark)

    @property
    def model_picks_words(self) -> bool:
        """A sentence is no value, unless the question asks for a passage."""
        return not self.spans and self.type not in ("passage", "yes_no")

    @property
    def uses_model(self) -> bool:
        return bool(self.model_weight) or self.model_picks_words

    @property
    def method(self) -> str:
        parts = {"spans": self.spans, "sentences": self.ranker, "the model": self.uses_model}
        return " and ".join(name for name, part in parts.items() if part)

    def options(self, document: Document) -> list[Option]:
        """Best first, and with no help from the model."""
        if not len(document.words):
            return []
        by_sentence = np.zeros(0)
        if self.ranker:
            by_sentence = self.ranker.sentence_logits(
                document.sentence_features, document.passages.passage_of
            )
        if not self.spans:
            best = np.argsort(-by_sentence, kind="stable")[:_SENTENCE_OPTIONS].tolist()
            return [Option(document.sentence(at), float(by_sentence[at]), str(at)) for at in best]
        among = _likeliest_words(document, by_sentence, self.spans) if self.ranker else None
        candidates, logits = self.spans.scored(document.page, self.settings, among=among)
        if self.ranker:
            sentences = document.passages.sentence_chars[1:-1].searchsorted(candidates.starts, "right")
            logits += self.ranker_weight * by_sentence[sentences]
        options = self.spans.options(document.page, self.settings, candidates, logits)
        if self.series_weight and options:
            items = document.lists.items(self.question, [options[0].span])
            votes = [(_as_typed(document.text, span, options), 1) for span, _ in items]
            return self._with_votes(document, options, votes, self.series_weight)
        return options

    def excerpts(
        self, document: Document, options: Sequence[Option], margin: float
    ) -> list[tuple[Option, Span]]:
        """What the model is to read. That is nothing where it could not change the result."""
        if not (options and self.uses_model):
            return []
        best, threshold = options[0].logit, self.thresholds[0] - margin
        if best + self.model_weight * (1 if self.spans else _MOST_FOR) < threshold:
            return []
        if not self.spans:
            return [(each, each.span) for each in options[:_EXCERPTS] if each.logit > best - _SENTENCE_BEHIND]
        if self.decide(options, margin).lead > self.model_weight:
            return []
        excerpts: list[tuple[Option, Span]] = []
        for option in options:
            is_new = not any(option.span.overlaps(span) for _, span in excerpts)
            if is_new and len(excerpts) < _EXCERPTS and option.logit > best - self.model_weight:
                excerpts.append((option, _around(document, option.span)))
        return excerpts

    def with_opinions(
        self, document: Document, options: Sequence[Option], opinions: Sequence[Opinion]
    ) -> list[Option]:
        """The options, once the model has had its say."""
        if not opinions:
            return list(options)
        if not self.spans:
            return self._from_sentences(document, options, opinions)
        votes = [found for opinion in opinions for found in opinion.spans]
        return self._with_votes(document, options, votes, self.model_weight)

    def _with_votes(
        self,
        document: Document,
        options: Sequence[Option],
        votes: Sequence[tuple[Span, float]],
        weight: float,
    ) -> list[Option]:
        """A value that the lesson did not find starts just behind the runner-up."""
        assert self.spans
        start = options[min(1 + (self.type == "list"), len(options) - 1)].logit - _NEWCOMER_BEHIND
        by_key, scores = {option.key: option for option in options[::-1]}, defaultdict[str, float](float)
        for span, score in votes:
            option = self.spans.option_at(document.page, self.settings, span)
            if option.key:
                by_key.setdefault(option.key, option._replace(logit=start))
                scores[option.key] = max(score, scores[option.key])
        voted = best_first(
            [each._replace(logit=each.logit + weight * scores[key]) for key, each in by_key.items()]
        )
        return _apart(voted) if self.type == "list" else voted

    def _from_sentences(
        self, document: Document, options: Sequence[Option], opinions: Sequence[Opinion]
    ) -> list[Option]:
        found = []
        for sentence, spans, gap in opinions:
            logit = sentence.logit - self.model_weight * min(max(gap, -_MOST_FOR), _MOST_AGAINST)
            for span, score in spans if self.model_picks_words else [(sentence.span, 1.0)]:
                option = Option(span, 0, plain_letters(document.text[slice(*span)]))
                if self.type in PARSED_TYPES:
                    option = document.page.value_at(span, self.settings)
                # A sentence's lower candidates keep their distance from its first, unless all are items.
                is_lower = self.model_picks_words and self.type != "list"
                behind = math.log(max(score, 1e-9) / max(spans[0][1], 1e-9)) if is_lower else 0
                found.append(option._replace(logit=logit + behind))
        return _apart(best_first(found))

    def decide(self, options: Sequence[Option], margin: float = 0) -> Decision:
        if self.type == "list":
            return decide_list(options, self.thresholds, margin)
        return decide_one(options, self.thresholds[0], margin)


def _likeliest_words(document: Document, by_sentence: Floats, spans: SpanScorer) -> Indices | None:
    """Those of the passages with the best sentences, and a value's length on each side. None for all."""
    passages, count, reach = document.passages, max(_PASSAGES, spans.most_items // 2), spans.longest
    if len(passages) <= 2 * count:  # then it is quicker for all the questions to share all the words
        return None
    best = highest(np.maximum.reduceat(by_sentence, passages.first_sentences[:-1]), count)
    edges, is_kept = passages.sentence_tokens[passages.first_sentences], np.zeros(len(document.words), bool)
    for at in best:
        is_kept[max(0, edges[at] - reach) : edges[at + 1] + reach] = True
    return np.flatnonzero(is_kept)


def _as_typed(text: str, item: Span, options: Sequence[Option]) -> Span:
    """People leave a small "the" out of a name, unless the lesson has learned that they keep it."""
    rest = Span(item.start + len("the "), item.end)
    is_name = text.startswith("the ", *item) and text[rest.start : rest.start + 1].isupper()
    return rest if is_name and all(item != option.span for option in options) else item


def _around(document: Document, span: Span) -> Span:
    """Its sentence, cut or grown to a length that gives the model enough to go on."""
    edges, words = document.passages.sentence_chars, document.words
    start = np.clip(
        edges[document.sentence_at(span.start)], span.start - _MOST_REACH, span.start - _LEAST_REACH
    )
    end = np.clip(
        edges[document.sentence_at(span.end - 1) + 1], span.end + _LEAST_REACH, span.end + _MOST_REACH
    )
    first, last = words.covering(start, end)
    return Span(int(words.starts[first]), int(words.ends[last])).joined(span)


def _apart(options: Sequence[Option]) -> list[Option]:
    """Of any that overlap or are the same value, the earlier stays."""
    kept: dict[str, Option] = {}
    taken: list[Span] = []  # in the order of the text
    for option in options:
        at = bisect(taken, option.span)
        if option.key not in kept and not any(map(option.span.overlaps, taken[max(0, at - 1) : at + 1])):
            kept[option.key] = option
            taken.insert(at, option.span)
    return list(kept.values())
