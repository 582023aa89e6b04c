"""The models that this Python worker holds. They outlive tasks because this module does."""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple

from pyspark import TaskContext

from spanmill.configs import ModelSettings
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model.prepared import PreparedModel
from spanmill.udfs.placement import gpu_for_task
from spanmill.udfs.shipping import locate


class _Key(NamedTuple):
    label: str
    settings: ModelSettings
    gpu: int | None


_models: dict[_Key, LocalModel] = {}  # least recently used first
_frozen = threading.Event()  # asking the collector would walk them too


def models_for_task(models: Sequence[PreparedModel], settings: ModelSettings, spare: int) -> list[LocalModel]:
    """None of them loads until it is used. Only `spare` others stay in memory."""
    task = TaskContext.get()
    assigned = task.resources().get("gpu") if task else None
    gpu = None if settings.device == "cpu" else gpu_for_task(assigned.addresses if assigned else ())
    threads = settings.threads or (max(1, int(task.cpus())) if task else 1)
    os.environ.setdefault("RAYON_NUM_THREADS", str(threads))  # the tokenizer's pool, which Spark leaves alone
    return hold(models, settings.model_copy(update={"threads": threads}), gpu, spare)


def hold(
    models: Sequence[PreparedModel], settings: ModelSettings, gpu: int | None, spare: int
) -> list[LocalModel]:
    keys = [_Key(model.label, settings.model_copy(update={"model": model.name}), gpu) for model in models]
    others = [key for key in reversed(_models) if key not in keys]
    kept = [key for key in others if key.gpu == gpu][:spare]  # another GPU is now another worker's
    for key in set(others) - set(kept):
        gc.unfreeze()
        _frozen.clear()
        _models.pop(key).close()
    for key, model in zip(keys, models, strict=True):
        held = _models.pop(key, None)
        _models[key] = held or LocalModel(locate(model), key.settings, gpu)
    return [_models[key] for key in keys]


def freeze_loaded_objects() -> None:
    """Spark collects garbage after every task, which would walk all of torch's objects each time."""
    if "torch" in sys.modules and not _frozen.is_set():
        gc.freeze()
        _frozen.set()
