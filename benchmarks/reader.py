"""`Reader` on one core beside a tuned peer, text in to answers out, in alternating rounds.

python benchmarks/reader.py DATA.parquet [--model M] [--peer openvino|onnxruntime|COMMIT] [--shape ...]
"""

import json
import os
import random
import subprocess
import sys
from contextlib import contextmanager
from tempfile import NamedTemporaryFile, TemporaryDirectory

import click
import numpy as np
from harness import AVX2_ONLY, PEERS, at_commit, report, run, sample, timed

from spanmill.configs import DEFAULT_MODEL
from spanmill.reader import Reader


def reshape(rows, shape):
    """short: about 30 tokens, question included. mixed: from one sentence to several windows."""
    rng, texts = random.Random(0), list(rows.context)
    if shape == "short":
        return rows.assign(context=[" ".join(text.split()[:11]) for text in texts])
    if shape == "mixed":
        sizes = rng.choices([12, 40, 120, 300, 900], [4, 4, 4, 2, 1], k=len(texts))
        joined = (" ".join([text, *rng.choices(texts, k=12)]).split() for text in texts)
        return rows.assign(
            context=[" ".join(words[:size]) for words, size in zip(joined, sizes, strict=True)]
        )
    return rows


@contextmanager
def serving(peer, model):
    """The peer, in a process of its own. A commit of spanmill is a peer too, to check a change against."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with TemporaryDirectory() as folder:
        if peer in ("openvino", "onnxruntime"):
            run(*PEERS, "export", model)
            command = [*PEERS, "serve", peer, model]
        else:
            command = [*at_commit(peer, folder), sys.executable, PEERS[-1], "serve", "spanmill", model]
        with subprocess.Popen(command, **pipes) as server:
            yield server


@click.command()
@click.argument("data")
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--peer", default="openvino")
@click.option("--shape", type=click.Choice(["as-is", "short", "mixed", "one-row"]), default="as-is")
@click.option("--rows", "count", default=200, help="In each round.")
@click.option("--rounds", default=3)
@click.option("--top-k", default=1)
@click.option("--avx2", is_flag=True, help="Limit both sides to AVX2, as on a processor before AVX-512.")
def main(data, model, peer, shape, count, rounds, top_k, avx2):
    if avx2:
        if peer == "onnxruntime":
            raise click.UsageError("ONNX Runtime cannot be limited to AVX2")
        os.environ.update(AVX2_ONLY)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    reader = Reader(model, device="cpu", threads=1, top_k=top_k).load()
    count, rounds = (1, count) if shape == "one-row" else (count, rounds)
    rows = reshape(sample([data], count * (rounds + 1)), shape)
    ours, theirs, same = [], [], []
    with serving(peer, model) as server, NamedTemporaryFile() as file:
        # The first round, which is short, only warms up.
        for part in [
            rows[: min(count, 30)],
            *(rows[at : at + count] for at in range(count, len(rows), count)),
        ]:
            part.to_parquet(file.name)
            print(file.name, file=server.stdin, flush=True)
            seconds, answers = json.loads(server.stdout.readline())
            tables = []
            ours.append(
                timed(
                    lambda part=part, tables=tables: tables.append(reader.answer(part.question, part.context))
                )
            )
            theirs.append(seconds)
            same += [a == b for a, b in zip(tables[0]["answer"].to_pylist(), answers, strict=True)]
    ours, theirs, sums = np.array(ours[1:]), np.array(theirs[1:]), reader.stats.counts
    figures = {"rows_per_s": count / ours.mean(), "peer_rows_per_s": count / theirs.mean()}
    if shape == "one-row":
        figures = {
            f"{who}p{rank}_ms": 1000 * np.percentile(seconds, rank)
            for who, seconds in (("", ours), ("peer_", theirs))
            for rank in (50, 99)
        }
    report(
        model=model,
        peer=peer,
        shape=shape,
        **figures,
        times_peer=theirs.sum() / ours.sum(),
        same_as_peer=np.mean(same),
        precision=reader.stats.facts["precision"],
        second_precision=getattr(reader.model.loaded.backend.finer, "precision", None),
        redone=sums["redone"] / sums["rows"],
        tokens_per_row=sums["tokens"] / sums["rows"],
    )


if __name__ == "__main__":
    main()
