"""PDFs and scans: the speed of extraction, and what its text is worth.

python benchmarks/pages.py speed FOLDER_OF_PDFS       beside an earlier commit, and PDFium's bare text
python benchmarks/pages.py answers LABELLED           untaught answers from both commits' texts
python benchmarks/pages.py ocr LABELLED [--peer]      seconds a page, and labelled values in the text

LABELLED has values.csv and questions.toml, with documents/ for `answers` and scans/ for `ocr`.
"""

import json
import os
import re
import subprocess
import sys
import time
import tomllib
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
import pypdfium2 as pdfium
from harness import EARLIER, at_commit, report

from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.extract import extract
from spanmill.reader import Reader

_IN_EARLIER = """
import json, pathlib, sys, time
from spanmill.jobs.inputs.documents.extract import Request, extract
files = [Request(pathlib.Path(path).read_bytes(), "pdf", None, 10**7) for path in sys.argv[1:]]
extract(files[0])
started = time.process_time()
texts = [extract(file).text for file in files]
print(json.dumps([texts, time.process_time() - started]))
"""


def earlier_texts(paths):
    """With the processor seconds that they took."""
    with TemporaryDirectory() as folder:
        command = [*at_commit(EARLIER, folder), sys.executable, "-c", _IN_EARLIER, *paths]
        return json.loads(subprocess.check_output(command))


def measured(read, paths):
    """The first file is read beforehand too, to load what is loaded once."""
    read(paths[0])
    started = time.process_time()
    return list(map(read, paths)), time.process_time() - started


def extracted(path, **options):
    return extract(DocumentFile(path.read_bytes(), path.suffix[1:].lower(), None, 10**7, **options))


def bare_text(path):
    return [page.get_textpage().get_text_range() for page in pdfium.PdfDocument(path.read_bytes())]


def labels(folder):
    values = pd.read_csv(folder / "values.csv", dtype=str, keep_default_na=False)
    settings = tomllib.loads((folder / "questions.toml").read_text())
    return {Path(row.pop("path")).stem: row for row in values.to_dict("records")}, settings


def letters(text):
    return re.sub(r"[\W_]", "", str(text).lower())


def stands_in(text, value, kind):
    """But for letter case, spacing and punctuation. A date may be written in any usual order."""
    if kind == "number":
        return bool(re.search(rf"(?<!\d){re.escape(value)}", text.replace(",", "")))
    if kind != "date":
        return letters(value) in letters(text)
    when = date.fromisoformat(value)
    day, month, year = f"0?{when.day}", f"(0?{when.month}|{when:%b}[a-z]*)", f"({when:%C})?{when:%y}"
    orders = ((day, month, year), (month, day, year), (year, month, day))
    return any(re.search("[ ,./-]*".join(order), text, re.IGNORECASE) for order in orders)


def is_right(answer, value, kind):
    if pd.isna(answer):
        return False
    return float(answer) == float(value) if kind == "number" else letters(answer) == letters(value)


folder_argument = click.argument("folder", type=click.Path(exists=True, path_type=Path))


@click.group()
def main():
    pass


@main.command()
@folder_argument
def speed(folder):
    every = sorted(folder.resolve().glob("*.pdf"))
    paths = [path for path in every if not extracted(path, ocr="off").scanned_pages]
    rounds = [
        (measured(extracted, paths)[1], earlier_texts(paths)[1], measured(bare_text, paths)[1])
        for _ in range(3)
    ]
    now, earlier, bare = (1000 * min(seconds) / len(paths) for seconds in zip(*rounds, strict=True))
    report(
        files=len(paths),
        scans_left_out=len(every) - len(paths),
        ms=now,
        earlier_ms=earlier,
        bare_ms=bare,
        times_as_fast=earlier / now,
    )


@main.command()
@folder_argument
@click.option("--documents", default=40)
@click.option("--skip", default=0, help="Documents to pass over, so as to measure on others.")
def answers(folder, documents, skip):
    values, settings = labels(folder)
    paths = sorted(folder.resolve().glob("documents/*.pdf"))[skip : skip + documents]
    reader = Reader(**settings, wide=True)
    for name, texts in (
        ("now", [extracted(path).text for path in paths]),
        (EARLIER, earlier_texts(paths)[0]),
    ):
        found = reader.answer(pd.DataFrame({"context": texts}))
        right = {
            question: sum(
                is_right(answer, value, asked["type"])
                for path, answer in zip(paths, found[f"qa_{question}"], strict=True)
                if (value := values[path.stem][question])
            )
            for question, asked in settings["questions"].items()
        }
        report(text=name, documents=len(paths), right=sum(right.values()), **right)


@main.command()
@folder_argument
@click.option("--peer", is_flag=True, help="Also RapidOCR as it comes, on one thread.")
def ocr(folder, peer):
    values, settings = labels(folder)
    paths, engines = sorted(folder.glob("scans/*")), {"spanmill": lambda path: extracted(path).text or ""}
    if peer:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from rapidocr import RapidOCR

        stock = RapidOCR(
            params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"}
        )
        engines["rapidocr"] = lambda path: "\n".join(stock(path).txts or ())
    for name, read in engines.items():
        texts, seconds = measured(read, paths)
        found = [
            stands_in(text, value, settings["questions"][question]["type"])
            for path, text in zip(paths, texts, strict=True)
            for question, value in values[path.stem].items()
            if value
        ]
        report(
            engine=name,
            pages=len(paths),
            seconds_a_page=seconds / len(paths),
            values=len(found),
            in_text=sum(found),
            share=sum(found) / len(found),
        )


if __name__ == "__main__":
    main()
