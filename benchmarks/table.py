"""The table at the top of docs/speed.md: every feature through every interface, small and large.

python benchmarks/table.py DATA_FOLDER [--feature F]... [--interface I]...

The folder has squad-v1.1-dev.parquet and contracts.parquet. A cell is the seconds that a call takes on one
document, and then on many, on every core. Only the commands start anything: the rest have their model loaded.
"""

import json
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
from harness import SPANMILL, run, sample, timed
from long import halves, write_guide

from service import bodies, ours, send
from spanmill.reader import Reader

TYPES = {"Agreement Date": "date", "Parties": "list", "Governing Law": "passage", "Renewal Term": "number"}
WARMING = 40  # rows


def features(data, folder):
    """Each one's settings, and its small and large rows."""
    short, (training, contracts) = (
        sample([data / "squad-v1.1-dev.parquet"], 601),
        halves(pd.read_parquet(data / "contracts.parquet")),
    )
    write_guide(Reader(), training[:25], guide := folder / "guide.json")
    first = contracts[0]
    typed = {
        row.field: {"text": row.question, "type": TYPES[row.field]}
        for row in first.itertuples()
        if row.field in TYPES
    }
    by_length = sorted(contracts, key=lambda rows: len(rows.context.iloc[0]))
    small = by_length[len(by_length) // 4]
    return {
        "short rows": ({}, short[:1], short[1:]),
        "top_k 3": ({"top_k": 3}, short[:1], short[1:]),
        "best first": ({}, small[:1], pd.concat(by_length[20:24])),
        "guide": ({"guide": str(guide)}, small, pd.concat(contracts[:40])),
        "typed, guide": (
            {"guide": str(guide), "questions": typed},
            small[:1],
            pd.concat(each[:1] for each in contracts[:60]),
        ),
    }


def toml(value):
    return (
        "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
        if isinstance(value, dict)
        else json.dumps(value)
    )


class Interfaces:
    """Each method gives a function that answers the rows of a Parquet file."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.spark = folder, stack, None

    def reader(self, config, named):
        reader = Reader(config=config).load()
        return lambda path: reader.answer(pd.read_parquet(path))

    def http(self, config, named):
        port, _ = self.stack.enter_context(ours("--config", config))
        return lambda path: send(
            port, [{"context": ask["context"]} if named else ask for ask in bodies(pd.read_parquet(path))]
        )

    def dataframe(self, config, named):
        from spanmill.udfs import answer_questions

        return self._through_spark(lambda rows: answer_questions(rows, config=config))

    def udf(self, config, named):
        from spanmill.udfs import answer_udf

        return not named and self._through_spark(
            lambda rows: rows.select(answer_udf(config=config)("question", "context"))
        )

    def sql(self, config, named):
        from spanmill.udfs import answer_udf

        if named:
            return None
        answer = self._through_spark(
            lambda rows: self.spark.sql("select answer(question, context) from {rows}", rows=rows)
        )
        self.spark.udf.register("answer", answer_udf(config=config))
        return answer

    def command(self, config, named, name="answer", *flags):
        def answer(path):
            shutil.rmtree(self.folder / "out", ignore_errors=True)
            run(SPANMILL, name, path, self.folder / "out", "--config", config, *flags)

        return answer

    def stream(self, config, named):
        return self.command(config, named, "stream", "--drain")

    def _through_spark(self, transform):
        from pyspark.sql import SparkSession

        os.environ["PYSPARK_PYTHON"] = sys.executable
        quiet = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
        }
        self.spark = SparkSession.builder.config(map=quiet | {"spark.driver.host": "127.0.0.1"}).getOrCreate()
        return lambda path: (
            transform(self.spark.read.parquet(str(path))).write.format("noop").mode("overwrite").save()
        )


NAMES = [name for name in vars(Interfaces) if not name.startswith("_")]


def written(rows, path):
    """In a file for each core, as a table that a UDF is to read in parallel must be."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    share = -(-len(rows) // os.cpu_count())
    for first in range(0, len(rows), share):
        rows[first : first + share][["question", "context"]].to_parquet(
            file := path / f"{first}.parquet", index=False
        )
        os.utime(file, (1e9, 1e9))  # or a stream would wait for it to settle
    return path


@click.command()
@click.argument("data", type=Path)
@click.option("--feature", "wanted", multiple=True)
@click.option("--interface", "names", multiple=True, default=NAMES, type=click.Choice(NAMES))
def main(data, wanted, names):
    folder = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    print("| feature | rows |", " | ".join(names), "|\n|", " --- |" * (2 + len(names)))
    for feature, (settings, small, large) in features(data, folder).items():
        if wanted and feature not in wanted:
            continue
        (config := folder / "job.toml").write_text(
            "".join(f"{key} = {toml(value)}\n" for key, value in settings.items())
        )
        paths, cells = [written(small, folder / "small"), written(large, folder / "large")], []
        for name in names:
            with ExitStack() as stack:
                answer = getattr(Interfaces(folder, stack), name)(config, "questions" in settings)
                if answer and name not in ("command", "stream"):
                    warming = written(
                        sample([data / "squad-v1.1-dev.parquet"], WARMING, seed=9), folder / "warming"
                    )
                    answer(warming)
                cells.append(", ".join(f"{timed(answer, path):.2g}" for path in paths) if answer else "")
        each = len(settings.get("questions", "1"))
        print(f"| {feature} | {each * len(small)}, {each * len(large)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
