"""The encoder's arithmetic on a CPU: multiplications by pre-packed weights, and our kernels between them."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from spanmill.reader.backends.cpu import attention, kernels
from spanmill.reader.backends.cpu.kernels import BLOCK, HAS_AVX2, TILE, Grid, ScaledMatrix
from spanmill.reader.backends.cpu.matmul import LONGEST_HALF, ROWS, PackedMatmul
from spanmill.reader.backends.torch_ops import TorchOps, has_bf16
from spanmill.reader.batch import Windows
from spanmill.reader.model.encoder import LayerNorm
from spanmill.reader.model.families import EncoderConfig

_PACKED_FOR_ROWS = 512
_PAIR_LEVELS = 90  # the most at which two products of bytes fit in 16 bits, where one side is unsigned


class _Linear(Protocol):
    def __call__(self, x: ScaledMatrix, gelu: bool) -> ScaledMatrix: ...


def fits(config: EncoderConfig) -> bool:
    head_size = config.hidden_size // config.num_attention_heads
    return config.hidden_size % BLOCK == config.intermediate_size % BLOCK == head_size % TILE == 0


def _as_scaled(x: Tensor) -> ScaledMatrix:
    return x.numpy(), np.ones(len(x), np.float32), np.zeros(x.shape[1], np.float32)


def _row_count(x: ScaledMatrix) -> int:
    _, scales, _ = x  # the raw values may have spare rows
    return len(scales)


def _column_count(x: ScaledMatrix) -> int:
    _, _, bias = x
    return len(bias)


def _as_tensor(x: ScaledMatrix) -> Tensor:
    values = torch.empty((_row_count(x), _column_count(x)), dtype=torch.float32)
    kernels.convert(x, False, values.numpy())
    return values


def _operand(x: ScaledMatrix, dtype: torch.dtype, own_kernel: bool = False) -> Tensor:
    """Room for `x`, rounded up.

    oneDNN compiles and keeps a kernel for each row count that it sees, and ours take `ROWS` at a time.
    """
    rows = _row_count(x)
    onednn_step = 8 if rows <= 256 else 32
    step = ROWS if own_kernel else onednn_step
    operand = torch.empty((math.ceil(rows / step) * step, _column_count(x)), dtype=dtype)
    operand[rows:] = 0
    return operand


def _bits(x: Tensor) -> kernels.Array:
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy()


class _FloatLinear:
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _PACKED_FOR_ROWS)
        self._bias = bias.numpy()

    def __call__(self, x: ScaledMatrix, gelu: bool) -> ScaledMatrix:
        operand = _operand(x, self._weight.dtype)
        kernels.convert(x, gelu, _bits(operand))
        raw = torch.ops.mkldnn._linear_pointwise(operand, self._weight, None, "none", [], "")
        return _bits(raw), np.ones(_row_count(x), np.float32), self._bias


class _Int8Matmul:
    """Bytes around `centre` times packed signed ones."""

    def __init__(self, weight: Tensor, scales: Tensor, centre: int) -> None:
        packed = torch.ops.onednn.qlinear_prepack(weight, [_PACKED_FOR_ROWS, weight.shape[1]])
        zeros = torch.zeros(len(weight), dtype=torch.long)
        centring = -centre * weight.sum(1, dtype=torch.int32) * scales
        # bf16 results halve the traffic to memory, and round ten times finer than the operands did.
        out = torch.bfloat16 if has_bf16() else torch.float32
        self._arguments = 1.0, 0, packed, scales, zeros, centring, 1.0, 0, out, "none", (), ""

    def __call__(self, operand: Tensor) -> Tensor:
        raw: Tensor = torch.ops.onednn.qlinear_pointwise.default(operand, *self._arguments)
        return raw


@cache
def has_vnni() -> bool:
    """Without it, oneDNN's pairs of byte products saturate at 16 bits, silently."""
    weight = torch.full((BLOCK, BLOCK), 127, dtype=torch.int8)
    products = _Int8Matmul(weight, torch.ones(BLOCK), 0)(torch.full((BLOCK, BLOCK), 255, dtype=torch.uint8))
    return bool((products > 255 * 126 * BLOCK).all())


class _Scheme(NamedTuple):
    """How a layer's activations and weights are rounded, so that no sum overflows, and then multiplied."""

    stored_as: torch.dtype
    activations: Grid
    weights: Grid
    matmul: type[_Int8Matmul | PackedMatmul]


