"""Check and time the GPU path beside transformers, from a bare checkout, with no Spark and no network.

python benchmarks/gpu.py                            # on a GPU, with random weights and generated text
python benchmarks/gpu.py --own FOLDER ROWS.parquet  # with your model, and your questions and contexts
python benchmarks/gpu.py --device cpu               # a rehearsal, with a tiny model on a pretend GPU

It prints a line of JSON for each step, and then all the figures of each model. A step that lacks a package,
fails, crashes or runs out of time says so, and the others still run. The exit status is then 1.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Modules, and the packages that they come in. transformers brings the reader's other needs with it.
TORCH = {"torch": "torch", "numpy": "numpy"}
PEER = TORCH | {"transformers": "transformers"}
READER = PEER | {
    "pyarrow": "pyarrow",
    "pydantic": "pydantic",
    "cachetools": "cachetools",
    "babel": "babel",
    "pycountry": "pycountry",
    "rapidfuzz": "rapidfuzz",
    "text_to_num": "text2num",
    "platformdirs": "platformdirs",
    "pynvml": "nvidia-ml-py",
    "triton": "triton",
    "cuda.bindings": "cuda-bindings",
}
TESTS = READER | {
    "pytest": "pytest",
    "numba": "numba",
    "scipy": "scipy",
    "sentencepiece": "sentencepiece",
    "google.protobuf": "protobuf",
}
NEEDS = {
    "machine": TORCH,
    "tests": TESTS,
    "reference": PEER,
    "one_process": READER,
    "out_of_memory": READER,
    "reload": READER,
    "shared": READER,
    "transformers_fp16": PEER,
}
# The most wanted first, in case time runs out.
MODEL_STEPS = ("reference", "one_process", "out_of_memory", "reload", "shared", "transformers_fp16")
MODELS = ("default", "bert-large", "bert-base")
STEP_SECONDS = 180


def missing(needs):
    def found(module):
        with suppress(ModuleNotFoundError):  # of its parent
            return find_spec(module)

    return [package for module, package in needs.items() if not found(module)]


def run(command, environment, seconds):
    """The figures that a command printed, with `failed` among them if it did not end well."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=log, stderr=log, process_group=0
        )
        try:
            failed = process.wait(seconds) and f"exit status {process.returncode}"
        except subprocess.TimeoutExpired:
            failed = "out of time"
        finally:
            with suppress(ProcessLookupError):  # with whatever it started, which would keep the GPU busy
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        lines = log.read().splitlines()
    figures, other_lines = {}, []
    for line in lines:
        try:
            figures |= dict(json.loads(line))
        except (ValueError, TypeError):
            other_lines.append(line)
    if failed:
        print(*other_lines[-40:], sep="\n", file=sys.stderr, flush=True)
        figures["failed"] = ": ".join([failed, *other_lines[-1:]])
    elif "pytest" in command:
        figures["result"] = other_lines[-1]
    return figures


def command_for(step, folder, device):
    if step == "tests":
        return [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "-pno:cacheprovider",
            "tests/reader/backends/cuda",
        ]
    return [sys.executable, ROOT / "benchmarks/gpu_steps.py", step, folder, device]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--own", nargs=2, type=Path, metavar=("FOLDER", "ROWS"), help="in place of --models")
    parser.add_argument("--skip", nargs="+", choices=list(NEEDS), default=[], help="steps to leave out")
    parser.add_argument("--minutes", type=float, default=9, help="the limit for the whole run [9]")
    arguments = parser.parse_args()
    deadline = time.monotonic() + 60 * arguments.minutes
    models = ["own"] if arguments.own else ["tiny"] if arguments.device == "cpu" else arguments.models
    plan = [("machine", None), ("tests", None), *((step, model) for model in models for step in MODEL_STEPS)]
    plan = [(step, model) for step, model in plan if step not in arguments.skip]
    if absent := sorted({package for step, _ in plan for package in missing(NEEDS[step])}):
        print(
            f"Some steps need packages that are not here: pip install {' '.join(absent)}\n"
            "With no network, install them elsewhere with --target DIR, bring DIR, and put it on PYTHONPATH.",
            file=sys.stderr,
        )

    by_model, complete = {model: {} for model in models}, True
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "spanmill").symlink_to(ROOT)  # this checkout, under the name that it installs as
        if arguments.own:
            for name, given in zip(("own", "own.parquet"), arguments.own, strict=True):
                Path(scratch, name).symlink_to(given.resolve())
        paths = [scratch, str(ROOT / "tests/support"), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "SPANMILL_CACHE": scratch}
        for step, model in plan:
            started = time.monotonic()
            if absent := missing(NEEDS[step]):
                figures = {"failed": f"needs {', '.join(absent)}"}
            elif started >= deadline:
                figures = {"failed": "out of time"}
            else:
                command = command_for(step, Path(scratch, model or "tiny"), arguments.device)
                figures = run(command, environment, min(STEP_SECONDS, deadline - started))
            seconds = round(time.monotonic() - started)
            print(json.dumps({"step": step, "model": model, "seconds": seconds} | figures), flush=True)
            if figures.pop("failed", None):
                complete = False
                if step == "machine":
                    sys.exit(1)
            by_model.get(model, {}).update(figures)

    for model, figures in by_model.items():
        peers = [figures.get(f"transformers_{kind}_rows_per_s") for kind in ("eager", "compiled")]
        if all(peers) and "rows_per_s" in figures:  # one process against one
            figures["times_best_peer"] = figures["rows_per_s"] / max(peers)
        print(json.dumps({"model": model} | figures))
    sys.exit(0 if complete else 1)


if __name__ == "__main__":
    main()
