"""export, and teach from a reviewed sheet."""

import csv
import shutil
import subprocess
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pytest
from tables import answers, counts, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, export_sheet, teach_guide, write_report
from spanmill.jobs.review.sheets import workbook
from spanmill.jobs.review.sheets.verdicts import Entry, Judge, UnclearError
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")
TEXTS = {
    "=1+1": "Ada Roy and Bo Lin made this lease on 05/03/2025. It is governed by the laws of Ohio.",
    "b.txt": "Cy Oak and Di Elm made this lease on 2 May 2021.\x0b Disputes go to court under Utah law.",
    "<r>c</r>": "Ed Fir and Flo Ash made this lease on 9 June 1850. It is governed by the laws of Maine.",
    "d.txt": None,
}
FORMULA = next(iter(TEXTS))
QUESTIONS = {
    "signed": {"text": "When was this lease made?", "type": "date"},
    "parties": {"text": "Who made this lease?", "type": "list"},
    "law": "Which law governs this lease?",
}


@pytest.fixture(scope="module")
def first_night(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheets")
    write(folder / "in.parquet", pa.table({"path": list(TEXTS), "context": list(TEXTS.values())}))
    answer_files(folder / "in.parquet", folder / "out", questions=QUESTIONS)
    export_sheet(folder / "out", folder / "review.xlsx", review=3)
    return folder


@pytest.fixture
def folder(first_night, tmp_path):
    return shutil.copytree(first_night, tmp_path / "copy")


def cells(book):
    header, *rows = book["Answers"].rows
    return {
        row[0].value.strip(): {name.value: cell for name, cell in zip(header, row, strict=True)}
        for row in rows
    }


def test_a_workbook_has_typed_values_and_evidence_and_marks_what_is_unsure(folder):
    assert export_sheet(folder / "out", folder / "a.xlsx")["rows"] == 4
    rows = cells(openpyxl.load_workbook(folder / "a.xlsx"))
    assert list(rows) == sorted(TEXTS)
    unclear, clear = rows[FORMULA], rows["b.txt"]
    assert unclear["Document"].data_type == "s"
    assert (clear["signed"].value, rows["<r>c</r>"]["signed"].value) == (datetime(2021, 5, 2), "1850-06-09")
    assert (unclear["signed"].value, unclear["parties"].value) == ("05/03/2025", "Ada Roy\nBo Lin")
    assert unclear["law: evidence"].value == "It is governed by the laws of Ohio."
    assert "date_order" in unclear["signed: note"].value
    assert "signed" in unclear["To check"].value
    assert (
        unclear["signed"].fill.fgColor.rgb
        == rows["d.txt"]["law"].fill.fgColor.rgb
        != clear["signed"].fill.fgColor.rgb
    )
    assert rows["d.txt"]["law: note"].value == "not read; context is null"


def test_csv_text_stays_text_and_only_a_plain_export_is_replaced(folder, monkeypatch):
    for _ in range(2):
        export_sheet(folder / "out", folder / "a.csv")
    with (folder / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["Document"], row["signed"]) for row in rows[1:3]] == [
        ("'" + FORMULA, "05/03/2025"),
        ("b.txt", "2021-05-02"),
    ]
    (folder / "mine.csv").write_text("a,b")
    monkeypatch.setattr(workbook, "MOST_ROWS", 3)
    for name, message in [
        ("review.xlsx", "someone's work"),
        ("mine.csv", "someone's work"),
        ("a.ods", "ends in .xlsx or .csv"),
        ("out/a.csv", "inside OUTPUT"),
        ("big.xlsx", "4 rows, and Excel holds 3: export to .csv"),
    ]:
        with pytest.raises(SpanmillError, match=message):
            export_sheet(folder / "out", folder / name)
    assert not list(folder.glob("*big*"))


def test_rows_with_their_own_questions_get_a_row_each_and_a_long_cell_is_cut(tiny, tmp_path):
    source = write(
        tmp_path / "in.parquet", id=[10, 9], question=["who " * 9000, "why"], context=["monks"] * 2
    )
    answer_files(source, tmp_path / "out", model=tiny)
    assert "1 cell(s) were cut" in export_sheet(tmp_path / "out", tmp_path / "a.xlsx")["notes"][0]
    rows = cells(openpyxl.load_workbook(tmp_path / "a.xlsx"))
    assert [(name, len(row["Question"].value)) for name, row in rows.items()] == [("9", 3), ("10", 32767)]


def reviewed(folder):
    book = openpyxl.load_workbook(folder / "review.xlsx")
    rows = cells(book)
    assert "d.txt" not in rows
    rows[FORMULA]["signed: correction"].value = date(2025, 3, 5)
    rows[FORMULA]["law: right?"].value = "Yes "
    rows[FORMULA]["parties: correction"].value = "Ada Roy; Bob Lyn"
    rows["b.txt"]["law: correction"].value = "Utah law"
    rows["b.txt"]["parties"].value = "Cy Oak"
    rows["<r>c</r>"]["law: correction"].value = "none"
    book.save(folder / "review.xlsx")
    return folder / "review.xlsx"


