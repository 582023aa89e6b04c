"""Memory over many jobs in one Spark session, as a notebook or a stream has, with a tiny model.

python benchmarks/long_session.py [--jobs 200] [--kind job|dataframe|drain|stream]... [--short-history]

Each job has rows of its own. The JVM's figures are taken after a full collection, which leaves all that lives
in the old generation. `growth` is from halfway to the end. Spark keeps its last thousand queries, which takes
some 160 jobs to reach; with `--short-history` it keeps as few as in a session that spanmill starts.
"""

import gc
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import click
import pandas as pd
import psutil
from harness import report, tiny_model
from pyspark.sql import SparkSession

from spanmill.jobs import answer_files, stream_files
from spanmill.jobs.runtime.jvm import FOR_SMALL_JOBS
from spanmill.jobs.runtime.start import SHORT_HISTORY
from spanmill.udfs import answer_questions

KINDS = ("job", "dataframe", "drain", "stream")  # the last is a micro-batch of a stream that goes on running
QUESTIONS = {"who": "who", "when": {"text": "when", "type": "date"}}
ROWS, SAMPLES = 20, 10
PATIENCE = 120  # seconds
MB = 2**20


def memory(spark):
    gc.collect()
    java = spark._jvm.java.lang
    for _ in range(2):  # the first lets Spark's cleaner see what it may drop
        java.System.gc()
        time.sleep(1)
    usage = java.management.ManagementFactory.getMemoryMXBean()
    workers = [each for each in psutil.Process().children(recursive=True) if "python" in each.name()]
    return {
        "jvm_heap_mb": usage.getHeapMemoryUsage().getUsed() / MB,
        "jvm_classes_and_code_mb": usage.getNonHeapMemoryUsage().getUsed() / MB,
        "driver_mb": psutil.Process().memory_info().rss / MB,
        "largest_worker_mb": max(each.memory_info().rss for each in workers) / MB,
        "workers": len(workers),
    }


def wait_for_stream(spark, source, output, settings):
    """Until its table has the rows of every file. The first call starts it."""
    if not spark.streams.active:
        Thread(target=stream_files, args=(source, output), kwargs=settings, daemon=True).start()
    wanted, deadline = len(list(source.iterdir())) * ROWS * len(QUESTIONS), time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        time.sleep(0.1)
        with suppress(FileNotFoundError):
            if json.loads((output / "run.json").read_text())["rows"] == wanted:
                return
    sys.exit("the stream did not answer a file")


def run_job(spark, kind, rows, folder, number, model):
    source, settings = folder / "in", {"model": model, "questions": QUESTIONS}
    source.mkdir(parents=True, exist_ok=True)
    rows.to_parquet(whole := folder / "rows.parquet")
    os.utime(whole, (1e9 + number, 1e9 + number))  # or a stream would wait for it to settle
    file = whole.replace(source / f"{number if kind in ('drain', 'stream') else 0}.parquet")
    if kind == "job":
        answer_files(source, folder / "out", **settings)
    elif kind == "drain":
        stream_files(source, folder / "out", drain=True, **settings)
    elif kind == "stream":
        wait_for_stream(spark, source, folder / "out", settings)
    else:
        answer_questions(spark.read.parquet(str(file)), **settings).collect()


@click.command()
@click.option("--jobs", "count", default=200)
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, default=KINDS)
@click.option("--short-history", is_flag=True)
def main(count, kinds, short_history):
    """The kinds take turns."""
    folder = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    model, pairs = tiny_model(folder / "model")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    properties = {
        "spark.driver.extraJavaOptions": " ".join(FOR_SMALL_JOBS),
        "spark.driver.host": "127.0.0.1",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "4",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    if short_history:
        properties |= SHORT_HISTORY
    spark, contexts, samples = SparkSession.builder.config(map=properties).getOrCreate(), pairs(ROWS)[1], []
    for number in range(1, count + 1):
        kind = kinds[number % len(kinds)]
        rows = pd.DataFrame({"id": range(ROWS), "context": [f"{text} {number}" for text in contexts]})
        run_job(spark, kind, rows, folder / kind, number, str(model))
        if number % max(1, count // SAMPLES) == 0:
            samples.append(memory(spark))
            report(jobs=number, **samples[-1])
    for query in spark.streams.active:
        query.stop()
    halfway = samples[(len(samples) - 1) // 2]
    report(growth={name: round(samples[-1][name] - halfway[name], 1) for name in halfway})


if __name__ == "__main__":
    main()
