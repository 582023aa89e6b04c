"""The encoder's arithmetic on a CPU: oneDNN products on pre-packed weights, our kernels between them."""

from collections.abc import Mapping
from functools import cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from spanmill.reader import attention, kernels
from spanmill.reader.batch import Windows
from spanmill.reader.bundle import Shape
from spanmill.reader.encoder import Norm
from spanmill.reader.kernels import BLOCK, TILE, Product
from spanmill.reader.torch_ops import TorchOps, has_bf16

_PACKED_FOR_ROWS = 512


class _Linear(Protocol):
    def __call__(self, x: Product, gelu: bool) -> Product: ...


def fits(shape: Shape) -> bool:
    return shape.width % BLOCK == shape.inner % BLOCK == shape.width // shape.heads % TILE == 0


def _as_product(x: Tensor) -> Product:
    return x.numpy(), np.ones(len(x), np.float32), np.zeros(x.shape[1], np.float32)


def _as_tensor(x: Product) -> Tensor:
    values = torch.empty((len(x[1]), x[0].shape[1]), dtype=torch.float32)
    kernels.convert(x, False, values.numpy())
    return values


def _operand(x: Product, dtype: torch.dtype) -> Tensor:
    """Room for `x`, rounded up: oneDNN compiles and keeps a kernel for each row count that it sees."""
    rows = len(x[1])
    step = 8 if rows <= 256 else 32
    operand = torch.empty((-(-rows // step) * step, x[0].shape[1]), dtype=dtype)
    operand[rows:] = 0
    return operand


def _bits(x: Tensor) -> kernels.Array:
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy()


class _FloatLinear:
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _PACKED_FOR_ROWS)
        self._bias = bias.numpy()

    def __call__(self, x: Product, gelu: bool) -> Product:
        operand = _operand(x, self._weight.dtype)
        kernels.convert(x, gelu, _bits(operand))
        raw = torch.ops.mkldnn._linear_pointwise(operand, self._weight, None, "none", [], "")
        return _bits(raw), np.ones(len(x[1]), np.float32), self._bias


class _IntegerProduct:
    """Unsigned bytes times packed signed ones."""

    def __init__(self, weight: Tensor, scales: Tensor, bias: Tensor | None, out: torch.dtype) -> None:
        packed = torch.ops.onednn.qlinear_prepack(weight, [_PACKED_FOR_ROWS, weight.shape[1]])
        zeros = torch.zeros(len(weight), dtype=torch.long)
        self._arguments = 1.0, 0, packed, scales, zeros, bias, 1.0, 0, out, "none", (), ""

    def __call__(self, operand: Tensor) -> Tensor:
        raw: Tensor = torch.ops.onednn.qlinear_pointwise.default(operand, *self._arguments)
        return raw


@cache
def activation_levels() -> int:
    """Without VNNI, pairs of byte products saturate at 16 bits, silently. Seven-bit activations cannot."""
    weight = torch.full((BLOCK, BLOCK), 127, dtype=torch.int8)
    product = _IntegerProduct(weight, torch.ones(BLOCK), None, torch.float32)
    exact = (product(torch.full((BLOCK, BLOCK), 255, dtype=torch.uint8)) == 255 * 127 * BLOCK).all()
    return 127 if exact else 63


class _Int8Linear:
    """Weights with a scale per output, activations with a scale per token."""

    def __init__(self, weight: Tensor, bias: Tensor, moments: Tensor) -> None:
        mean, spread = moments
        # Share each channel's range between activations and weights. The floors cover unseen text.
        spread = spread + 0.3 * spread.mean() + 1e-12
        size = torch.linalg.vecdot(weight, weight, dim=0).sqrt_()
        balance = (spread / (size + 0.01 * size.mean() + 1e-12)).sqrt_()
        self._gain, self._shift = (1 / balance).numpy(), (-mean / balance).numpy()
        self._bias = (bias + weight @ mean).numpy()
        self._levels = activation_levels()

        rounded, scales = torch.empty_like(weight, dtype=torch.uint8), torch.empty(len(weight))
        no_shift = np.zeros_like(self._shift)
        kernels.quantise(
            _as_product(weight), False, balance.numpy(), no_shift, 127, rounded.numpy(), scales.numpy()
        )
        signed = rounded.bitwise_xor_(128).view(torch.int8)
        scales /= BLOCK  # both sides' rotations, undone
        centring = -(self._levels + 1) * signed.sum(1, dtype=torch.int32) * scales
        # bf16 results halve the traffic to memory, and round ten times finer than the operands did.
        self._product = _IntegerProduct(
            signed, scales, centring, torch.bfloat16 if has_bf16() else torch.float32
        )

    def __call__(self, x: Product, gelu: bool) -> Product:
        operand, scales = _operand(x, torch.uint8), np.empty(len(x[1]), np.float32)
        kernels.quantise(x, gelu, self._gain, self._shift, self._levels, operand.numpy(), scales)
        return _bits(self._product(operand)), scales, self._bias


class CpuOps:
    """Products run in the given type. Norms and the residual stay in fp32."""

    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, products: torch.dtype, moments: Mapping[str, Tensor]) -> None:
        self._products, self._moments = products, moments
        # Freeing one large block teaches glibc to keep such blocks, not fault them in for every product.
        torch.empty(30 << 20, dtype=torch.uint8)

    def linear(self, name: str, weight: Tensor, bias: Tensor) -> _Linear:
        if self._products == torch.int8:
            return _Int8Linear(weight, bias, self._moments[name])
        return _FloatLinear(weight, bias, self._products)

    def project(self, linear: _Linear, x: Tensor) -> Product:
        return linear(_as_product(x), False)

    def feed_forward(self, up: _Linear, down: _Linear, x: Tensor) -> Product:
        return down(self.project(up, x), True)

    def attend(
        self, queries: Product, offsets: Tensor, memory: Product, windows: Windows, shape: Shape
    ) -> Tensor:
        if self._products == torch.float32:
            values = _as_tensor(memory)
            asking = values if queries is memory else _as_tensor(queries)
            return TorchOps().attend(asking, offsets, values, windows, shape)
        mixed = torch.empty((len(queries[1]), shape.width), dtype=self.dtype)
        attention.attend(
            queries, offsets.numpy(), memory, windows.offsets.numpy(), shape.heads, mixed.numpy()
        )
        return mixed

    def add_norm(self, product: Product, residual: Tensor, norm: Norm) -> Tensor:
        out = torch.empty_like(residual)
        kernels.add_norm(
            product, residual.numpy(), norm.gain.numpy(), norm.shift.numpy(), norm.eps, out.numpy()
        )
        return out
