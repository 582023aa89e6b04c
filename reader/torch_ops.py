"""The encoder's arithmetic in torch's own kernels: the GPU path, and the CPU's safer one."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spanmill.reader.batch import Windows
from spanmill.reader.bundle import Shape
from spanmill.reader.encoder import Norm

# flash needs an Ampere card and half precision; efficient runs on any card; loop runs anywhere.
Attention = Literal["flash", "efficient", "loop"]


def has_bf16() -> bool:
    """On this processor, in hardware: oneDNN also emulates it, more slowly than fp32."""
    return bool(torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


class Linear(NamedTuple):
    name: str
    weight: Tensor
    bias: Tensor


@dataclass
class TorchOps:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    dtype: torch.dtype = torch.float32
    attention: Attention = "loop"

    def linear(self, name: str, weight: Tensor, bias: Tensor) -> Linear:
        return Linear(name, weight.to(self.device, self.dtype), bias.to(self.device, self.dtype))

    def project(self, linear: Linear, x: Tensor) -> Tensor:
        return functional.linear(x, linear.weight, linear.bias)

    def feed_forward(self, up: Linear, down: Linear, x: Tensor) -> Tensor:
        if self.dtype == torch.float32:
            return self.project(down, functional.gelu(self.project(up, x)))
        # Bias and GELU inside cuBLAS's product. Its GELU is the tanh one, so fp32 does without.
        return self.project(down, torch._addmm_activation(up.bias, x, up.weight.T, use_gelu=True))

    def attend(
        self, queries: Tensor, offsets: Tensor, memory: Tensor, windows: Windows, shape: Shape
    ) -> Tensor:
        q = queries[:, : shape.width].unflatten(1, (shape.heads, -1))  # [token, head, channel]
        k, v = memory[:, -2 * shape.width :].unflatten(1, (2, shape.heads, -1)).unbind(1)
        longest = int(windows.lengths.max())
        layout = offsets, windows.offsets, longest, longest
        mixed: Tensor
        if self.attention == "flash":
            mixed = torch.ops.aten._flash_attention_forward(q, k, v, *layout, 0.0, False, False)[0]
        elif self.attention == "efficient":
            batched = q[None], k[None], v[None]
            mixed = torch.ops.aten._efficient_attention_forward(*batched, None, *layout, 0.0, 0, False)[0][0]
        else:
            mixed = torch.zeros_like(q)
            for (a, b), (c, d) in zip(*(pairwise(ends.tolist()) for ends in layout[:2]), strict=True):
                q1, k1, v1 = (t.transpose(0, 1)[None] for t in (q[a:b], k[c:d], v[c:d]))
                mixed[a:b] = functional.scaled_dot_product_attention(q1, k1, v1)[0].transpose(0, 1)
        return mixed.flatten(1)

    def add_norm(self, product: Tensor, residual: Tensor, norm: Norm) -> Tensor:
        return functional.layer_norm(product.add_(residual), product.shape[1:], *norm)


@dataclass
class RecordingOps(TorchOps):
    """Notes the mean and spread of each channel that enters each linear layer, for int8."""

    moments: dict[str, Tensor] = field(default_factory=dict)

    def project(self, linear: Linear, x: Tensor) -> Tensor:
        self.moments[linear.name] = torch.stack((x.mean(0), x.std(0)))
        return super().project(linear, x)
