"""Everything between two matrix products on the CPU, each step fused into one pass over memory.

A product arrives as (raw, scales, bias) and stands for `raw * scales[:, None] + bias`, so that
dequantising costs no pass of its own. No token's result depends on another window.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from spanmill.reader.simd import (
    absolute,
    hadamard,
    largest,
    load,
    maximum,
    nearest,
    power_of_two,
    splat,
    store,
    total,
)

Array = NDArray[Any]
Product = tuple[Array, Array, Array]
_Function = TypeVar("_Function", bound=Callable[..., Any])

BLOCK = 64  # channels that are rotated together
# Attention keeps six rows of two registers each in flight.
TILE = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
_ROWS = 6
_LOG2_E = 1.4426950408889634


def _kernel(function: _Function) -> _Function:
    return cast(_Function, njit(nogil=True, cache=True, error_model="numpy")(function))


def _inline(function: _Function) -> _Function:
    return cast(_Function, njit(forceinline=True, error_model="numpy", _nrt=False)(function))


@_inline
def _exp2(x: Any) -> Any:
    """2**x for x <= 0, to 3e-7."""
    x = maximum(x, -100.0)  # denormal numbers are slow
    f = x - nearest(x)
    high = (f * 1.3276471e-3 + 9.6755410e-3) * f + 5.5507133e-2
    return (((high * f + 2.4022120e-1) * f + 6.9314697e-1) * f + 1.0) * power_of_two(x)


@_inline
def _gelu(x: Any) -> Any:
    """The exact, error-function GELU: Abramowitz and Stegun 26.2.17, good to 1e-7."""
    size = absolute(x)
    t = 1.0 / (size * 0.2316419 + 1.0)
    series = ((((t * 0.530702714 - 0.726576013) * t + 0.710706871) * t - 0.142248368) * t + 0.127414796) * t
    return maximum(x, 0.0) - size * series * _exp2(x * x * (-0.5 * _LOG2_E))


@_inline
def _read(product: Product, row: int, column: int) -> Any:
    raw, scales, bias = product
    return load(raw, row * raw.shape[1] + column, TILE) * scales[row] + load(bias, column, TILE)


@_inline
def _activated(product: Product, row: int, column: int, gelu: bool) -> Any:
    value = _read(product, row, column)
    return _gelu(value) if gelu else value


@_kernel
def _scratch(size: int) -> Array:
    """Zeros, aligned: a load that straddles two cache lines costs double."""
    buffer = np.zeros(size + 16, np.float32)
    return buffer[(-np.intp(buffer.ctypes.data) % 64) // 4 :]


@_kernel
def convert(product: Product, gelu: bool, out: Array) -> None:
    """A product's values, through GELU if asked, as float32 or bfloat16."""
    width = out.shape[1]
    for row in range(len(product[1])):
        for column in range(0, width, TILE):
            store(out, row * width + column, _activated(product, row, column, gelu))


@_kernel
def quantise(
    product: Product, gelu: bool, gain: Array, shift: Array, levels: int, out: Array, scales: Array
) -> None:
    """Each row as bytes centred on `levels + 1`, with a scale of its own.

    Channels are first evened out (`* gain + shift`) and then rotated in blocks, which spreads an outlier
    over its block. The weights get the inverse, so the product is unchanged and rounding loses less.
    """
    width = out.shape[1]
    line = _scratch(width)
    for row in range(len(product[1])):
        for column in range(0, width, TILE):
            value = _activated(product, row, column, gelu)
            store(line, column, value * load(gain, column, TILE) + load(shift, column, TILE))
        peak = splat(1e-20, BLOCK)
        for column in range(0, width, BLOCK):
            rotated = hadamard(load(line, column, BLOCK))
            store(line, column, rotated)
            peak = maximum(peak, absolute(rotated))
        scales[row] = largest(peak) / levels
        inverse = np.float32(1) / scales[row]
        for column in range(0, width, BLOCK):
            store(out, row * width + column, load(line, column, BLOCK) * inverse + (levels + 1))


