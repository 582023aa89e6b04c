"""Long documents three ways: every window as it stands, the best first, and taught. One core.

python benchmarks/long.py DATA.parquet --documents 12 --way all --way best-first --way taught-25
python benchmarks/long.py DATA.parquet --job                 the whole job on every document, beside OpenVINO

DATA has `question`, `context` and `gold`. Its documents are shuffled into two halves: settings were tuned
on the first, which also teaches, and figures come from the second. `taught-N` is the mean of four guides,
each from N other documents.
"""

import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
from harness import PEERS, SPANMILL, report, run, timed

from spanmill.configs import DEFAULT_MODEL
from spanmill.jobs.analysis.squad import grade
from spanmill.reader import Reader
from spanmill.reader.guide.report import Tally
from spanmill.reader.local_model import usable_cores
from spanmill.reader.teaching import Accuracy, Example, teach
from spanmill.reader.text.quotes import find_places

GUIDES = 4
WAYS = {"all": {"read": "all", "verbatim": True}, "best-first": {}, "max-windows-4": {"max_windows": 4}}


def halves(rows):
    key = rows.doc if "doc" in rows else rows.context
    names = sorted(key.unique())
    np.random.default_rng(0).shuffle(names)
    documents = [rows[key == name] for name in names]
    return documents[: len(names) // 2], documents[len(names) // 2 :]


def write_guide(reader, documents, path):
    rows = pd.concat(documents)
    guide, _ = teach(reader.model, map(Example, rows.question, rows.context, rows.gold), reader.request)
    path.write_text(guide.model_dump_json())
    return len(guide.lessons)


def overlaps(answer, row):
    spans = [span for found in find_places(row.gold, row.context) for span in found]
    return answer["answer"] is not None and any(
        start < answer["end"] and answer["start"] < end for start, end in spans
    )


def accuracy(rows, answers):
    pairs = list(zip(rows.itertuples(), answers, strict=True))
    cells = [Tally(overlaps(a, r), a["answer"] is not None, len(r.gold) > 0) for r, a in pairs]
    return Accuracy.of(cells).model_dump() | {
        "f1": 100 * np.mean([grade(a["answer"], r.gold)[1] for r, a in pairs])
    }


def cuts(rows):
    """The share of short gold answers that are split between passages, which do not overlap."""
    reader, short, split = Reader(), 0, 0
    for context, own in rows.groupby("context"):
        document = reader.model.loaded.tokenise([("?", context)], reader.request).document(0)
        passages = document.passages
        firsts = passages.first_sentences[1:-1]
        edges = passages.sentence_chars[firsts[~passages.cut_short[firsts - 1]]]
        golds = [text for gold in own.gold for text in gold if len(text.split()) <= 22]  # about 30 tokens
        for found in find_places(golds, context):
            start, end = document.cleaned.current(np.array(found[0], np.int32))
            short, split = short + 1, split + bool(((start < edges) & (edges < end - 1)).any())
    report(short_answers=short, split_share=split / short)


def whole_job(rows, training, folder):
    """The peer's time is that of 22 rows on one core, scaled by the length of the text and the cores."""
    pd.concat(training[:25]).to_parquet(folder / "labels.parquet")
    teaching = run(SPANMILL, "teach", folder / "labels.parquet", folder / "guide.json")
    rows[["context"]].drop_duplicates().to_parquet(folder / "in.parquet")
    questions = [f"--question={question}" for question in rows.question.unique()]
    ours = run(
        SPANMILL,
        "answer",
        folder / "in.parquet",
        folder / "out",
        "--guide",
        folder / "guide.json",
        *questions,
    )

    sample = rows.sample(22, random_state=0)
    sample.to_parquet(folder / "sample.parquet")
    run(*PEERS, "export", DEFAULT_MODEL)
    with os.popen(
        f"echo {folder}/sample.parquet | {' '.join(map(str, PEERS))} serve openvino {DEFAULT_MODEL}"
    ) as peer:
        seconds, _ = json.loads(peer.read())
    theirs = seconds * rows.context.str.len().sum() / sample.context.str.len().sum() / usable_cores()
    report(
        rows=len(rows), teach_seconds=teaching, seconds=ours, peer_seconds=theirs, times_peer=theirs / ours
    )


@click.command()
@click.argument("data")
@click.option("--way", "ways", multiple=True)
@click.option("--documents", "count", type=int, help="Of the half; all by default.")
@click.option("--questions", type=int, help="At most this many of each document.")
@click.option("--tuning", is_flag=True, help="Measure on the first half, and teach on the second.")
@click.option("--job", is_flag=True)
@click.option("--cuts", "count_cuts", is_flag=True)
def main(data, ways, count, questions, tuning, job, count_cuts):
    rows = pd.read_parquet(data)
    training, measured = halves(rows)[:: -1 if tuning else 1]
    folder = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    if count_cuts:
        return cuts(rows)
    if job:
        return whole_job(rows, training, folder)
    reader, measured = Reader(device="cpu", threads=1).load(), [each[:questions] for each in measured[:count]]
    settings, extra = {way: [WAYS[way]] for way in ways if way in WAYS}, {}
    for way in (way for way in ways if way not in WAYS):
        size, paths, started = (
            int(way.removeprefix("taught-")),
            [folder / f"{way}-{n}" for n in range(GUIDES)],
            time.perf_counter(),
        )
        learned = [write_guide(reader, training[25 * n :][:size], path) for n, path in enumerate(paths)]
        settings[way] = [{"guide": path} for path in paths]
        extra[way] = {"questions_learned": learned, "teach_seconds": (time.perf_counter() - started) / GUIDES}

    variants = [(way, Reader(reader.model, **each)) for way in ways for each in settings[way]]
    answers, seconds = [[] for _ in variants], np.zeros(len(variants))
    for document in measured:  # in turn, so that a busy moment costs every way alike
        for at, (_, variant) in enumerate(variants):
            seconds[at] += timed(
                lambda a=answers[at], v=variant, d=document: a.extend(
                    v.answer(d.question, d.context).to_pylist()
                )
            )
    cells = pd.concat(measured)
    table = pd.DataFrame([accuracy(cells, each) for each in answers]).assign(
        seconds=seconds, way=[way for way, _ in variants]
    )
    for way, own in table.groupby("way", sort=False):
        figures = own.drop(columns="way").mean().to_dict() | {
            "each_f": own.f.round(3).tolist(),
            "each_seconds": own.seconds.round(1).tolist(),
        }
        report(
            way=way,
            cells=len(cells),
            **figures,
            times_first=seconds[0] / figures["seconds"],
            **extra.get(way, {}),
        )
    return None


if __name__ == "__main__":
    main()
