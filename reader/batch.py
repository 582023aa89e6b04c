"""What passes between planning, the model and decoding: windows laid end to end, with no padding."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# Rows of the token matrix. A model reads the first four, and the decoder the last five.
ID, SEGMENT, POSITION, ROLE, START, END, PART, SLOT = range(8)
MODEL_FIELDS, FIELDS = 4, 8
# Roles. An answer may begin or end on an EDGE token.
OTHER, EDGE, NULL = range(3)


def fill(sizes: NDArray[np.integer], budget: int) -> Iterator[slice]:
    """Cut a sequence into runs whose sizes add up to the budget at most. An oversize item runs alone."""
    totals = np.concatenate(([0], np.cumsum(sizes)))
    first = 0
    while first < len(sizes):
        last = max(first + 1, int(np.searchsorted(totals, totals[first] + budget, "right")) - 1)
        yield slice(first, last)
        first = last


@dataclass(frozen=True)
class Windows:
    fields: Tensor  # [MODEL_FIELDS, token], int32
    offsets: Tensor  # [window + 1], int32: where each window starts
    lengths: NDArray[np.int32]  # [window], on the host, so that reading it never waits for a GPU

    @classmethod
    def on_host(cls, fields: Tensor, offsets: Tensor) -> Self:
        return cls(fields, offsets, np.diff(offsets.numpy()))

    def to(self, device: torch.device) -> "Windows":
        return Windows(self.fields.to(device), self.offsets.to(device), self.lengths)

    def split(self, budget: int) -> Iterator["Windows"]:
        first = 0
        for run in fill(self.lengths, budget):
            last = first + int(self.lengths[run].sum())
            offsets = self.offsets[run.start : run.stop + 1] - first
            yield Windows(self.fields[:, first:last], offsets, self.lengths[run])
            first = last

    def grid(self) -> tuple[Tensor, Tensor]:
        """The padded view: a token index for each [window, position], and which of them are real."""
        index = self.offsets[:-1, None] + torch.arange(int(self.lengths.max()), device=self.offsets.device)
        real = index < self.offsets[1:, None]
        return index * real, real


@dataclass(frozen=True)
class Batch:
    """Whole parts. A part is a row's windows, or a run of them if the row is very long."""

    tokens: Tensor  # [FIELDS, token], int32
    windows: Windows
    parts: int


class Logits(NamedTuple):
    values: Tensor  # [token, start or end], float32
    likely: Tensor | None = None  # [token]: where a model that shortlists tokens expects the answer


Model = Callable[[Windows], Logits]


def forward_within(model: Model, budget: int, windows: Windows) -> Logits:
    """Run the model on no more than `budget` tokens at a time."""
    if windows.fields.shape[1] <= budget:
        return model(windows)
    values, likely = zip(*map(model, windows.split(budget)), strict=True)
    return Logits(torch.cat(values), None if likely[0] is None else torch.cat(likely))
