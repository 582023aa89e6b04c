"""CUDA graphs over a few token counts, so that a batch costs one launch and not hundreds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spanmill.reader.batch import Forward, Logits, Windows

_SMALLEST = 256
_TOKENS_PER_WINDOW = 16  # a bucket has room for windows this short, on average
_MOST_WINDOWS = 1024  # attention launches blocks for empty windows too
_LONGEST_WINDOW = 512  # the most that the BERT family usually reads


def bucket_sizes(budget: int) -> list[int]:
    """Halving down from the budget, largest first, so that the smaller graphs reuse its memory."""
    sizes = [budget]
    while sizes[-1] // 2 >= _SMALLEST:
        sizes.append(sizes[-1] // 2)
    return sizes


class _Bucket(NamedTuple):
    per_token: Tensor  # [field, token]: the memory behind `windows`, so that one copy fills it
    windows: Windows
    replay: Callable[[], Tensor]


class GraphedForward:
    """Pads a batch to the smallest bucket that holds it. One that no bucket holds runs as it is.

    Padding tokens belong to no window, and all else in the encoder is per token, so they affect nothing.
    """

    def __init__(self, forward: Forward, device: torch.device, budget: int) -> None:
        self._forward = forward
        self._buckets: list[_Bucket] = []
        pool = torch.cuda.graph_pool_handle()
        for size in bucket_sizes(budget):
            count = min(_MOST_WINDOWS, max(1, size // _TOKENS_PER_WINDOW))
            per_token = torch.zeros((Windows.TOKEN_FIELDS, size), dtype=torch.int32, device=device)
            starts = torch.arange(count + 1, dtype=torch.int32, device=device)
            lengths = np.full(count, min(_LONGEST_WINDOW, size), np.int32)  # sizes attention's grid
            windows = Windows.of([*per_token, starts], lengths)
            self._buckets.insert(0, _Bucket(per_token, windows, capture(forward, windows, pool)))

    def __call__(self, windows: Windows) -> Logits:
        tokens, count = windows.token_count, len(windows.lengths)
        for per_token, static, replay in self._buckets:
            roomy = tokens <= static.token_count and count <= len(static.lengths)
            if roomy and windows.lengths.max() <= _LONGEST_WINDOW:
                per_token[:, :tokens] = torch.stack(windows.per_token)
                per_token[:, tokens:].zero_()
                static.cumulative_seq_lengths[: count + 1] = windows.cumulative_seq_lengths
                static.cumulative_seq_lengths[count + 1 :].fill_(tokens)
                return Logits(replay()[:tokens].clone())  # the next replay overwrites it
        return self._forward(windows)


def capture(forward: Forward, static: Windows, pool: "torch.cuda._POOL_HANDLE") -> Callable[[], Tensor]:
    """What runs `forward` again on whatever `static` then holds."""
    forward(static)  # cuBLAS sets itself up on first use, which a capture forbids
    graph = torch.cuda.CUDAGraph()
    # The default capture stream is made once per process, on whichever GPU came first.
    stream = torch.cuda.Stream(static.input_ids.device)
    with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
        values = forward(static).values

    def replay() -> Tensor:
        graph.replay()
        return values

    return replay
