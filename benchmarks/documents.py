"""The whole job on distinct PDFs, start-up included, beside a Spark job that only takes PDFium's bare text.

python benchmarks/documents.py LABELLED --documents 200 --documents 2000
python benchmarks/documents.py LABELLED --documents 200 --earlier 200     beside commit 2d13e80 too

LABELLED has documents/, values.csv and questions.toml. Each commit teaches its own guide from 25 documents,
outside the timing, and is asked about copies of the others. OCR is off, since neither peer has any.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
from corpora import TAUGHT, distinct_pdfs, earlier_texts, known_values, taught_guide
from harness import EARLIER, SPANMILL, at_commit, report, run

from spanmill.configs import load_settings
from spanmill.reader.guide.matching import find_value
from spanmill.reader.local_model import usable_cores
from spanmill.reader.request import Request

BARE = """
import os, sys
from pyspark.sql import SparkSession
os.environ["PYSPARK_PYTHON"] = sys.executable

def texts(batches):
    import pyarrow as pa, pypdfium2 as pdfium
    for batch in batches:
        documents = (pdfium.PdfDocument(content.as_py()) for content in batch["content"])
        found = ["\\f".join(page.get_textpage().get_text_range() for page in each) for each in documents]
        yield pa.record_batch([batch["path"], pa.array(found, pa.string())], ["path", "text"])

spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
files = spark.read.format("binaryFile").load(sys.argv[1]).select("path", "content")
files = files.coalesce(spark.sparkContext.defaultParallelism)
files.mapInArrow(texts, "path string, text string").write.parquet(sys.argv[2])
"""


def earlier_command(data, folder):
    """That commit's `answer`, with its own guide. It learns from the values' words in its own text."""
    earlier = at_commit(EARLIER, folder)
    values, settings = known_values(data)[:TAUGHT], load_settings(config=data / "questions.toml")
    texts = earlier_texts(earlier, [folder / "taught" / name for name in values.path], folder)
    labels = []
    for row, text in zip(values.to_dict("records"), texts, strict=True):
        for request in Request.load(settings).for_each(settings.questions):
            found = find_value(row[request.name], text, request) if row[request.name] else []
            if found or not row[request.name]:
                gold = list({text[slice(*match.span)] for match in found})
                labels.append((settings.questions[request.name].text, text, gold))
    pd.DataFrame(labels, columns=["question", "context", "gold"]).to_parquet(folder / "labels.parquet")
    run(*earlier, SPANMILL, "teach", folder / "labels.parquet", folder / "earlier.json")
    return [*earlier, SPANMILL, "answer", "--guide", folder / "earlier.json"]


@click.command()
@click.argument("data", type=Path)
@click.option("--documents", "counts", type=int, multiple=True, default=[200])
@click.option("--earlier", "earlier_counts", type=int, multiple=True, help=f"Time {EARLIER} on this many.")
def main(data, counts, earlier_counts):
    folder = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    questions = ["--config", data / "questions.toml"]
    ours = [SPANMILL, "answer", "--guide", taught_guide(data, folder), "--ocr", "off", *questions]
    earlier = [*earlier_command(data, folder), *questions] if earlier_counts else None
    for count in sorted({*counts, *earlier_counts}):
        source = folder / f"pdfs{count}"
        _, pages = distinct_pdfs(data, count, source)
        os.sync()
        peers = {"spanmill": ours, "bare text": [sys.executable, "-c", BARE]}
        if count in earlier_counts:
            peers[EARLIER] = earlier
        seconds = {}
        for peer, command in peers.items():
            seconds[peer] = run(*command, source, folder / f"{peer}{count}")
            report(
                job=peer,
                documents=count,
                pages=pages,
                seconds=seconds[peer],
                pages_per_second_per_core=pages / seconds[peer] / usable_cores(),
                times_ours=seconds[peer] / seconds["spanmill"],
            )


if __name__ == "__main__":
    main()
