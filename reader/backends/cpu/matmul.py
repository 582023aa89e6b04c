"""Integer matrix multiplications that oneDNN lacks: of 16-bit integers, and of bytes summed in 16 bits.

Without VNNI, oneDNN widens each register of byte products to 32 bits, which takes a second multiplication.
Here they are added up in 16 bits, and widened once a block.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spanmill.reader.backends.cpu.kernels import BLOCK, TILE, Array, inline, kernel, scratch
from spanmill.reader.backends.cpu.simd import add_byte_dot, add_dot, as_floats, load, pair, splat, store

ROWS = 6  # twelve registers of sums
# Half a block's products share a 16-bit sum, which is at most the product of the two sides' lengths.
# Rounding adds less than 3 to a length, and 181 * 181 fits.
LONGEST_HALF = 178.0
_CACHED_ROWS = 32 * ROWS  # stay in the cache while the weights go by
_BLOCK_WORDS = BLOCK // 4
_ONES = 0x0001_0001  # a pair of them
_LEAST_SHARE = 30_000_000  # multiplications that are worth waking a thread for


@inline
def multiply_pairs(
    left: Array, pitch: int, panel: Array, first: int, depth: int, out: Array, out_pitch: int, column: int
) -> None:
    """Six rows of words times a [depth, TILE] panel of them. A word is two 16-bit integers."""
    a = b = c = d = e = f = pair(splat(0.0, TILE), splat(0.0, TILE))
    step = np.uintp(pitch)  # unsigned, so that numba adds no code for negative indices
    for k in range(depth):
        right = load(panel, first + k * TILE, TILE)
        at = np.uintp(k)
        a = add_dot(a, right, left[at])
        b = add_dot(b, right, left[at + step])
        c = add_dot(c, right, left[at + step * np.uintp(2)])
        d = add_dot(d, right, left[at + step * np.uintp(3)])
        e = add_dot(e, right, left[at + step * np.uintp(4)])
        f = add_dot(f, right, left[at + step * np.uintp(5)])
    store(out, column, as_floats(a))
    store(out, column + out_pitch, as_floats(b))
    store(out, column + 2 * out_pitch, as_floats(c))
    store(out, column + 3 * out_pitch, as_floats(d))
    store(out, column + 4 * out_pitch, as_floats(e))
    store(out, column + 5 * out_pitch, as_floats(f))


@inline
def _add_halves(sums: Array, row: int, halves: Any) -> None:
    store(sums, row * TILE, add_dot(load(sums, row * TILE, TILE), halves, _ONES))


@inline
def _multiply_bytes(left: Array, depth: int, panel: Array, first: int, sums: Array, out: Array) -> None:
    """The same where a word is four bytes. In the panel, a block begins with its sums' starting values."""
    step = np.uintp(depth)
    for row in range(ROWS):
        store(sums, row * TILE, pair(splat(0.0, TILE), splat(0.0, TILE)))
    for block in range(0, depth, _BLOCK_WORDS):
        a = b = c = d = e = f = load(panel, first, TILE)
        first += TILE
        # `min` keeps LLVM from unrolling this loop, which is then slower.
        for k in range(block, min(depth, block + _BLOCK_WORDS)):
            right = load(panel, first, TILE)
            first += TILE
            at = np.uintp(k)
            a = add_byte_dot(a, right, left[at])
            b = add_byte_dot(b, right, left[at + step])
            c = add_byte_dot(c, right, left[at + step * np.uintp(2)])
            d = add_byte_dot(d, right, left[at + step * np.uintp(3)])
            e = add_byte_dot(e, right, left[at + step * np.uintp(4)])
            f = add_byte_dot(f, right, left[at + step * np.uintp(5)])
        _add_halves(sums, 0, a)
        _add_halves(sums, 1, b)
        _add_halves(sums, 2, c)
        _add_halves(sums, 3, d)
        _add_halves(sums, 4, e)
        _add_halves(sums, 5, f)
    for row in range(ROWS):
        store(out, row * TILE, as_floats(load(sums, row * TILE, TILE)))


@kernel
def _multiply(
    left: Array, panels: Array, of_bytes: bool, scales: Array, out: Array, columns: tuple[int, int]
) -> None:
    depth, (rows, width) = left.shape[1], out.shape
    tile, sums = scratch(ROWS * TILE), scratch(ROWS * TILE).view(np.int32)
    for top in range(0, rows, _CACHED_ROWS):
        for column in range(columns[0], columns[1], TILE):
            first = column * panels.shape[1]
            for row in range(top, min(rows, top + _CACHED_ROWS), ROWS):
                if of_bytes:
                    _multiply_bytes(left[row], depth, panels, first, sums, tile)
                else:
                    multiply_pairs(left[row], depth, panels, first, depth, tile, TILE, 0)
                for at in range(ROWS):
                    scaled = load(tile, at * TILE, TILE) * load(scales, column, TILE)
                    store(out, (row + at) * width + column, scaled)


class PackedMatmul:
    """Rows of 16-bit integers times weights of those, or rows of bytes around `centre` times signed bytes.

    It needs AVX2, and a multiple of `ROWS` rows.
    """

    def __init__(self, weight: Tensor, scales: Tensor, centre: int) -> None:
        self._of_bytes, self._scales, self._size = weight.dtype == torch.int8, scales.numpy(), weight.numel()
        words = weight.view(torch.int32)
        if self._of_bytes:
            # Sums may wrap around on the way. From these starts, they end as those of the centred bytes.
            halves = weight.view(len(weight), -1, _BLOCK_WORDS, 2, 2).sum((2, 4), dtype=torch.int32)
            starts = (-centre * halves).to(torch.int16).view(torch.int32)  # [output, block, 1]
            words = torch.cat((starts, words.unflatten(1, (-1, _BLOCK_WORDS))), dim=2).flatten(1)
        self._panels = words.unflatten(0, (-1, TILE)).transpose(1, 2).contiguous().numpy()

    def __call__(self, operand: Tensor) -> Tensor:
        out = torch.empty((len(operand), len(self._scales)), dtype=torch.float32)
        arguments = operand.numpy().view(np.int32), self._panels, self._of_bytes, self._scales, out.numpy()
        threads = torch.get_num_threads()  # more than one only for a lone batch
        count = max(1, min(threads, len(operand) * self._size // _LEAST_SHARE))
        own, *others = pairwise(share * len(self._panels) // count * TILE for share in range(count + 1))
        futures = [_helpers(threads - 1).submit(_multiply, *arguments, columns) for columns in others]
        _multiply(*arguments, own)
        for future in futures:
            future.result()
        return out


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "spanmill-matmul")
