"""From tokenised pairs to windows, and from windows to batches."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from spanmill.configs import RequestSettings
from spanmill.reader.batch import NO_ANSWER_TOKEN, Batch, Windows, packed_runs, padded_runs
from spanmill.reader.text.pairs import TokenisedPairs, starts_of
from spanmill.reader.text.passages import Indices
from spanmill.reader.text.ranking import Window

PART_WINDOWS = 64  # bounds the memory that one very long row needs


def sliding_window_counts(tokens: TokenisedPairs, request: RequestSettings) -> Indices:
    """[pair]: how many overlapping windows its context fills."""
    stride, beyond = tokens.room - request.overlap, np.maximum(tokens.context_tokens - tokens.room, 0)
    return np.asarray(tokens.readable * (1 + (beyond + stride - 1) // stride))


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    """All of `range(start, start + length)`, end to end."""
    return np.repeat(starts - starts_of(lengths), lengths) + np.arange(lengths.sum())


class WindowPlan:
    """Rows to read. A row is a pair and some windows of its context, and gets one result from them all."""

    def __init__(
        self,
        tokens: TokenisedPairs,
        request: RequestSettings,
        pair_of: Indices,  # [row]
        window_counts: Indices,  # [row]
        pieces: Indices,  # [window, piece, start or end]: ranges of its context's tokens, some empty
        shared: Indices,  # [window]: leading tokens that the window before holds too
    ) -> None:
        self.tokens, self.request, self.pair_of = tokens, request, pair_of
        self.readable: Indices = np.flatnonzero(window_counts)

        # [window]
        rows = np.repeat(np.arange(len(pair_of)), window_counts)
        self._pairs, self._shared = pair_of[rows], shared
        self._piece_starts = tokens.context_starts[self._pairs, None] + pieces[..., 0]
        self._piece_lengths = pieces[..., 1] - pieces[..., 0]
        self._context_lengths = self._piece_lengths.sum(axis=1)
        lengths = tokens.control_lengths.sum() + tokens.question_lengths[self._pairs] + self._context_lengths

        # [part]
        self._first_windows = np.flatnonzero(_ranges(0 * window_counts, window_counts) % PART_WINDOWS == 0)
        self.part_windows = np.diff(self._first_windows, append=len(rows))
        self.part_rows = rows[self._first_windows]
        self.part_tokens = np.add.reduceat(lengths, self._first_windows)
        self._part_longest = np.maximum.reduceat(lengths, self._first_windows)

    @classmethod
    def sliding(cls, tokens: TokenisedPairs, request: RequestSettings, pairs: Indices) -> Self:
        """A row for each of these pairs, with all of its context, in windows that overlap."""
        counts = sliding_window_counts(tokens, request)[pairs]
        numbers, pair_of = _ranges(0 * counts, counts), np.repeat(pairs, counts)
        starts = numbers * (tokens.room[pair_of] - request.overlap)
        ends = np.minimum(starts + tokens.room[pair_of], tokens.context_tokens[pair_of])
        pieces = np.stack((starts, ends), axis=1)[:, None]
        return cls(tokens, request, pairs, counts, pieces, (numbers > 0) * request.overlap)

    @classmethod
    def chosen(
        cls, tokens: TokenisedPairs, request: RequestSettings, rows: Sequence[tuple[int, list[Window]]]
    ) -> Self:
        """From each row's pair and windows."""
        windows = [window for _, own in rows for window in own]
        pieces = np.zeros((len(windows), max(map(len, windows)), 2), np.int64)
        for index, window in enumerate(windows):
            pieces[index, : len(window)] = window
        pair_of, counts = np.array([(pair, len(own)) for pair, own in rows]).T
        return cls(tokens, request, pair_of, counts, pieces, np.zeros(len(windows), np.int64))

    def __len__(self) -> int:
        return len(self.pair_of)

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
        tokens, windows = self.tokens, _ranges(self._first_windows[parts], self.part_windows[parts])
        starts, sizes = self._pool_ranges(windows)
        source = _ranges(starts.ravel(), sizes.ravel())  # [token]: its place in the pool
        lengths = sizes.sum(axis=1)
        edges = np.concatenate(([0], np.cumsum(lengths)))

        in_context = source < tokens.bounds.shape[1]
        char_starts, char_ends = (
            np.where(in_context, side.take(source, mode="clip"), -1) for side in tokens.bounds
        )
        roles = (char_ends > char_starts).astype(np.int32)  # ANSWER_EDGE where a token has visible text
        no_answer = tokens.template.no_answer_index
        roles[(edges[1:] if no_answer < 0 else edges[:-1]) + no_answer] = NO_ANSWER_TOKEN
        position_ids = np.arange(len(source)) - np.repeat(edges[:-1], lengths)
        per_token = tokens.ids[source], tokens.token_types[source], position_ids, roles
        return Batch(
            Windows.on_host([_tensor(values) for values in per_token], _tensor(edges)),
            char_starts=_tensor(char_starts),
            char_ends=_tensor(char_ends),
            part_ids=_tensor(np.repeat(np.arange(len(parts)), self.part_tokens[parts])),
            piece_ids=_tensor(np.repeat(np.arange(sizes.size), sizes.ravel())),
            context_ids=_tensor(self._context_ids(parts, windows, in_context, lengths)),
            part_count=len(parts),
        )

    def _pool_ranges(self, windows: Indices) -> tuple[Indices, Indices]:
        """[window, range]: starts and sizes of the control tokens, and of the two texts between them."""
        tokens, pairs = self.tokens, self._pairs[windows]
        starts, sizes = np.empty((2, len(windows), 4 + self._piece_starts.shape[1]), np.int64)
        context, question, middle = (
            (slice(1, -3), -2, -3) if tokens.template.context_first else (slice(3, -1), 1, 2)
        )
        starts[:, [0, middle, -1]], sizes[:, [0, middle, -1]] = tokens.control_starts, tokens.control_lengths
        starts[:, question], sizes[:, question] = (
            tokens.question_starts[pairs],
            tokens.question_lengths[pairs],
        )
        starts[:, context], sizes[:, context] = self._piece_starts[windows], self._piece_lengths[windows]
        return starts, sizes

    def _context_ids(
        self, parts: Indices, windows: Indices, in_context: NDArray[np.bool_], lengths: Indices
    ) -> Indices:
        """[token]: copies of one context token share a number. Those of an earlier part have -1."""
        shared = self._shared[windows]
        numbers = np.cumsum(in_context) - 1 - np.repeat(np.cumsum(shared), lengths)
        first_new = starts_of(self._context_lengths[windows] - shared)  # [window]
        first_of_part = np.repeat(first_new[starts_of(self.part_windows[parts])], self.part_tokens[parts])
        return np.where(in_context & (numbers >= first_of_part), numbers, -1)


Read = Callable[[WindowPlan], pa.Table]  # a row of RESULT_SCHEMA for each of the plan's


def _tensor(values: NDArray[np.integer]) -> torch.Tensor:
    return torch.from_numpy(values.astype(np.int32, copy=False))
