"""The Triton kernels against torch: on a GPU if there is one, and otherwise in Triton's interpreter."""

from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from backends import packed
from random_text import random_plan
from tiny_models import pairs
from torch._subclasses import FakeTensorMode
from triton_kernels import compiled_for, interpreted

from spanmill.reader import Reader
from spanmill.reader.backends.cuda import norm_kernel, span_kernels
from spanmill.reader.backends.cuda.kernel_checks import CheckedKernels, same_spans
from spanmill.reader.backends.cuda.ops import GpuOps
from spanmill.reader.backends.runner import CpuRunner
from spanmill.reader.backends.torch_ops import TorchOps
from spanmill.reader.batch import Logits
from spanmill.reader.decoding import decoder
from spanmill.reader.decoding.spans import Spans
from spanmill.reader.model.encoder import Encoder, LayerNorm
from spanmill.reader.model_cache import open_model
from spanmill.reader.stats import Stats
from spanmill.reader.text import windows

pytestmark = pytest.mark.filterwarnings("ignore:Accessing the data pointer of FakeTensor")


@pytest.fixture
def device():
    with nullcontext() if torch.cuda.is_available() else interpreted():
        yield torch.device("cuda" if torch.cuda.is_available() else "cpu")


def both_decodings(values, batch, device, *request):
    on_device = batch.with_tensors([tensor.to(device) for tensor in batch.tensors])
    found = span_kernels.decode(Logits(values.to(device)), on_device, *request).cpu()
    return found, decoder.decode(Logits(values), batch, *request)


def random_logits(batch, seed):
    return 3 * torch.randn((batch.windows.token_count, 2), generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(("name", "seed"), [("bert", 0), ("roberta", 1), ("xlnet", 27), ("bert", 3)])
@pytest.mark.parametrize("tied", [False, True])
def test_spans_are_torchs(family, device, monkeypatch, name, seed, tied):
    monkeypatch.setattr(windows, "PART_WINDOWS", 2 if seed == 3 else 64)
    plan, settings, _ = random_plan(family(name), seed + 10 * tied, top_k=2)
    batch = plan.pack(plan.parts_of(plan.readable)[:3])
    values = (random_logits(batch, seed) / 3).round() if tied else random_logits(batch, seed)
    assert same_spans(*both_decodings(values, batch, device, 2, min(6, settings.max_answer_tokens), True))


def test_spans_are_torchs_across_blocks_and_once_none_is_left(tiny, device):
    questions, contexts = pairs(1, words=(200, 200))
    batch = packed(Reader(tiny, precision="fp32", device="cpu"), [*questions, "who"], [*contexts, "a"])
    assert batch.windows.token_count > 2 * span_kernels._BLOCK.value
    values = random_logits(batch, 0)
    values[255, 0] = values[256, 1] = 20
    found, right = both_decodings(values, batch, device, 2, 3, False)
    assert same_spans(found, right)
    assert Spans(found.numpy()).logits[1, 1] == -torch.inf


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
def test_a_non_finite_logit_spoils_only_its_own_part(tiny, device, bad):
    batch = packed(Reader(tiny, precision="fp32", device="cpu"), *pairs(2, words=(5, 9)))
    values = random_logits(batch, 0)
    values[batch.windows.lengths[0] - 3, 1] = bad
    found, right = both_decodings(values, batch, device, 1, 2, True)
    assert Spans(found.numpy()).usable.tolist() == [False, True]
    assert same_spans(found[1], right[1])


@pytest.mark.parametrize("width", [64, 312, 768])
def test_add_norm_is_torchs_even_where_fp16_would_overflow(device, width):
    torch.manual_seed(width)
    projected, residual = (torch.randn(2, 5, width) * torch.tensor([[0.01], [1], [1], [30], [3000]])).half()
    weight, bias = torch.randn(2, width).half()
    right = TorchOps().add_norm(projected.float(), residual, LayerNorm(weight.float(), bias.float(), 1e-5))
    norm = LayerNorm(weight.to(device), bias.to(device), 1e-5)
    found = norm_kernel.add_norm(projected.to(device), residual.to(device), norm)
    torch.testing.assert_close(found.cpu(), right.half())


def test_the_kernels_pass_a_workers_self_check(tiny, device):
    runner, stats = CpuRunner(), Stats()
    runner.device = device
    checked = CheckedKernels(open_model(tiny), runner, stats, verbose=True)
    assert (checked.decode, checked.add_norm(64, torch.float16)) == (
        span_kernels.decode,
        norm_kernel.add_norm,
    )
    assert stats.fallbacks == []


def forward_on_fake_tensors(model, capability, dtype):
    """The CUDA calls of a forward pass and its decoding, with shapes, types and devices but no values."""
    reader, cuda = Reader(model, precision="fp32", device="cpu"), torch.device("cuda", 0)
    batch, prepared = packed(reader, *pairs(3)), reader.model.prepared
    stored = dict(prepared.tensors("weight/"))
    with (
        mock.patch.object(torch.cuda, "get_device_capability", lambda device: divmod(capability, 10)),
        compiled_for(capability) as loaded,
        FakeTensorMode(),
    ):

        def fake(tensor):
            return torch.empty(tensor.shape, dtype=tensor.dtype, device=cuda)

        ops = GpuOps(cuda, dtype, None if dtype == torch.float32 else norm_kernel.add_norm)
        encoder = Encoder(prepared.manifest.encoder, {name: fake(each) for name, each in stored.items()}, ops)
        batch = batch.with_tensors(list(map(fake, batch.tensors)))
        logits = encoder(batch.windows)
        spans = span_kernels.decode(logits, batch, 2, 30, True)
        plain_spans = decoder.decode(logits, batch, 2, 30, True)
    values = logits.values
    assert (values.shape, values.dtype, values.device) == (
        (batch.windows.token_count, 2),
        torch.float32,
        cuda,
    )
    assert (spans.shape, spans.dtype, spans.device) == (plain_spans.shape, plain_spans.dtype, cuda)
    return loaded


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("roberta", torch.float32), ("electra", torch.float16), ("distilbert", torch.bfloat16)],
)
def test_the_cuda_forward_never_reads_a_value_back_or_mixes_devices(family, name, dtype):
    assert "_next_span" in dict(forward_on_fake_tensors(family(name), 80, dtype))


@pytest.mark.parametrize("capability", [75, 80, 90])
def test_every_kernel_compiles_once_and_launches(tiny, capability):
    names, binaries = zip(*forward_on_fake_tensors(tiny, capability, torch.float16), strict=True)
    assert names == ("_add_norm", "_merge_copies", "_no_answer_and_totals", "_next_span")
    assert all(binary.startswith(b"\x7fELF") for binary in binaries)


def test_no_batch_makes_decoding_compile_again(tiny):
    reader = Reader(tiny, precision="fp32", device="cpu")
    with compiled_for(90) as loaded:
        for count in range(1, 17):
            batch = packed(reader, *pairs(count))
            uploaded = torch.cat(batch.tensors).split([len(tensor) for tensor in batch.tensors])
            span_kernels.decode(
                Logits(random_logits(batch, 0)), batch.with_tensors(uploaded), count, 16, True
            )
    assert len(loaded) == 3
