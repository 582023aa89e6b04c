"""`spanmill search`, and its form for DataFrames."""

import json
import logging
import shutil

import pytest
from processes import spanmill
from tables import ROOT, answers, corpus

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, search_documents, search_questions
from spanmill.jobs.analysis.terminal import search_text

pytestmark = pytest.mark.usefixtures("spark")


@pytest.mark.slow
def test_files_and_their_output_give_the_same_documents_passages_pages_and_answers(tiny, tmp_path, caplog):
    folder = shutil.copytree(ROOT / "data/contracts", tmp_path / "in")
    (folder / "broken.pdf").write_bytes(b"%PDF")
    question = "Which law governs the Birchway software agreement?"
    with caplog.at_level(logging.WARNING):
        found = search_documents(folder, question, top=3)
    assert "1 document(s) cannot be read, and were not searched, such as 'broken.pdf'" in caplog.text
    answer_files(folder, output := tmp_path / "out", model=tiny, questions=["who"], max_windows=1)
    shutil.rmtree(folder)
    assert search_documents(output, question, top=3) == found

    texts = {row["path"]: row["context"] for row in answers(output, "path")}
    assert len({each["document"] for each in found}) == 3
    assert [each["score"] for each in found] == sorted((each["score"] for each in found), reverse=True)
    for each in found:
        text = texts[each["document"]]
        assert each["text"] == text[each["start"] : each["end"]]
        assert each["answer"] == (each["answer"] and text[each["answer_start"] : each["answer_end"]])
        assert (each["page"] is not None) == each["document"].endswith(".pdf")
    assert any("govern" in each["text"] and each["answer"] for each in found)
    assert search_text(found).startswith(f"1. {found[0]['document']}")


def test_many_questions_take_one_pass_and_partitions_change_nothing(spark, tiny):
    rows = corpus(60)
    rows["context"][7] += " 😀 the zeppelin landed"
    frame = spark.createDataFrame(
        [*zip(*rows.values(), strict=True), (99, "again", rows["context"][7])], list(rows)
    )
    frame = frame.union(spark.sql("select 98, 'bad', cast(X'FF' as string)"))
    questions = ["zeppelin", rows["context"][3], "qqqq"]
    found = search_questions(frame, questions, top=2, model=tiny).collect()
    assert [(row.question, row.document) for row in found if row.rank == 1] == [
        ("zeppelin", "7"),
        (questions[1], "3"),
    ]
    assert [row.text[-21:] for row in found if row.question == "zeppelin"] == ["😀 the zeppelin landed"]
    assert search_questions(frame.repartition(5), questions, top=2, model=tiny).collect() == found


@pytest.mark.slow
def test_the_command_reads_on_its_driver_and_finds_what_the_function_finds(tiny):
    folder, question = ROOT / "data/contracts", "Which law governs?"
    printed = spanmill("search", folder, question, "--json", "--model", tiny, "--precision", "fp32").stdout
    found = search_documents(folder, question, model=tiny, precision="fp32")
    assert found
    assert json.loads(printed) == [pytest.approx(each, abs=1e-4) for each in found]


@pytest.mark.parametrize(
    ("question", "top", "message"),
    [
        ("?", 1, "must have a word"),
        ("a", 0, "--top"),
        ("a", 10**6, "at most"),
        ("a " * 10**4, 1, "characters"),
    ],
    ids=range(4),
)
def test_a_search_that_cannot_be_made_is_refused(question, top, message):
    with pytest.raises(SpanmillError, match=message):
        search_documents(ROOT / "data/contracts", question, top)
