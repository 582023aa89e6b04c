"""Pairs of texts as one pool of tokens. A context is tokenised and indexed once for all its questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spanmill.configs import RequestSettings
from spanmill.reader.model.template import Template
from spanmill.reader.text.offsets import EditedText, Places
from spanmill.reader.text.passages import CLAUSE_HEADING, HEADING, Indices, Passages, cut, is_heading
from spanmill.reader.text.terms import TermIndex
from spanmill.reader.text.tokens import Tokenised, Tokeniser

Pairs = Sequence[tuple[str, str]]  # question, context

_LONGEST_WORD = 256  # characters
# A chunk is tokenised at once. These bound its memory, and give a GPU's host something to overlap.
_CHUNK_ROWS = 2048
_CHUNK_CHARS = 2_000_000


def chunks(pairs: Pairs) -> list[Pairs]:
    """Cut between contexts, so that each is tokenised once for all its questions."""
    cuts, characters, previous = [0], 0, None
    for row, (_, context) in enumerate(pairs):
        if context != previous:
            if row and (row - cuts[-1] >= _CHUNK_ROWS or characters + len(context) > _CHUNK_CHARS):
                cuts.append(row)
                characters = 0
            characters, previous = characters + len(context), context
    return [pairs[first:last] for first, last in zip(cuts, [*cuts[1:], len(pairs)], strict=True)]


def starts_of(lengths: Indices) -> Indices:
    return np.cumsum(lengths) - lengths


@dataclass(frozen=True)
class CutText:
    """A context, cut up."""

    cleaned: EditedText
    passages: Passages
    token_starts: Places  # in the cleaned text
    overhang: int  # tokens

    @cached_property
    def sentence_terms(self) -> TermIndex:
        return TermIndex.of_sentences(self.passages)

    @cached_property
    def passage_terms(self) -> TermIndex:
        return self.sentence_terms.by_passage(self.passages)

    @cached_property
    def passage_ranges(self) -> Indices:
        """[passage, start or end], in tokens."""
        return self.passages.token_ranges(self.passages.first_sentences, self.overhang)

    @cached_property
    def sentence_ranges(self) -> Indices:
        return self.passages.token_ranges(np.arange(len(self.passages.sentence_tokens)), self.overhang)

    def sentence(self, at: int) -> tuple[int, int]:
        """The tokens to read for it. A heading gives way to its clause, or a model would answer with it."""
        passages, (start, end) = self.passages, self.sentence_ranges[at].tolist()
        first, last = passages.sentence_chars[at : at + 2].tolist()
        ends_passage = at + 1 in passages.first_sentences
        if end - start < HEADING and is_heading(passages.text[first:last]) and not ends_passage:
            end = int(self.sentence_ranges[at + 1, 1])
        heading = CLAUSE_HEADING.match(passages.text, first)
        past = int(self.token_starts.searchsorted(heading.end())) if heading else start
        return (past if start < past < end - 1 else start), end


class TokenisedPairs:
    """The pool holds the contexts' tokens, then the questions', and then the control tokens."""

    def __init__(
        self, pairs: Pairs, tokeniser: Tokeniser, template: Template, request: RequestSettings
    ) -> None:
        self.pairs, self.template, self._request = pairs, template, request
        question_texts, question_of = _distinct([question for question, _ in pairs])
        context_texts, self.context_of = _distinct([context for _, context in pairs])
        clean = EditedText if request.verbatim else tokeniser.clean
        asked, self._cleaned = [clean(text).text for text in question_texts], list(map(clean, context_texts))
        questions, contexts = tokeniser(asked, False), tokeniser([each.text for each in self._cleaned], True)
        self._cleaned_starts = contexts.bounds[0]
        self._documents: dict[int, CutText] = {}

        # [token]
        controls = np.array([token for run in template.controls for token in run], np.int32)
        self.ids = np.concatenate((contexts.ids, questions.ids, controls))
        self.token_types = np.concatenate(
            (
                np.full(len(contexts.ids), template.context_type, np.int8),
                np.full(len(questions.ids), template.question_type, np.int8),
                np.array([kind for run in template.control_types for kind in run], np.int8),
            )
        )
        self.bounds = _answer_bounds(contexts, self._cleaned)  # of the contexts' tokens only
        self.control_lengths = np.array([len(run) for run in template.controls])
        self.control_starts = len(self.ids) - len(controls) + starts_of(self.control_lengths)

        # [pair]
        self.questions = [asked[index] for index in question_of.tolist()]  # cleaned
        self.question_tokens, self.context_tokens = (
            questions.counts[question_of],
            contexts.counts[self.context_of],
        )
        self.question_starts = len(contexts.ids) + starts_of(questions.counts)[question_of]
        self.context_starts = starts_of(contexts.counts)[self.context_of]
        self.question_lengths = np.minimum(self.question_tokens, request.max_question_tokens)
        self.room = request.window - len(controls) - self.question_lengths  # for the context, in a window
        self.errors = {
            int(pair): cause
            for texts, text_of in ((questions, question_of), (contexts, self.context_of))
            for text, cause in texts.errors.items()
            for pair in np.flatnonzero(text_of == text)
        }
        self.readable = (self.question_tokens > 0) & (self.context_tokens > 0)
        self.readable[list(self.errors)] = False

    def document(self, pair: int) -> CutText:
        context, request = int(self.context_of[pair]), self._request
        if context not in self._documents:
            room = request.window - int(self.control_lengths.sum()) - request.max_question_tokens
            overhang = min(request.max_answer_tokens, room // 3)
            token_starts = self._cleaned_starts[self.context_starts[pair] :][: self.context_tokens[pair]]
            passages = cut(self.pairs[pair][1], self._cleaned[context], token_starts, room - overhang)
            self._documents[context] = CutText(self._cleaned[context], passages, token_starts, overhang)
        return self._documents[context]


def _distinct(texts: Sequence[str]) -> tuple[list[str], Indices]:
    seen: dict[str, int] = {}
    index = np.array([seen.setdefault(text, len(seen)) for text in texts], np.int64)
    return list(seen), index


def _answer_bounds(contexts: Tokenised, texts: Sequence[EditedText]) -> Places:
    """[start or end, token]: in the text as given. Tokens of an endless "word" get -1, and never answer."""
    bounds, firsts = contexts.bounds.copy(), starts_of(contexts.counts).tolist()
    sizes = contexts.bounds[1] - contexts.bounds[0]
    for text, first, count in zip(texts, firsts, contexts.counts.tolist(), strict=True):
        if text.maps:
            own = bounds[:, first : first + count]
            starts, ends = text.original(*own)
            own[:] = starts, np.where(sizes[first : first + count] > 0, ends, starts)
    bounds[:, sizes > _LONGEST_WORD] = -1
    return bounds
