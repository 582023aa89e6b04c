"""How the job behaves when killed, and as its input grows or skews.

python benchmarks/scale.py kills|growth|giant
python benchmarks/scale.py skew|formats DATA.parquet
"""

import json
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
import psutil
from harness import SPANMILL, report, run, sample, timed, tiny_model


@click.group()
@click.pass_context
def main(context):
    context.obj = Path(context.with_resource(TemporaryDirectory()))


def generated(path, pairs, count, seed=0, **options):
    questions, contexts = pairs(count, seed, **options)
    pd.DataFrame(
        {"id": range(count), "question": questions, "context": contexts, "gold": questions}
    ).to_parquet(path, row_group_size=50_000)
    return path


def table(output):
    rows = pd.read_parquet(output / "answers").sort_values("id").drop(columns="qa_latency_ms")
    return rows.to_json(orient="records", double_precision=15)


@main.command()
@click.option("--count", default=20)
@click.pass_obj
def kills(folder, count):
    """Kill a run that replaces a table, at a random moment or as it publishes, and run it again."""
    model, pairs = tiny_model(folder / "model")
    inputs = [generated(folder / f"{seed}.parquet", pairs, 3000, seed, words=(150, 250)) for seed in (0, 1)]
    output, rng, wanted = folder / "out", random.Random(0), []
    for source in inputs:
        length = run(SPANMILL, "answer", source, output, "--model", model)
        wanted.append(table(output))
    for attempt in range(count):
        command = [SPANMILL, "answer", inputs[attempt % 2], output, "--model", model]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            if publishing := attempt % 4 == 3:
                while process.poll() is None and (output / "run.json").exists():
                    time.sleep(0.0002)
                time.sleep(rng.uniform(0, 0.01))
            else:
                time.sleep(rng.uniform(0.15, 0.95) * length)
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                for member in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
        visible = (output / "answers").exists()
        assert not visible or table(output) in wanted
        run(*command)
        assert table(output) == wanted[attempt % 2]
        report(
            kill=attempt + 1,
            publishing=publishing,
            table_visible=visible,
            reused=json.loads((output / "run.json").read_text())["reused"],
        )


@main.command()
@click.pass_obj
def growth(folder):
    """The job and the morning's commands, on up to a million rows with a tiny model."""
    model, pairs = tiny_model(folder / "model")
    for count in (1000, 100_000, 1_000_000):
        output, source = (
            folder / str(count),
            generated(folder / f"{count}.parquet", pairs, count, words=(5, 30)),
        )
        figures = {"answer": run(SPANMILL, "answer", source, output, "--model", model)}
        figures["worker_peak_mb"] = pd.read_parquet(output / "stats").peak_memory_mb.max()
        if count != 100_000:
            figures["evaluate"] = run(SPANMILL, "evaluate", output, "--gold-col", "gold")
            figures["compare"] = run(SPANMILL, "compare", output, output, "--gold-col", "gold")
            figures["report"] = run(SPANMILL, "report", output)
            figures["report_kb"] = (output / "report.html").stat().st_size // 1000
            figures["rerun"] = run(SPANMILL, "answer", source, output, "--model", model)
            watched = folder / f"in{count}"
            watched.mkdir()
            source.rename(watched / source.name)
            figures["stream"] = run(
                SPANMILL, "stream", watched, folder / f"stream{count}", "--model", model, "--drain"
            )
        report(rows=count, **figures)


@main.command()
@click.pass_obj
def giant(folder):
    """A context of ten million characters, and one a character longer, with a tiny model."""
    model, pairs = tiny_model(folder / "model")
    text = pairs(1, words=(2_000_000, 2_000_000))[1][0]
    for size in (100, 10_000_000, 10_000_001):
        pd.DataFrame({"question": "who", "context": [text[:size], "monks"]}).to_parquet(folder / "in.parquet")
        seconds = run(SPANMILL, "answer", folder / "in.parquet", folder / str(size), "--model", model)
        statuses = json.loads((folder / f"{size}/run.json").read_text())["statuses"]
        report(
            characters=size,
            seconds=seconds,
            worker_peak_mb=pd.read_parquet(folder / f"{size}/stats").peak_memory_mb.max(),
            **statuses,
        )


@main.command()
@click.argument("data")
@click.pass_obj
def skew(folder, data):
    """1% of the rows hold half the text: how far apart do the workers finish?"""
    rows = sample([data], 1000)
    rows.loc[:9, "context"] = [" ".join(rows.context[10 + at :: 10]) for at in range(10)]
    rows.to_parquet(folder / "in.parquet")
    run(SPANMILL, "answer", folder / "in.parquet", folder / "out")
    stats = pd.read_parquet(folder / "out/stats")
    busy = stats.filter(like="_seconds").sum(axis=1).max()
    apart = (stats.finished_at.max() - stats.finished_at.min()).total_seconds()
    report(workers=len(stats), busy_seconds=busy, apart_seconds=apart, apart_share=apart / busy)


@main.command()
@click.argument("data")
@click.pass_obj
def formats(folder, data):
    """Opening each format and reading it three times, as a run does. 200,000 rows."""
    from spanmill.configs import Settings
    from spanmill.jobs.inputs.source import Input
    from spanmill.jobs.runtime.session import job_session

    rows, settings = pd.concat([sample([data], 10_000)[["id", "question", "context"]]] * 20), Settings()
    rows.to_parquet(folder / "in.parquet")
    rows.to_json(folder / "in.jsonl", orient="records", lines=True)
    rows.to_csv(folder / "in.csv", index=False)
    rows.to_csv(folder / "in.tsv", index=False, sep="\t")

    def read(session, kind):
        frame = Input(session, "rows" if kind == "table" else folder / f"in.{kind}", settings).read().frame
        for _ in range(3):
            frame.write.save(format="noop", mode="overwrite")

    with job_session(Settings(spark={"spark.sql.warehouse.dir": str(folder / "warehouse")})) as session:
        session.spark.read.parquet(str(folder / "in.parquet")).write.saveAsTable("rows")
        kinds = ("parquet", "jsonl", "csv", "tsv", "table")
        report(rows=len(rows), **{kind: timed(read, session, kind) for kind in kinds})


if __name__ == "__main__":
    main()
