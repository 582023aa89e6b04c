"""Exact values, untaught and taught, and how often sure cells are right.

python benchmarks/values.py DATA --taught 5 --taught 25 --taught all [--untaught] [--other DATA] [--scans]

DATA is a folder with `documents/`, `questions.toml` and `values.csv`, or the contracts' Parquet file with
`doc`, `field` and `value`. Its documents are shuffled into two halves. Settings were tuned on the first, and
figures come from the second. `--taught N` is the mean of several guides, each from N documents of the first.
`--taught all` cuts the second half in five, and teaches each fifth's guide all the other documents.
`--other` asks the same guides about another kind of document, and `--scans` about the images in `scans/`.
"""

import re
import time
import tomllib
from datetime import datetime
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
from harness import report

from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.extract import extract
from spanmill.jobs.inputs.limits import UnreadableError
from spanmill.reader import Reader
from spanmill.reader.guide.matching import value_key
from spanmill.reader.guide.report import Tally
from spanmill.reader.teaching import Accuracy, Example, teach
from spanmill.reader.values.parsing import PARSED_TYPES

PARTS = 5
DATE, LAW, PARTIES = "Agreement Date", "Governing Law", "Parties"
CONTRACT_TYPES = {DATE: {"type": "date", "date_order": "mdy"}, LAW: {}, PARTIES: {"type": "list"}}
AFTER_NAME = re.compile(r'\((?=[^()]*["“”]|formerly)|["“]|\b(?:d/?b/?a|[fa]/k/a|including|on behalf of)\b')
REMARK = re.compile(r"(?i)\bpart(y|ies)\b|collectively")


class Labelled(NamedTuple):
    name: str
    text: str
    values: dict  # by question, as a list


def text_of(path):
    """A file that cannot be read counts as one whose values were all missed."""
    try:
        return extract(DocumentFile(path.read_bytes(), path.suffix[1:], None, 10**7)).text or ""
    except UnreadableError:
        return ""


def from_folder(folder):
    shared = tomllib.loads((folder / "questions.toml").read_text())
    questions = {name: shared | own for name, own in shared.pop("questions").items()}
    rows = pd.read_csv(folder / "values.csv", dtype=str, keep_default_na=False).sort_values("path")
    return questions, [
        Labelled(
            row["path"],
            text_of(folder / "documents" / row["path"]),
            {name: [] if row[name] in ("", "none") else [row[name]] for name in questions},
        )
        for row in rows.to_dict("records")
    ]


def contract_values(field, value):
    """A partly blank date is none."""
    if field == DATE:
        whole = re.fullmatch(r"\d+/\d+/\d\d", value)
        return [datetime.strptime(value, "%m/%d/%y").date().isoformat()] if whole else []
    if field == LAW:
        return [place.strip() for place in re.split("[,;]", value) if place.strip()]
    return list(party_names(value))


def party_names(value):
    """The labellers wrote `Acme, Inc. d/b/a Ace ("Acme"); Bo Ltd ("Bo"); Acme and Bo (the "Parties")`."""
    defined = []
    for entry in value.split(";"):
        name = AFTER_NAME.split(entry)[0].strip(" ,\n")
        is_remark = REMARK.search(name) or (REMARK.search(entry) and any(each in name for each in defined))
        defined += re.findall(r'["“](\w[^"“”]*)["”]', entry)
        if re.search(r"\w", name) and not is_remark:
            yield name


def from_contracts(path):
    rows = pd.read_parquet(path).query("field in @CONTRACT_TYPES")
    questions = {row.field: {"text": row.question} | CONTRACT_TYPES[row.field] for row in rows.itertuples()}
    return questions, [
        Labelled(
            str(name),
            own.context.iloc[0],
            {row.field: contract_values(row.field, row.value) for row in own.itertuples()},
        )
        for name, own in rows.groupby("doc")
    ]


