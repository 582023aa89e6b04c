"""Many distinct PDFs from a few labelled ones, and a guide for them."""

import ctypes
import json
import shutil
import sys
from itertools import cycle, islice

import pandas as pd
import pypdfium2 as pdfium
from harness import SPANMILL, run

TAUGHT = 25  # documents
EARLIER_TEXTS = """
import json, pathlib, sys
from spanmill.jobs.inputs.documents.extract import Request, extract
target, *paths = map(pathlib.Path, sys.argv[1:])
texts = [extract(Request(path.read_bytes(), path.suffix[1:], None, 10**7)).text or "" for path in paths]
target.write_text(json.dumps(texts))
"""


def known_values(data):
    """The first TAUGHT rows teach."""
    return pd.read_csv(data / "values.csv", dtype=str, keep_default_na=False)


def earlier_texts(earlier, paths, folder):
    """As commit 2d13e80 extracts them. `earlier` goes before a command to run that commit."""
    run(*earlier, sys.executable, "-c", EARLIER_TEXTS, folder / "texts.json", *paths)
    return json.loads((folder / "texts.json").read_text())


def stamped(source, words, target):
    """With the words in a corner of its first page, so that neither its bytes nor its text are in a cache."""
    with pdfium.PdfDocument(source) as document:
        page = document[0]
        left, bottom, _, _ = page.get_bbox()
        stamp = pdfium.raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 4)
        units = ctypes.create_string_buffer(f"{words}\0".encode("utf-16-le"))
        pdfium.raw.FPDFText_SetText(stamp, ctypes.cast(units, pdfium.raw.FPDF_WIDESTRING))
        pdfium.raw.FPDFPageObj_Transform(stamp, 1, 0, 0, 1, left + 4, bottom + 4)
        pdfium.raw.FPDFPage_InsertObject(page, stamp)
        page.gen_content()
        document.save(target)
        return len(document)


def distinct_pdfs(data, count, folder):
    """Fills the folder with copies of the documents that do not teach. Gives their values and page count."""
    folder.mkdir(parents=True)
    rows, pages = [], 0
    for number, row in enumerate(islice(cycle(known_values(data)[TAUGHT:].to_dict("records")), count)):
        rows.append(row | {"path": f"{number}.pdf"})
        pages += stamped(data / "documents" / row["path"], f"Copy {number}", folder / rows[-1]["path"])
    return pd.DataFrame(rows), pages


def teaching_command(data, folder):
    """Puts the teaching documents and their values in the folder. The command writes guide.json there."""
    values, documents = known_values(data)[:TAUGHT], folder / "taught"
    documents.mkdir(parents=True)
    for name in values.path:
        shutil.copy(data / "documents" / name, documents)
    values.to_csv(folder / "taught.csv", index=False)
    flags = ["--documents", documents, "--config", data / "questions.toml"]
    return [SPANMILL, "teach", folder / "taught.csv", folder / "guide.json", *flags]


def taught_guide(data, folder):
    run(*teaching_command(data, folder))
    return folder / "guide.json"