def check_review(result):
    assert (result["review"]["confirmed"], result["review"]["corrected"]) == (1, 4)
    [problem] = result["review"]["problems"]
    assert (problem["document"], problem["question"]) == (FORMULA, "parties")
    assert "'Bob Lyn'" in problem["reason"]


def test_corrected_cells_survive_later_runs_and_say_so(folder):
    sheet, guide = reviewed(folder), folder / "guide.json"
    check_review(teach_guide(sheet, guide, answers=folder / "out"))
    assert "Utah" not in guide.read_text()
    export_sheet(folder / "out", folder / "now.xlsx")
    assert cells(openpyxl.load_workbook(folder / "now.xlsx"))[FORMULA]["signed"].value == datetime(2025, 3, 5)

    assert counts(answer_files(folder / "in.parquet", folder / "out", questions=QUESTIONS))[1] == 0
    table = {(row["path"], row["qa_question_name"]): row for row in answers(folder / "out", "path")}
    assert {
        key: (row["qa_value"], row["qa_note"][:4])
        for key, row in table.items()
        if "review" in (row["qa_note"] or "")
    } == {
        (FORMULA, "signed"): ("2025-03-05", "corr"),
        (FORMULA, "law"): (table[FORMULA, "law"]["qa_answer"], "conf"),
        ("b.txt", "law"): ("Utah law", "corr"),
        ("b.txt", "parties"): ('["Cy Oak"]', "corr"),
        ("<r>c</r>", "law"): (None, "corr"),
    }
    changed = TEXTS["b.txt"] + " Amended."
    notes = Reader(guide=guide).answer(QUESTIONS["law"], [TEXTS["b.txt"], changed])["note"].to_pylist()
    assert ["review" in (note or "") for note in notes] == [True, False]

    # A second round adds to the first.
    export_sheet(folder / "out", folder / "second.xlsx", review=3)
    book = openpyxl.load_workbook(folder / "second.xlsx")
    cells(book)["b.txt"]["signed: right?"].value = cells(book)["b.txt"]["law: right?"].value = "yes"
    book.save(folder / "second.xlsx")
    result = teach_guide(folder / "second.xlsx", guide, answers=folder / "out")
    assert sum(question["documents"] for question in result["questions"]) == 6
    assert (
        Reader(guide=guide).answer(QUESTIONS["law"], TEXTS["b.txt"])["note"][0].as_py()
        == "corrected in review"
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("kind", ["xlsx", "csv:Text - txt - csv (StarCalc):59,34,76"])
def test_a_sheet_as_libreoffice_saves_it(folder, kind):
    command = [
        "soffice",
        f"-env:UserInstallation={folder.as_uri()}/profile",
        "--headless",
        "--convert-to",
        kind,
    ]
    subprocess.run(
        [*command, "--outdir", folder / "saved", reviewed(folder)], check=True, capture_output=True
    )
    [saved] = (folder / "saved").iterdir()
    check_review(teach_guide(saved, folder / "guide.json", answers=folder / "out"))


def test_a_wrong_or_empty_sheet_is_named(folder):
    for sheet, options, message in [
        ("review.xlsx", {}, "pass --answers"),
        ("review.xlsx", {"answers": folder / "out"}, "no cell .* is confirmed or corrected"),
        ("in.parquet", {"answers": folder / "out"}, "export --review"),
    ]:
        with pytest.raises(SpanmillError, match=message):
            teach_guide(folder / sheet, folder / "guide.json", **options)


def test_what_a_reviewer_wrote_is_found_where_it_answers(real):
    text = (
        "Acme is a Delaware company. It pays $1,200.00 to O'Neil for 007. The laws of Delaware govern this."
    )

    def found(entry, question="Which law governs this?", kind="text"):
        verdict = Judge(question, text, real.request.overridden({"type": kind}), real).verdict(Entry(*entry))
        return verdict and ([(start, text[start:end]) for start, end in verdict.spans], verdict.corrected)

    assert found(("", "", "delaware", "at")) == ([(text.rindex("Delaware"), "Delaware")], True)
    assert found(("", "", "O’Neil", "at")) == ([(49, "O'Neil")], True)
    assert found(("", "", "1200", "at"), kind="number") == ([(36, "$1,200.00")], True)
    assert found(("7", "x", "", "at 60-63")) == ([(60, "007")], False)  # as a spreadsheet saved it
    assert found(("007", "", "", "at 60-63")) is None
    for entry, message in [
        (("", "no", "", "at"), "no correction"),
        (("", "maybe", "", "at"), "neither"),
        (("", "yes", "", "at 5-999"), "place"),
    ]:
        with pytest.raises(UnclearError, match=message):
            found(entry)


def test_the_report_names_documents_and_splits_by_question(folder):
    write_report(folder / "out")
    page = (folder / "out/report.html").read_text()
    assert "<h2>Questions</h2>" in page
    assert page.count('<h2 dir="auto">') == 3
    assert '<b dir="auto">&lt;r&gt;c&lt;/r&gt;</b>' in page
