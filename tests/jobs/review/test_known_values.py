"""From a table of known values to a guide, its sure cells, their sheet and their grades."""

import csv
import json
import random
import shutil
from datetime import date, timedelta

import openpyxl
import pandas as pd
import pytest
from tables import answers

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, export_sheet, teach_guide, write_report
from spanmill.jobs.analysis.terminal import evaluation_text
from spanmill.jobs.review.terminal import teaching_text

pytestmark = pytest.mark.usefixtures("spark")
QUESTIONS = {
    "shop": "Which shop is it from?",
    "sold_on": {"text": "What is its date?", "type": "date"},
    "total": {"text": "What is the total?", "type": "number"},
}
TAUGHT, NEW = range(60), range(100, 108)


def bill(number):
    """Its text, and its values as someone's records have them."""
    rng = random.Random(number)
    shop = f"{rng.choice(['Kite', 'Alder', 'Quill', 'Vesna'])} {rng.choice(['Tea', 'Paper', 'Tools'])}"
    day, net = date(2024, 1, 1) + timedelta(rng.randrange(300)), rng.randrange(100, 9000) / 100
    text = f"{shop.upper()}, INC.\n{number} Mill Lane\nDate: {day:%d %b %Y}\nGoods {net:.2f}\nTax 1.00\n"
    return f"{text}Total {net + 1:.2f}\nCash 100.00\nThank you", [f"{shop} Inc", day, round(net + 1, 2)]


def write_bills(folder, numbers, *more):
    folder.mkdir()
    for number in numbers:
        (folder / f"{number:03}.txt").write_text(bill(number)[0])
    rows = [["paid", number, *bill(number)[1]] for number in numbers]
    with (values := folder.with_suffix(".csv")).open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [["State", "Scan", "Shop", "Sold on", "total"], *rows, *more]
        )
    return values


@pytest.fixture(scope="module")
def taught(spark, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("values")
    values = write_bills(folder / "old", TAUGHT, ["paid", 999, "Kite", "", ""])
    values.write_text(values.read_text().replace(f";3;{bill(3)[1][0]}", f";3;{bill(3)[1][0]}. Berlin"))
    result = teach_guide(
        values, folder / "guide.json", documents=folder / "old", questions=QUESTIONS, model=tiny
    )
    return folder, json.loads(json.dumps(result))


def test_teach_reports_exact_values_and_names_what_it_cannot_find(taught):
    reports = taught[1]["questions"]
    assert [(each["name"], each["measure"], each["taught"]["right"]) for each in reports] == [
        ("shop", "exact", pytest.approx(59 / 60)),
        ("sold_on", "exact", 1),
        ("total", "exact", 1),
    ]
    text = teaching_text(taught[1])
    assert f"not found in '003.txt': '{bill(3)[1][0]}. Berlin'; the nearest is '{bill(3)[0][:8]}" in text
    assert "left out: '999': no document has this name" in text
    assert "of which 100% were right" in text
    assert "Mill Lane" not in (taught[0] / "guide.json").read_text()


@pytest.fixture(scope="module")
def answered(taught, tiny):
    folder = taught[0]
    values = write_bills(folder / "new", NEW)
    (folder / "new/letter.txt").write_text("Dear Ada, the roses are out, and we hope to see you soon.")
    answer_files(folder / "new", folder / "out", questions=QUESTIONS, model=tiny, guide=folder / "guide.json")
    return folder, values


@pytest.mark.slow
def test_sure_cells_are_graded_and_the_others_are_reviewed_first(answered, tiny):
    folder, values = answered
    sure = sum(bool(row["qa_sure"]) for row in answers(folder / "out", "path"))
    result = evaluate_output(folder / "out", labels=values)
    assert [result[key] for key in ("rows", "exact_match", "unlabelled")] == [24, 100, 3]
    assert result["sure"] == {
        "rows": sure,
        "exact_match": 100,
        "f1": 100,
        "share": pytest.approx(sure / 0.24),
    }
    assert (list(result["by"]), sure >= 16) == (list(QUESTIONS), True)
    assert "and 100.0% of those are right" in evaluation_text(result)

    export_sheet(folder / "out", folder / "review.xlsx", review=1)
    book = openpyxl.load_workbook(folder / "review.xlsx")
    header, row = book["Answers"].rows
    cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
    assert list(cells)[2:6] == ["shop", "shop: right?", "shop: correction", "sold_on"]
    assert (cells["Document"].value, cells["To check"].value) == ("letter.txt", "shop; sold_on; total")
    assert cells["Document"].hyperlink.target.lower() == (folder / "new/letter.txt").as_uri().lower()

    # One review is pinned, and leaves the lessons that sixty documents taught.
    cells["total: correction"].value = "none"
    for cell in header:
        cell.value = cell.value.upper()
    book.save(folder / "review.xlsx")
    guide = shutil.copy(folder / "guide.json", folder / "reviewed.json")
    result = teach_guide(folder / "review.xlsx", guide, answers=folder / "out", model=tiny)
    assert (result["review"]["corrected"], result["lessons"], len(result["notes"])) == (1, 3, 3)

    (folder / "out/stats/damaged.parquet").write_bytes(b"")
    write_report(folder / "out", labels=values)
    assert f"<td>{sure}</td><td>100.0%</td>" in (folder / "out/report.html").read_text()


@pytest.mark.slow
def test_a_runs_own_answers_teach_agreement_and_nothing_sure(answered, tiny):
    folder, _ = answered
    result = teach_guide(folder / "out", folder / "own.json", model=tiny)
    assert [
        (each["type"], each["documents"], each["agreement"], each["sure_share"])
        for each in result["questions"]
    ] == [(kind, 9, True, None) for kind in ("text", "date", "number")]
    assert "agreement with the run's own answers, and not accuracy" in teaching_text(result)


@pytest.mark.slow
def test_the_documents_may_be_a_table_and_the_values_a_workbook(tiny, tmp_path):
    pd.DataFrame({"id": range(9), "body": [bill(at)[0] for at in range(9)]}).to_parquet(
        tmp_path / "in.parquet"
    )
    rows = pd.DataFrame([[at, *bill(at)[1]] for at in range(6)], columns=["Bill", *QUESTIONS])
    rows.drop(columns="shop").to_excel(tmp_path / "values.xlsx", index=False)
    settings = {"documents": tmp_path / "in.parquet", "context_col": "body", "model": tiny}
    result = teach_guide(tmp_path / "values.xlsx", tmp_path / "guide.json", questions=QUESTIONS, **settings)
    assert [(each["name"], each["with_answer"]) for each in result["questions"]] == [
        ("sold_on", 6),
        ("total", 6),
    ]
    assert result["notes"] == ["the table has no column for 'shop'"]
    with pytest.raises(SpanmillError, match="no header with a question's name"):
        teach_guide(
            tmp_path / "values.xlsx", tmp_path / "guide.json", questions={"fee": "How much?"}, **settings
        )
