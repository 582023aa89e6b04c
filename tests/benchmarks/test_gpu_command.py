import importlib.util
import json
import subprocess
import sys

import pytest
from tables import ROOT

COMMAND = ROOT / "benchmarks/gpu.py"


def lines_of(*command):
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    return result, list(map(json.loads, result.stdout.splitlines()))


def command():
    spec = importlib.util.spec_from_file_location("gpu", COMMAND)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


IMPORTED_BY_THE_READER = """
import builtins, sys
usual, names = builtins.__import__, set()

def noting(name, scope=None, *others, **options):
    if (scope or {}).get("__name__", "").startswith("spanmill"):
        names.add(name.partition(".")[0])
    return usual(name, scope, *others, **options)

builtins.__import__ = noting
import spanmill.reader.reader, spanmill.reader.inference.loaded_model
print(*names - sys.stdlib_module_names - {"spanmill"})
"""


def test_it_knows_every_package_that_the_reader_imports():
    imported = subprocess.check_output([sys.executable, "-c", IMPORTED_BY_THE_READER], text=True).split()
    with_transformers = {"filelock", "regex", "safetensors", "tokenizers"}
    assert "pyarrow" in imported
    assert set(imported) - with_transformers <= set(command().READER)


def test_it_starts_with_no_packages_at_all_and_names_those_that_it_needs():
    result, [machine] = lines_of("-S", COMMAND)
    assert (result.returncode, machine["failed"]) == (1, "needs torch, numpy")
    assert "pip install babel cachetools cuda-bindings numba numpy nvidia-ml-py platformdirs" in result.stderr


@pytest.mark.parametrize(
    ("ending", "failed"), [("os.abort()", "exit status -6"), ("time.sleep(60)", "out of time")]
)
def test_a_step_that_crashes_or_hangs_keeps_the_figures_that_it_printed(ending, failed):
    step = f"""import os, time; print('{{"rows_per_s": 1}}', flush=True); {ending}"""
    assert command().run([sys.executable, "-c", step], {}, seconds=1) == {"rows_per_s": 1, "failed": failed}


@pytest.mark.slow
def test_it_rehearses_on_the_cpu():
    result, [*_, figures] = lines_of(COMMAND, "--device", "cpu", "--skip", "tests")
    assert result.returncode == 0, result.stderr
    for name in ("same_as_transformers_fp32", "same_after_out_of_memory", "same_after_reload"):
        assert figures[name] == 1
    assert (figures["path"], figures["precision"], figures["fallbacks"]) == ("graphs", "fp16", [])
    assert (
        min(figures[name] for name in ("out_of_memory_retries", "shared_rows_per_s", "times_best_peer")) > 0
    )
