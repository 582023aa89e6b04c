"""What changed overnight: changes/, each question's shares, and falls in them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import corpus, metric, write

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs import answer_files, export_sheet, stream_files, write_report
from spanmill.jobs.outputs.guards.losses import Answers
from spanmill.jobs.outputs.question_figures import CellCounts, QuestionFigures
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.pipeline.changes.cells import cells_of, changes_of, paired, shared_name_columns
from spanmill.jobs.pipeline.changes.falls import RECENT_RUNS, falls

COLUMNS = "path string, context string, qa_question_name string, qa_status string, qa_answer string"


def test_each_value_is_paired_with_the_one_that_it_replaces(spark):
    def table(rows):
        status = {None: "no_answer", "": "invalid"}
        rows = [(*row[:3], status.get(row[3], "answered"), row[3] or None) for row in rows]
        return Answers(spark.createDataFrame(rows, COLUMNS), Settings(questions={"q": "Q?"}))

    old = table(
        [
            ("same", "a", "q", "1"),
            ("same", "a", "dropped", "2"),
            ("edited", "b", "q", "3"),
            ("touched", "c", "q", "4"),
            ("removed", "d", "q", "5"),
            ("broken", "e", "q", "6"),
            ("reviewed", "f", "q", None),
            ("twin", "g", "q", "7"),
            ("twin", "h", "q", "8"),
            ("copy", "i", "q", "9"),
            ("copy", "i", "q", "9"),
        ]
    )
    new = table(
        [
            ("same", "a", "q", "1"),
            ("same", "a", "added", "10"),
            ("edited", "B", "q", "11"),
            ("touched", "C", "q", "4"),
            ("arrived", "j", "q", "12"),
            ("blank", "k", "q", None),
            ("broken", None, "q", ""),
            ("reviewed", "f", "q", "13"),
            ("twin", "h", "q", "8"),
            ("twin", "G", "q", "99"),
            ("copy", "i", "q", "9"),
        ]
    )
    naming = shared_name_columns([old, new])
    pairs = paired(cells_of(old, naming), cells_of(new, naming)).cache()
    assert sorted(map(tuple, changes_of(pairs, ["added"], ["dropped"]).collect())) == [
        ("arrived", "q", None, "12", "new", "document added"),
        ("broken", "q", "6", None, "gone", "not read"),
        ("copy", "q", "9", None, "gone", "document removed"),
        ("edited", "q", "3", "11", "changed", "text changed"),
        ("removed", "q", "5", None, "gone", "document removed"),
        ("reviewed", "q", None, "13", "new", "same text"),
        ("same", "added", None, "10", "new", "question added"),
        ("same", "dropped", "2", None, "gone", "question dropped"),
        ("twin", "q", "7", "99", "changed", "text changed"),
    ]
    new_texts = sorted(row.document for row in pairs.where("is_new_text").collect())
    assert new_texts == ["arrived", "blank", "broken", "edited", "touched", "twin"]


def nights_with_falls(seed, documents, new, last_night_reads=1.0):
    """Thirty nights that each replace some documents. Each question's rates drift by a few points a night."""
    random, rates = np.random.default_rng(seed), {"total": 0.95, "date": 0.8, "address": 0.5, "discount": 0.1}

    def read(count, rate):
        answered = random.random(count) < rate * random.uniform(0.95, 1.05)
        valued = answered & (random.random(count) < 0.9)
        return np.stack([answered, valued, valued & (random.random(count) < 0.7)], axis=1)

    def counts(cells):
        answered, valued, sure = cells.sum(axis=0).tolist()
        return CellCounts(rows=len(cells), answered=answered, valued=valued, sure=sure)

    tables = {question: read(documents, rate) for question, rate in rates.items()}
    runs = [{name: QuestionFigures(table=counts(cells), new=counts(cells)) for name, cells in tables.items()}]
    found = {}
    for night in range(1, 31):
        tonight = {}
        for name, rate in rates.items():
            fresh = read(new, rate * (last_night_reads if night == 30 else 1))
            tables[name] = np.concatenate([tables[name][new:], fresh])
            tonight[name] = QuestionFigures(table=counts(tables[name]), new=counts(fresh))
        before = {name: figures.table for name, figures in runs[-1].items()}
        if fell := falls(tonight, before, runs[-RECENT_RUNS:]):
            found[night] = fell
        runs.append(tonight)
    return found


