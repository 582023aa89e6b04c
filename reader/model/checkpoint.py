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
    revision: str  # a hub commit, or a digest of a folder's content
    folder: Path
    onnx: bool


def resolve(model: str) -> Checkpoint:
    folder = Path(model).expanduser()
    if folder.is_dir():
        weights = _weights_in(folder, model)
        return Checkpoint(model, _digest(folder, (*_TEXT_FILES, weights)), folder, weights == ONNX_FILES)
    if folder.exists() or model.startswith(("/", ".", "~")):
        raise SpanmillError(f"model {model!r} is not a folder: pass the folder that holds config.json")
    name, _, revision = model.partition("@")
    folder = _download(name, revision or None)
    return Checkpoint(name, folder.name, folder, _weights_in(folder, model) == ONNX_FILES)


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


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    quiet = are_progress_bars_disabled()
    if not quiet:  # it draws a bar even when everything is cached
        disable_progress_bars()
    try:
        for weights in _WEIGHT_FILES:
            wanted = [*_TEXT_FILES, weights]
            folder = Path(
                snapshot_download(name, revision=revision, allow_patterns=wanted, ignore_patterns="*/*")
            )
            if any(folder.glob(weights)):
                break
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise SpanmillError(
            f"cannot get model {name!r} from the Hugging Face hub ({type(error).__name__}): check its name "
            "and revision, set HF_TOKEN if it is private, or pass a local folder"
        ) from None
    finally:
        if not quiet:
            enable_progress_bars()
    return folder
