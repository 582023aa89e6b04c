"""Reading for a list: each answer that is found is left out, and the text is read again for the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.inference.best_first import FIRST_BONUS, LATER_BONUS, skipped_note
from spanmill.reader.inference.format_1 import guide_score, sentence_logits
from spanmill.reader.inference.taught import GUIDED
from spanmill.reader.request import Request
from spanmill.reader.result import Candidate, Result, results_of
from spanmill.reader.schema import GUIDE, MODEL, joined_notes
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.ranking import Window, ranked_windows
from spanmill.reader.text.terms import words_of
from spanmill.reader.text.windows import Read, WindowPlan
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.lists import Lists
from spanmill.reader.values.sentences import whole_sentence

_CUT_SHORT = "the list may have more items"
_MOST_ROUNDS = 20  # readings of one window
_MOST_SENTENCES = 20  # that a guide may pick
_BEHIND = 1.0  # logits by which a sentence may trail the guide's best
_AGAIN_BONUS = -4.0  # a model that is left with scraps of text is quick to answer from them
_SENTENCE_REACH = 1000  # characters
_FEWEST_TOKENS = 6  # that are worth another reading
_FORCED = 1e9  # a bonus that no gap outweighs


@dataclass
class _Stretch:
    """Some of a pair's text that is still to be read."""

    pair: int
    window: Window
    bonus: float  # added to the margin
    score: float | None = None  # the guide's, if it picked this


@dataclass
class _Found:
    source: str = MODEL
    note: str | None = None
    no_answer_score: float = 1.0
    milliseconds: float = 0.0
    mentions: list[Candidate] = field(default_factory=list)
    closest: tuple[float, Sequence[Candidate]] = (np.inf, ())  # the least gap of a window that did not answer
    failure: Result | None = None
    _lists: Lists | None = None
    _sentences: dict[Span, Span] = field(default_factory=dict)  # many windows may hold parts of one list

    def list_around(self, context: str, mention: Span) -> tuple[Span, Span]:
        """All of the list that a mention is in, and all of its sentences."""
        self._lists = self._lists or Lists(context)
        listed = self._lists.extent(mention)
        if listed not in self._sentences:
            self._sentences[listed] = whole_sentence(context, listed, _SENTENCE_REACH)
        return listed, self._sentences[listed]

    def result(self, request: Request) -> Result:
        mentions = sorted(self.mentions, key=lambda mention: -mention.score)
        result = Result(
            no_answer_score=self.no_answer_score,
            note=self.note,
            latency_ms=self.milliseconds,
            source=self.source,
        )
        return self.failure or result.answering(
            mentions or (self.closest[1] if request.always_answer else [])
        )


def read_mentions(
    tokens: TokenisedPairs,
    request: Request,
    pairs: Sequence[int],
    lessons: Mapping[int, SentenceRanker],
    read: Read,
) -> list[Result]:
    """A result for each pair, whose candidates are all the spans that answered."""
    found = {pair: _Found() for pair in pairs}
    stretches = _guided_stretches(tokens, request, lessons, found)
    for pair in (pair for pair in pairs if pair not in lessons):
        stretches += _all_stretches(tokens, request, pair, found[pair])

    single = request.model_copy(update={"top_k": 1, "always_answer": False})
    for _ in range(_MOST_ROUNDS):
        waiting, stretches = stretches, []
        for bonus in sorted({stretch.bonus for stretch in waiting}):
            alike = [stretch for stretch in waiting if stretch.bonus == bonus]
            with_bonus = single.model_copy(update={"no_answer_margin": request.no_answer_margin + bonus})
            plan = WindowPlan.chosen(
                tokens, with_bonus, [(stretch.pair, [stretch.window]) for stretch in alike]
            )
            for stretch, result in zip(alike, results_of(read(plan)), strict=True):
                stretches += _take(tokens, stretch, result, found[stretch.pair])
    for pair in {stretch.pair for stretch in stretches}:
        found[pair].note = joined_notes(_CUT_SHORT, found[pair].note)
    return [found[pair].result(request) for pair in pairs]


