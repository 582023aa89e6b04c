"""Typed and named questions, and pandas frames, through the Reader."""

from datetime import date

import pandas as pd
import pytest
from tiny_models import pairs

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.udfs import answer_questions

INVOICE = (
    "Invoice 4410 goes to Ines Varga and Tom Roy. The total due is $1,247.75. Payment is due on 05/03/2025."
)
QUESTIONS = {
    "due": {"text": "When is payment due?", "type": "date", "date_order": "dmy"},
    "total": {"text": "What is the total due?", "type": "number"},
    "buyers": {"text": "Who does the invoice go to?", "type": "list"},
    "terms": {"text": "When is payment due?", "type": "passage"},
    "number": "What is the number of the invoice?",
}
FILLER = "The clerk filed the usual quarterly returns and reported nothing new. "


def test_named_questions_give_typed_columns_and_the_text_is_tokenised_once(real, monkeypatch):
    loaded, calls = real.model.loaded, []
    monkeypatch.setattr(
        loaded, "tokenise", lambda *given, own=loaded.tokenise: calls.append(1) or own(*given)
    )
    first, unanswered, invalid = real.answer(QUESTIONS, [INVOICE, "It rained.", None], wide=True).to_pylist()
    assert first.pop("details")["due"]["answer"] == "05/03/2025"
    assert first == {
        "due": date(2025, 3, 5),
        "total": 1247.75,
        "buyers": ["Ines Varga", "Tom Roy"],
        "terms": "Payment is due on 05/03/2025.",
        "number": "4410",
    }
    assert [unanswered[name] for name in QUESTIONS] == [invalid[name] for name in QUESTIONS] == [None] * 5
    assert len(calls) == 1
    long = real.answer(QUESTIONS, [INVOICE])
    assert long["question_name"].to_pylist() == list(QUESTIONS)
    assert long["value"].to_pylist()[:3] == ["2025-03-05", "1247.75", '["Ines Varga", "Tom Roy"]']


@pytest.mark.parametrize("between", ["The deposit was paid the next day. ", FILLER * 60], ids=["near", "far"])
def test_a_list_does_not_stop_at_its_first_answer(real, between):
    text = f"Odile Marchetti signed the lease on Monday. {between}Henrik Basker signed the lease on Friday."
    [row] = real.answer("Who signed the lease?", text, type="list").to_pylist()
    assert [text[item["start"] : item["end"]] for item in row["items"]] == [
        "Odile Marchetti",
        "Henrik Basker",
    ]


def test_each_question_is_read_by_its_own_settings(tiny):
    reader, (_, contexts) = Reader(tiny, precision="fp32"), pairs(4, words=(150, 400))
    own = [{"no_answer_margin": -99}, {"top_k": 3, "always_answer": True}, {"window": 200, "read": "all"}, {}]
    together = reader.answer({str(at): {"text": "who"} | each for at, each in enumerate(own)}, contexts)
    for at, settings in enumerate(own):
        alone = reader.answer("who", contexts, **settings)
        for field in ("status", "answer", "note"):
            assert together[field].to_pylist()[at::4] == alone[field].to_pylist()
    assert {len(found) for found in together["candidates"].to_pylist()[1::4]} == {3}


def test_a_frame_comes_back_with_its_index(tiny):
    reader, (questions, contexts) = Reader(tiny, always_answer=True), pairs(3)
    frame = pd.DataFrame(
        {"Question": questions, "context": [*contexts[:2], None], 7: 1.5}, index=["c", "a", "c"]
    )
    before, result = frame.copy(), reader.answer(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result[frame.columns], frame, check_column_type=False)
    assert result.qa_answer.tolist() == reader.answer(questions, frame.context)["answer"].to_pylist()
    assert contexts[1][result.qa_start["a"] : result.qa_end["a"]] == result.qa_answer["a"]
    assert answer_questions(frame, tiny, always_answer=True).qa_answer.equals(result.qa_answer)

    assert reader.answer("who", frame).index.tolist() == ["c", "a", "c"]
    assert reader.answer(frame, questions={"x": "who", "y": "why"}).index.tolist() == list("ccaacc")
    configured = Reader(tiny, questions={"x": "who", "y": "why"}, wide=True, prefix="")
    assert configured.answer(frame).columns.tolist()[3:] == ["x", "y", "details"]
    assert configured.answer(frame[:0]).shape == (0, 6)
    assert configured.answer(contexts).num_rows == configured.answer(questions, contexts).num_rows == 3
    with pytest.raises(SpanmillError, match=r"no column 'contxt' \(did you mean 'context'"):
        reader.answer(frame, context_col="contxt")
    with pytest.raises(SpanmillError, match="--prefix"):
        reader.answer(result)
