"""`spanmill review` whole: Spark, the store, the model and a browser."""

import signal

import pandas as pd
import pytest
from chromium import Tab, chromium, needs_chromium
from documents import email, pdf, picture, saved
from playwright.sync_api import expect
from processes import kill
from reviewing import Reviewer, review_command
from tables import answers

from spanmill.configs import load_settings
from spanmill.jobs import answer_files
from spanmill.jobs.analysis.published import published
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.review.browser import sampling
from spanmill.jobs.review.following import Followed
from spanmill.jobs.runtime.session import job_session
from spanmill.reader.guide.guide import load_guide
from spanmill.reader.request import Request

pytestmark = pytest.mark.slow

QUESTIONS = {
    "seller": "Who sent the invoice?",
    "deposit": {"text": "How much is to be paid?", "type": "number"},
}


def invoice(seller, deposit):
    return [f"Invoice from {seller}", "The amount to be paid is $9,000.00", f"Held back: ${deposit}.00"]


@needs_chromium
@pytest.mark.timeout(1200)
def test_the_loop_on_a_pdf_a_scan_and_an_email(spark, tmp_path):
    folder, output, guide = tmp_path / "in", tmp_path / "out", tmp_path / "guide.json"
    deposits = {"a.pdf": 150, "b.png": 260, "c.eml": 370, "d.txt": 480}
    sellers = {"a.pdf": "Kestrel Foods", "b.png": "Oriel Mills", "c.eml": "Vesna Haulage"}
    folder.mkdir()
    (folder / "a.pdf").write_bytes(pdf(["Cover"], invoice("Kestrel Foods", 150)))
    (folder / "b.png").write_bytes(saved(picture(pdf(invoice("Oriel Mills", 260))), "PNG"))
    (folder / "c.eml").write_bytes(email("\n".join(invoice("Vesna Haulage", 370))))
    (folder / "d.txt").write_text("\n".join(invoice("Alder Cleaning", 480)))
    answer_files(folder, output, questions=QUESTIONS, device="cpu")

    with (
        review_command(output, "--guide", guide) as (url, process),
        chromium() as browser,
        job_session(load_settings()) as session,
        Output(session.store(output)).locked("answer"),  # as a nightly run would
    ):
        other = Reviewer(url, "other")
        ids = {other.next(skip=True)["label"]: other.document["id"] for _ in deposits}
        for name in sellers:
            other.settled()
            with Tab(browser, f"{url}/#{ids[name]}") as tab:
                expect(tab["#name"]).to_have_text(name)
                tab.drag_over(sellers[name])
                expect(tab.cell("seller")).to_contain_text("Saved by")
                expect(tab[".mark.answer"]).to_be_in_viewport()
                assert (tab[".part img"].count() > 0) == (name != "c.eml")
                tab.press("ArrowDown")
                tab.drag_over(f"${deposits[name]}.00")
                expect(tab.cell("deposit").locator(".value")).to_contain_text(f"{deposits[name]}…")
                tab.screenshot(name)
                with tab.page.expect_response("**/next"):
                    tab.press("Enter")
        assert other.settled()["taught_from"] == 3
        deposit = other.open(ids["d.txt"])["cells"][1]
        assert (deposit["suggested"][0]["value"], deposit["source"]) == ("480", "guide")
        other.decide(0)
        kill(process)
    assert len(load_guide(guide).lessons) == 2

    # With no guide, the reviews alone decide the next run's cells.
    answer_files(folder, output, questions=QUESTIONS, device="cpu")
    rows = {(row["path"], row["qa_question_name"]): row for row in answers(output, "path")}
    assert [rows[name, "deposit"]["qa_value"] for name in sellers] == ["150", "260", "370"]
    assert rows["b.png", "seller"]["qa_answer"] == "Oriel Mills"
    assert (rows["d.txt", "seller"]["qa_status"], rows["d.txt", "seller"]["qa_source"]) == (
        "no_answer",
        "review",
    )

    folder.rename(tmp_path / "moved")
    (tmp_path / "moved/b.png").unlink()
    flags = "--guide", guide, "--documents", tmp_path / "moved"
    with review_command(output, *flags) as (url, process):
        reviewer = Reviewer(url, mode="unsure")
        assert (reviewer.next()["label"], reviewer.document["reason"]) == ("d.txt", "begun")
        assert reviewer.document["cells"][0]["decided"]["made_at"]
        assert reviewer.http.get(f"documents/{ids['a.pdf']}/pictures/1").status_code == 200
        assert "moved" in reviewer.http.get(f"documents/{ids['b.png']}/pictures/0").json()["error"]
        reviewer.confirm()
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert len(load_guide(guide).verdicts) == 8


def test_a_large_table_is_drawn_a_sample_at_a_time(spark, tiny, tmp_path, monkeypatch):
    rows = [
        {"title": f"t{at}", "question": question, "context": f"text {at}" if at else " "}
        for at in range(13)
        for question in ("Who? ", "When?", "When?")
    ]
    pd.DataFrame(rows).to_parquet(tmp_path / "in.parquet")
    answer_files(tmp_path / "in.parquet", tmp_path / "out", model=tiny)
    monkeypatch.setattr(sampling, "AT_RANDOM", 3)
    monkeypatch.setattr(sampling, "MOST_DOUBTFUL", 2)
    known, is_all = {}, False
    with job_session(load_settings()) as session:
        while not is_all:
            documents, is_all = sampling.Sampler([Request()], Followed(), None).draw(
                published(session, tmp_path / "out"), list(known)
            )
            assert len(documents) <= 5
            assert not known.keys() & {each.id for each in documents}
            known |= {each.id: each for each in documents}
    assert sorted(each.label for each in known.values()) == sorted(f"t{at}" for at in range(1, 13))
    for each in known.values():
        assert ([cell.question for cell in each.cells], each.names) == (
            ["When?", "Who?"],
            [("title", each.label)],
        )
