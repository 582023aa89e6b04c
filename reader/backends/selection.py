"""The ways to run a model on a device, fastest first, and the choice of the first that is faithful."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from spanmill.configs import ModelSettings, SpanmillError
from spanmill.reader.backends.backend import Backend
from spanmill.reader.backends.budget import TokenBudget
from spanmill.reader.backends.cuda.graphs import GraphedForward
from spanmill.reader.backends.padded import build_module, onnx_forward, transformers_forward
from spanmill.reader.backends.runner import BatchRunner
from spanmill.reader.backends.torch_ops import Attention, TorchOps, has_bf16
from spanmill.reader.batch import Forward
from spanmill.reader.causes import describe, is_our_bug
from spanmill.reader.model.encoder import Encoder
from spanmill.reader.model.families import EncoderConfig
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.model.self_check import Deviation, Reference
from spanmill.reader.stats import Stats

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.int8}

_FP32_ERROR = 0.01  # logits; rounding alone stays under 0.001
_MAX_ERROR = 0.12  # logits; past this, scores move by more than 0.05
_MAX_MISSED = 0.006
_FP32_PROBES = 3  # fp32 is right or plainly wrong, so a few show it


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


class _Option(NamedTuple):
    name: str
    build: Callable[[], Forward]
    padded: bool = False


def select_backend(target: Target, precision: str) -> Backend:
    """Load, warm up and check one backend after another, until one matches the plain model."""
    for choice in _precisions(target, precision):
        with target.stats.timing("load"):
            options = list(_options(target, choice))
        for option in options:
            try:
                with target.runner.active(), torch.inference_mode():
                    outcome = _load_and_check(target, option, choice)
            except SpanmillError:
                raise
            except Exception as error:  # such as a missing kernel, or a full GPU
                if is_our_bug(error):
                    raise
                outcome = describe(error, target.settings.verbose)
            if isinstance(outcome, Backend):
                return outcome
            target.stats.fall_back(f"{option.name} {choice} dropped: {outcome}")
    raise NoBackendError(f"{target.prepared.name} does not run on {target.runner.device} ({outcome})")


def _load_and_check(target: Target, option: _Option, precision: str) -> Backend | str:
    """The backend, or else how far off it is."""
    with target.stats.timing("load"):
        backend = Backend(option.name, option.build(), target.runner, target.budget, option.padded, precision)
    with target.stats.timing("warmup"):
        if precision == "fp32":
            deviation = _deviation(backend, Reference.of(target.prepared, _FP32_PROBES))
            if deviation.worst <= _FP32_ERROR:
                return backend
        else:
            backend, deviation = _with_shortlist(target, backend, Reference.of(target.prepared))
            if deviation.mean <= _MAX_ERROR and deviation.worst < torch.inf:
                finer = "bf16" if precision == "int8" and has_bf16() else "fp32"
                return replace(
                    backend, error=deviation.mean, load_finer=partial(select_backend, target, finer)
                )
    return f"logits off by up to {deviation.worst:.2g}"


def _deviation(backend: Backend, reference: Reference) -> Deviation:
    return reference.compare(backend.logits(reference.windows.to(backend.runner.device), best_only=True))


def _with_shortlist(target: Target, backend: Backend, reference: Reference) -> tuple[Backend, Deviation]:
    depth, encoder = target.prepared.manifest.shortlist_depth, backend.forward
    # On a GPU the shortlist saves less than waiting for it costs.
    if depth is not None and isinstance(encoder, Encoder) and not target.runner.on_gpu:
        # Lower candidates often lie outside the shortlist, which then serves only to keep scores equal.
        shortlisting = replace(
            backend,
            forward=partial(encoder, shortlist_depth=depth),
            forward_best_only=partial(encoder, shortlist_depth=depth, skip_rest=True),
        )
        deviation = _deviation(shortlisting, reference)
        if deviation.missed <= _MAX_MISSED:
            return shortlisting, deviation
        target.stats.fall_back(f"shortlist dropped: it misses {deviation.missed:.1%} of the probability")
    return backend, _deviation(backend, reference)


def _precisions(target: Target, precision: str) -> list[str]:
    if target.prepared.manifest.onnx:
        return ["fp32"]  # as exported
    if target.runner.on_gpu:
        wanted = ["fp16"] if precision == "auto" else [precision]
    else:
        int8 = ["int8"] if platform.machine() in ("x86_64", "AMD64") else []
        bf16 = ["bf16"] if has_bf16() else []
        wanted = {"auto": int8 + bf16, "int8": ["int8", *bf16]}.get(precision, [precision])
    return list(dict.fromkeys([*wanted, "fp32"]))


def _options(target: Target, precision: str) -> Iterator[_Option]:
    prepared, dtype = target.prepared, _DTYPES[precision]
    if prepared.manifest.onnx:
        yield _Option("onnxruntime", partial(_onnx, target), padded=True)
        return
    config = prepared.manifest.encoder
    if config and not target.runner.on_gpu and precision != "fp16":
        from spanmill.reader.backends.cpu import ops  # numba takes a while to import

        if ops.fits(config):
            cpu_ops = ops.CpuOps(dtype, prepared.tensors("moments/"))
            yield _Option("onednn", partial(Encoder, config, prepared.tensors("weight/"), cpu_ops))
    if precision == "int8":
        return
    if config:
        for attention in attentions(target.runner.device, precision):
            build = partial(_torch_encoder, target, config, dtype, attention)
            if attention != "loop" and precision != "fp32":
                yield _Option(f"{attention}+graphs", partial(_graphed, target, build))
            yield _Option("torch" if attention == "loop" else attention, build)
    yield _Option("transformers", partial(_transformers, target, dtype), padded=True)


def attentions(device: torch.device, precision: str) -> list[Attention]:
    if device.type == "cpu":
        return ["loop"]
    flash = precision != "fp32" and torch.cuda.get_device_capability(device) >= (8, 0)
    return ["flash", "efficient"] if flash else ["efficient"]


def _torch_encoder(
    target: Target, config: EncoderConfig, dtype: torch.dtype, attention: Attention
) -> Forward:
    return Encoder(
        config, target.prepared.tensors("weight/"), TorchOps(target.runner.device, dtype, attention)
    )


def _graphed(target: Target, build: Callable[[], Forward]) -> Forward:
    return GraphedForward(build(), target.runner.device, target.budget.limit)


def _transformers(target: Target, dtype: torch.dtype) -> Forward:
    manifest = target.prepared.manifest
    module = build_module(manifest.config, target.prepared.tensors("weight/"))
    return transformers_forward(module.to(target.runner.device, dtype), manifest.pad_id)


def _onnx(target: Target) -> Forward:
    prepared = target.prepared
    with TemporaryDirectory() as folder:  # weights kept outside the graph are found by file name
        for name in prepared.names("file/"):
            Path(folder, name).write_bytes(prepared.file(name))
        threads = target.settings.threads or 1
        return onnx_forward(Path(folder), prepared.manifest.pad_id, target.runner.device, threads)
