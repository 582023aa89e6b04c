"""Taught questions through `Reader` on one core, beside commit 2d13e80, with the value F1 of each.

python benchmarks/taught.py DATA [--documents 40] [--avx2]

DATA is as for values.py. Each commit extracts its own text, and teaches its own guide from the same 25
documents, outside the timing. The earlier one needs the words of each value, which today's matching finds.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from corpora import TAUGHT, earlier_texts
from harness import AVX2_ONLY, EARLIER, at_commit, report, run
from values import halves, summary, tallied, write_guide

from spanmill.reader import Reader
from spanmill.reader.guide.matching import find_value

WARMING = 2  # documents
# Either commit runs this. The guide is made only if it is not there.
READ = """
import json, pathlib, sys, time
from spanmill.reader import Reader
task = pathlib.Path(sys.argv[1])
questions, labels, warming, texts = json.loads(task.read_text())
guide = task.with_suffix(".guide")
if not guide.exists():
    from spanmill.reader.teaching import Example, Teacher
    plain = Reader(device="cpu")
    taught, _ = Teacher(plain.source, plain.request, [Example(*each) for each in labels]).teach()
    guide.write_text(taught.model_dump_json())
reader = Reader(device="cpu", threads=1, questions=questions, guide=guide).load()
reader.answer(questions, warming)
started = time.perf_counter()
table = reader.answer(questions, texts)
task.write_text(json.dumps([time.perf_counter() - started, table.to_pylist()]))
"""


def labels_in(reader, documents):
    """As [question, context, gold]. A document whose value is not in its text is left out."""
    for document in documents:
        for request in reader.request.for_each(reader.settings.questions):
            values = document.values[request.name]
            found = [match for value in values for match in find_value(value, document.text, request)]
            if found or not values:
                gold = sorted({document.text[slice(*match.span)] for match in found})
                yield reader.settings.questions[request.name].text, document.text, gold


@click.command()
@click.argument("data", type=Path)
@click.option("--documents", "count", default=40)
@click.option("--avx2", is_flag=True, help="Limit both commits to AVX2, as on a processor before AVX-512.")
def main(data, count, avx2):
    os.environ.update(AVX2_ONLY if avx2 else {})
    folder = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    questions, tuned, reported = halves(data)
    reader, earlier = Reader(device="cpu", questions=questions), at_commit(EARLIER, folder)
    ours = theirs = tuned[: TAUGHT + WARMING] + reported[:count]
    if data.is_dir():
        texts = earlier_texts(earlier, [data / "documents" / each.name for each in ours], folder)
        theirs = [each._replace(text=text) for each, text in zip(ours, texts, strict=True)]
    write_guide(reader, ours[:TAUGHT], folder / "spanmill.guide")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    seconds = {}
    for name, prefix, documents in (("spanmill", [], ours), (EARLIER, earlier, theirs)):
        task, texts = folder / f"{name}.json", [each.text for each in documents[TAUGHT:]]
        labels = list(labels_in(reader, documents[:TAUGHT]))
        task.write_text(json.dumps([questions, labels, texts[:WARMING], texts[WARMING:]]))
        run(*prefix, sys.executable, "-P", "-c", READ, task)
        seconds[name], answers = json.loads(task.read_text())
        measured = documents[TAUGHT + WARMING :]
        report(
            commit=name,
            ms_per_document=1000 * seconds[name] / len(measured),
            times_ours=seconds[name] / seconds["spanmill"],
            f1=summary(list(tallied(reader, measured, answers)))["f1"],
        )


if __name__ == "__main__":
    main()
