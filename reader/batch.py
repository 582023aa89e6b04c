"""What passes between planning, the model and decoding: windows laid end to end, with no padding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# A token's role. An answer may begin or end only on an ANSWER_EDGE token.
OTHER, ANSWER_EDGE, NO_ANSWER_TOKEN = range(3)

Counts = NDArray[np.integer]


def packed_runs(tokens: Counts, budget: int) -> Iterator[slice]:
    """Cut items into runs whose tokens add up to the budget at most. An oversize item runs alone."""
    totals = np.concatenate(([0], np.cumsum(tokens)))
    first = 0
    while first < len(tokens):
        last = max(first + 1, int(np.searchsorted(totals, totals[first] + budget, "right")) - 1)
        yield slice(first, last)
        first = last


def padded_runs(windows: Counts, longest: Counts, budget: int) -> Iterator[slice]:
    """The same for a model that pads, where each window costs as much as the longest one in its run."""
    first = count = width = 0
    for at, (more, length) in enumerate(zip(windows.tolist(), longest.tolist(), strict=True)):
        if count and (count + more) * max(width, length) > budget:
            yield slice(first, at)
            first, count, width = at, 0, 0
        count, width = count + more, max(width, length)
    if count:
        yield slice(first, len(windows))


@dataclass(frozen=True)
class Windows:
    """What a model reads. The tensors are int32."""

    TOKEN_FIELDS: ClassVar = 4

    input_ids: Tensor  # [token]
    token_type_ids: Tensor  # [token]
    position_ids: Tensor  # [token]
    roles: Tensor  # [token]
    cumulative_seq_lengths: Tensor  # [window + 1]: where each window starts
    lengths: NDArray[np.int32]  # [window], on the host, so that reading it never waits for a GPU

    @classmethod
    def on_host(cls, per_token: Sequence[Tensor], cumulative_seq_lengths: Tensor) -> Self:
        lengths = np.diff(cumulative_seq_lengths.numpy())
        return cls.of([*per_token, cumulative_seq_lengths], lengths)

    @classmethod
    def of(cls, tensors: Sequence[Tensor], lengths: NDArray[np.int32]) -> Self:
        """The reverse of `tensors`."""
        input_ids, token_type_ids, position_ids, roles, cumulative_seq_lengths = tensors
        return cls(input_ids, token_type_ids, position_ids, roles, cumulative_seq_lengths, lengths)

    @property
    def per_token(self) -> list[Tensor]:
        return [self.input_ids, self.token_type_ids, self.position_ids, self.roles]

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.per_token, self.cumulative_seq_lengths]

    @property
    def token_count(self) -> int:
        return len(self.input_ids)

    def to(self, device: torch.device) -> "Windows":
        return Windows.of([tensor.to(device) for tensor in self.tensors], self.lengths)

    def take(self, run: slice) -> "Windows":
        """Some neighbouring windows."""
        first, last = int(self.lengths[: run.start].sum()), int(self.lengths[: run.stop].sum())
        starts = self.cumulative_seq_lengths[run.start : run.stop + 1] - first
        return Windows.of([*(tensor[first:last] for tensor in self.per_token), starts], self.lengths[run])

    def grid(self) -> tuple[Tensor, Tensor]:
        """The padded view: a token index for each [window, position], and which of them are real."""
        starts = self.cumulative_seq_lengths
        index = starts[:-1, None] + torch.arange(int(self.lengths.max()), device=starts.device)
        real = index < starts[1:, None]
        return index * real, real


@dataclass(frozen=True)
class Batch:
    """Whole parts, with what decoding needs. A part is a row's windows, or a run of them if it is long."""

    windows: Windows
    char_starts: Tensor  # [token]: where in the context an answer that begins here begins; -1 outside it
    char_ends: Tensor  # [token]
    part_ids: Tensor  # [token]
    piece_ids: Tensor  # [token]: rises wherever text was left out, which no span may cross
    context_ids: Tensor  # [token]: the same for a context token's copies in overlapping windows; or -1
    part_count: int

    @property
    def tensors(self) -> list[Tensor]:
        return [
            *self.windows.tensors,
            self.char_starts,
            self.char_ends,
            self.part_ids,
            self.piece_ids,
            self.context_ids,
        ]

    def with_tensors(self, tensors: Sequence[Tensor]) -> "Batch":
        """This batch over copies of its `tensors`, such as those on a GPU."""
        *for_model, char_starts, char_ends, part_ids, piece_ids, context_ids = tensors
        windows = Windows.of(for_model, self.windows.lengths)
        return Batch(windows, char_starts, char_ends, part_ids, piece_ids, context_ids, self.part_count)


class Logits(NamedTuple):
    values: Tensor  # [token, start or end], float32
    shortlisted: Tensor | None = None  # [token]: where a model with a shortlist expects the answer


Forward = Callable[[Windows], Logits]


def forward_within(forward: Forward, windows: Windows, budget: int, padded: bool = False) -> Logits:
    """Run the model on no more than `budget` tokens at a time, padding included."""
    lengths = windows.lengths
    runs = list(
        padded_runs(np.ones_like(lengths), lengths, budget) if padded else packed_runs(lengths, budget)
    )
    if len(runs) == 1:
        return forward(windows)
    values, shortlisted = zip(*(forward(windows.take(run)) for run in runs), strict=True)
    return Logits(torch.cat(values), None if shortlisted[0] is None else torch.cat(shortlisted))
