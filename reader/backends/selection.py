"""The ways to run a model on a device, fastest first, and the choice of the first that is faithful."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

import torch

from spanmill.configs import ModelSettings, SpanmillError
from spanmill.reader.backends.backend import Backend
from spanmill.reader.backends.budget import TokenBudget
from spanmill.reader.backends.padded import build_module, exported_forward, transformers_forward
from spanmill.reader.backends.runner import BatchRunner
from spanmill.reader.backends.torch_ops import TorchOps, has_bf16
from spanmill.reader.batch import Forward
from spanmill.reader.causes import describe, is_our_bug
from spanmill.reader.model.checkpoint import Exported
from spanmill.reader.model.encoder import Encoder, Ops
from spanmill.reader.model.families import EncoderConfig
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.model.self_check import Deviation, Reference
from spanmill.reader.stats import Stats

if TYPE_CHECKING:
    from spanmill.reader.backends.cuda.kernel_checks import CheckedKernels

_DTYPES = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "int16": torch.int16,  # only for close calls
    "int8": torch.int8,
}

_FP32_ERROR = 0.01  # logits; rounding alone stays under 0.001
_MAX_ERROR = 0.12  # logits; past this, scores move by more than 0.05
_MAX_MISSED = 0.006
_FP32_PROBES = 3  # fp32 is right or plainly wrong, so a few show it
_FINER_PROBES = 7  # no margin rests on the error of a backend that only reads close calls


class NoBackendError(SpanmillError):
    """No way of running the model works on this device."""


@dataclass(frozen=True)
class Target:
    """A model, and the device that it is to run on."""

    prepared: PreparedModel
    settings: ModelSettings
    runner: BatchRunner
    budget: TokenBudget
    stats: Stats

    @cached_property
    def gpu_kernels(self) -> "CheckedKernels":
        from spanmill.reader.backends.cuda.kernel_checks import CheckedKernels

        return CheckedKernels(self.prepared, self.runner, self.stats, self.settings.verbose)


class _Option(NamedTuple):
    name: str
    build: Callable[[], Forward]
    padded: bool = False


def select_backend(target: Target, precision: str, probes: int | None = None) -> Backend:
    """Load, warm up and check one backend after another, until one matches the plain model."""
    for choice in _precisions(target, precision):
        with target.stats.timing("load"):
            options = list(_options(target, choice))
        for option in options:
            try:
                with target.runner.active(), torch.inference_mode():
                    outcome = _load_and_check(target, option, choice, probes)
            except SpanmillError:
                raise
            except Exception as error:  # such as a missing kernel, or a full GPU
                if is_our_bug(error):
                    raise
                outcome = describe(error, target.settings.verbose)
            if isinstance(outcome, Backend):
                with target.stats.timing("load"):
                    decode = target.gpu_kernels.decode if target.runner.on_gpu else None
                return replace(outcome, decode=decode) if decode else outcome
            target.stats.fall_back(f"{option.name} {choice} dropped: {outcome}")
    raise NoBackendError(f"{target.prepared.name} does not run on {target.runner.device} ({outcome})")


def _load_and_check(target: Target, option: _Option, precision: str, probes: int | None) -> Backend | str:
    """The backend, or else how far off it is."""
    with target.stats.timing("load"):
        backend = Backend(option.name, option.build(), target.runner, target.budget, option.padded, precision)
    with target.stats.timing("warmup"):
        if precision == "fp32":
            deviation = _deviation(backend, Reference.of(target.prepared, _FP32_PROBES))
            if deviation.worst <= _FP32_ERROR:
                return backend
        else:
            backend, deviation = _with_shortlist(target, backend, Reference.of(target.prepared, probes))
            if deviation.mean <= _MAX_ERROR and deviation.worst < torch.inf:
                return replace(
                    backend,
                    error=deviation.mean,
                    load_finer=partial(select_backend, target, _finer(precision), _FINER_PROBES),
                )
    return f"logits off by up to {deviation.worst:.2g}"


def _finer(precision: str) -> str:
    if precision != "int8":
        return "fp32"
    if has_bf16():
        return "bf16"
    from spanmill.reader.backends.cpu.kernels import HAS_AVX2  # int8 has imported numba already

    return "int16" if HAS_AVX2 else "fp32"


def _deviation(backend: Backend, reference: Reference) -> Deviation:
    return reference.compare(backend.logits(reference.windows.to(backend.runner.device), top_k=1))


def _with_shortlist(target: Target, backend: Backend, reference: Reference) -> tuple[Backend, Deviation]:
    depth, encoder = target.prepared.manifest.shortlist_depth, backend.forward
    # On a GPU the shortlist saves less than waiting for it costs.
    if depth is not None and isinstance(encoder, Encoder) and not target.runner.on_gpu:
        # Only the shortlist counts towards scores, whatever else is computed, so that top_k moves none.
        forward = partial(encoder, shortlist_depth=depth)
        shortlisting = replace(backend, forward=forward, forward_top_k=forward)
        deviation = _deviation(shortlisting, reference)
        if deviation.missed <= _MAX_MISSED:
            return shortlisting, deviation
        target.stats.fall_back(f"shortlist dropped: it misses {deviation.missed:.1%} of the probability")
    return backend, _deviation(backend, reference)


def _precisions(target: Target, precision: str) -> list[str]:
    if target.prepared.manifest.exported:
        return ["fp32"]  # as exported
    if target.runner.on_gpu:
        wanted = ["fp16"] if precision == "auto" else [precision]
    else:
        int8 = ["int8"] if platform.machine() in ("x86_64", "AMD64") else []
        bf16 = ["bf16"] if has_bf16() else []
        wanted = {"auto": int8 + bf16, "int8": ["int8", *bf16]}.get(precision, [precision])
    return list(dict.fromkeys([*wanted, "fp32"]))


def _options(target: Target, precision: str) -> Iterator[_Option]:
    if kind := target.prepared.manifest.exported:
        yield _Option(
            "onnxruntime" if kind == "onnx" else kind, partial(_exported, target, kind), padded=True
        )
        return
    config, dtype, on_gpu = target.prepared.manifest.encoder, _DTYPES[precision], target.runner.on_gpu
    own = list((_gpu_options if on_gpu else _cpu_options)(target, config, dtype)) if config else []
    yield from own
    # On a GPU, transformers in half precision would use the very kernels that just failed.
    if precision == "fp32" or (dtype.is_floating_point and not (on_gpu and own)):
        yield _Option("transformers", partial(_transformers, target, dtype), padded=True)


def _cpu_options(target: Target, config: EncoderConfig, dtype: torch.dtype) -> Iterator[_Option]:
    if dtype != torch.float16:
        from spanmill.reader.backends.cpu import ops  # numba takes a while to import

        if ops.fits(config):
            cpu_ops = ops.CpuOps(dtype, target.prepared.tensors("moments/"))
            yield _Option("onednn", partial(_encoder, target, config, cpu_ops))
    if dtype.is_floating_point:
        yield _Option("torch", partial(_encoder, target, config, TorchOps(dtype=dtype)))


def _gpu_options(target: Target, config: EncoderConfig, dtype: torch.dtype) -> Iterator[_Option]:
    from spanmill.reader.backends.cuda import graphs, ops  # a CPU worker never imports these

    device = target.runner.device

    def graphed() -> Forward:
        fused = ops.GpuOps(device, dtype, target.gpu_kernels.add_norm(config.hidden_size, dtype))
        return graphs.GraphedForward(_encoder(target, config, fused), device, target.budget.limit)

    if ops.fits(config):
        if dtype != torch.float32:  # which mostly reads a few close calls, and is not worth graphs' memory
            yield _Option("graphs", graphed)
        yield _Option("torch", lambda: _encoder(target, config, ops.GpuOps(device, dtype)))


def _encoder(target: Target, config: EncoderConfig, ops: Ops) -> Forward:
    return Encoder(config, target.prepared.tensors("weight/"), ops)


def _transformers(target: Target, dtype: torch.dtype) -> Forward:
    manifest = target.prepared.manifest
    module = build_module(manifest.config, target.prepared.tensors("weight/"))
    return transformers_forward(module.to(target.runner.device, dtype), manifest.pad_id)


def _exported(target: Target, kind: Exported) -> Forward:
    prepared = target.prepared
    with TemporaryDirectory() as folder:  # weights kept outside the graph are found by file name
        for name in prepared.names("file/"):
            Path(folder, name).write_bytes(prepared.file(name))
        threads = target.settings.threads or 1
        return exported_forward(kind, Path(folder), prepared.manifest.pad_id, target.runner.device, threads)
