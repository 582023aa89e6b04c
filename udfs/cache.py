"""The models that this Python worker holds. They outlive tasks because this module does."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from pyspark import TaskContext

from spanmill.configs import Settings
from spanmill.reader import Reader
from spanmill.reader.bundle import Bundle
from spanmill.udfs.placement import card_for_task
from spanmill.udfs.shipping import locate


class _Key(NamedTuple):
    model: str
    settings: str
    card: int | None


_readers: dict[_Key, Reader] = {}  # least recently used first


def readers_for_task(bundles: Sequence[Bundle], settings: Settings, spare: int) -> list[Reader]:
    """A reader per bundle, none of which loads until it is used. Only `spare` others stay in memory."""
    task = TaskContext.get()
    gpus = task.resources().get("gpu") if task else None
    card = None if settings.device == "cpu" else card_for_task(gpus.addresses if gpus else ())
    threads = settings.threads or (max(1, int(task.cpus())) if task else 1)
    os.environ.setdefault("RAYON_NUM_THREADS", str(threads))  # the tokenizer's pool, which Spark leaves alone
    return hold(bundles, settings.model_copy(update={"threads": threads}), card, spare)


def hold(bundles: Sequence[Bundle], settings: Settings, card: int | None, spare: int) -> list[Reader]:
    keys = [_Key(bundle.label, settings.model_dump_json(), card) for bundle in bundles]
    others = [key for key in reversed(_readers) if key not in keys]
    kept = [key for key in others if key.card == card][:spare]  # another card is now another worker's
    for key in set(others) - set(kept):
        _readers.pop(key).close()
    for key, bundle in zip(keys, bundles, strict=True):
        _readers[key] = (
            _readers.pop(key) if key in _readers else Reader.from_bundle(locate(bundle), settings, card)
        )
    return [_readers[key] for key in keys]
