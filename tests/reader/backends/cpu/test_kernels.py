from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard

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


def hardest_rows(width):
    """Rows that the rotation turns into the largest sums: flat, in half the channels, and in one pair."""
    channels = torch.arange(width)
    shapes = [channels >= 0, channels // 2 % 2 == 0, channels // 2 % 2 == 1, channels < 2]
    rotated = torch.cat((torch.stack(shapes).float(), torch.randn(44, width)))
    blocks = torch.cat((rotated, -rotated)).unflatten(1, (-1, kernels.BLOCK))
    return (blocks @ torch.tensor(hadamard(kernels.BLOCK)).float()).flatten(1)


@pytest.mark.skipif(not kernels.HAS_AVX2, reason="needs AVX2")
@pytest.mark.parametrize("dtype", [torch.int8, torch.int16])
@pytest.mark.parametrize(("width", "threads"), [(64, 1), (3072, 3)])
def test_our_integer_multiplications_never_overflow(monkeypatch, dtype, width, threads):
    monkeypatch.setattr(ops, "has_vnni", lambda: False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    scheme, rows = ops._scheme(dtype, width), hardest_rows(width)

    def rounded(rows, grid):
        out, scales = torch.empty(rows.shape, dtype=scheme.stored_as), np.empty(len(rows), np.float32)
        gain = np.ones(width, np.float32)
        kernels.quantise(ops._as_scaled(rows), False, gain, 0 * gain, grid, out.numpy(), scales)
        return out, out.double() - grid.centre

    operand, left = rounded(rows.repeat(4, 1), scheme.activations)
    _, right = rounded(rows, scheme.weights)
    found = scheme.matmul(right.to(dtype), torch.ones(len(right)), scheme.activations.centre)(operand)
    assert torch.equal(found, (left @ right.T).float())
