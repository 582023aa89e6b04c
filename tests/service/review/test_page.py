"""The page's script in a real browser, against a server with scripted suggestions."""

import pytest
from chromium import Tab, chromium, needs_chromium
from documents import pdf
from playwright.sync_api import expect
from reviewing import ScriptedLearner, document, page_server

from spanmill.jobs.inputs.documents.pages.drawing import draw_page
from spanmill.reader.guide.reviews import standing

pytestmark = [pytest.mark.slow, needs_chromium]

MARKUP = "<img src=x onerror=alert(1)>"
LETTER = (
    f"😀😀 {MARKUP} Between Kestrel Foods, Oriel Mills and Vesna Haulage.\n"
    + "Nothing of note stands in this line of the letter.\n" * 400
    + "😀 Dated 05/03/2025. Net 1,000.00, and in all $1,250.00."
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as context:
        yield context


def letter():
    found = {
        "total": ["1,000.00", "$1,250.00"],
        "date": ["05/03/2025"],
        "parties": ["Oriel Mills", "Between"],
    }
    return document(MARKUP, LETTER, ["total"], **found, seller=[MARKUP])


def note(number, **options):
    return document(f"{number}.txt", f"Note {number} has code K{number}.", code=["Note"], date=[], **options)


def answers(server, text):
    """The last word on each question."""
    return {
        review.question_name: ([text[slice(*span)] for span in review.spans_in(text)], review.value)
        for review in standing(server.stored)
    }


def test_all_but_selecting_works_from_the_keyboard(browser):
    with page_server([letter(), note(1)]) as server, Tab(browser, server.url) as tab:
        expect(tab["#name"]).to_have_text(MARKUP)
        expect(tab[".mark.answer"]).to_be_in_viewport()
        expect(tab.cell("total")).to_contain_text("Sure")
        tab.press("1")
        expect(tab.cell("total")).to_contain_text("Corrected1250…and in all $1,250.00")
        expect(tab.cell("date")).to_contain_text("Pick what these words mean")
        tab.screenshot("open-date")
        tab.press("1")
        expect(tab.cell("date")).to_contain_text("5 March 2025")
        tab.press("1", "/")
        tab.page.keyboard.type("kestrel foods")
        tab.press("Control+Enter")
        expect(tab.cell("parties").locator("[aria-pressed=true]")).to_have_text(
            ["2Oriel Mills", "3Kestrel Foods"]
        )
        tab.screenshot("list")
        tab.press("ArrowDown", "n")
        expect(tab.cell("seller")).to_contain_text("No answer")
        tab.press("u")
        expect(tab.cell("seller").locator(".value")).to_have_text(MARKUP)
        assert tab["#work img"].count() == 0

        tab.page.reload()
        expect(tab.cell("date")).to_contain_text("Corrected5 March 2025")
        tab.press("Enter")
        expect(tab["#name"]).to_have_text("1.txt")
        tab.press("Enter")
        expect(tab["#empty"]).to_contain_text("You have reviewed 2 documents")
        tab.screenshot("done")
        tab.press("u")
        expect(tab["#finish"]).to_contain_text("Confirm all")
        tab.press("?")
        tab.screenshot("keys")
    assert answers(server, LETTER) == {
        "total": (["$1,250.00"], "1250"),
        "date": (["05/03/2025"], "2025-03-05"),
        "parties": (["Kestrel Foods", "Oriel Mills"], None),
        "seller": ([MARKUP], None),
    }
    assert [review.was_sure for review in server.stored[:2]] == [True, False]


def test_words_are_selected_in_text_and_on_a_page_far_into_a_long_file(browser):
    content = pdf(*([f"Sheet {at}"] for at in range(499)), ["Net 70", "Payable $1,250.00 to Kestrel Foods"])
    long, drawn = document("long.pdf", content, total=["Net 70"], seller=[]), []

    def picture(pages, number):
        drawn.append(number)
        return draw_page(content, "pdf", number)

    with page_server([long, letter()], picture=picture) as server, Tab(browser, server.url) as tab:
        expect(tab[".mark.answer"]).to_be_in_viewport()
        expect(tab["#position"]).to_have_text("Page 500 of 500")
        box = tab.found("1,250")
        tab.page.mouse.click(box["left"] + 9, box["top"] + 5)  # which changes nothing
        tab.page.mouse.dblclick(box["left"] + 9, box["top"] + 5)
        expect(tab.cell("total").locator(".value")).to_contain_text("1250")
        tab.press("ArrowDown")
        tab.drag_over("Kestrel Foods")
        expect(tab.cell("seller").locator(".value")).to_contain_text("Kestrel Foods")
        assert (len(server.stored), len(drawn) < 6) == (2, True)

        tab.press("Enter")
        expect(tab["#name"]).to_have_text(MARKUP)
        tab.drag_over("in all $1,250.00")
        expect(tab.cell("total").locator(".value")).to_contain_text("1250")
        tab.press("ArrowUp")
        tab.drag_over("Vesna Haulage")
        expect(tab.cell("seller").locator(".value")).to_contain_text("Vesna Haulage")


def test_a_decision_that_was_not_stored_never_looks_stored(browser):
    moved = document("moved.pdf", pdf(["Total 70"]), total=["70"])
    with page_server([moved, note(1)]) as server, Tab(browser, server.url) as tab:
        expect(tab["#fallback"]).to_have_text("Showing its text: its file has moved.")
        expect(tab[".words"]).to_contain_text("Total 70")
        server.failure = "the disk is full"
        tab.press("Enter")
        expect(tab["#problem"]).to_have_text("Not saved: the disk is full")
        expect(tab["#name"]).to_have_text("moved.pdf")
        expect(tab.cell("total")).to_contain_text("Not sure")
        tab.screenshot("failure")
        server.failure = None
        tab.press("Enter")
        expect(tab["#name"]).to_have_text("1.txt")
        expect(tab["#problem"]).to_be_hidden()
    assert len(server.stored) == 1


def test_what_is_learned_reaches_the_open_document_and_the_daily_job_leaves_sure_cells_alone(browser):
    learner = ScriptedLearner(r"K\d")
    documents = [note(0), note(1, sure=["date"])]
    with (
        page_server(documents, learner, token="sesame") as server,
        Tab(browser, f"{server.url}/?unsure") as tab,
    ):
        tab["#token"].fill("sesame")
        tab.screenshot("token")
        tab.press("Enter")
        expect(tab["#name"]).to_have_text("0.txt")
        tab["#reviewer"].fill("Bo")
        learner.gate.clear()
        tab.press("Enter", "Enter")
        expect(tab["#finish"]).to_contain_text("Confirm 1 open")
        learner.gate.set()
        expect(tab.cell("code")).to_contain_text("Just learned")
        expect(tab.cell("code").locator(".value")).to_contain_text("K1")
        tab.press("n")
        expect(tab["#finish"]).to_contain_text("Next document")
    assert [(review.label, review.question_name, review.reviewer) for review in server.stored] == [
        ("0.txt", "code", "Bo"),
        ("0.txt", "date", "Bo"),
        ("1.txt", "code", "Bo"),
    ]
