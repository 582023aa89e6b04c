"""export, and teach from a reviewed sheet."""

import csv
import resource
import shutil
import subprocess
import uuid
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pytest
from tables import answers, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, export_sheet, teach_guide, write_report
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.review.local_files import replacing
from spanmill.jobs.review.sheets import workbook
from spanmill.jobs.review.sheets.csv_file import write_csv
from spanmill.jobs.review.sheets.table import Sheet, SheetRow
from spanmill.jobs.review.terminal import export_text
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")
TEXTS = {
    "=1+1": "Ada Roy and Bo Lin made this lease on 05/03/2025. It is governed by the laws of Ohio.",
    "b.txt": "Cy Oak and Di Elm made this lease on 2 May 2021.\x0b Disputes go to court under Utah law.",
    "<r>c</r>": "Ed Fir and Flo Ash made this lease on 9 June 1850. It is governed by the laws of Maine.",
    "d.txt": None,
}
TEXTS["e.txt"] = TEXTS["<r>c</r>"]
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
    export_sheet(folder / "out", folder / "review.xlsx", review=4)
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
    result = export_sheet(folder / "out", folder / "a.xlsx")
    assert [result[key] for key in ("rows", "cells", "unsure", "unchecked")] == [5, 15, 4, 11]
    assert "unchecked, as nothing has been measured for them: " in export_text(result)
    rows = cells(openpyxl.load_workbook(folder / "a.xlsx"))
    assert list(rows) == sorted(TEXTS)
    unclear, clear = rows[FORMULA], rows["b.txt"]
    assert unclear["Document"].data_type == "s"
    assert (clear["signed"].value, rows["<r>c</r>"]["signed"].value) == (datetime(2021, 5, 2), "1850-06-09")
    assert (unclear["signed"].value, unclear["parties"].value) == ("05/03/2025", "Ada Roy\nBo Lin")
    assert unclear["law: evidence"].value == "It is governed by the laws of Ohio."
    assert "date_order" in unclear["signed: note"].value
    assert unclear["To check"].value == "signed; unchecked: parties, law"
    assert clear["law: note"].value == "unchecked"
    assert (
        unclear["signed"].fill.fgColor.rgb
        == rows["d.txt"]["law"].fill.fgColor.rgb
        != clear["signed"].fill.fgColor.rgb
    )
    assert rows["d.txt"]["law: note"].value == "not read; context is null"


def test_csv_text_stays_text_and_only_an_untouched_export_is_replaced(folder, monkeypatch):
    for _ in range(2):
        export_sheet(folder / "out", folder / "a.csv")
    with (folder / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["Document"], row["signed"]) for row in rows[1:3]] == [
        ("'" + FORMULA, "05/03/2025"),
        ("b.txt", "2021-05-02"),
    ]
    with (folder / "a.csv").open("a") as file:
        file.write("Ask Bo about the second one\n")
    (folder / "mine.csv").write_text("a,b")
    monkeypatch.setattr(workbook, "MOST_ROWS", 3)
    for name, message in [
        ("review.xlsx", "someone's work"),
        ("a.csv", "someone's work"),
        ("mine.csv", "someone's work"),
        ("a.ods", "ends in .xlsx or .csv"),
        ("out/a.csv", "inside OUTPUT"),
        ("big.xlsx", "5 rows, and Excel holds 3: export to .csv"),
    ]:
        with pytest.raises(SpanmillError, match=message):
            export_sheet(folder / "out", folder / name)
    assert not list(folder.glob("*big*"))
    assert "Ask Bo" in (folder / "a.csv").read_text()


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
@pytest.mark.parametrize("room", [0, 3000, 9000])
def test_a_full_disk_gets_a_message_and_leaves_the_earlier_file(tmp_path, name, room):
    (path := tmp_path / name).write_text("earlier")
    rows = [SheetRow(uuid.uuid4().hex, None, "Why?", {}) for _ in range(400 if name == "a.csv" else 20)]
    write_sheet = write_csv if name == "a.csv" else workbook.write_workbook
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(SpanmillError, match=r"cannot write .*free some space"), replacing(path) as partial:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room // 2, limits[1]))
        try:
            write_sheet(partial, Sheet({}, {}, False, []), rows)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "earlier")]


