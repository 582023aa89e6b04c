"""The review page's HTTP interface, with no Spark, model or browser."""

import httpx2 as httpx
import pytest
from documents import pdf
from hypothesis import given, settings
from hypothesis import strategies as st
from reviewing import Reviewer, ScriptedLearner, document, page_server, span_of

from spanmill.configs import SpanmillError
from spanmill.reader.guide.reviews import standing
from spanmill.service.review.choosing import ranked
from spanmill.service.review.places import Places

INVOICE = (
    "😀 Kestrel Foods and Oriel Mills\nDate: 05/03/2025\nNet 1,000.00\nTotal $1,250.00\nIt renews each year."
)


def invoice():
    found = {"seller": ["Oriel Mills", "Kestrel Foods"], "date": ["05/03/2025"], "total": ["1,000.00", "Net"]}
    return document("a.txt", INVOICE, **found, parties=["Oriel Mills"], renews=[])


def notes(count, start=0, **options):
    return [
        document(f"{at}.txt", f"Note {at} has code K{at}.", code=["Note"], **options)
        for at in range(start, start + count)
    ]


def test_each_decision_is_stored_as_a_signed_review_with_its_value():
    with page_server([invoice()]) as server:
        reviewer = Reviewer(server.url)
        seller, date, total, *_ = reviewer.next()["cells"]
        assert total["runners_up"] == []  # "Net" is no number
        assert [place["text"] for place in seller["suggested"] + seller["runners_up"]] == [
            "Oriel Mills",
            "Kestrel Foods",
        ]
        assert date["suggested"][0]["value"] is None
        assert {"2025-03-05", "2025-05-03"} == set(date["suggested"][0]["meanings"])

        def selected(cell, *words, **fields):
            places = reviewer.decide(
                cell, *(span_of(each, INVOICE) for each in words), selected=True, **fields
            )
            return [(place["text"], place["value"]) for place in places]

        assert selected(0, "estrel Foo") == [("Kestrel Foods", None)]
        assert selected(1, "5/03/2", value="2025-05-03") == [("05/03/2025", "2025-05-03")]
        assert selected(1, "05/03/2025", value="1999-01-01") == [("05/03/2025", None)]
        assert selected(2, " $1,250.00\n") == [("$1,250.00", "1250")]
        assert selected(3, "Oriel Mills", "Foods", "Kestrel Foods") == [
            ("Kestrel Foods", None),
            ("Oriel Mills", None),
        ]
        assert selected(4, "It renews each year.", value="true") == [("It renews each year.", "true")]
        reviewer.store({"cell": 0, "spans": [], "corrected": True}, reviewer="Bo")

    first, *_, last = server.stored
    assert (first.reviewer, first.question_name, first.document_names) == (
        "ada",
        "seller",
        (("path", "a.txt"),),
    )
    assert first.spans_in(INVOICE) == [span_of("Kestrel Foods", INVOICE)]
    assert (last.reviewer, last.spans, first.made_at < last.made_at) == ("Bo", [], True)


def test_undo_brings_back_the_decision_before_and_a_failed_store_changes_nothing():
    with page_server([invoice()]) as server:
        reviewer = Reviewer(server.url)
        path = f"documents/{reviewer.next()['id']}/decisions"
        reviewer.decide(0, span_of("Kestrel", INVOICE))
        step = {"reviews": reviewer.store({"cell": 0, "spans": [], "corrected": True})["reviews"]}
        server.failure = "the disk is full"
        decision = {"decisions": [{"cell": 1, "spans": [], "corrected": True}]}
        for response in (reviewer.http.post(path, json=decision), reviewer.http.post("undo", json=step)):
            assert (response.status_code, response.json()) == (503, {"error": "the disk is full"})
        seller, date, *_ = reviewer.open()["cells"]
        assert (seller["decided"]["answer"], date["decided"]) == ([], None)

        server.failure = None
        reviewer.ask("undo", step)
        assert reviewer.open()["cells"][0]["decided"]["answer"][0]["text"] == "Kestrel"
        assert reviewer.http.post("undo", json=step).status_code == 409
        assert standing(server.stored) == server.stored[:1]

        for cell, spans in [
            (9, []),
            (0, [[5, 999]]),
            (0, [[1, 2]]),
            (0, [[2, 4], [5, 7]]),
            (-1, []),
            (0, "x"),
        ]:
            decision = {"decisions": [{"cell": cell, "spans": spans, "corrected": True}]}
            assert reviewer.http.post(path, json=decision).status_code in (404, 422)
        assert len(server.stored) == 3


def test_tabs_get_different_documents_and_no_click_waits_for_the_guide():
    learner = ScriptedLearner(r"K\d+")
    with page_server(notes(5), learner) as server:
        first, second = Reviewer(server.url), Reviewer(server.url, "second")
        assert (first.next()["reason"], second.next()["reason"]) == ("random", "instructive")
        assert first.document["id"] != second.document["id"]
        first.settled()
        learner.gate.clear()
        first.decide(0, span_of("K0", first.text()))
        assert first.next()["cells"][0]["suggested"][0]["text"] == "Note"
        assert first.status()["is_learning"]

        learner.gate.set()
        status = first.settled()
        assert status["version"] > first.document["version"]
        assert first.open()["cells"][0]["suggested"][0]["text"] == "K" + first.document["label"][0]
        assert (learner.examples, status["done"], status["left"]) == (["0.txt"], 1, 4)
        first.confirm()
        [figures] = first.settled()["questions"]
        assert (figures["lately"], figures["at_random"]) == ({"right": 1, "of": 2}, {"right": 0, "of": 1})
        assert figures["sure_share"] == 1

        skipped = first.next()["label"]
        assert first.next(skip=True)["label"] != skipped
        first.confirm()
        assert first.next()["label"] == skipped
        first.confirm()
        assert first.next() is None  # the last one is the other tab's


