"""From pairs of texts to windows, and from windows to batches."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from spanmill.configs import Settings
from spanmill.reader import batch as fields
from spanmill.reader.batch import Batch, Windows, fill
from spanmill.reader.bm25 import best_windows, term_positions
from spanmill.reader.bundle import Template
from spanmill.reader.tokens import Tokeniser

Indices = NDArray[np.int64]

PART_WINDOWS = 64  # bounds the memory that one very long row needs


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    """All of `range(start, start + length)`, end to end."""
    return np.repeat(starts - _starts(lengths), lengths) + np.arange(lengths.sum())


def _starts(lengths: Indices) -> Indices:
    return np.cumsum(lengths) - lengths


def _distinct(texts: Sequence[str]) -> tuple[list[str], Indices]:
    seen: dict[str, int] = {}
    index = np.array([seen.setdefault(text, len(seen)) for text in texts], np.int64)
    return list(seen), index


class Plan:
    """Every token of these pairs in one pool, and each window as five ranges of that pool."""

    def __init__(
        self, pairs: Sequence[tuple[str, str]], tokeniser: Tokeniser, template: Template, settings: Settings
    ) -> None:
        self.pairs, self._template = pairs, template
        question_texts, question_of = _distinct([question for question, _ in pairs])
        context_texts, context_of = _distinct([context for _, context in pairs])
        questions, contexts = tokeniser(question_texts, False), tokeniser(context_texts, True)

        controls = np.array([token for run in template.controls for token in run], np.int32)
        self._ids = np.concatenate((contexts.ids, questions.ids, controls))
        self._bounds = contexts.bounds
        self._segments = np.concatenate(
            (
                np.full(len(contexts.ids), template.context_segment, np.int8),
                np.full(len(questions.ids), template.question_segment, np.int8),
                np.array([segment for run in template.control_segments for segment in run], np.int8),
            )
        )
        self._control_lengths = np.array([len(run) for run in template.controls])
        self._control_starts = len(self._ids) - len(controls) + _starts(self._control_lengths)

        # [row]
        self.broken = questions.broken[question_of] | contexts.broken[context_of]
        self.question_tokens, self.context_tokens = questions.counts[question_of], contexts.counts[context_of]
        usable = (self.question_tokens > 0) & (self.context_tokens > 0) & ~self.broken
        self.readable: Indices = np.flatnonzero(usable)
        self._question_starts = len(contexts.ids) + _starts(questions.counts)[question_of]
        self._question_lengths = np.minimum(self.question_tokens, settings.max_question_tokens)
        room = settings.window - len(controls) - self._question_lengths
        stride = room - settings.overlap
        self.windows_in_text = usable * (1 + -(-np.maximum(self.context_tokens - room, 0) // stride))
        self.windows_read = np.minimum(self.windows_in_text, settings.max_windows or self.windows_in_text)

        # [window]
        self._rows = np.repeat(np.arange(len(pairs)), self.windows_read)
        order = _ranges(np.zeros(len(pairs), np.int64), self.windows_read)
        origins = _starts(contexts.counts)[context_of]
        skipped = self._choose_windows(order, origins, room, stride) * stride[self._rows]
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

    def _choose_windows(self, order: Indices, origins: Indices, room: Indices, stride: Indices) -> Indices:
        """Each window's number within its text: all of them in order, unless `max_windows` bites."""
        numbers, firsts = order.copy(), _starts(self.windows_read)
        index = lru_cache(1)(term_positions)  # a context's rows are neighbours
        for row in np.flatnonzero(self.windows_read < self.windows_in_text).tolist():
            question, context = self.pairs[row]
            starts = np.arange(self.windows_in_text[row]) * stride[row]
            ends = np.minimum(starts + room[row], self.context_tokens[row]) - 1
            ranges = np.stack((self._bounds[0, origins[row] + starts], self._bounds[1, origins[row] + ends]))
            count = self.windows_read[row]
            numbers[firsts[row] : firsts[row] + count] = best_windows(question, index(context), ranges, count)
        return numbers

    def parts_of(self, rows: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.part_rows, rows))

    def batches(self, parts: Indices, budget: int) -> Iterator[Indices]:
        """Longest first: a model that pads wastes little, and threads finish together."""
        parts = parts[np.argsort(-self.part_tokens[parts] / self.part_windows[parts], kind="stable")]
        return (parts[run] for run in fill(self.part_tokens[parts], budget))

    def pack(self, parts: Indices) -> Batch:
        counts = self.part_windows[parts]
        windows = _ranges(self._first_windows[parts], counts)
        rows = self._rows[windows]
        context, question = (1, 3) if self._template.context_first else (3, 1)
        starts, sizes = np.empty((2, len(windows), 5), np.int64)
        starts[:, ::2], sizes[:, ::2] = self._control_starts, self._control_lengths
        starts[:, question], sizes[:, question] = self._question_starts[rows], self._question_lengths[rows]
        starts[:, context], sizes[:, context] = self._context_starts[windows], self._context_lengths[windows]
        source = _ranges(starts.ravel(), sizes.ravel())  # [token]: its place in the pool
        lengths = sizes.sum(axis=1)
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        in_context = source < self._bounds.shape[1]

        tokens = np.empty((fields.FIELDS, len(source)), np.int32)
        tokens[fields.ID], tokens[fields.SEGMENT] = self._ids[source], self._segments[source]
        tokens[fields.POSITION] = np.arange(len(source)) - np.repeat(offsets[:-1], lengths)
        for field, bounds in zip((fields.START, fields.END), self._bounds, strict=True):
            tokens[field] = np.where(in_context, bounds.take(source, mode="clip"), -1)
        tokens[fields.ROLE] = tokens[fields.END] > tokens[fields.START]
        null = self._template.null_index
        tokens[fields.ROLE, (offsets[1:] if null < 0 else offsets[:-1]) + null] = fields.NULL
        tokens[fields.PART] = np.repeat(np.arange(len(parts)), self.part_tokens[parts])

        # Copies of one context token share a slot, and those of an earlier part have none.
        fresh = sizes[:, context] - self._shared[windows]
        first_slots = _starts(fresh)
        slots = source + np.repeat(first_slots - self._shared[windows] - starts[:, context], lengths)
        own = slots >= np.repeat(first_slots[_starts(counts)], self.part_tokens[parts])
        tokens[fields.SLOT] = np.where(in_context & own, slots, -1)

        matrix = torch.from_numpy(tokens)
        return Batch(
            matrix,
            Windows.on_host(matrix[: fields.MODEL_FIELDS], torch.from_numpy(offsets).int()),
            len(parts),
        )
