"""The whole job, start-up included, beside peers in a pandas UDF on the same local Spark.

python benchmarks/job.py DATA.parquet... --rows 3000 --peer openvino --peer pipeline
python benchmarks/job.py DATA.parquet... --rows 3 --peer bare --repeats 3
python benchmarks/job.py DATA.parquet... --rows 1500 --peer 2d13e80
python benchmarks/job.py DATA.parquet... --rows 20000 --peer reader --peer dataframe

`bare` is one pandas UDF that imports torch. `reader` is Reader's one-core rate times the cores.
`dataframe` is answer_questions and a plain write: the job without its bookkeeping.
"""

import json
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import pandas as pd
from harness import EARLIER, PEERS, ROOT, SPANMILL, at_commit, report, run, sample, timed

from spanmill.configs import DEFAULT_MODEL
from spanmill.reader import Reader
from spanmill.reader.local_model import usable_cores

DATAFRAME = """
import os, sys
from pyspark.sql import SparkSession
from spanmill.udfs import answer_questions
os.environ["PYSPARK_PYTHON"] = sys.executable
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
answer_questions(spark.read.parquet(sys.argv[2]), sys.argv[1]).write.parquet(sys.argv[3])
"""


def first_job(model, output, *prefix):
    """It leaves compiled kernels, and the archive of Spark's classes that later ones start from."""
    run(*prefix, SPANMILL, "answer", ROOT / "data/sample.parquet", output, "--model", model)


def seconds_of(peer, model, source, output, top_k):
    ours = [SPANMILL, "answer", source, output, "--model", model, "--top-k", top_k]
    if peer == "spanmill":
        return run(*ours)
    if peer == EARLIER:
        earlier = at_commit(EARLIER, source.parent)
        first_job(model, f"{output}-first", *earlier)
        return run(*earlier, *ours)
    if peer == "dataframe":
        return run(sys.executable, "-c", DATAFRAME, model, source, output)
    if peer == "reader":
        rows, reader = pd.read_parquet(source), Reader(model, threads=1).load()
        part = rows[:1500]
        return timed(reader.answer, part.question, part.context) * len(rows) / len(part) / usable_cores()
    return run(*PEERS, "job", peer, model, source, output)


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--rows", "count", default=3000)
@click.option("--peer", "peers", multiple=True)
@click.option("--repeats", default=1)
@click.option("--top-k", default=1)
def main(data, model, count, peers, repeats, top_k):
    # Both sides convert a model once, ahead of time.
    Reader(model).load()
    if set(peers) - {EARLIER, "reader", "dataframe"}:
        run(*PEERS, "export", model)
    with TemporaryDirectory() as name:
        folder, seconds = Path(name), {peer: [] for peer in ("spanmill", *peers)}
        first_job(model, folder / "first")
        sample(data, count).to_parquet(folder / "in.parquet")
        for repeat in range(repeats):
            for peer, times in seconds.items():
                times.append(
                    seconds_of(peer, model, folder / "in.parquet", folder / f"{peer}{repeat}", top_k)
                )
        stats, ours = pd.read_parquet(folder / "spanmill0/stats"), median(seconds.pop("spanmill"))
        latency = json.loads((folder / "spanmill0/run.json").read_text())["latency_ms"]
        report(
            model=model,
            rows=count,
            seconds=ours,
            worker_peak_mb=stats.peak_memory_mb.max(),
            forward_seconds=stats.forward_seconds.mean(),
            other_seconds=ours - stats.forward_seconds.mean(),
            **latency,
        )
        for peer, times in seconds.items():
            report(peer=peer, seconds=median(times), times_peer=median(times) / ours)


if __name__ == "__main__":
    main()