def halves(data):
    questions, documents = (from_folder if data.is_dir() else from_contracts)(data)
    np.random.default_rng(0).shuffle(documents)
    return questions, documents[: len(documents) // 2], documents[len(documents) // 2 :]


def cells(reader, documents, **settings):
    return tallied(
        reader, documents, reader.answer([each.text for each in documents], **settings).to_pylist()
    )


def tallied(reader, documents, rows):
    """Each cell's question, its tally, and whether it is sure."""
    requests, answers = reader.request.for_each(reader.settings.questions), iter(rows)
    for document in documents:
        for request in requests:
            answer = next(answers)
            given = [item["text"] for item in answer.get("items", [])] or list(
                filter(None, [answer["value"]])
            )
            ours, gold = (
                {value_key(each, request) for each in own}
                for own in (given, document.values.get(request.name, []))
            )
            wanted = len(gold) if request.type == "list" else int(bool(gold))
            yield request.name, Tally(len(ours & gold), len(ours), wanted), bool(answer.get("sure"))


def summary(found):
    names, tallies, sure = zip(*found, strict=True)
    figures = {"f1": 100 * (Accuracy.of(tallies).f or 0), "sure_share": float(np.mean(sure))}
    figures["sure_right"] = Accuracy.of(tally for _, tally, is_sure in found if is_sure).right
    for name in dict.fromkeys(names):
        own = Accuracy.of(tally for other, tally, _ in found if other == name)
        figures[name] = f"F1 {100 * (own.f or 0):.1f}, recall {100 * (own.recall or 0):.1f}"
    return figures


def answered(reader, documents):
    """As examples, with the untaught model's answers in place of the labels."""
    questions = reader.settings.questions
    rows = iter(reader.answer([each.text for each in documents]).to_pylist())
    for document, request in product(documents, reader.request.for_each(questions)):
        row = next(rows)
        places = [(each["start"], each["end"]) for each in row.get("items") or [row] if row["answer"]]
        gold = [row["value"]] if request.type in PARSED_TYPES and row["value"] else []
        yield Example(questions[request.name].text, document.text, gold, places)


def write_guide(reader, documents, path, own_answers=False):
    requests = reader.request.for_each(reader.settings.questions)
    texts = {name: question.text for name, question in reader.settings.questions.items()}
    examples = [
        Example(texts[name], each.text, gold) for each in documents for name, gold in each.values.items()
    ]
    examples = answered(reader, documents) if own_answers else examples
    by_text = dict(zip(texts.values(), requests, strict=True))
    guide, reports = teach(reader.model, examples, reader.request, by_text, own_answers=own_answers)
    path.write_text(guide.model_dump_json())
    return [each.method for each in reports]


def draws_of(size, count, tuned, reported):
    """Each guide's documents, and those that it is measured on."""
    if size == "all":
        for part in range(PARTS):
            yield (
                tuned + [each for at, each in enumerate(reported) if at % PARTS != part],
                reported[part::PARTS],
            )
        return
    for seed in range(count):
        shuffled = [tuned[at] for at in np.random.default_rng(seed).permutation(len(tuned))]
        yield shuffled[: int(size)], reported or shuffled[int(size) :]


@click.command()
@click.argument("data", type=Path)
@click.option("--taught", "sizes", multiple=True, help="A number of documents, or all.")
@click.option("--draws", default=5)
@click.option("--untaught", is_flag=True)
@click.option("--documents", "count", type=int, help="Of the second half; all by default.")
@click.option("--other", type=Path)
@click.option("--scans", is_flag=True)
@click.option("--own-answers", is_flag=True, help="Teach from the untaught model's answers, with no labels.")
@click.option("--tuning", is_flag=True, help="Measure on the rest of the first half.")
def main(data, sizes, draws, untaught, count, other, scans, own_answers, tuning):
    questions, tuned, reported = halves(data)
    reader, reported = (
        Reader(device="cpu", threads=1, questions=questions),
        [] if tuning else reported[:count],
    )
    path = Path(click.get_current_context().with_resource(TemporaryDirectory()), "guide.json")
    strangers = [each._replace(values={}) for each in halves(other)[2][:30]] if other else []
    images = {image.stem: image for image in (data / "scans").iterdir()} if scans else {}
    scanned = [
        each._replace(text=text_of(images[Path(each.name).stem]))
        for each in tuned + reported
        if Path(each.name).stem in images
    ]
    if untaught:
        report(taught=0, documents=len(reported), **summary(list(cells(reader, reported))))
    for size in sizes:
        found, on_strangers, on_scans, each_f1, methods, seconds = [], [], [], [], [], np.zeros(2)
        for taught, measured in draws_of(size, draws, tuned, reported):
            started = time.process_time()
            methods += write_guide(reader, taught, path, own_answers)
            between = time.process_time()
            own = list(cells(reader, measured, guide=path))
            seconds += between - started, (time.process_time() - between) / len(measured)
            found, each_f1 = found + own, [*each_f1, round(summary(own)["f1"], 1)]
            on_strangers += cells(reader, strangers, guide=path)
            unseen = [each for each in scanned if each.name not in {seen.name for seen in taught}]
            on_scans += cells(reader, unseen, guide=path)
        report(
            taught=size,
            **summary(found),
            each_f1=each_f1,
            sure_on_other=summary(on_strangers)["sure_share"] if other else None,
            on_scans=summary(on_scans) if scans else None,
            methods=pd.Series(methods).value_counts().to_dict(),
            teach_cpu_seconds=seconds[0] / len(each_f1),
            read_cpu_ms=1000 * seconds[1] / len(each_f1),
        )


if __name__ == "__main__":
    main()
