"""From a model's name to its files and a revision that pins them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from spanmill.configs import SpanmillError

ONNX_FILES = "model.onnx*"
_TEXT_FILES = ("*.json", "*.txt", "*.model")
_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin", ONNX_FILES)  # best first


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str  # a hub commit, or a folder's digest
    digest: str  # of the files that decide its answers, which a commit to its README leaves as it is
    folder: Path
    onnx: bool


def resolve(model: str) -> Checkpoint:
    name, commit, folder = model, None, Path(model).expanduser()
    if not folder.is_dir():
        if folder.exists() or model.startswith(("/", ".", "~")):
            raise SpanmillError(f"model {model!r} is not a folder: pass the folder that holds config.json")
        from spanmill.reader.model.hub import fetch  # a folder needs no hub client

        name, _, revision = model.partition("@")
        folder = fetch(name, revision or None, _TEXT_FILES, _WEIGHT_FILES)
        commit = folder.name
    weights = _weights_in(folder, model)
    digest = _digest(folder, (*_TEXT_FILES, weights))
    return Checkpoint(name, commit or digest, digest, folder, weights == ONNX_FILES)


def _weights_in(folder: Path, model: str) -> str:
    for pattern in _WEIGHT_FILES:
        if any(folder.glob(pattern)):
            return pattern
    raise SpanmillError(
        f"model {model!r} has no weights: it needs model.safetensors, pytorch_model.bin or model.onnx"
    )


def _digest(folder: Path, patterns: tuple[str, ...]) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file()):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
