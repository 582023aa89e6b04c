"""A prepared model as one file: weights, tokenizer, calibration and reference results.

One file can be cached, renamed into place and shipped whole, and opening it needs neither
transformers nor the hub.
"""

import os
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import BaseModel
from safetensors import safe_open

from spanmill.configs import Settings, SpanmillError
from spanmill.reader.checkpoint import resolve

if TYPE_CHECKING:
    from torch import Tensor

_VERSION = 1  # raise when what `prepare` writes changes
_UNUSED_SECONDS = 30 * 86400

# A model's paths share its embeddings.
_mapped: "WeakValueDictionary[tuple[Path, str], Tensor]" = WeakValueDictionary()


class Template(BaseModel):
    """How a model lays out a pair: control tokens, one text, control tokens, the other, control tokens."""

    controls: tuple[list[int], list[int], list[int]]
    control_segments: tuple[list[int], list[int], list[int]]
    question_segment: int
    context_segment: int
    context_first: bool
    null_index: int  # of the no-answer token in a window; negative counts from the end


class Shape(BaseModel):
    """What our own encoder needs to know beside the weights."""

    family: str
    layers: int
    heads: int
    width: int
    inner: int
    eps: float
    first_position: int


class Manifest(BaseModel):
    template: Template
    shape: Shape | None  # None for a model that our encoder cannot run
    onnx: bool
    config: dict[str, Any]
    pad_id: int
    max_window: int | None
    shortlist_depth: float | None = None  # None where no shortlist would both hold the answers and be short
    operations: int  # per token, roughly


@dataclass(frozen=True)
class Bundle:
    path: Path
    name: str
    revision: str

    @property
    def label(self) -> str:
        return f"{self.name}@{self.revision}"

    @cached_property
    def manifest(self) -> Manifest:
        with safe_open(self.path, "np") as file:
            return Manifest.model_validate_json(file.metadata()["manifest"])

    def names(self, prefix: str) -> list[str]:
        with safe_open(self.path, "np") as file:
            return [key.removeprefix(prefix) for key in file.keys() if key.startswith(prefix)]  # noqa: SIM118

    def tensor(self, name: str) -> "Tensor":
        """A view of the file. Each has a mapping of its own, so dropping it gives the pages back."""
        tensor = _mapped.get((self.path, name))
        if tensor is None:
            with safe_open(self.path, "pt") as file:
                tensor = _mapped[self.path, name] = file.get_tensor(name)
        return tensor

    def file(self, name: str) -> bytes:
        with safe_open(self.path, "np") as file:
            return bytes(file.get_tensor(f"file/{name}"))


def cache_folder() -> Path:
    return Path(os.environ.get("SPANMILL_CACHE") or user_cache_path("spanmill"))


def open_bundle(model: str, settings: Settings) -> Bundle:
    """Pin the model, prepare it unless that is cached, and refuse settings that it cannot serve."""
    checkpoint = resolve(model)
    path = cache_folder() / f"spanmill-{_VERSION}-{checkpoint.revision}.safetensors"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                from spanmill.reader.prepare import prepare

                prepare(checkpoint, path)
                _drop_unused(path.parent)
            # Only the access time: Spark refuses a shipped file that changes under it.
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
    except OSError as error:
        raise SpanmillError(
            f"cannot write the model cache {path.parent} ({error.strerror}): set SPANMILL_CACHE"
        ) from None
    bundle = Bundle(path, checkpoint.name, checkpoint.revision)
    limit = bundle.manifest.max_window
    if limit and settings.window > limit:
        raise SpanmillError(
            f"window {settings.window} is longer than the {limit} tokens that {model} reads: "
            f"set window to {limit} or less"
        )
    return bundle


def _drop_unused(folder: Path) -> None:
    """A model retrained every night would otherwise fill the disk."""
    for path in folder.glob("spanmill-*.safetensors"):
        if time.time() - path.stat().st_atime > _UNUSED_SECONDS:
            path.unlink(missing_ok=True)
