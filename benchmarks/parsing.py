"""Finding dates, numbers and lists: that its cost is linear, and how many labelled values it finds.

python benchmarks/parsing.py                     the time for a text, and for one eight times as long
python benchmarks/parsing.py --released TREE     beside a checkout of commit 2d13e80; it needs dateparser
python benchmarks/parsing.py --known FOLDER      FOLDER has documents/*.txt, questions.toml and values.csv
"""

import json
import os
import random
import subprocess
import sys
import tomllib
from collections import Counter
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
from harness import report, timed, tiny_model

PAGE = 3000  # characters
SIZES = (22_500, 180_000)
# The released commit has these modules in another folder.
FINDING = """
import json, sys, time
try:
    from spanmill.reader.values import dates, numbers
except ImportError:
    from spanmill.reader.decoding.typed import dates, numbers
seconds = []
for text in json.load(sys.stdin):
    started = time.perf_counter()
    dates.find_dates(text, "mdy"), numbers.find_numbers(text, None)
    seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))
"""


def texts(size):
    rng = random.Random(size)

    def filled(line):
        return "".join(line(at) for at in range(size // 10))[:size]

    return {
        "prose": filled(
            lambda _: (
                f"On May {rng.randint(1, 28)}, {rng.randint(1990, 2030)} the Buyer shall, within thirty "
                f"(30) days of a notice, pay ${rng.randint(1, 10**6):,} to Acme Ltd and its agents. "
                "Neither party is liable for a delay that is beyond its reasonable control.\n"
            )
        ),
        "table": filled(
            lambda at: (
                f"{at}   {rng.randint(1, 12):02}/{rng.randint(1, 28):02}/20   Evening news on Channel Nine   "
                f"6:{rng.randint(10, 59)} PM   ${rng.randint(1, 10**6) / 100:,.2f}\n"
            )
        ),
        "bullets": filled(lambda at: f"- spare valve {at}\n"),
    }


def finding_seconds(documents, tree=None):
    """In a new process. The first is that of the first call."""
    with TemporaryDirectory() as folder:
        environment = dict(os.environ)
        if tree:
            Path(folder, "spanmill").symlink_to(Path(tree).absolute())
            environment["PYTHONPATH"] = folder
        given = json.dumps(["1 May 2020, RM 5 million", *documents])
        command = [sys.executable, "-c", FINDING]
        return json.loads(subprocess.check_output(command, input=given, env=environment, text=True))


def measure_speed(released):
    from spanmill.reader import Reader

    short, long = map(texts, SIZES)
    documents = [each[kind] for kind in ("prose", "table") for each in (short, long)]
    for tree in [None, released] if released else [None]:
        first, *seconds = finding_seconds(documents, tree)
        for kind, less, more in zip(("prose", "table"), seconds[::2], seconds[1::2], strict=True):
            report(
                work=f"values in {kind}",
                released=bool(tree),
                first_call_s=first,
                ms_a_page=1000 * more * PAGE / SIZES[1],
                times_as_long=more / less,
            )
    with TemporaryDirectory() as folder:
        reader = Reader(tiny_model(folder)[0], always_answer=True, type="list")
        reader.answer("who", "a, b and c")
        for kind in short:
            less, more = (timed(reader.answer, "who", each[kind]) for each in (short, long))
            report(work=f"a list in {kind}, tiny model", seconds=more, times_as_long=more / less)


def measure_known(folder):
    from spanmill.configs import RequestSettings
    from spanmill.reader.values.parsing import PARSED_TYPES, find_values

    settings = tomllib.loads((folder / "questions.toml").read_text())
    labels = pd.read_csv(folder / "values.csv", dtype=str).set_index("path")
    for name, question in settings["questions"].items():
        if question["type"] not in PARSED_TYPES:
            continue
        request = RequestSettings(type=question["type"], date_order=settings.get("date_order"))
        counts = Counter()
        for path, label in labels[name].dropna().drop(labels.index[labels[name] == "none"]).items():
            value = label if request.type == "date" else format(Decimal(label).normalize(), "f")
            found = find_values((folder / "documents" / path).with_suffix(".txt").read_text(), request)
            doubts = [each.doubt for each in found if value in each.values]
            counts["found" if None in doubts else "in_doubt" if doubts else "missed"] += 1
        report(question=name, **counts)


@click.command()
@click.option("--released", type=click.Path(exists=True))
@click.option("--known", type=click.Path(exists=True, path_type=Path))
def main(released, known):
    if known:
        measure_known(known)
    else:
        measure_speed(released)


if __name__ == "__main__":
    main()
