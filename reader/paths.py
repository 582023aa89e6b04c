"""The ways to run a model on a device, fastest first, and the choice of the first faithful one."""

import platform
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path as FilePath
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from spanmill.configs import Settings, SpanmillError
from spanmill.reader.batch import Model
from spanmill.reader.bundle import Bundle, Shape
from spanmill.reader.check import Reference, Verdict
from spanmill.reader.encoder import Encoder, Shortlist
from spanmill.reader.graphs import Bucketed
from spanmill.reader.padded import build_module, onnx_model, transformers_model
from spanmill.reader.stats import Stats
from spanmill.reader.torch_ops import Attention, TorchOps, has_bf16

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.int8}

_EXACT_ERROR = 0.01  # logits; rounding alone stays under 0.001
_MAX_ERROR = 0.12  # logits; past this, scores move by more than 0.05
_MAX_MISSED = 0.006
_EXACT_PROBES = 3  # fp32 is right or plainly wrong, so a few show it


@dataclass(frozen=True)
class Path:
    name: str
    precision: str
    model: Model
    error: float  # in logits, as measured on the built-in text; 0 for fp32


class Section(Mapping[str, Tensor]):
    """Part of a bundle, read on demand."""

    def __init__(self, bundle: Bundle, prefix: str) -> None:
        self._bundle, self._prefix, self._names = bundle, prefix, bundle.names(prefix)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._names:
            raise KeyError(name)
        return self._bundle.tensor(self._prefix + name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Ladder:
    bundle: Bundle
    settings: Settings
    device: torch.device
    budget: int  # tokens
    threads: int

    @torch.inference_mode()
    def climb(self, precision: str, stats: Stats) -> Path:
        """Load, warm up and check one path after another, until one matches the plain model."""
        model: Model | None
        for choice in self._precisions(precision):
            exact = choice == "fp32"
            reference = Reference.of(self.bundle, _EXACT_PROBES if exact else None)
            with stats.timing("load"):
                rungs = list(self._rungs(choice))
            for name, build in rungs:
                try:
                    with stats.timing("load"):
                        model = build()
                    with stats.timing("warmup"):
                        verdict = self._judge(model, reference, exact, stats)
                except SpanmillError:
                    raise
                except Exception as error:  # a missing kernel, a full card
                    reason = type(error).__name__
                else:
                    if exact and verdict.worst <= _EXACT_ERROR:
                        return Path(name, choice, model, 0.0)
                    if not exact and verdict.error <= _MAX_ERROR and verdict.worst < torch.inf:
                        return Path(name, choice, model, verdict.error)
                    reason = f"logits off by up to {verdict.worst:.2g}"
                stats.fall_back(f"{name} {choice} dropped: {reason}")
                model = None  # the next one needs the room
        raise SpanmillError(f"{self.bundle.name} does not run on {self.device} ({reason})")

    def _judge(self, model: Model, reference: Reference, exact: bool, stats: Stats) -> Verdict:
        # On a GPU the shortlist saves less than waiting for it costs.
        depth = self.bundle.manifest.shortlist_depth
        if depth is not None and not exact and isinstance(model, Encoder) and self.device.type == "cpu":
            # Lower candidates often lie outside the shortlist, which then serves only to keep scores equal.
            model.shortlist = Shortlist(depth, skip_rest=self.settings.top_k == 1)
            verdict = reference.judge(model, self.device, self.budget)
            if verdict.missed <= _MAX_MISSED:
                return verdict
            model.shortlist = None
            stats.fall_back(f"shortlist dropped: it misses {verdict.missed:.1%} of the probability")
        return reference.judge(model, self.device, self.budget)

    def _precisions(self, precision: str) -> list[str]:
        if self.bundle.manifest.onnx:
            return ["fp32"]  # as exported
        if self.device.type == "cuda":
            wanted = ["fp16"] if precision == "auto" else [precision]
        else:
            x86 = platform.machine() in ("x86_64", "AMD64")
            bf16 = ["bf16"] if has_bf16() else []
            wanted = {"auto": ["int8"] * x86 + bf16, "int8": ["int8", *bf16]}.get(precision, [precision])
        return list(dict.fromkeys([*wanted, "fp32"]))

    def _rungs(self, precision: str) -> Iterator[tuple[str, Callable[[], Model]]]:
        manifest, dtype = self.bundle.manifest, _DTYPES[precision]
        if manifest.onnx:
            yield "onnxruntime", self._onnx
            return
        shape = manifest.shape
        if shape and self.device.type == "cpu" and precision != "fp16":
            from spanmill.reader import cpu_ops  # numba takes a while to import

            if cpu_ops.fits(shape):
                ops = cpu_ops.CpuOps(dtype, Section(self.bundle, "moments/"))
                yield "onednn", partial(Encoder, shape, Section(self.bundle, "weight/"), ops)
        if precision == "int8":
            return
        if shape:
            for attention in self._attentions(precision):
                if attention != "loop" and precision != "fp32":
                    yield f"{attention}+graphs", partial(self._graphs, shape, dtype, attention)
                yield (
                    "torch" if attention == "loop" else attention,
                    partial(self._torch, shape, dtype, attention),
                )
        yield "transformers", partial(self._transformers, dtype)

    def _attentions(self, precision: str) -> list[Attention]:
        if self.device.type == "cpu":
            return ["loop"]
        flash = precision != "fp32" and torch.cuda.get_device_capability(self.device) >= (8, 0)
        return ["flash", "efficient"] if flash else ["efficient"]

    def _torch(self, shape: Shape, dtype: torch.dtype, attention: Attention) -> Model:
        return Encoder(shape, Section(self.bundle, "weight/"), TorchOps(self.device, dtype, attention))

    def _graphs(self, shape: Shape, dtype: torch.dtype, attention: Attention) -> Model:
        return Bucketed(self._torch(shape, dtype, attention), self.device, self.budget, self.settings.window)

    def _transformers(self, dtype: torch.dtype) -> Model:
        module = build_module(self.bundle.manifest.config, Section(self.bundle, "weight/"))
        return transformers_model(module.to(self.device, dtype), self.bundle.manifest.pad_id)

    def _onnx(self) -> Model:
        with TemporaryDirectory() as folder:  # weights kept outside the graph are found by file name
            for name in self.bundle.names("file/"):
                FilePath(folder, name).write_bytes(self.bundle.file(name))
            return onnx_model(FilePath(folder), self.bundle.manifest.pad_id, self.device, self.threads)


def finer_precision(precision: str) -> str:
    return "bf16" if precision == "int8" and has_bf16() else "fp32"
