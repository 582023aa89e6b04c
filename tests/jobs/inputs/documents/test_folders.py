"""A folder of documents through the job and the stream."""

import os

import pytest
from documents import PLANS, email, pdf, word
from tables import answers, counts

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, stream_files, write_report
from spanmill.jobs.inputs import limits

pytestmark = pytest.mark.usefixtures("spark")
LEASE = "The tenant is Ada Quill."


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(folder / name, (1e9, 1e9))
    return folder


def test_mixed_and_nested_documents_give_a_row_each(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 50_000)
    good = {
        "a.txt": LEASE,
        "copy of a [1] 100%.TXT": LEASE,
        "year=2026/b.md": f"# Lease\n\n{LEASE}",
        "year=2026/deep/c.html": f"<p>{LEASE}</p>",
        "d.docx": word(LEASE),
        "Re: lease.eml": email(LEASE),
        "license agreement.pdf": pdf(["A lease."], ["The tenant is"], ["Ada Quill."], header="Page header"),
    }
    bad = {
        "empty.pdf": "is empty",
        "locked.pdf": "is encrypted",
        "huge.txt": "is larger than",
        "old.ppt": "format is not read",
        "_draft.txt": "underscore",
    }
    contents = dict(zip(bad, ["", pdf([LEASE], encrypt="x"), "x" * 50_001, "x", LEASE], strict=True))
    others = {"index.csv": "name,owner\na,b\n", "logo.png": "x", "~$d.docx": "x", ".DS_Store": "x"}
    record = answer_files(
        fill(tmp_path / "in", good | contents | others), tmp_path / "out", questions="Who is the tenant?"
    )
    rows = {row["path"]: row for row in answers(tmp_path / "out", "path")}
    assert rows.keys() == good.keys() | bad.keys()
    for name in good:
        row = rows[name]
        assert row["qa_answer"] == row["context"][row["qa_start"] : row["qa_end"]] == "Ada Quill"
        assert (row["qa_page"], row["year"]) == (
            3 if name.endswith("pdf") else None,
            2026 if "year" in name else None,
        )
    for name, reason in bad.items():
        assert (rows[name]["qa_status"], reason in rows[name]["qa_note"]) == ("invalid", True)
    assert record["notes"] == ["skipped 2 file(s) that are not documents: index.csv, logo.png"]
    assert write_report(tmp_path / "out").endswith("report.html")


def test_a_table_is_answered_from_its_row_and_a_wide_table_has_the_page(tmp_path):
    folder = fill(tmp_path / "in", {"prices.pdf": pdf(["Welcome."], PLANS, None)})
    questions = {"price": "What is the monthly price of Solo?"}
    answer_files(folder / "prices.pdf", tmp_path / "out", questions=questions, wide=True)
    [row] = answers(tmp_path / "out", "path")
    details = row["qa_details"]["price"]
    assert (row["path"], row["qa_price"], details["page"]) == ("prices.pdf", "$19", 2)
    assert details["note"] == "scanned pages were not read: 1 of 3"


def test_only_new_and_changed_files_are_extracted_the_next_night(tiny, tmp_path):
    folder = fill(
        tmp_path / "in", {f"{at}.txt": f"the monks began {at}" for at in range(40)} | {"bad.pdf": "x"}
    )

    def night(**settings):
        return answer_files(folder, tmp_path / "out", model=tiny, questions="who", **settings)

    assert night(limit=3)["extracted"] == 3
    assert (night()["extracted"], night()["extracted"]) == (38, 0)
    (folder / "1.txt").rename(folder / "moved.txt")
    fill(folder, {"2.txt": "the monks ended 2"})  # with the same size and date
    assert night(dry_run=True)["to_infer"] == 1
    record = night(keep_days=0)
    assert (record["extracted"], counts(record)) == (1, (41, 1, 39))
    assert len(list(tmp_path.glob("out/_spanmill/texts/*"))) == 2  # tonight's: reused, and fresh


def test_documents_need_a_question_and_some_text(tiny, tmp_path):
    folder = fill(tmp_path / "in", {"a.pdf": pdf(None)})
    with pytest.raises(SpanmillError, match="pass --question"):
        answer_files(folder, tmp_path / "out", model=tiny)
    with pytest.raises(SpanmillError, match=r"every row is invalid.*run it through OCR"):
        answer_files(folder, tmp_path / "out", model=tiny, questions="who")


def test_a_table_of_contexts_is_read_whatever_lies_beside_it(tiny, tmp_path):
    folder = fill(
        tmp_path / "in", {"rows.csv": "context\nmonks\n", "a.txt": "x", "b.pdf": "x", "c.xlsx": "x"}
    )
    assert answer_files(folder, tmp_path / "out", model=tiny, questions="who")["input_format"] == "csv"


def test_a_stream_of_documents_stays_one(tiny, tmp_path):
    for files, rows in (({"a.txt": "monks"}, 1), ({"index.csv": "name\na\n"}, 1), ({"README.md": "salt"}, 2)):
        record = stream_files(
            fill(tmp_path / "in", files), tmp_path / "out", drain=True, model=tiny, questions="who"
        )
        assert record["rows"] == rows
