"""A folder of documents through the job and the stream."""

import os

import pytest
from documents import PLANS, email, pdf, picture, saved, word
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


@pytest.mark.slow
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
    others = {"index.csv": "name,owner\na,b\n", "logo.svg": "x", "~$d.docx": "x", ".DS_Store": "x"}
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
    assert [name for name, row in rows.items() if row["qa_boxes"]] == ["license agreement.pdf"]
    for name, reason in bad.items():
        assert (rows[name]["qa_status"], reason in rows[name]["qa_note"]) == ("invalid", True)
    assert record["notes"] == ["skipped 2 file(s) that are not documents: index.csv, logo.svg"]
    write_report(tmp_path / "out")
    assert f"<b>{len(rows)}</b>rows" in (tmp_path / "out/report.html").read_text()


def test_a_table_is_answered_from_its_row_and_a_wide_table_has_its_place(tmp_path):
    folder = fill(tmp_path / "in", {"prices.pdf": pdf(["Welcome."], PLANS, None)})
    questions = {"price": "What is the monthly price of Solo?"}
    answer_files(folder / "prices.pdf", tmp_path / "out", questions=questions, wide=True, ocr="off")
    [row] = answers(tmp_path / "out", "path")
    details = row["qa_details"]["price"]
    assert (row["path"], row["qa_price"], details["page"]) == ("prices.pdf", "$19", 2)
    assert details["note"] == "scanned pages were not read: 1 of 3"
    [box] = details["boxes"]  # "$19" is 20 points wide, and stands at 212 by 684 of 595 by 842
    assert box == pytest.approx(
        {"page": 2, "left": 0.356, "top": 0.175, "right": 0.39, "bottom": 0.19}, abs=0.004
    )


@pytest.mark.slow
def test_scans_are_counted_by_a_dry_run_and_are_alone_in_depending_on_ocr(tiny, tmp_path):
    scan = picture(pdf([LEASE]))
    files = {"scan.pdf": pdf(*[scan] * 3), "photo.jpg": saved(scan, "JPEG"), "typed.pdf": pdf([LEASE])}
    folder = fill(tmp_path / "in", files | {"copy.pdf": files["scan.pdf"]})

    def night(**settings):
        return answer_files(folder, tmp_path / "out", model=tiny, questions="who", **settings)

    assert night(ocr="off")["statuses"]["invalid"] == 3
    estimate = night(dry_run=True)
    assert (estimate["pages_to_recognise"], estimate["to_infer"]) == (4, 2)
    assert night()["extracted"] == 2
    assert [row["context"].count(LEASE) for row in answers(tmp_path / "out", "path")] == [3, 1, 3, 1]


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_file_has_one_key_whether_the_driver_or_spark_hashes_it(tiny, tmp_path):
    folder = fill(tmp_path / "in", {"a.TXT": LEASE, "b.txt": "Rent is due."})
    settings = {"model": tiny, "questions": ["who"]}
    assert answer_files(folder, tmp_path / "out", **settings)["extracted"] == 2
    fill(folder, {"c.txt": "The roof leaks."})
    record = answer_files(f"viewfs://test/mount/{tmp_path.name}/in", tmp_path / "out", **settings)
    assert (record["extracted"], record["rows"], record["reused"]) == (1, 3, 2)


def test_documents_need_a_question_and_some_text(tiny, tmp_path):
    folder = fill(tmp_path / "in", {"a.pdf": pdf(None)})
    with pytest.raises(SpanmillError, match="pass --question"):
        answer_files(folder, tmp_path / "out", model=tiny)
    with pytest.raises(SpanmillError, match=r"every row is invalid.*pass --ocr auto"):
        answer_files(folder, tmp_path / "out", model=tiny, questions="who", ocr="off")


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
