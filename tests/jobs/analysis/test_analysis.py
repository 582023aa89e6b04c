"""evaluate, compare and report."""

import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest
from backends import gaps_of
from tables import answers, corpus, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, compare_outputs, evaluate_output, highlight, write_report
from spanmill.jobs.analysis.squad import grade
from spanmill.jobs.analysis.terminal import comparison_text, evaluation_text
from spanmill.reader import Reader

ATTACK = "<script>document.title='owned'</script><img src=x>{{7*7}}"


def mean_f1(texts, gold):
    return 100 * sum(grade(text, accepted)[1] for text, accepted in zip(texts, gold, strict=True)) / len(gold)


@pytest.fixture(scope="module")
def runs(spark, tiny, tmp_path_factory):
    """Two outputs over mostly the same rows: A may say no answer, and B always answers."""
    folder, rows = tmp_path_factory.mktemp("runs"), corpus(60)
    rows["question"] = [ATTACK + text for text in rows["question"]]
    rows["context"] = [ATTACK + text for text in rows["context"]]
    best = Reader(tiny, always_answer=True).answer(rows["question"], rows["context"])["answer"].to_pylist()
    rows["gold"] = [
        [] if at % 3 == 0 else ["other", text] if at % 3 == 1 else [text + " more"]
        for at, text in enumerate(best)
    ]
    rows["first"] = [gold[-1] if gold else None for gold in rows["gold"]]
    rows["answers"] = [{"text": gold, "answer_start": [0] * len(gold)} for gold in rows["gold"]]
    gaps = gaps_of(Reader(tiny), rows["question"], rows["context"])
    answer_files(
        write(folder / "a.parquet", **rows),
        folder / "a",
        model=tiny,
        no_answer_margin=sorted(gaps)[30],
        prefix="x_",
        precision="fp32",
    )
    answer_files(
        write(folder / "b.parquet", **{k: v[:50] for k, v in rows.items()}),
        folder / "b",
        model=tiny,
        always_answer=True,
    )
    return folder, rows, best


@pytest.mark.parametrize(
    ("answer", "gold", "characters", "grades"),
    [
        ("The  Ferry!", ["a ferry"], False, (1, 1)),
        ("red red ferry", ["x", "red ferry boat"], False, (0, 2 / 3)),
        (None, [], False, (1, 1)),
        ("ferry", [], False, (0, 0)),
        (None, ["ferry"], False, (0, 0)),
        ("林女士。", ["是林女士"], True, (0, 6 / 7)),
    ],
)
def test_squads_rules(answer, gold, characters, grades):
    assert grade(answer, gold, characters) == pytest.approx(grades)


def test_evaluate_matches_a_direct_count_for_every_kind_of_gold(runs):
    folder, rows, _ = runs
    table, result = answers(folder / "a"), evaluate_output(folder / "a", "gold")
    assert result["f1"] == pytest.approx(mean_f1([row["x_answer"] for row in table], rows["gold"]))
    assert (result["answerable"]["rows"], result["unanswerable"]["rows"]) == (40, 20)
    given = [row for row in table if row["x_answer"]]
    assert result["thresholds"][0]["coverage"] == pytest.approx(100 * len(given) / 60)
    assert result["thresholds"][0]["precision"] == pytest.approx(
        100 * sum(row["id"] % 3 == 1 for row in given) / len(given)
    )
    for column in ("first", "answers"):
        assert evaluate_output(folder / "a", column, null_gold="unanswerable")["f1"] == pytest.approx(
            result["f1"], abs=1
        )
    assert f"{result['f1']:.2f}" in evaluation_text(json.loads(json.dumps(result)))
    with pytest.raises(SpanmillError, match="--gold-col"):
        evaluate_output(folder / "a", "truth")
    with pytest.raises(SpanmillError, match="no finished run"):
        evaluate_output(folder, "gold")


def test_the_best_margin_scores_as_promised(runs, tiny):
    folder, rows, _ = runs
    result = evaluate_output(folder / "a", "gold")
    table = Reader(tiny, precision="fp32", no_answer_margin=result["best_margin"]["no_answer_margin"]).answer(
        rows["question"], rows["context"]
    )
    assert result["best_margin"]["f1"] == pytest.approx(mean_f1(table["answer"].to_pylist(), rows["gold"]))
    assert result["best_margin"]["f1"] > result["f1"]
    answerable = [
        (text, gold) for text, gold in zip(table["answer"].to_pylist(), rows["gold"], strict=True) if gold
    ]
    cost = result["best_margin"]["answerable"]
    assert cost["answered"] == sum(text is not None for text, _ in answerable)
    assert cost["f1"] == pytest.approx(mean_f1(*zip(*answerable, strict=True)))
    assert f"it answers {cost['answered']} of the 40 answerable rows" in evaluation_text(result)


