"""Attention on the CPU in 16-bit integers: twice fp32's speed, and finer than bf16.

Scales belong to one query, or to one head of one window, so windows do not affect each other.
"""

from typing import Any

import numpy as np

from spanmill.reader.backends.cpu.kernels import (
    LOG2_E,
    TILE,
    Array,
    ScaledMatrix,
    inline,
    kernel,
    read,
    scratch,
)
from spanmill.reader.backends.cpu.matmul import ROWS, multiply_pairs
from spanmill.reader.backends.cpu.simd import (
    absolute,
    largest,
    load,
    maximum,
    nearest,
    pair,
    power_of_two,
    splat,
    store,
    total,
)

_LEVELS = 32767  # of weights and values: weights add up to one, so their products fit in 32 bits


@inline
def _peak(matrix: ScaledMatrix, first: int, count: int, column: int, head_size: int) -> Any:
    peak = splat(1e-10, TILE)
    for row in range(first, first + count):
        for channel in range(column, column + head_size, TILE):
            peak = maximum(peak, absolute(read(matrix, row, channel)))
    return largest(peak)


@inline
def _round_row(
    matrix: ScaledMatrix, row: int, column: int, head_size: int, gain: Any, out: Array, at: int
) -> None:
    for channel in range(0, head_size, TILE):
        store(out, at + channel, read(matrix, row, column + channel) * gain)


@inline
def _exponentiate(scores: Array, first: int, padded: int, scale: Any, mask: Any) -> Any:
    """Turn one row of scores into unnormalised weights, good to 1e-4, and return their sum."""
    last = first + padded - TILE
    peak = load(scores, last, TILE) + mask
    store(scores, last, peak)
    for at in range(first, last, TILE):
        peak = maximum(peak, load(scores, at, TILE))
    top = largest(peak) * scale
    sums = splat(0.0, TILE)
    for at in range(first, first + padded, TILE):
        x = maximum(load(scores, at, TILE) * scale - top, -100.0)  # denormal numbers are slow
        f = x - nearest(x)
        weight = (((f * 0.05508885 + 0.24260526) * f + 0.69327632) * f + 0.99992887) * power_of_two(x)
        store(scores, at, weight)
        sums = sums + weight
    return total(sums)


@kernel
def attend(
    q: ScaledMatrix, q_starts: Array, kv: ScaledMatrix, kv_starts: Array, heads: int, out: Array
) -> None:
    """`q_starts` and `kv_starts` say where each window begins in `q` and in `kv`.

    A row of `q` starts with a token's queries, and one of `kv` ends with its keys and values.
    """
    hidden_size = out.shape[1]
    head_size = hidden_size // heads
    room = head_size
    for window in range(len(kv_starts) - 1):
        room = max(room, kv_starts[window + 1] - kv_starts[window])
    room = -(-room // TILE) * TILE
    pitch = room + 16
    keys = scratch(head_size * room // 2).view(np.int32)  # [key tile, channel pair, key]
    values = scratch(head_size * room // 2).view(np.int32)  # [channel tile, key pair, channel]
    words = scratch(ROWS * pitch).view(np.int32)
    halves = words.view(np.int16)
    scores, mask, factors = scratch(ROWS * pitch), scratch(TILE), scratch(ROWS)
    levels = np.float32(np.sqrt(2.0**31 / head_size) - 2)  # of queries and keys
    for window in range(len(kv_starts) - 1):
        origin, count = kv_starts[window], kv_starts[window + 1] - kv_starts[window]
        padded = -(-count // TILE) * TILE
        for lane in range(TILE):
            mask[lane] = 0 if padded - TILE + lane < count else -1e36
        for head in range(0, hidden_size, head_size):
            column = kv[0].shape[1] - 2 * hidden_size + head
            key_gain = levels / _peak(kv, origin, count, column, head_size)
            value_gain = np.float32(_LEVELS) / _peak(kv, origin, count, column + hidden_size, head_size)
            for key in range(count):
                _round_row(kv, origin + key, column, head_size, key_gain, halves, 0)
                lane = key // TILE * TILE * head_size // 2 + key % TILE
                for channel in range(head_size // 2):
                    keys[np.uintp(lane + channel * TILE)] = words[np.uintp(channel)]
            for key in range(0, count, 2):
                for channel in range(0, head_size, TILE):
                    low = read(kv, origin + key, column + hidden_size + channel) * value_gain
                    high = (
                        read(kv, origin + min(key + 1, count - 1), column + hidden_size + channel)
                        * value_gain
                    )
                    store(values, (channel * room + key * TILE) // 2, pair(low, high))

            for first in range(q_starts[window], q_starts[window + 1], ROWS):
                live = min(ROWS, q_starts[window + 1] - first)
                for row in range(live):
                    gain = levels / _peak(q, first + row, 1, head, head_size)
                    _round_row(q, first + row, head, head_size, gain, halves, 2 * row * pitch)
                    factors[row] = np.float32(LOG2_E / np.sqrt(head_size)) / (gain * key_gain)
                for key in range(0, padded, TILE):
                    multiply_pairs(
                        words, pitch, keys, key * head_size // 2, head_size // 2, scores, pitch, key
                    )
                for row in range(live):
                    factors[row] = _LEVELS / _exponentiate(
                        scores, row * pitch, padded, factors[row], load(mask, 0, TILE)
                    )
                for row in range(live):
                    for at in range(row * pitch, row * pitch + padded, TILE):
                        store(halves, row * pitch + at, load(scores, at, TILE) * factors[row])
                for channel in range(0, head_size, TILE):
                    multiply_pairs(
                        words, pitch, values, channel * room // 2, (count + 1) // 2, scores, pitch, channel
                    )
                for row in range(live):
                    for channel in range(0, head_size, TILE):
                        attended = load(scores, row * pitch + channel, TILE) * (1 / (value_gain * _LEVELS))
                        store(out, (first + row) * hidden_size + head + channel, attended)
