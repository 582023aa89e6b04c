"""A prepared model as one file: weights, tokenizer, calibration and reference results.

One file can be cached, renamed into place and shipped whole, and opening it needs neither
transformers nor the hub.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from pydantic import BaseModel
from safetensors import safe_open

from spanmill.configs import SpanmillError
from spanmill.reader.model.checkpoint import Exported
from spanmill.reader.model.families import EncoderConfig
from spanmill.reader.model.template import Template

if TYPE_CHECKING:
    from torch import Tensor

FILE_VERSION = 4  # raise when what `prepare` writes changes

# A model's backends share its embeddings.
_mapped: "WeakValueDictionary[tuple[Path, str], Tensor]" = WeakValueDictionary()


class Manifest(BaseModel):
    template: Template
    encoder: EncoderConfig | None  # None for a model that our encoder cannot run
    exported: Exported | None
    config: dict[str, Any]
    pad_id: int
    max_window: int | None
    shortlist_depth: float | None = None  # None where no shortlist would both hold the answers and be short
    operations: int  # per token, roughly


@dataclass(frozen=True)
class PreparedModel:
    path: Path
    name: str
    revision: str
    digest: str  # of the checkpoint's files

    @property
    def label(self) -> str:
        return f"{self.name}@{self.revision}"

    @cached_property
    def manifest(self) -> Manifest:
        with safe_open(self.path, "np") as file:
            return Manifest.model_validate_json(file.metadata()["manifest"])

    def check_window(self, window: int) -> None:
        limit = self.manifest.max_window
        if limit and window > limit:
            raise SpanmillError(
                f"window {window} is longer than the {limit} tokens that {self.name} reads: "
                f"set window to {limit} or less"
            )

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

    def tensors(self, prefix: str) -> Mapping[str, "Tensor"]:
        return _LazyTensors(self, prefix)

    def file(self, name: str) -> bytes:
        with safe_open(self.path, "np") as file:
            return bytes(file.get_tensor(f"file/{name}"))


class _LazyTensors(Mapping[str, "Tensor"]):
    def __init__(self, prepared: PreparedModel, prefix: str) -> None:
        self._prepared, self._prefix, self._names = prepared, prefix, prepared.names(prefix)

    def __getitem__(self, name: str) -> "Tensor":
        if name not in self._names:
            raise KeyError(name)
        return self._prepared.tensor(self._prefix + name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
