"""The review page, as a reviewer meets it.

python benchmarks/review.py teaching DATA [--documents 25] [--draws 3] [--keep FOLDER]
python benchmarks/review.py long [--pages 500]

`teaching` answers the first half of DATA, a folder as for values.py, and plays a reviewer who knows its
values, through the HTTP of `spanmill review`. The guide that results is measured on the second half, beside
guides taught as many documents at random. The reviewer waits for the guide between documents, as one who
reads them would. `--keep` keeps the answers for the next time.

`long` presses Enter in Chromium, and times how long the next PDF takes to show its page and its answer.
"""

import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from harness import ROOT, SPANMILL, report, run
from values import cells, draws_of, halves, summary, write_guide

from spanmill.reader import Reader
from spanmill.reader.guide.matching import find_value, nearest_place, value_key

sys.path.append(str(ROOT / "tests/support"))
from reviewing import Reviewer, review_command

RANDOM_GUIDES = 5
LEGIBLE = 60  # of 100: words this like a retyped value are what a person would select for it
NEXT_PAGE = """async () => {
    const shown = () => document.querySelector(".part:has(img) .mark.answer");
    const [before, started] = [document.querySelector(".part"), performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    while (before.isConnected || !shown()) await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""


def correction(cell, gold, text, request):
    """The one action that makes a cell right, and its spans and value. None if it is right."""
    if not gold:
        return ("no answer", [], None) if cell["suggested"] else None
    matches = find_value(gold[0], text, request)
    nearest, likeness = nearest_place(gold[0], text, request)
    if not matches and likeness < LEGIBLE:
        return correction(cell, [], text, request)
    span, value = matches[0] if matches else (nearest, None)
    wanted = value_key(value or text[slice(*span)], request)
    for rank, place in enumerate([*cell["suggested"], *cell["runners_up"]]):
        for meaning in filter(None, [place["value"], *place["meanings"]] if value else [place["text"]]):
            if value_key(meaning, request) == wanted:
                is_shown = rank < len(cell["suggested"]) and (not value or meaning == place["value"])
                return None if is_shown else ("pick", [(place["start"], place["end"])], value)
    return "select", [span], value


def play(reviewer, values, requests, count):
    """Each document's actions, and the milliseconds from Enter to the next one's text."""
    actions, waits = [], []
    reviewer.next()
    for _ in range(count):
        reviewer.settled()
        shown, text, own, current = reviewer.open(), reviewer.text(), Counter(enter=1), 0
        for at, cell in enumerate(shown["cells"]):
            if needed := correction(
                cell, values[shown["label"]][cell["label"]], text, requests[cell["label"]]
            ):
                action, spans, value = needed
                reviewer.decide(at, *spans, value=value, selected=action == "select")
                own.update([action, *["go to cell"] * (at != current)])
                current = at + (action != "select")  # a key moves on by itself
        actions.append(own)
        started = time.perf_counter()
        reviewer.confirm()
        reviewer.next()
        reviewer.text()
        waits.append(1000 * (time.perf_counter() - started))
    return actions, waits


@click.group()
def main():
    pass


@main.command()
@click.argument("data", type=Path)
@click.option("--documents", "count", default=25)
@click.option("--draws", default=3)
@click.option("--keep", type=Path)
def teaching(data, count, draws, keep):
    scratch = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    work = keep or scratch
    questions, pool, held_out = halves(data)
    if not (work / "out/run.json").exists():
        (work / "in").mkdir(parents=True, exist_ok=True)
        for each in pool:
            shutil.copy(data / "documents" / each.name, work / "in")
        run(SPANMILL, "answer", work / "in", work / "out", "--config", data / "questions.toml")
    reader = Reader(device="cpu", threads=1, questions=questions)
    requests = {request.name: request for request in reader.request.for_each(reader.settings.questions)}

    def figures(guide):
        return summary(list(cells(reader, held_out, guide=guide)))

    for draw in range(draws):
        output, guide = shutil.copytree(work / "out", scratch / str(draw)), scratch / f"{draw}.json"
        with review_command(output, "--guide", guide, program=SPANMILL) as (url, _):
            reviewer = Reviewer(url)
            actions, waits = play(reviewer, {each.name: each.values for each in pool}, requests, count)
            status = reviewer.settled()
        report(
            chosen_by="review",
            **figures(guide),
            sure_share_shown=np.mean([each["sure_share"] or 0 for each in status["questions"]]),
            actions=dict(sum(actions, Counter())),
            actions_by_document=[own.total() for own in actions],
            next_ms=dict(zip(("median", "most"), np.percentile(waits, (50, 100)).round(), strict=True)),
        )
    at_random = []
    for taught, _ in draws_of(count, RANDOM_GUIDES, pool, held_out):
        write_guide(reader, taught, scratch / "random.json")
        at_random.append(round(figures(scratch / "random.json")["f1"], 1))
    report(chosen_by="chance", f1=float(np.mean(at_random)), each_f1=at_random)


@main.command()
@click.option("--pages", default=500)
@click.option("--files", default=4)
def long(pages, files):
    from chromium import Tab, chromium
    from documents import pdf

    work = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    (work / "in").mkdir()
    for file in range(files):
        body = [
            [
                f"Item {page}.{line}: each party keeps its records for {file + line} years."
                for line in range(40)
            ]
            for page in range(pages)
        ]
        body[pages * 3 // 4][20] = "This agreement is governed by the law of Ireland."
        (work / f"in/{file}.pdf").write_bytes(pdf(*body))
    run(SPANMILL, "answer", work / "in", work / "out", "--question", "Which law governs?", "--max-windows", 2)
    with (
        review_command(work / "out", program=SPANMILL) as (url, _),
        chromium() as browser,
        Tab(browser, url) as tab,
    ):
        waits = []
        for _ in range(files - 1):
            tab[".part:has(img) .mark.answer"].first.wait_for()
            tab.page.wait_for_timeout(3000)  # the reviewer looks at it
            waits.append(round(tab.page.evaluate(NEXT_PAGE)))
    report(pages=pages, next_ms=waits)


if __name__ == "__main__":
    main()
