"""Every feature through every interface, small and large.

python benchmarks/table.py DATA_FOLDER [--feature F]... [--interface I]... [--scale 5]

The folder has squad-v1.1-dev.parquet, contracts.parquet, ad-invoices/ and receipts/. A cell is the seconds
that a call takes on one document, and then on many, on every core. The commands are timed on many only, with
their start-up, and only they read files. The other interfaces have started, and have their model loaded.
"""

import json
import os
import shutil
import sys
import tomllib
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
from corpora import distinct_pdfs, taught_guide
from harness import SPANMILL, run, sample, timed
from long import halves, write_guide
from values import text_of

from service import bodies, ours, send
from spanmill.reader import Reader

TYPES = {"Agreement Date": "date", "Parties": "list", "Governing Law": "passage", "Renewal Term": "number"}
WARMING = 8  # rows
COMMANDS = ("command", "stream")
LONG_AGO = 1e9, 1e9  # as a file's times, or a stream would wait for it to settle


class Feature(NamedTuple):
    settings: dict
    large: pd.DataFrame | Path  # rows, or a folder of documents
    small: pd.DataFrame | None = None


class Features:
    """Each public method is one. Its data is made, and its guide taught, only if it is asked for."""

    def __init__(self, data, folder, scale):
        self._data, self._folder, self._scale = data, folder, scale

    def short_rows(self):
        rows = sample([self._data / "squad-v1.1-dev.parquet"], 1 + 100 * self._scale)
        return Feature({}, rows[1:], rows[:1])

    def top_k(self):
        return self.short_rows()._replace(settings={"top_k": 3})

    def best_first(self):
        small, *large = self._contracts
        return Feature({}, pd.concat(each[:3] for each in large[: self._scale]), small[:1])

    def taught_clauses(self):
        small, *large = self._contracts
        return Feature({"guide": self._clause_guide}, pd.concat(large[: 8 * self._scale]), small)

    def typed_clauses(self):
        small, *large = self._contracts
        typed = {
            row.field: {"text": row.question, "type": TYPES[row.field]}
            for row in small.itertuples()
            if row.field in TYPES
        }
        documents = pd.concat(each[:1] for each in large[: 8 * self._scale])
        return Feature({"guide": self._clause_guide, "questions": typed}, documents, small[:1])

    def taught_invoices(self):
        rows = pd.DataFrame({"question": "", "context": self._invoice_texts})
        return Feature(self._invoice_settings, rows[1:], rows[:1])

    def taught_invoices_as_rows(self):
        """A row, or a request, for each question of each document."""
        questions = [question["text"] for question in self._invoice_settings["questions"].values()]
        rows = pd.DataFrame({"context": self._invoice_texts}).merge(
            pd.Series(questions, name="question"), "cross"
        )
        return Feature(
            {"guide": self._invoice_settings["guide"]}, rows[len(questions) :], rows[: len(questions)]
        )

    def pdfs(self):
        return Feature(self._invoice_settings | {"ocr": "off"}, self._invoices)

    def scans(self):
        receipts, folder = self._data / "receipts", self._folder / "scans"
        folder.mkdir()
        for scan in sorted((receipts / "scans").iterdir())[: 4 * self._scale]:
            shutil.copy(scan, folder)
        return Feature(self._taught(receipts), folder)

    @cached_property
    def _halves(self):
        return halves(pd.read_parquet(self._data / "contracts.parquet"))

    @cached_property
    def _contracts(self):
        """Without the shortest quarter, the shortest first."""
        by_length = sorted(self._halves[1], key=lambda rows: len(rows.context.iloc[0]))
        return by_length[len(by_length) // 4 :]

    @cached_property
    def _clause_guide(self):
        write_guide(Reader(), self._halves[0][:25], path := self._folder / "clauses.json")
        return str(path)

    @cached_property
    def _invoices(self):
        distinct_pdfs(self._data / "ad-invoices", 100 * self._scale, folder := self._folder / "invoices")
        return folder

    @cached_property
    def _invoice_texts(self):
        return [text_of(path) for path in sorted(self._invoices.iterdir())]

    @cached_property
    def _invoice_settings(self):
        return self._taught(self._data / "ad-invoices")

    def _taught(self, labelled):
        guide = taught_guide(labelled, self._folder / labelled.name)
        return tomllib.loads((labelled / "questions.toml").read_text()) | {"guide": str(guide)}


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


FEATURES, NAMES = (
    [name for name in vars(kind) if not name.startswith("_")] for kind in (Features, Interfaces)
)


def written(rows, path):
    """In a file for each core, as a table that a UDF is to read in parallel must be."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    share = -(-len(rows) // os.cpu_count())
    for first in range(0, len(rows), share):
        rows[first : first + share][["question", "context"]].to_parquet(
            path / f"{first}.parquet", index=False
        )
    return path


def cell(name, feature, config, folder, warming):
    is_table = isinstance(feature.large, pd.DataFrame)
    if not (is_table or name in COMMANDS):
        return ""
    large = written(feature.large, folder / "large") if is_table else feature.large
    for file in large.iterdir():
        os.utime(file, LONG_AGO)
    with ExitStack() as stack:
        if not (answer := getattr(Interfaces(folder, stack), name)(config, "questions" in feature.settings)):
            return ""
        if name in COMMANDS:
            return f"{timed(answer, large):.3g}"
        answer(warming)
        return f"{timed(answer, written(feature.small, folder / 'small')):.2g}, {timed(answer, large):.2g}"


@click.command()
@click.argument("data", type=Path)
@click.option("--feature", "wanted", multiple=True, default=FEATURES, type=click.Choice(FEATURES))
@click.option("--interface", "names", multiple=True, default=NAMES, type=click.Choice(NAMES))
@click.option("--scale", default=1, help="So many times as many documents.")
def main(data, wanted, names, scale):
    folder = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    features, config = Features(data, folder, scale), folder / "job.toml"
    other_texts = sample([data / "squad-v1.1-dev.parquet"], WARMING, seed=9)
    print("| feature | rows |", " | ".join(names), "|\n|", " --- |" * (2 + len(names)))
    for title in wanted:
        feature = getattr(features, title)()
        config.write_text("".join(f"{key} = {toml(value)}\n" for key, value in feature.settings.items()))
        is_table = isinstance(feature.large, pd.DataFrame)
        # The feature's own questions, so that it loads what it will need and nothing else.
        questions = np.resize(feature.large.question, WARMING) if is_table else ""
        warming = written(other_texts.assign(question=questions), folder / "warming")
        cells = [cell(name, feature, config, folder, warming) for name in names]
        rows = len(feature.large if is_table else list(feature.large.iterdir()))
        rows *= len(feature.settings.get("questions", "1"))
        print(f"| {title.replace('_', ' ')} | {rows} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
