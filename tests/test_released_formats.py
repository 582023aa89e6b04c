"""Outputs that a release wrote still open, whole, and take another run."""

import json
import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from tables import ROOT, answers, counts

from spanmill.jobs import (
    answer_files,
    compare_outputs,
    evaluate_output,
    export_sheet,
    stream_files,
    teach_guide,
    write_report,
)
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")
SAMPLE = ROOT / "data/sample.parquet"


def copy(name, tmp_path):
    output = shutil.copytree(ROOT / "tests/released" / name, tmp_path / "out")
    [model] = json.loads((output / "run.json").read_text())["models"]
    return output, model


@pytest.mark.slow
def test_format_1_opens_and_its_results_are_reused(tmp_path):
    output, model = copy("format-1", tmp_path)
    before, result = answers(output), evaluate_output(output, "gold")
    assert (result["rows"], result["f1"], result["best_margin"]["no_answer_margin"]) == (10, 90, 0)
    assert "<b>10</b>rows" in Path(write_report(output)).read_text()
    assert export_sheet(output, tmp_path / "sheet.xlsx")["rows"] == 10
    for _ in range(2):
        assert counts(answer_files(SAMPLE, output, model=model)) == (10, 0, 9)
        after = answers(output)
        scores = [row.pop("qa_no_answer_score") for row in after]
        assert {(row.pop("qa_source"), row.pop("qa_sure")) for row in after} == {("model", None)}
        assert after == [row | {"qa_score": row["qa_score"] if row["qa_answer"] else None} for row in before]
        fresh = Reader(model).answer([row["question"] for row in after], [row["context"] for row in after])
        assert scores == pytest.approx(fresh["no_answer_score"].to_pylist(), abs=0.03)
    assert not any((output / "_spanmill").rglob("*.parquet"))
    assert counts(answer_files(SAMPLE, output, model=model, always_answer=True)) == (10, 1, 8)


def test_a_format_1_swap_that_was_cut_short_is_finished(tmp_path):
    output, _ = copy("format-1", tmp_path)
    (staged := output / "_spanmill/staging/20270102T063714349660-5b9949").mkdir(parents=True)
    for name in ("run.json", "stats"):
        (output / name).rename(staged / name)
    with pytest.raises(Exception, match="no file, folder or table"):
        answer_files(tmp_path / "absent", output)
    assert evaluate_output(output, "gold")["rows"] == 10


def test_a_format_1_stream_goes_on_from_where_it_was(tmp_path):
    output, model = copy("format-1-stream", tmp_path)
    (folder := tmp_path / "incoming").mkdir()
    for log in output.glob("_spanmill/checkpoint/sources/0/*"):
        log.write_text(log.read_text().replace("file:///incoming", folder.as_uri()))
    [part] = output.glob("answers/batch-*")
    shutil.copy(part, part.with_name(part.name.replace("0-part", "1-part")))  # of a batch that was cut short
    rows = pd.read_parquet(SAMPLE)
    rows[:4].to_parquet(folder / "first.parquet")
    rows[4:].to_parquet(folder / "second.parquet")
    assert stream_files(folder, output, drain=True, model=model)["rows"] == 10
    assert [row["id"] for row in answers(output)] == sorted(rows.id)


FORMAT_2 = ROOT / "tests/released/format-2"
REVIEWED = {
    "harbour.pdf": {
        "parties": ["Ada Roy", "Bo Lin"],
        "signed": date(2025, 3, 5),
        "rent": 1200,
        "law": "Delaware",
    },
    "mill.docx": {"parties": ["Cy Oak", "Di Elm"], "signed": date(2021, 5, 2), "rent": 950, "law": None},
    "orchard.eml": {"parties": ["Ed Fir", "Flo Ash"], "rent": 400, "law": "Maine law"},
    "quay.txt": {"signed": date(2022, 7, 14), "law": "the laws of Ohio"},
}


def reviewed(output):
    return {
        row["path"]: {
            name: row[f"qa_{name}"] for name, own in row["qa_details"].items() if own["source"] == "review"
        }
        for row in answers(output, "path")
    }


@pytest.mark.slow
def test_format_2_keeps_its_reviews_though_its_documents_are_read_differently_now(tmp_path):
    output, model = copy("format-2/output", tmp_path)
    before = {row["path"]: row["context"] for row in answers(output, "path")}
    record = answer_files(FORMAT_2 / "documents", output, config=FORMAT_2 / "questions.toml", model=model)
    changed = {row["path"] for row in answers(output, "path") if row["context"] != before[row["path"]]}
    assert {"harbour.pdf", "mill.docx"} <= changed <= set(before) - {"quay.txt"}
    assert counts(record) == (16, 13, 3)  # those of quay.txt; a list and a thread are read otherwise now
    assert (record["reviews"]["held"], record["reviews"]["lapsed"]) == (13, 0)
    assert reviewed(output) == REVIEWED


@pytest.mark.slow
def test_format_2_opens_in_every_command_and_its_sheet_and_guide_still_serve(tmp_path):
    output, model = copy("format-2/output", tmp_path)
    old, settings = (
        shutil.copytree(output, tmp_path / "old"),
        {"config": FORMAT_2 / "questions.toml", "model": model},
    )
    (labels := tmp_path / "labels.csv").write_text("path,rent,law\nquay.txt,700,Ohio\nmill.docx,950,none\n")
    result = evaluate_output(output, labels=labels)
    assert [result[key] for key in ("rows", "exact_match", "reviewed")] == [1, 100, 3]
    assert "<b>16</b>rows" in Path(write_report(output)).read_text()
    result = export_sheet(output, tmp_path / "sheet.csv")
    assert [result[key] for key in ("rows", "unsure", "unchecked")] == [4, 0, 3]
    assert pd.read_csv(tmp_path / "sheet.csv")["signed"][0] == "2025-03-05"
    result = teach_guide(FORMAT_2 / "reviewed.xlsx", tmp_path / "guide.json", answers=output)
    assert result["review"] == {"confirmed": 8, "corrected": 5, "problems": []}

    for _ in range(2):  # on the second night the old texts are gone
        answer_files(FORMAT_2 / "documents", output, **settings)
        assert reviewed(output) == REVIEWED
    assert compare_outputs(old, output)["agreement"] == 100

    # The sheet alone gives the same reviews again, on today's texts.
    shutil.rmtree(output / "_spanmill/reviews")
    result = teach_guide(FORMAT_2 / "reviewed.xlsx", tmp_path / "guide.json", answers=output)
    assert result["review"] == {"confirmed": 8, "corrected": 5, "problems": []}
    answer_files(FORMAT_2 / "documents", output, **settings)
    assert reviewed(output) == REVIEWED

    text = (FORMAT_2 / "documents/quay.txt").read_text()
    [row] = (
        Reader(model, guide=FORMAT_2 / "guide.json").answer("Which law governs this lease", text).to_pylist()
    )
    assert (row["answer"], row["source"]) == ("the laws of Ohio", "review")
