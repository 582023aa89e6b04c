from types import SimpleNamespace

import numpy as np
import pytest
import torch

from spanmill.reader.backends.cpu import kernels, ops
from spanmill.reader.backends.torch_ops import TorchOps
from spanmill.reader.batch import Windows


@pytest.mark.parametrize("size", [32, 64, 128])
def test_integer_attention_matches_torch(size):
    torch.manual_seed(size)
    offsets = torch.tensor([0, 1, 3, 36, 100, 485], dtype=torch.int32)
    config = SimpleNamespace(num_attention_heads=2, hidden_size=2 * size)
    windows = Windows.on_host([torch.empty(0)] * Windows.TOKEN_FIELDS, offsets)
    queries, kv = 2 * torch.randn(485, 2 * size), torch.randn(485, 4 * size)
    queries[40], kv[36:100] = 5, 5  # the largest sums that 32 bits must hold
    ours = ops.CpuOps(torch.int8, {}).attend(
        ops._as_scaled(queries), offsets, ops._as_scaled(kv), windows, config
    )
    assert (ours - TorchOps().attend(queries, offsets, kv, windows, config)).abs().max() < 0.01


def test_gelu_is_the_exact_one():
    x = torch.linspace(-20, 20, 6400).view(-1, 64)
    out = np.empty(x.shape, np.float32)
    kernels.convert(ops._as_scaled(x), True, out)
    assert out == pytest.approx(torch.nn.functional.gelu(x).numpy(), abs=3e-6)
