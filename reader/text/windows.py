"""From pairs of texts to windows, and from windows to batches."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from spanmill.configs import RequestSettings
from spanmill.reader.batch import NO_ANSWER_TOKEN, Batch, Windows, packed_runs, padded_runs
from spanmill.reader.pair_reader import Pairs
from spanmill.reader.text.bm25 import best_windows, term_positions
from spanmill.reader.text.offsets import EditedText, Places
from spanmill.reader.text.template import Template
from spanmill.reader.text.tokens import Tokenised, Tokeniser

Indices = NDArray[np.int64]

_LONGEST_WORD = 256  # characters
PART_WINDOWS = 64  # bounds the memory that one very long row needs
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


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    """All of `range(start, start + length)`, end to end."""
    return np.repeat(starts - _starts(lengths), lengths) + np.arange(lengths.sum())


def _starts(lengths: Indices) -> Indices:
    return np.cumsum(lengths) - lengths


def _divide_rounding_up(values: Indices, by: Indices) -> Indices:
    return (values + by - 1) // by


def _distinct(texts: Sequence[str]) -> tuple[list[str], Indices]:
    seen: dict[str, int] = {}
    index = np.array([seen.setdefault(text, len(seen)) for text in texts], np.int64)
    return list(seen), index


def _answer_bounds(contexts: Tokenised, texts: Sequence[EditedText]) -> Places:
    """[start or end, token]: in the text as given. Tokens of an endless "word" get -1, and never answer."""
    bounds, firsts = contexts.bounds.copy(), _starts(contexts.counts).tolist()
    sizes = contexts.bounds[1] - contexts.bounds[0]
    for text, first, count in zip(texts, firsts, contexts.counts.tolist(), strict=True):
        if text.maps:
            own = bounds[:, first : first + count]
            starts, ends = text.original(*own)
            own[:] = starts, np.where(sizes[first : first + count] > 0, ends, starts)
    bounds[:, sizes > _LONGEST_WORD] = -1
    return bounds


class WindowPlan:
    """Every token of these pairs in one pool, and each window as five ranges of that pool."""

    def __init__(
        self, pairs: Pairs, tokeniser: Tokeniser, template: Template, request: RequestSettings
    ) -> None:
        self.pairs, self.request, self._template = pairs, request, template
        question_texts, question_of = _distinct([question for question, _ in pairs])
        context_texts, context_of = _distinct([context for _, context in pairs])
        clean = EditedText if request.verbatim else tokeniser.clean
        asked, read = [clean(text).text for text in question_texts], [clean(text) for text in context_texts]
        questions, contexts = tokeniser(asked, False), tokeniser([each.text for each in read], True)

        controls = np.array([token for run in template.controls for token in run], np.int32)
        self._ids = np.concatenate((contexts.ids, questions.ids, controls))
        self._bounds = _answer_bounds(contexts, read)
        self._token_types = np.concatenate(
            (
                np.full(len(contexts.ids), template.context_type, np.int8),
                np.full(len(questions.ids), template.question_type, np.int8),
                np.array([kind for run in template.control_types for kind in run], np.int8),
            )
        )
        self._control_lengths = np.array([len(run) for run in template.controls])
        self._control_starts = len(self._ids) - len(controls) + _starts(self._control_lengths)

        # [row]
        self.tokenizer_errors = {
            int(row): cause
            for texts, text_of in ((questions, question_of), (contexts, context_of))
            for text, cause in texts.errors.items()
            for row in np.flatnonzero(text_of == text)
        }
        self.question_tokens, self.context_tokens = questions.counts[question_of], contexts.counts[context_of]
        usable = (self.question_tokens > 0) & (self.context_tokens > 0)
        usable[list(self.tokenizer_errors)] = False
        self.readable: Indices = np.flatnonzero(usable)
        self._question_starts = len(contexts.ids) + _starts(questions.counts)[question_of]
        self._question_lengths = np.minimum(self.question_tokens, request.max_question_tokens)
        room = request.window - len(controls) - self._question_lengths
        stride = room - request.overlap
        self.windows_in_text = usable * (
            1 + _divide_rounding_up(np.maximum(self.context_tokens - room, 0), stride)
        )
        self.windows_read = np.minimum(self.windows_in_text, request.max_windows or self.windows_in_text)

        # [window]
        self._rows = np.repeat(np.arange(len(pairs)), self.windows_read)
        order = _ranges(np.zeros(len(pairs), np.int64), self.windows_read)
        origins = _starts(contexts.counts)[context_of]
        numbers = order.copy()  # of each window within its text: all of them, unless `max_windows` bites
        index = lru_cache(1)(term_positions)  # a context's rows are neighbours
        firsts = _starts(self.windows_read)
        for row in np.flatnonzero(self.windows_read < self.windows_in_text).tolist():
            starts = np.arange(self.windows_in_text[row]) * stride[row]
            ends = np.minimum(starts + room[row], self.context_tokens[row]) - 1
            ranges = np.stack(
                (contexts.bounds[0, origins[row] + starts], contexts.bounds[1, origins[row] + ends])
            )
            count, terms = self.windows_read[row], index(read[context_of[row]].text)
            numbers[firsts[row] : firsts[row] + count] = best_windows(
                asked[question_of[row]], terms, ranges, count
            )
        skipped = numbers * stride[self._rows]
        self._context_starts = origins[self._rows] + skipped
        self._context_lengths = np.minimum(room[self._rows], self.context_tokens[self._rows] - skipped)
        self._shared = np.zeros(len(order), np.int64)  # leading tokens that the window before holds too
        self._shared[1:] = (skipped + self._context_lengths)[:-1] - skipped[1:]
        self._shared = np.maximum(self._shared, 0) * (order > 0)
        lengths = len(controls) + self._question_lengths[self._rows] + self._context_lengths

        # [part]
        self._first_windows = np.flatnonzero(order % PART_WINDOWS == 0)
        self.part_windows = np.diff(self._first_windows, append=len(order))
        self.part_rows = self._rows[self._first_windows]
        self.part_tokens = np.add.reduceat(lengths, self._first_windows)
        self._part_longest = np.maximum.reduceat(lengths, self._first_windows)

    def parts_of(self, rows: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.part_rows, rows))

    def cost(self, parts: Indices, padded: bool) -> int:
        """The tokens that a backend computes for these parts as one batch."""
        if padded:
            return int(self.part_windows[parts].sum() * self._part_longest[parts].max())
        return int(self.part_tokens[parts].sum())

    def batches(self, parts: Indices, budget: int, padded: bool = False) -> list[Indices]:
        """Longest first: a model that pads wastes little, and threads finish together."""
        parts = parts[np.argsort(-self._part_longest[parts], kind="stable")]
        if padded:
            runs = padded_runs(self.part_windows[parts], self._part_longest[parts], budget)
        else:
            runs = packed_runs(self.part_tokens[parts], budget)
        return [parts[run] for run in runs]

    def pack(self, parts: Indices) -> Batch:
        windows = _ranges(self._first_windows[parts], self.part_windows[parts])
        rows = self._rows[windows]
        # Each window's five ranges of the pool: control tokens at 0, 2 and 4, and the texts between them.
        context, question = (1, 3) if self._template.context_first else (3, 1)
        starts, sizes = np.empty((2, len(windows), 5), np.int64)
        starts[:, ::2], sizes[:, ::2] = self._control_starts, self._control_lengths
        starts[:, question], sizes[:, question] = self._question_starts[rows], self._question_lengths[rows]
        starts[:, context], sizes[:, context] = self._context_starts[windows], self._context_lengths[windows]
        source = _ranges(starts.ravel(), sizes.ravel())  # [token]: its place in the pool
        lengths = sizes.sum(axis=1)
        edges = np.concatenate(([0], np.cumsum(lengths)))

        in_context = source < self._bounds.shape[1]
        char_starts, char_ends = (
            np.where(in_context, side.take(source, mode="clip"), -1) for side in self._bounds
        )
        roles = (char_ends > char_starts).astype(np.int32)  # ANSWER_EDGE where a token has visible text
        no_answer = self._template.no_answer_index
        roles[(edges[1:] if no_answer < 0 else edges[:-1]) + no_answer] = NO_ANSWER_TOKEN
        position_ids = np.arange(len(source)) - np.repeat(edges[:-1], lengths)
        per_token = self._ids[source], self._token_types[source], position_ids, roles
        return Batch(
            Windows.on_host([_tensor(values) for values in per_token], _tensor(edges)),
            char_starts=_tensor(char_starts),
            char_ends=_tensor(char_ends),
            part_ids=_tensor(np.repeat(np.arange(len(parts)), self.part_tokens[parts])),
            context_ids=_tensor(np.where(in_context, self._context_ids(parts, windows, source, lengths), -1)),
            part_count=len(parts),
        )

    def _context_ids(self, parts: Indices, windows: Indices, source: Indices, lengths: Indices) -> Indices:
        """[token]: copies of one context token share a number, and those of an earlier part have -1."""
        shared = self._shared[windows]
        first_new = _starts(self._context_lengths[windows] - shared)  # [window]
        numbers = source + np.repeat(first_new - shared - self._context_starts[windows], lengths)
        first_of_part = np.repeat(first_new[_starts(self.part_windows[parts])], self.part_tokens[parts])
        return np.where(numbers >= first_of_part, numbers, -1)


def _tensor(values: NDArray[np.integer]) -> torch.Tensor:
    return torch.from_numpy(values.astype(np.int32, copy=False))
