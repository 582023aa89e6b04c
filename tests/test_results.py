"""evaluate, compare, report, metrics and the notebook."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import nbclient
import nbformat
import pyarrow.parquet as pq
import pytest
from prometheus_client.parser import text_string_to_metric_families
from tables import ROOT, answers, corpus, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, compare_outputs, evaluate_output, highlight, write_report
from spanmill.jobs.squad import grade
from spanmill.jobs.tables import comparison_text, evaluation_text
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
    gaps = Reader(tiny).answer_in_detail(rows["question"], rows["context"])["gap"].to_pylist()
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
        assert evaluate_output(folder / "a", column)["f1"] == pytest.approx(result["f1"], abs=1)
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
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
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
        )
        write_report(tmp_path / "out")
        assert f"<b>{2 * rows}</b>rows" in (tmp_path / "out/report.html").read_text()


def test_highlight_escapes_and_takes_pandas_values():
    assert highlight("<a>b", 1.0, 3.0) == "&lt;<mark>a&gt;</mark>b"
    assert highlight("<a>", float("nan"), float("nan")) == "&lt;a&gt;"


def samples(text):
    families = text_string_to_metric_families(text)
    return {
        (s.name, s.labels.get("status") or s.labels.get("quantile")): s.value
        for f in families
        for s in f.samples
    }


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def test_every_run_leaves_metrics_even_with_the_gateway_down(spark, tiny, tmp_path):
    source, output = write(tmp_path / "in.parquet", **corpus(5)), tmp_path / "out"
    record = answer_files(source, output, model=tiny, pushgateway=free_address(), always_answer=True)
    good = samples((output / "metrics.prom").read_text())
    assert (good["spanmill_run_success", None], good["spanmill_rows", "answered"]) == (1, 5)
    assert good["spanmill_latency_seconds", "0.99"] == pytest.approx(record["latency_ms"]["p99"] / 1000)
    with pytest.raises(SpanmillError):
        answer_files(source, output, model=tiny, context_col="absent")
    bad, success = (
        samples((output / "metrics.prom").read_text()),
        ("spanmill_last_success_timestamp_seconds", None),
    )
    assert bad["spanmill_run_success", None] == 0
    assert bad[success] == good[success] > 0
    assert set(re.findall(r"spanmill_\w+", (ROOT / "configs/alerts.yml").read_text())) <= set(
        re.findall(r"spanmill_\w+", (output / "metrics.prom").read_text())
    )


@pytest.mark.skipif(not shutil.which("prometheus-pushgateway"), reason="needs a Pushgateway")
def test_metrics_reach_a_real_pushgateway(spark, tiny, tmp_path):
    address = free_address()
    command = ["prometheus-pushgateway", f"--web.listen-address={address}", "--persistence.file="]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as gateway:
        try:
            for _ in range(50):
                with suppress(OSError), urllib.request.urlopen(f"http://{address}/-/ready"):
                    break
                time.sleep(0.1)
            answer_files(
                write(tmp_path / "in.parquet", **corpus(5)), tmp_path / "out", model=tiny, pushgateway=address
            )
            with urllib.request.urlopen(f"http://{address}/metrics") as response:
                assert samples(response.read().decode())["spanmill_inferred_pairs", None] == 5
        finally:
            gateway.terminate()


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_the_alert_rules_parse():
    assert "6 rules found" in subprocess.check_output(
        ["promtool", "check", "rules", ROOT / "configs/alerts.yml"], text=True
    )


def test_the_notebook_runs():
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in data for data in shown)
    assert any("<mark>Oriel Thrane</mark>" in data.get("text/html", "") for data in shown)
