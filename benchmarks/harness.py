"""What the benchmarks share."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

EARLIER = "2d13e80"  # the release that figures are set beside
ROOT = Path(__file__).absolute().parent.parent
SPANMILL = Path(sys.executable).with_name("spanmill")
PEERS = [ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers.py"]
# Each library reads its limit when it first computes. OpenVINO needs both its own and oneDNN's.
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OV_CPU_MAX_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
}


def timed(action, *arguments, **options):
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def run(*command):
    """The seconds that a command takes."""
    try:
        return timed(subprocess.run, list(map(str, command)), check=True, capture_output=True)
    except subprocess.CalledProcessError as error:
        sys.exit(error.stderr.decode()[-3000:])


def at_commit(commit, folder):
    """What to put before a command so that it runs that commit's spanmill, unpacked into the folder."""
    archive = subprocess.check_output(["git", "archive", "--prefix=spanmill/", commit], cwd=ROOT)
    subprocess.run(["tar", "-xC", folder], input=archive, check=True)
    return ["env", f"PYTHONPATH={folder}"]


def sample(paths, count, seed=2):
    rows = pd.concat(map(pd.read_parquet, paths)).drop_duplicates(["question", "context"])
    if len(rows) < count:  # the two SQuAD sets have 16,481 distinct pairs
        rows = pd.concat([rows, rows.assign(question="Tell me: " + rows.question)])
    return rows.sample(count, random_state=seed).reset_index(drop=True)


def report(**figures):
    print(
        json.dumps(
            {key: round(value, 4) if isinstance(value, float) else value for key, value in figures.items()}
        ),
        flush=True,
    )


def tiny_model(folder):
    sys.path.append(str(ROOT / "tests/support"))
    import tiny_models

    return tiny_models.save(Path(folder)), tiny_models.pairs