def _scheme(dtype: torch.dtype, width: int) -> _Scheme:
    if dtype == torch.int16:
        grid = Grid(math.isqrt((2**31 - 1) // width), 0)
        return _Scheme(torch.int16, grid, grid, PackedMatmul)
    if has_vnni():
        return _Scheme(torch.uint8, Grid(127, 128), Grid(127, 128), _Int8Matmul)
    activations, weights = Grid(_PAIR_LEVELS, _PAIR_LEVELS), Grid(_PAIR_LEVELS, 128)
    if not HAS_AVX2:
        return _Scheme(torch.uint8, activations, weights, _Int8Matmul)
    activations, weights = (grid._replace(longest_half=LONGEST_HALF) for grid in (activations, weights))
    return _Scheme(torch.uint8, activations, weights, PackedMatmul)


class _IntegerLinear:
    """Weights with a scale per output, activations with a scale per token."""

    def __init__(self, weight: Tensor, bias: Tensor, moments: Tensor, dtype: torch.dtype) -> None:
        mean, spread = moments
        # As SmoothQuant does, share each channel's range between activations and weights.
        # The floors cover unseen text.
        spread = spread + 0.3 * spread.mean() + 1e-12
        size = torch.linalg.vecdot(weight, weight, dim=0).sqrt_()
        balance = (spread / (size + 0.01 * size.mean() + 1e-12)).sqrt_()
        self._gain, self._shift = (1 / balance).numpy(), (-mean / balance).numpy()
        self._bias = (bias + weight @ mean).numpy()
        self._scheme = scheme = _scheme(dtype, weight.shape[1])

        rounded, scales = torch.empty_like(weight, dtype=scheme.stored_as), torch.empty(len(weight))
        no_shift = np.zeros_like(self._shift)
        kernels.quantise(
            _as_scaled(weight),
            False,
            balance.numpy(),
            no_shift,
            scheme.weights,
            rounded.numpy(),
            scales.numpy(),
        )
        signed = rounded.sub_(scheme.weights.centre).view(dtype)
        scales /= BLOCK  # both sides' rotations, undone
        self._matmul = scheme.matmul(signed, scales, scheme.activations.centre)

    def __call__(self, x: ScaledMatrix, gelu: bool) -> ScaledMatrix:
        scheme, scales = self._scheme, np.empty(_row_count(x), np.float32)
        operand = _operand(x, scheme.stored_as, own_kernel=scheme.matmul is PackedMatmul)
        kernels.quantise(x, gelu, self._gain, self._shift, scheme.activations, operand.numpy(), scales)
        return _bits(self._matmul(operand)), scales, self._bias


class CpuOps:
    """Matrix multiplications run in the given type. Norms and the residual stay in fp32."""

    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, matmul_dtype: torch.dtype, moments: Mapping[str, Tensor]) -> None:
        self._matmul_dtype, self._moments = matmul_dtype, moments
        # Freeing one large block teaches glibc to keep such blocks, not fault them in for every layer.
        torch.empty(30 << 20, dtype=torch.uint8)

    def linear(self, name: str, weight: Tensor, bias: Tensor) -> _Linear:
        if self._matmul_dtype.is_floating_point:
            return _FloatLinear(weight, bias, self._matmul_dtype)
        return _IntegerLinear(weight, bias, self._moments[name], self._matmul_dtype)

    def project(self, linear: _Linear, hidden: Tensor) -> ScaledMatrix:
        return linear(_as_scaled(hidden), gelu=False)

    def feed_forward(self, up_proj: _Linear, down_proj: _Linear, hidden: Tensor) -> ScaledMatrix:
        return down_proj(self.project(up_proj, hidden), gelu=True)

    def attend(
        self, q: ScaledMatrix, q_starts: Tensor, kv: ScaledMatrix, windows: Windows, config: EncoderConfig
    ) -> Tensor:
        if self._matmul_dtype == torch.float32:
            plain_kv = _as_tensor(kv)
            return TorchOps().attend(
                plain_kv if q is kv else _as_tensor(q), q_starts, plain_kv, windows, config
            )
        attended = torch.empty((_row_count(q), config.hidden_size), dtype=self.dtype)
        kv_starts = windows.cumulative_seq_lengths.numpy()
        attention.attend(q, q_starts.numpy(), kv, kv_starts, config.num_attention_heads, attended.numpy())
        return attended

    def add_norm(self, projected: ScaledMatrix, residual: Tensor, norm: LayerNorm) -> Tensor:
        out = torch.empty_like(residual)
        kernels.add_norm(
            projected, residual.numpy(), norm.weight.numpy(), norm.bias.numpy(), norm.eps, out.numpy()
        )
        return out
