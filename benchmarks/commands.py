"""The commands that a person waits for, each from its start to its result, on a few documents and on many.

python benchmarks/commands.py LABELLED [--documents 25 --documents 2000] [--command export]...

LABELLED has documents/, values.csv and questions.toml. `teach` learns from the same 25 documents, and finds
them among the others. `review` is timed until its page is served, and `answer again` has nothing to infer.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import click
from corpora import distinct_pdfs, taught_guide, teaching_command
from harness import ROOT, SPANMILL, report, run, timed

sys.path.append(str(ROOT / "tests/support"))
from processes import free_port

NAMES = ("answer again", "export", "teach", "evaluate", "search", "search documents", "review")
QUESTION = "Who is the advertiser?"


def wait_for_page(server, port):
    while True:
        assert server.poll() is None
        try:
            return urlopen(f"http://127.0.0.1:{port}/").read()
        except OSError:
            time.sleep(0.05)


def review(output):
    port = free_port()
    with subprocess.Popen(
        [SPANMILL, "review", output, "--port", str(port)], stderr=subprocess.DEVNULL
    ) as server:
        try:
            return timed(wait_for_page, server, port)
        finally:
            server.terminate()


def teach(data, folder, documents):
    command = teaching_command(data, folder)
    shutil.copytree(documents, folder / "taught/others")
    return run(*command)


@click.command()
@click.argument("data", type=Path)
@click.option("--documents", "counts", type=int, multiple=True, default=[25])
@click.option("--command", "names", type=click.Choice(NAMES), multiple=True, default=NAMES)
def main(data, counts, names):
    root = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    flags = ["--config", data / "questions.toml", "--guide", taught_guide(data, root), "--ocr", "off"]
    for count in counts:
        folder = root / str(count)
        documents, output, labels = folder / "documents", folder / "output", folder / "values.csv"
        distinct_pdfs(data, count, documents)[0].to_csv(labels, index=False)
        commands = {
            "answer again": ["answer", documents, output, *flags],
            "export": ["export", output, folder / "sheet.xlsx"],
            "evaluate": ["evaluate", output, "--labels", labels, "--null-gold", "unanswerable"],
            "search": ["search", output, QUESTION],
            "search documents": ["search", documents, QUESTION, "--ocr", "off"],
        }
        report(command="answer", documents=count, seconds=run(SPANMILL, *commands["answer again"]))
        for name in names:
            if name == "teach":
                seconds = teach(data, folder, documents)
            elif name == "review":
                seconds = review(output)
            else:
                seconds = run(SPANMILL, *commands[name])
            report(command=name, documents=count, seconds=seconds)


if __name__ == "__main__":
    main()
