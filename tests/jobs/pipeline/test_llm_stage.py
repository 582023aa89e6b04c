"""The LLM stage on Spark, against a scripted server."""

import json

import openpyxl
import pytest
from scripted_llm import last_word
from tables import answers, corpus, expected, metric, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, export_sheet, stream_files, teach_guide
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.pipeline import asking
from spanmill.reader import Reader
from spanmill.udfs import answer_questions, answer_udf

pytestmark = pytest.mark.usefixtures("spark")
ROWS = corpus(12)


@pytest.mark.slow
def test_replies_are_kept_and_a_rerun_asks_only_for_those_that_failed(
    spark, tiny, llm, tmp_path, monkeypatch
):
    monkeypatch.setattr(asking, "_ROUND", 3)
    source, output = write(tmp_path / "in.parquet", **ROWS), tmp_path / "out"
    address = llm.settings["llm_url"].replace("//", "//user:sesame@")
    settings = {"model": tiny, "llm_below": 1, "llm_concurrency": 2, **llm.settings, "llm_url": address}

    def good(prompt):
        return "Bach" if ROWS["question"][5] in prompt else last_word(prompt)

    llm.reply, llm.delay = lambda prompt: 401 if ROWS["question"][0] in prompt else good(prompt), 0.05
    with pytest.raises(SpanmillError, match=r"LLM failed for 1 row\(s\) \(AuthenticationError"):
        answer_files(source, output, **settings)
    assert not (output / "answers").exists()
    first, llm.requests, llm.reply = len(llm.requests), [], good
    record = answer_files(source, output, **settings)
    assert (record["inferred"], record["llm"]["reused"], record["llm"]["sent"]) == (0, first - 1, 13 - first)
    assert (len(llm.requests), llm.most_busy <= 2) == (13 - first, True)
    assert metric(output, 'llm{count="prompt_tokens"}') == 10 * (13 - first)
    assert f"LLM: {13 - first} row(s) sent" in RunRecord(**record).summary()
    assert "sesame" not in json.dumps(record)
    assert answer_files(source, output, **settings)["llm"]["sent"] == 0

    wanted = expected(Reader(**settings), ROWS)
    assert answers(output) == wanted
    assert [row["qa_model"] == "scripted" for row in wanted] == [at != 5 for at in range(12)]
    frame, llm.most_busy = spark.read.parquet(str(source)), 0
    rows = answer_questions(frame, **settings | {"llm_concurrency": 1}).drop("qa_latency_ms").collect()
    assert (sorted((row.asDict(True) for row in rows), key=lambda row: row["id"]), llm.most_busy) == (
        wanted,
        1,
    )
    results = frame.select(answer_udf(**settings)("question", "context")).collect()
    assert [result.answer for (result,) in results] == [row["qa_answer"] for row in wanted]


@pytest.mark.slow
def test_in_an_outage_a_stream_keeps_our_answers_and_loses_no_yes_or_no(tiny, llm, tmp_path):
    llm.reply, folder = lambda prompt: 401, write(tmp_path / "in/a.parquet", **corpus(4)).parent
    settings = {"model": tiny, "llm_below": 1, "always_answer": True, "drain": True, **llm.settings}
    stream_files(folder, output := tmp_path / "out", **settings)
    note = {"qa_note": "the LLM failed: AuthenticationError (401)"}
    assert answers(output) == [row | note for row in expected(Reader(tiny, always_answer=True), corpus(4))]
    assert metric(output, 'llm{count="failed"}') == 4

    with pytest.raises(SpanmillError, match="LLM failed for 4 row"):
        stream_files(folder, output := tmp_path / "asked", type="yes_no", **settings)
    llm.reply = lambda prompt: f"yes: {last_word(prompt)}"
    stream_files(folder, output, type="yes_no", **settings)
    assert [(row["qa_value"], row["qa_source"]) for row in answers(output)] == [("true", "llm")] * 4


@pytest.mark.slow
def test_yes_or_no_is_a_boolean_that_can_be_graded_and_corrected(tiny, llm, tmp_path):
    source = write(
        tmp_path / "in.parquet", id=[0, 1], context=["the monks began", "the salt trade"], gold=["Yes", "Yes"]
    )
    llm.reply = lambda prompt: "Yes, monks" if "monks" in prompt else "no: salt"
    questions = {"old": {"text": "is it old", "type": "yes_no"}}
    settings = {"model": tiny, "questions": questions, "wide": True, "llm_below": 0, **llm.settings}
    answer_files(source, output := tmp_path / "out", **settings)
    assert [(row["qa_old"], row["qa_details"]["old"]["answer"]) for row in answers(output)] == [
        (True, "monks"),
        (False, "salt"),
    ]
    assert evaluate_output(output, "gold")["f1"] == 50

    export_sheet(output, sheet := tmp_path / "review.xlsx", review=2)
    book = openpyxl.load_workbook(sheet)
    assert (book.active["C2"].value, book.active["C3"].value) == ("yes", "no")
    book.active["E3"] = "yes: salt trade"
    book.save(sheet)
    teach_guide(sheet, tmp_path / "guide.json", answers=output, model=tiny)
    answer_files(source, output, **settings)
    assert [row["qa_old"] for row in answers(output)] == [True, True]
