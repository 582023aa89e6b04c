"""Where a row's time goes on one core, and how near the matrix multiplications' own ceiling that is.

python benchmarks/profile_reader.py DATA.parquet [--model M] [--top-k K]
"""

import os
import time
from collections import Counter

import click
from harness import report, sample, timed

from spanmill.configs import DEFAULT_MODEL
from spanmill.reader import Reader
from spanmill.reader.backends.cpu import attention, kernels, matmul, ops
from spanmill.reader.inference.engine import Engine

seconds, precision = Counter(), [None]


def watch(owner, name, label):
    """Only first readings are taken apart."""
    original = getattr(owner, name)

    def timing(*arguments):
        started = time.perf_counter()
        result = original(*arguments)
        seconds[label] += (time.perf_counter() - started) * (precision[0] == "int8")
        return result

    setattr(owner, name, timing)


def read(self, plan, rows, backend, original=Engine.read):
    precision[0], started = backend.precision, time.perf_counter()
    result = original(self, plan, rows, backend)
    seconds["first" if backend.precision == "int8" else "second_readings"] += time.perf_counter() - started
    return result


@click.command()
@click.argument("data")
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--rows", "count", default=400)
@click.option("--top-k", default=1)
def main(data, model, count, top_k):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    reader, rows = Reader(model, device="cpu", threads=1, top_k=top_k).load(), sample([data], count + 50)
    reader.answer(rows.question[:50], rows.context[:50])
    reader.stats.take()
    watch(ops._Int8Matmul, "__call__", "matmul")
    watch(matmul.PackedMatmul, "__call__", "matmul")
    watch(attention, "attend", "attention")
    watch(kernels, "quantise", "quantise")
    watch(kernels, "add_norm", "add_norm")
    Engine.read = read
    whole = timed(reader.answer, rows.question[50:], rows.context[50:])
    first = seconds.pop("first")
    seconds["rest_of_first"] = first - (seconds.total() - seconds["second_readings"])
    seconds["host"] = whole - seconds.total()
    report(
        model=model,
        row_ms=1000 * whole / count,
        **{f"{name}_ms": 1000 * own / count for name, own in seconds.items()},
        share_of_ceiling=seconds["matmul"] / whole,
        redone=reader.stats.counts["redone"] / count,
    )


if __name__ == "__main__":
    main()