@pytest.mark.parametrize(("documents", "new"), [(40, 10), (400, 100), (40_000, 10_000)])
def test_ordinary_nights_are_quiet_and_a_quarter_of_unreadable_documents_is_not(documents, new):
    found = nights_with_falls(0, documents, new, last_night_reads=0.05)
    assert list(found) == [30]
    assert (found[30][0].question, found[30][0].share, found[30][0].documents) == ("total", "answered", "new")


def test_worse_answers_to_the_same_documents_are_a_fall():
    tonight = {"q": QuestionFigures(table=CellCounts(rows=100, answered=90, valued=30), new=CellCounts())}
    [fall] = falls(tonight, {"q": CellCounts(rows=100, answered=90, valued=90)}, [])
    assert fall.summary() == "fall in 'q': 30% of 100 documents have a value, against 90% before"


@pytest.mark.slow
@pytest.mark.usefixtures("spark")
def test_a_night_publishes_its_changes_and_tells_of_a_fall(tiny, tmp_path):
    output, texts = tmp_path / "out", corpus(32)["context"]

    def night(name, contexts):
        source = write(
            tmp_path / "in.parquet", **{name: [f"{at:02}" for at in range(32)], "context": contexts}
        )
        return answer_files(source, output, model=tiny, questions={"who": "Who?"}, always_answer=True)

    night("doc", texts)
    first = pd.read_parquet(output / "changes").set_index("document").sort_index()
    assert (len(first), set(first.change), first.before.isna().all()) == (32, {"new"}, True)

    record = night("doc", [" " * at for at in range(8)] + texts[8:])
    changes = pd.read_parquet(output / "changes").set_index("document").sort_index()
    assert changes.before.to_dict() == first.after[:8].to_dict()
    assert (set(changes.change), set(changes.cause)) == ({"gone"}, {"not read"})
    assert record["questions"]["who"] == {
        "table": {"rows": 32, "answered": 24, "valued": 24, "sure": 0},
        "new": {"rows": 8, "answered": 0, "valued": 0, "sure": 0},
    }
    summary = RunRecord(**record).summary()
    assert "values: 0 new, 0 changed, 8 gone" in summary
    assert "fall in 'who': 0% of 8 new documents are answered, against 100% before" in summary
    assert metric(output, 'share_fell{question="who",share="answered"}') == 1
    export_sheet(output, sheet := tmp_path / "changed.csv", changed=True)
    assert list(pd.read_csv(sheet, dtype=str).Document) == list(changes.index)
    page = Path(write_report(output)).read_text()
    assert ("“who” in each run" in page, "0% of 8 new documents are answered" in page) == (True, True)

    record = night("no_name", texts)
    with pytest.raises(SpanmillError, match="has no changes/"):
        export_sheet(output, sheet, changed=True)
    assert ("changes" in record, (output / "changes").exists(), record["falls"]) == (False, False, [])


@pytest.mark.slow
@pytest.mark.usefixtures("spark")
def test_an_append_and_a_stream_count_the_whole_table(tiny, tmp_path):
    settings = {
        "model": tiny,
        "questions": {"who": "Who?", "what": "What?"},
        "always_answer": True,
        "wide": True,
    }

    def figures(record):
        return [record["questions"]["what"][part]["answered"] for part in ("table", "new")]

    def append(**columns):
        source = write(tmp_path / "in.parquet", **columns)
        return answer_files(source, tmp_path / "out", partition_by="dt", append=True, **settings)

    texts = corpus(5)["context"]
    append(id=[0, 1, 2], dt=[1, 2, 2], context=texts[:3])
    assert figures(append(id=[1, 2, 3], dt=[2, 2, 3], context=texts[1:4])) == [4, 1]
    assert pd.read_parquet(tmp_path / "out/changes").document.tolist() == ["3", "3"]
    for name, contexts in (("a", texts[:3]), ("b", texts[3:])):
        write(tmp_path / f"in/{name}.parquet", doc=contexts, context=contexts)
        record = stream_files(tmp_path / "in", tmp_path / "stream", drain=True, **settings)
    assert (figures(record), (tmp_path / "stream/changes").exists()) == ([5, 2], False)