def test_the_daily_job_gets_only_unsure_cells_and_more_are_drawn_in_the_background():
    draws = [[], [document("late.txt", "Late K9", ["date"], date=[], code=["K9"])]]
    with page_server(notes(3, sure=["code"]), draw=lambda known: draws.pop()) as server:
        reviewer = Reviewer(server.url, mode="unsure")
        reviewer.settled()
        assert reviewer.next()["label"] == "late.txt"
        reviewer.confirm()
        assert (reviewer.next(), reviewer.settled()["left"], draws) == (None, 0, [])
    assert [(review.question_name, review.corrected) for review in server.stored] == [("code", False)]


def test_a_guide_that_cannot_be_fitted_stops_no_reviewing():
    class Failing(ScriptedLearner):
        def fit(self, documents):
            raise SpanmillError("no model")

    with page_server(notes(2), Failing()) as server:
        reviewer = Reviewer(server.url)
        reviewer.next()
        reviewer.confirm()
        assert "no model" in reviewer.settled()["problem"]
        assert reviewer.next()


def test_the_likeliest_holder_of_a_rare_clause_comes_before_a_document_that_is_only_doubtful():
    def contract(label, sure_of_none, sure_of_law):
        [clause], [law] = (
            document(label, "Irish law", score=score, **found).cells
            for score, found in ((sure_of_none, {"clause": []}), (sure_of_law, {"law": ["Irish"]}))
        )
        own = document(label, label)
        own.cells = [clause, law]
        return own

    reviewed = [contract(str(at), 0.99, 0.9) for at in range(4)]
    waiting = [contract("doubtful", 0.999, 0.4), contract("plain", 0.999, 0.9), contract("holder", 0.95, 0.9)]
    assert ranked(waiting, waiting, "teach")[0].label == "doubtful"
    with page_server(reviewed) as server:
        reviewer = Reviewer(server.url)
        while reviewer.next():
            reviewer.decide(0)
            reviewer.decide(1, (0, 1))
    assert [each.label for each in ranked(waiting, reviewed + waiting, "teach")] == [
        "holder",
        "doubtful",
        "plain",
    ]


def test_a_long_pdf_comes_by_the_page_and_is_searched_whole():
    content = pdf(*([f"Sheet {at} of the schedule"] for at in range(59)), ["The Grand", "Total is 70"])
    with page_server([document("long.pdf", content, total=["70"])]) as server:
        reviewer = Reviewer(server.url)
        shown = reviewer.next()
        path, [answer] = f"documents/{shown['id']}", shown["cells"][0]["suggested"]
        assert (len(shown["edges"]), answer["part"], answer["boxes"][0][0]) == (61, 59, 60)
        assert "Sheet" not in str(shown)
        *_, word = reviewer.ask(f"{path}/parts/59")["words"]
        assert word == [answer["start"], answer["end"], *answer["boxes"][0][1:]]
        [found] = reviewer.ask(f"{path}/search", {"words": "grand  TOTAL"})["places"]
        assert (found["part"], len(found["boxes"])) == (59, 2)
        assert reviewer.ask(f"{path}/search", {"words": "(.*"})["places"] == []
        assert reviewer.http.get(f"{path}/parts/60").status_code == 404
        assert reviewer.http.get(f"{path}/pictures/0").json() == {"error": "its file has moved"}


@settings(max_examples=30, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "é ", "\n", "字"]), st.integers(1, 9000)), min_size=1, max_size=6
    )
)
def test_a_text_s_parts_make_up_all_of_it(runs):
    text = "".join(piece * count for piece, count in runs)
    places = Places(document("a.txt", text))
    parts = [places.part(at).text for at in range(len(places.edges) - 1)]
    assert "".join(parts) == text
    assert all(0 < len(part) <= 6000 for part in parts)


@pytest.mark.parametrize("token", [None, "sesame"])
def test_only_the_page_itself_may_ask(token):
    with page_server([own := invoice()], token=token) as server, httpx.Client(base_url=server.url) as http:
        path, signed = f"/api/documents/{own.id}", {"Authorization": f"Bearer {token}"}

        def post(headers):
            body = {"decisions": [{"cell": 0, "spans": [], "corrected": True}]}
            return http.post(f"{path}/decisions", json=body, headers=signed | headers).status_code

        assert post({"Content-Type": "text/plain"}) == 415
        assert post({"Origin": "http://other.example"}) == post({"Origin": "null"}) == 403
        assert post({"Sec-Fetch-Site": "same-site"}) == 403
        if token:
            assert post({"Authorization": "Bearer wrong"}) == http.get(f"{path}/parts/0").status_code == 401
        else:
            assert post({"Host": "other.example"}) == 403
        assert server.stored == []
        assert post({"Origin": server.url}) == post({"Sec-Fetch-Site": "same-origin"}) == 200

        page = http.get("/")
        assert "spanmill review" in page.text
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert http.get(path, headers=signed).headers["Cache-Control"] == "no-store"