def _all_stretches(tokens: TokenisedPairs, request: Request, pair: int, found: _Found) -> list[_Stretch]:
    if tokens.context_tokens[pair] <= tokens.room[pair]:
        return [_Stretch(pair, [(0, int(tokens.context_tokens[pair]))], 0)]
    windows = ranked_windows(tokens, pair)
    taken = windows[: request.max_windows]
    found.note = skipped_note(len(taken), len(windows))
    return [_Stretch(pair, window, LATER_BONUS if at else FIRST_BONUS) for at, window in enumerate(taken)]


def _guided_stretches(
    tokens: TokenisedPairs, request: Request, lessons: Mapping[int, SentenceRanker], found: dict[int, _Found]
) -> list[_Stretch]:
    stretches = []
    for pair, logits in sentence_logits(tokens, lessons):
        document, top = tokens.document(pair), float(logits.max())
        found[pair] = _Found(GUIDE, GUIDED, guide_score(-top))
        least = max(min(-request.no_answer_margin, top if request.always_answer else np.inf), top - _BEHIND)
        if np.count_nonzero(logits >= least) > _MOST_SENTENCES:
            found[pair].note = joined_notes(_CUT_SHORT, found[pair].note)
        for rank, at in enumerate(np.argsort(-logits, kind="stable")[:_MOST_SENTENCES]):
            if logits[at] >= least:
                bonus = 0 if rank else _FORCED
                stretches.append(
                    _Stretch(pair, [document.sentence(at)], bonus, guide_score(float(logits[at])))
                )
    return stretches


def _take(tokens: TokenisedPairs, stretch: _Stretch, result: Result, found: _Found) -> list[_Stretch]:
    """Note a stretch's result, and return what is left of it to read."""
    if not result.is_valid:
        found.failure = result
        return []
    found.milliseconds += result.latency_ms or 0
    if result.note and result.note not in (found.note or ""):
        found.note = joined_notes(result.note, found.note)
    if stretch.score is None:
        found.no_answer_score = min(found.no_answer_score, result.no_answer_score or 0)
    if not (mention := result.best):
        found.closest = min(found.closest, (result.gap or 0, result.candidates), key=lambda each: each[0])
        return []
    span, context = mention.span, tokens.pairs[stretch.pair][1]
    listed, around = found.list_around(context, span)
    # Such as "PARTIES", on a line of its own.
    is_heading = around == span and set(words_of(mention.text)) < set(
        words_of(tokens.questions[stretch.pair])
    )
    if not is_heading:
        found.mentions.append(mention if stretch.score is None else replace(mention, score=stretch.score))
    # Apart, since a sentence with a hole in it draws the model away from whole ones.
    sentence, others = _split(tokens, stretch.pair, stretch.window, around)
    _, rest_of_sentence = _split(tokens, stretch.pair, sentence, listed)
    rests = [window for window in (others, rest_of_sentence) if _size(window) >= _FEWEST_TOKENS]
    return [
        _Stretch(stretch.pair, window, stretch.bonus if is_heading else _AGAIN_BONUS, stretch.score)
        for window in rests
    ]


def _split(tokens: TokenisedPairs, pair: int, window: Window, span: Span) -> tuple[Window, Window]:
    """The window's tokens inside the span, and those outside it."""
    starts, ends = tokens.bounds[:, tokens.context_starts[pair] :]
    inside: Window = []
    outside: Window = []
    for first, last in window:
        covered = first + np.flatnonzero((starts[first:last] < span.end) & (ends[first:last] > span.start))
        low, high = (int(covered[0]), int(covered[-1]) + 1) if len(covered) else (last, last)
        if high > low:
            inside.append((low, high))
        outside += [(start, end) for start, end in ((first, low), (high, last)) if end > start]
    return inside, outside


def _size(window: Window) -> int:
    return sum(last - first for first, last in window)
