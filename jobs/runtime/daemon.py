"""PySpark's daemon, from the installed package. Spark would run it from a zip file, with no bytecode kept."""

import gc
import os
import runpy
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Literal

PRELOAD = "SPANMILL_PRELOAD"  # holds a `Preload`

Preload = Literal["reader", "model"]  # what the workers will surely need; the model's libraries take seconds


def prefer_unzipped() -> None:
    """pip installs the zip file inside the package that it is a copy of."""
    for at, entry in enumerate(map(Path, sys.path)):
        package = entry.parent.parent.parent
        if entry.name == "pyspark.zip" and package.name == "pyspark" and (package / "daemon.py").exists():
            # Spark's jar holds no Python, and every import would search its thousands of names.
            rest = [other for other in sys.path[at + 1 :] if not other.endswith(".jar")]
            sys.path[at:] = rest if str(package.parent) in rest else [*rest, str(package.parent)]
            return


def _preload(with_model: bool) -> None:
    """Once, before the workers fork, in place of once in each. Nothing here starts CUDA or a thread."""
    gc.disable()
    with suppress(Exception):  # a worker meets it again, and reports it
        for name in ("pyspark.worker", "spanmill.udfs", "spanmill.reader.finishing.value"):
            import_module(name)
        if with_model:
            import_module("spanmill.reader.inference.loaded_model")
            import_module("spanmill.reader.backends.cpu.ops")
            import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    prefer_unzipped()
    if preload := os.environ.get(PRELOAD):
        _preload(with_model=preload == "model")
    runpy.run_module("pyspark.daemon", run_name="__main__")
