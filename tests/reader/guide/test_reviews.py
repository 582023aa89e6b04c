"""Verdicts outlive a change of white space, and reviews follow their words."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanmill.reader.guide.reviews import LapsedError, Review, standing
from spanmill.reader.guide.verdicts import Compact, Verdict, VerdictIndex, document_digest
from spanmill.reader.values.excerpt import Span

LAW = "Which law governs this?"
LEASE = "Acme is a Delaware company. The rent is $950 a month. The laws of Delaware govern this lease."
BILL = "Tea 12.00\nSubtotal 12.00\nTax 0.00\nTotal 12.00\nThank you"


def review(text, words=None, **fields):
    """Of the last place that has the words."""
    spans = [(text.rindex(words), text.rindex(words) + len(words))] if words else []
    return Review.of(text, spans, **{"question": LAW, "corrected": True} | fields)


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.text("ab林.", min_size=1, max_size=3), min_size=1, max_size=6), st.data())
def test_a_verdict_keeps_its_letters_under_any_white_space(words, data):
    gaps = st.lists(st.text(" \n\r\t\xa0\u3000", max_size=2), min_size=len(words), max_size=len(words))
    old, new = ("".join(map("".join, zip(data.draw(gaps), words, strict=True))) for _ in range(2))
    start = data.draw(st.integers(0, len(old) - 1))
    verdict = Review.of(old, [(start, len(old))], question=LAW, corrected=False).verdict
    [span] = VerdictIndex([verdict]).find("which law governs this", new + "\n", None, "text").spans_in(new)
    assert "".join(new[slice(*span)].split()) == "".join(old[start:].split())
    assert new[slice(*span)] == new[slice(*span)].strip()


def test_a_verdict_is_for_one_question_by_its_name_or_its_words_and_holds_no_text():
    fee = review(LEASE, "$950", question="What is the fee?", question_name="fee", type="number").verdict
    old = Verdict(question=LAW, document=document_digest(LEASE), spans=[(10, 18)], corrected=True)
    index = VerdictIndex([fee, old])
    assert index.find("How much is due?", LEASE, "fee", "number") == fee
    assert index.find("What is the fee", LEASE, None, "text") == fee
    assert index.find("What is the fee?", LEASE, "fee_clause", "passage") is None
    assert index.find("What is the fee?", LEASE + " Amended.", "fee", "number") is None
    assert index.find(LAW, LEASE, "law", "text").spans_in(LEASE) == [(10, 18)]
    assert "950" not in fee.model_dump_json(exclude={"document"})


@pytest.mark.parametrize(
    ("old", "words", "new", "before"),
    [
        (LEASE, "Delaware", "Draft 2, Delaware office\n" + LEASE.replace(". ", ".\n\n3. "), "laws of "),
        (LEASE, "Delaware", LEASE.replace("a Delaware", "an Ohio"), "laws of "),
        (LEASE, "$950", "Each month the tenant pays $950.", "pays "),
        (LEASE, "of Delaware", LEASE.replace("of D", "of\n   D") + " Signed.", "laws "),
        (LEASE, "Dela", LEASE + " Signed.", "laws of "),
        (BILL, "12.00", BILL.replace("Tea 12.00", "Tea 7.00\nBun 5.00"), "Total "),
        ("租金为950元。", "950", "第一条：租金为950元。", "租金为"),
    ],
)
def test_a_review_follows_its_words(old, words, new, before):
    [(start, end)] = review(old, words).followed(Compact(new), None).spans_in(new)
    assert (new[start:end].split(), new[:start].endswith(before)) == (words.split(), True)


@pytest.mark.parametrize(
    ("old", "words", "new"),
    [
        (LEASE, "Delaware", LEASE.replace("of Delaware", "of Ohio")),
        (LEASE, "$950", LEASE.replace("$950", "$9500")),
        (LEASE, "$950", LEASE.replace("$950", "$950.50")),
        (LEASE, "$950", LEASE.replace("$950", "$990") + " The deposit is $950."),
        (BILL, "12.00", BILL.replace("0.00\nTotal 12.00", "1.20\nTotal 13.20")),
        (BILL, "12.00", BILL.replace("Total 12.00", "Total 112.00")),
    ],
)
def test_it_lapses_though_the_same_words_stand_elsewhere(old, words, new):
    with pytest.raises(LapsedError, match="no longer stand"):
        review(old, words).followed(Compact(new), None)


def test_no_answer_holds_until_new_words_seem_to_answer():
    def followed(new, answer=None):
        at = answer and Span(new.rindex(answer), new.rindex(answer) + len(answer))
        return review(LEASE).followed(Compact(new), at).spans

    assert followed("Mill Yard Lettings\n\n" + LEASE) == followed("1) " + LEASE, "Acme") == []
    for new, answer in [
        (LEASE + " Pets need consent.", "consent"),
        (LEASE + " Disputes go before Delaware judges.", "Delaware"),
        ("Quite another letter, about this year's harvest.", None),
    ]:
        with pytest.raises(LapsedError, match="new"):
            followed(new, answer)


def test_an_undone_review_uncovers_the_one_before():
    first, second = review(LEASE, "Delaware", reviewer="ada"), review(LEASE, "Acme", reviewer="bo")
    assert first.made_at <= second.made_at
    assert standing([first, second, review(LEASE, undoes=second.id)]) == [first]