@pytest.mark.parametrize(
    ("column", "names", "wanted"),
    [("path", "aabb", ["a", "b"]), pytest.param("id", "1234", ["1", "3"], marks=pytest.mark.slow)],
)
def test_documents_that_share_a_text_get_a_row_each(tiny, tmp_path, column, names, wanted):
    rows = {column: list(names), "question": ["who", "why"] * 2, "context": ["monks"] * 4}
    answer_files(write(tmp_path / "in.parquet", pa.table(rows)), tmp_path / "out", model=tiny)
    assert export_sheet(tmp_path / "out", tmp_path / "a.xlsx")["cells"] == 4
    assert list(cells(openpyxl.load_workbook(tmp_path / "a.xlsx"))) == wanted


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
    assert set(rows) == set(TEXTS) - {"d.txt"}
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


@pytest.mark.slow
def test_corrected_cells_survive_later_runs_and_say_so(folder):
    sheet, guide = reviewed(folder), folder / "guide.json"
    check_review(teach_guide(sheet, guide, answers=folder / "out"))
    assert "Utah" not in guide.read_text()
    export_sheet(folder / "out", folder / "now.xlsx")
    now = cells(openpyxl.load_workbook(folder / "now.xlsx"))[FORMULA]
    assert (now["signed"].value, now["To check"].value) == (datetime(2025, 3, 5), "parties")

    # One text gains a line break and one an amendment, and a question loses its question mark.
    texts = TEXTS | {
        FORMULA: TEXTS[FORMULA] + "\n",
        "b.txt": "Amended. " + TEXTS["b.txt"].replace("Cy Oak", "Al Box"),
    }
    write(folder / "in.parquet", pa.table({"path": list(texts), "context": list(texts.values())}))
    questions = QUESTIONS | {"law": "Which law governs this lease"}
    record = answer_files(folder / "in.parquet", folder / "out", questions=questions)
    table = {(row["path"], row["qa_question_name"]): row for row in answers(folder / "out", "path")}
    assert {
        key: (row["qa_value"], row["qa_note"], row["qa_sure"])
        for key, row in table.items()
        if row["qa_source"] == "review"
    } == {
        (FORMULA, "signed"): ("2025-03-05", "corrected in review", True),
        (FORMULA, "law"): ("Ohio", "confirmed in review", True),
        ("b.txt", "law"): ("Utah law", "corrected in review", True),
        ("<r>c</r>", "law"): (None, "corrected in review", True),
        ("e.txt", "law"): (None, "corrected in review", True),
    }
    assert {key: row["qa_note"] for key, row in table.items() if row["qa_sure"] is False} == {
        (FORMULA, "parties"): "doubted in review",
        ("b.txt", "parties"): "its review has lapsed",
    }
    assert (record["reviews"]["held"], record["reviews"]["lapsed"]) == (4, 1)
    assert "'b.txt', 'parties': its words no longer stand" in RunRecord(**record).summary()
    respaced, changed = TEXTS["b.txt"].replace(" ", "\n  "), TEXTS["b.txt"] + " Amended."
    copied = Reader(guide=guide).answer(questions["law"], [respaced, changed]).to_pylist()
    assert [row["source"] == "review" for row in copied] == [True, False]
    assert copied[0]["answer"] == "Utah\n  law"

    # A second round adds to the first.
    export_sheet(folder / "out", folder / "second.xlsx", review=4)
    book = openpyxl.load_workbook(folder / "second.xlsx")
    cells(book)["b.txt"]["signed: right?"].value = cells(book)["b.txt"]["law: right?"].value = "yes"
    book.save(folder / "second.xlsx")
    result = teach_guide(folder / "second.xlsx", guide, answers=folder / "out")
    assert sum(question["documents"] for question in result["questions"]) == 5
    assert (
        Reader(guide=guide).answer(QUESTIONS["law"], texts["b.txt"])["note"][0].as_py()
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


def test_the_report_names_documents_and_splits_by_question(folder):
    write_report(folder / "out")
    page = (folder / "out/report.html").read_text()
    assert "<h2>Questions</h2>" in page
    assert page.count('<h2 dir="auto">') == 3
    assert '<b dir="auto">&lt;r&gt;c&lt;/r&gt;</b>' in page
