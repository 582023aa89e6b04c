"""CUDA graphs over a few token counts, so that a batch costs one launch and not hundreds."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from spanmill.reader.batch import MODEL_FIELDS, Logits, Model, Windows

_SMALLEST = 256
_TOKENS_PER_WINDOW = 16  # a bucket has room for windows this short, on average
_MOST_WINDOWS = 1024  # attention launches blocks for empty windows too


def bucket_sizes(budget: int) -> list[int]:
    """Halving down from the budget, largest first, so that the smaller graphs reuse its memory."""
    return [budget >> shift for shift in range(max(1, (budget // _SMALLEST).bit_length()))]


class Bucketed:
    """Pads a batch to the smallest bucket that holds it. One that no bucket holds runs as it is.

    Padding tokens belong to no window, and all else in the encoder is per token, so they affect nothing.
    """

    def __init__(self, model: Model, device: torch.device, budget: int, longest: int) -> None:
        self._model, self._longest = model, longest
        self._buckets: list[tuple[Windows, Callable[[], Tensor]]] = []
        pool = torch.cuda.graph_pool_handle() if device.type == "cuda" else None
        for size in bucket_sizes(budget):
            count = min(_MOST_WINDOWS, max(1, size // _TOKENS_PER_WINDOW))
            static = Windows(
                torch.zeros((MODEL_FIELDS, size), dtype=torch.int32, device=device),
                torch.arange(count + 1, dtype=torch.int32, device=device),
                np.full(count, min(longest, size), np.int32),  # sizes attention's grid for any window
            )
            self._buckets.insert(0, (static, _capture(model, static, pool)))

    def __call__(self, windows: Windows) -> Logits:
        tokens, count = windows.fields.shape[1], len(windows.lengths)
        for static, replay in self._buckets:
            roomy = tokens <= static.fields.shape[1] and count <= len(static.lengths)
            if roomy and windows.lengths.max() <= self._longest:
                static.fields[:, :tokens] = windows.fields
                static.fields[:, tokens:].zero_()
                static.offsets[: count + 1] = windows.offsets
                static.offsets[count + 1 :].fill_(tokens)
                return Logits(replay()[:tokens].clone())  # the next replay overwrites it
        return self._model(windows)


def _capture(model: Model, static: Windows, pool: "torch.cuda._POOL_HANDLE | None") -> Callable[[], Tensor]:
    if pool is None:  # on a CPU, which rehearses the bucketing
        return lambda: model(static).values
    model(static)  # cuBLAS sets itself up on first use, which a capture forbids
    graph = torch.cuda.CUDAGraph()
    # The default capture stream is made once per process, on whichever card came first.
    stream = torch.cuda.Stream(static.fields.device)
    with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
        values = model(static).values

    def replay() -> Tensor:
        graph.replay()
        return values

    return replay
