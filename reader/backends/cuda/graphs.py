"""CUDA graphs over a ladder of token counts, so that a batch costs one launch and not hundreds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spanmill.reader.backends.cuda.recorder import GraphRecorder
from spanmill.reader.batch import Forward, Logits, Windows

_MOST_PADDING = 0.15  # of a batch's own tokens
_SMALLEST = 128  # tokens; below this, fewer take no less time
_ALIGNMENT = 8
# A bucket has room for windows this short, on average. More room is not free, since attention launches
# blocks for the empty windows too.
_TOKENS_PER_WINDOW = 64
_FEWEST_WINDOWS = 16
_LONGEST_WINDOW = 512  # the most that the BERT family usually reads


def bucket_sizes(budget: int) -> list[int]:
    """Largest first, so that the smaller graphs reuse its memory."""
    sizes = [budget]
    while sizes[-1] > _SMALLEST:
        sizes.append(_ALIGNMENT * math.ceil(sizes[-1] / (1 + _MOST_PADDING) / _ALIGNMENT))
    return sizes


class _Bucket(NamedTuple):
    windows: Windows
    replay: Callable[[], Tensor]


class GraphedForward:
    """Pads a batch to the smallest bucket that holds its tokens. One that does not fit there runs as it is.

    Padding tokens belong to no window, and all else in the encoder is per token, so they affect nothing.
    """

    def __init__(self, forward: Forward, device: torch.device, budget: int) -> None:
        self._forward = forward
        # Every graph reads the start of these two. At first they hold windows of one token.
        self._per_token = torch.zeros((Windows.TOKEN_FIELDS, budget), dtype=torch.int32, device=device)
        self._starts = torch.arange(_window_count(budget) + 1, dtype=torch.int32, device=device)
        self._buckets: list[_Bucket] = []
        self._recorder = GraphRecorder(device)
        for size in bucket_sizes(budget):
            count = _window_count(size)
            lengths = np.full(count, min(_LONGEST_WINDOW, size), np.int32)  # sizes attention's grid
            windows = Windows.of([*self._per_token[:, :size], self._starts[: count + 1]], lengths)
            self._buckets.insert(0, _Bucket(windows, self._recorder.capture(forward, windows)))

    def __call__(self, windows: Windows) -> Logits:
        tokens, count = windows.token_count, len(windows.lengths)
        bucket = next((bucket for bucket in self._buckets if tokens <= bucket.windows.token_count), None)
        if not bucket or count > len(bucket.windows.lengths) or windows.lengths.max() > _LONGEST_WINDOW:
            return self._forward(windows)
        # Past these tokens lie an earlier batch's, which serve as padding.
        self._per_token[:, :tokens].copy_(torch.stack(windows.per_token))
        self._starts[: count + 1].copy_(windows.cumulative_seq_lengths)
        self._starts[count + 1 :].fill_(tokens)
        return Logits(bucket.replay()[:tokens].clone())  # the next replay overwrites it


def _window_count(tokens: int) -> int:
    return max(_FEWEST_WINDOWS, tokens // _TOKENS_PER_WINDOW)