def test_null_gold_must_be_explained_and_labels_may_be_a_file_of_their_own(runs, tmp_path):
    folder, _, best = runs
    with pytest.raises(SpanmillError, match=r"gold is null in 17 row.*--null-gold"):
        evaluate_output(folder / "b", "first")
    result = evaluate_output(folder / "b", "first", null_gold="unlabelled", by="id")
    assert (result["rows"], result["unlabelled"], result["by"]["1"]["f1"]) == (33, 17, 100)

    pd.DataFrame({"ID": [3, 4, 4, 999], "truth": [best[3], "other", best[4], "x"]}).to_csv(
        tmp_path / "labels.csv", sep=";", index=False
    )
    result = evaluate_output(folder / "b", "truth", labels=tmp_path / "labels.csv")
    assert [result[key] for key in ("rows", "f1", "unlabelled", "unmatched_labels")] == [2, 100, 48, 1]
    with pytest.raises(SpanmillError, match="a column that the table has too: id or context"):
        evaluate_output(folder / "b", "truth", labels=write(tmp_path / "other.parquet", truth=["a"]))


def test_compare_joins_by_content(runs):
    folder, rows, best = runs
    first = [row["x_answer"] for row in answers(folder / "a")][:50]
    result = compare_outputs(folder / "a", folder / "b", "gold")
    assert (result["shared"], result["only_a"], result["only_b"]) == (50, 10, 0)
    assert result["agreement"] == pytest.approx(2 * sum(text is not None for text in first))
    difference = mean_f1(best[:50], rows["gold"][:50]) - mean_f1(first, rows["gold"][:50])
    low, high = result["f1"]["interval_95"]
    assert low < result["f1"]["difference"] == pytest.approx(difference) == (low + high) / 2
    assert {row["a"]["status"] for row in result["disagreements"]} == {"no_answer"}
    assert "50 pairs in both" in comparison_text(json.loads(json.dumps(result)))


def test_the_report_is_self_contained_and_text_stays_text(runs):
    write_report(runs[0] / "a")
    page = (runs[0] / "a/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.count("<img") == 5
    assert page.count("<mark>") == 12


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(runs, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    page = subprocess.run(
        ["chromium", *flags, "--dump-dom", "file://" + write_report(runs[0] / "b")],
        capture_output=True,
        text=True,
    ).stdout
    assert "<title>spanmill report</title>" in page
    assert (page.count("<img"), page.count("<mark>"), page.count("<script")) == (5, 12, 0)


def test_a_wide_and_an_empty_output_can_be_reported(spark, tiny, tmp_path):
    source = write(tmp_path / "in.parquet", context=corpus(3)["context"])
    for rows in (3, 0):
        answer_files(
            write(source, pq.read_table(source)[:rows]),
            tmp_path / "out",
            model=tiny,
            questions=["a", "b"],
            wide=True,
            allow_shrink=True,
        )
        write_report(tmp_path / "out")
        assert f"<b>{2 * rows}</b>rows" in (tmp_path / "out/report.html").read_text()


def test_highlight_escapes_and_takes_pandas_values():
    assert highlight("<a>b", 1.0, 3.0) == "&lt;<mark>a&gt;</mark>b"
    assert highlight("<a>", float("nan"), float("nan")) == "&lt;a&gt;"


def test_compare_keeps_two_questions_that_share_their_words(spark, tiny, tmp_path):
    questions = {
        "fee": {"text": "how much", "type": "number"},
        "clause": {"text": "how much", "type": "passage"},
    }
    source = write(tmp_path / "in.parquet", context=corpus(2)["context"])
    answer_files(source, tmp_path / "out", model=tiny, questions=questions)
    result = compare_outputs(tmp_path / "out", tmp_path / "out")
    assert (result["shared"], result["agreement"]) == (4, 100)


def test_compare_joins_by_name_and_says_what_it_left_out(spark, tiny, tmp_path):
    texts, others = corpus(6)["context"], corpus(2, seed=1)["context"]
    sides = {
        "a": {"file": ["same", "edited", "gone", "twice", "twice", None], "context": texts},
        "b": {"file": ["same", "edited", "new", "twice", None], "context": [texts[0], *others, *texts[4:]]},
    }
    for side, rows in sides.items():
        source = write(tmp_path / f"{side}.parquet", **rows)
        answer_files(source, tmp_path / side, model=tiny, questions=["who"], always_answer=True)
    result = compare_outputs(tmp_path / "a", tmp_path / "b")
    assert [result[key] for key in ("shared", "changed_text", "only_a", "only_b", "agreement")] == [
        4,
        1,
        2,
        1,
        75,
    ]
    assert [row["document"] for row in result["disagreements"]] == ["edited"]
    assert "42.9% could not be compared" in comparison_text(result)