@_kernel
def add_norm(product: Product, residual: Array, gain: Array, shift: Array, eps: float, out: Array) -> None:
    width = out.shape[1]
    for row in range(len(out)):
        base = row * width
        sums = splat(0.0, TILE)
        for column in range(0, width, TILE):
            value = _read(product, row, column) + load(residual, base + column, TILE)
            store(out, base + column, value)
            sums = sums + value
        mean = total(sums) / width
        squares = splat(0.0, TILE)
        for column in range(0, width, TILE):
            value = load(out, base + column, TILE) - mean
            squares = squares + value * value
        inverse = 1 / np.sqrt(total(squares) / width + eps)
        for column in range(0, width, TILE):
            value = (load(out, base + column, TILE) - mean) * inverse
            store(out, base + column, value * load(gain, column, TILE) + load(shift, column, TILE))


@_inline
def _multiply(left: Array, pitch: int, panel: Array, first: int, depth: int, out: Array, column: int) -> None:
    """Six rows of `left` times a [depth, TILE] panel. `left` and `out` have the same pitch."""
    a = b = c = d = e = f = splat(0.0, TILE)
    step = np.uintp(pitch)  # unsigned, so that numba adds no code for negative indices
    for k in range(depth):
        right = load(panel, first + k * TILE, TILE)
        at = np.uintp(k)
        a = a + right * left[at]
        b = b + right * left[at + step]
        c = c + right * left[at + step + step]
        d = d + right * left[at + step * np.uintp(3)]
        e = e + right * left[at + step * np.uintp(4)]
        f = f + right * left[at + step * np.uintp(5)]
    store(out, column, a)
    store(out, column + pitch, b)
    store(out, column + 2 * pitch, c)
    store(out, column + 3 * pitch, d)
    store(out, column + 4 * pitch, e)
    store(out, column + 5 * pitch, f)


@_inline
def _soften(scores: Array, first: int, keys: int, padded: int) -> Any:
    """Turn one row of base-2 scores into unnormalised weights, and return their sum."""
    for key in range(keys, padded):
        scores[np.uintp(first + key)] = -1e30
    peak = splat(-1e30, TILE)
    for at in range(first, first + padded, TILE):
        peak = maximum(peak, load(scores, at, TILE))
    top = largest(peak)
    sums = splat(0.0, TILE)
    for at in range(first, first + padded, TILE):
        weight = _exp2(load(scores, at, TILE) - top)
        store(scores, at, weight)
        sums = sums + weight
    return total(sums)


@_kernel
def attend(
    queries: Product, query_offsets: Array, memory: Product, offsets: Array, heads: int, out: Array
) -> None:
    """Attention within each window. A row of `memory` holds a token's keys, then its values."""
    width = out.shape[1]
    size = width // heads
    room = size
    for window in range(len(offsets) - 1):
        room = max(room, offsets[window + 1] - offsets[window])
    room = -(-room // TILE) * TILE
    pitch = room + 16
    keys = _scratch(size * room)  # [key tile, channel, key]
    values = _scratch(size * room)  # [channel tile, key, channel]
    rows = _scratch(_ROWS * pitch)
    scores = _scratch(_ROWS * pitch)
    sums = np.empty(_ROWS, np.float32)
    scale = np.float32(_LOG2_E / np.sqrt(size))
    for window in range(len(offsets) - 1):
        count = offsets[window + 1] - offsets[window]
        padded = -(-count // TILE) * TILE
        for head in range(0, width, size):
            for key in range(count):
                token = offsets[window] + key
                lane = key // TILE * TILE * size + key % TILE
                for channel in range(0, size, TILE):
                    store(rows, channel, _read(memory, token, head + channel) * scale)
                    store(values, channel * room + key * TILE, _read(memory, token, width + head + channel))
                for channel in range(size):
                    keys[np.uintp(lane + channel * TILE)] = rows[np.uintp(channel)]
            for first in range(query_offsets[window], query_offsets[window + 1], _ROWS):
                live = min(_ROWS, query_offsets[window + 1] - first)
                for row in range(live):
                    for channel in range(0, size, TILE):
                        store(rows, row * pitch + channel, _read(queries, first + row, head + channel))
                for key in range(0, padded, TILE):
                    _multiply(rows, pitch, keys, key * size, size, scores, key)
                for row in range(live):
                    sums[row] = _soften(scores, row * pitch, count, padded)
                for channel in range(0, size, TILE):
                    _multiply(scores, pitch, values, channel * room, count, rows, channel)
                for row in range(live):
                    for channel in range(0, size, TILE):
                        mixed = load(rows, row * pitch + channel, TILE) * (np.float32(1) / sums[row])
                        store(out, (first + row) * width + head + channel, mixed)
