"""The element-wise steps between matrix multiplications on the CPU, each fused into one pass over memory.

A `ScaledMatrix` is (raw, scales, bias) and stands for `raw * scales[:, None] + bias`, so that
dequantising costs no pass of its own. No token's result depends on another window.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from spanmill.reader.backends.cpu.simd import (
    absolute,
    hadamard,
    largest,
    load,
    maximum,
    minimum,
    nearest,
    power_of_two,
    splat,
    store,
    total,
)

Array = NDArray[Any]
ScaledMatrix = tuple[Array, Array, Array]
_Function = TypeVar("_Function", bound=Callable[..., Any])

BLOCK = 64  # channels that are rotated together
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
HAS_AVX2 = "+avx2" in _FEATURES
TILE = 32 if "+avx512bw" in _FEATURES else 16  # two registers
LOG2_E = 1.4426950408889634


class Grid(NamedTuple):
    """The integers that a row is rounded to."""

    levels: int  # on each side of the centre
    centre: int
    # If not 0, the greatest Euclidean length of half a block: its even pairs of channels, or its odd ones.
    longest_half: float = 0.0


def kernel(function: _Function) -> _Function:
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # an executor may have nowhere to write; it then compiles each time
        compiled.enable_caching()
    return cast(_Function, compiled)


def inline(function: _Function) -> _Function:
    return cast(_Function, njit(forceinline=True, error_model="numpy", _nrt=False)(function))


@inline
def _exp2(x: Any) -> Any:
    """2**x for x <= 0, to 3e-7."""
    x = maximum(x, -100.0)  # denormal numbers are slow
    f = x - nearest(x)
    high = (f * 1.3276471e-3 + 9.6755410e-3) * f + 5.5507133e-2
    return (((high * f + 2.4022120e-1) * f + 6.9314697e-1) * f + 1.0) * power_of_two(x)


@inline
def _gelu(x: Any) -> Any:
    """The exact, error-function GELU: Abramowitz and Stegun 26.2.17, good to 1e-7."""
    size = absolute(x)
    t = 1.0 / (size * 0.2316419 + 1.0)
    series = ((((t * 0.530702714 - 0.726576013) * t + 0.710706871) * t - 0.142248368) * t + 0.127414796) * t
    return maximum(x, 0.0) - size * series * _exp2(x * x * (-0.5 * LOG2_E))


@inline
def _quick_gelu(x: Any) -> Any:
    """GELU to 2e-4, which is far finer than a byte: a polynomial fitted to t * Φ(-t) up to 4.5."""
    t = minimum(absolute(x), 4.5)
    high = (((t * 1.0227708e-4 - 2.27190958e-3) * t + 2.04606746e-2) * t - 9.30637305e-2) * t + 0.206174073
    return maximum(x, 0.0) - (((high * t - 0.109705099) * t - 0.357997637) * t + 0.494774531) * t


@inline
def read(matrix: ScaledMatrix, row: int, column: int) -> Any:
    raw, scales, bias = matrix
    return load(raw, row * raw.shape[1] + column, TILE) * scales[row] + load(bias, column, TILE)


@kernel
def scratch(size: int) -> Array:
    """Zeros, aligned: a load that straddles two cache lines costs double."""
    buffer = np.zeros(size + 16, np.float32)
    return buffer[(-np.intp(buffer.ctypes.data) % 64) // 4 :]


@kernel
def convert(matrix: ScaledMatrix, gelu: bool, out: Array) -> None:
    """A matrix's values, through GELU if asked, as float32 or bfloat16."""
    width = out.shape[1]
    for row in range(len(matrix[1])):
        for column in range(0, width, TILE):
            value = read(matrix, row, column)
            store(out, row * width + column, _gelu(value) if gelu else value)


_ODD_PAIRS = np.arange(BLOCK, dtype=np.float32) // 2 % 2


@inline
def _longest_half(line: Array, width: int) -> Any:
    most = np.float32(0)
    for column in range(0, width, BLOCK):
        values = load(line, column, BLOCK)
        odd = values * load(_ODD_PAIRS, 0, BLOCK)
        even = values - odd
        most = max(most, total(even * even), total(odd * odd))
    return np.sqrt(most)


@kernel
def quantise(
    matrix: ScaledMatrix, gelu: bool, gain: Array, shift: Array, grid: Grid, out: Array, scales: Array
) -> None:
    """Each row as integers, with a scale of its own.

    Channels first get SmoothQuant-style scaling (`* gain + shift`), and then a Hadamard rotation, which
    spreads an outlier over its block. The weights get the inverse of both, so only rounding changes.
    """
    width = out.shape[1]
    line = scratch(width)
    for row in range(len(matrix[1])):
        for column in range(0, width, TILE):
            value = read(matrix, row, column)
            value = _quick_gelu(value) if gelu else value
            store(line, column, value * load(gain, column, TILE) + load(shift, column, TILE))
        peak = splat(1e-20, BLOCK)
        for column in range(0, width, BLOCK):
            rotated = hadamard(load(line, column, BLOCK))
            store(line, column, rotated)
            peak = maximum(peak, absolute(rotated))
        scales[row] = largest(peak) / grid.levels
        if grid.longest_half:
            scales[row] = max(scales[row], _longest_half(line, width) / grid.longest_half)
        inverse = np.float32(1) / scales[row]
        for column in range(0, width, BLOCK):
            store(out, row * width + column, load(line, column, BLOCK) * inverse + grid.centre)


@kernel
def add_norm(
    matrix: ScaledMatrix, residual: Array, gain: Array, shift: Array, eps: float, out: Array
) -> None:
    width = out.shape[1]
    for row in range(len(out)):
        base = row * width
        sums = splat(0.0, TILE)
        for column in range(0, width, TILE):
            value = read(matrix, row, column) + load(residual, base + column, TILE)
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
