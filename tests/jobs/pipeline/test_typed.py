"""Typed questions through Spark: every interface agrees with the Reader, and a parser infers nothing."""

import os
from datetime import date

import pyarrow.parquet as pq
import pytest
from tables import answers, corpus, counts, write

from spanmill.jobs import answer_files, evaluate_output, stream_files
from spanmill.udfs import answer_questions, answer_udf

pytestmark = pytest.mark.usefixtures("spark")
CONTEXTS = [
    "The invoice goes to Ines Varga and Tom Roy. The total due is $1,247.75. Payment is due on 05/03/2025.",
    "It rained.",
    None,
]
QUESTIONS = {
    "due": {"text": "When is payment due?", "type": "date"},
    "total": {"text": "What is the total due?", "type": "number"},
    "buyers": {"text": "Who does the invoice go to?", "type": "list"},
    "terms": {"text": "When is payment due?", "type": "passage"},
    "plain": "What is the total due?",
}


def rounded(value):
    """Less what differs from run to run."""
    if isinstance(value, dict):
        return {key.removeprefix("qa_"): rounded(each) for key, each in value.items() if "latency" not in key}
    if isinstance(value, list):
        return list(map(rounded, value))
    return round(value, 3) if isinstance(value, float) else value


@pytest.mark.slow
def test_every_interface_gives_the_readers_values_and_a_parser_infers_nothing(spark, real, tmp_path):
    gold = [{"due": "5 March 2025", "total": "1247.75", "buyers": "Tom Roy; Ines Varga; Bo"}, None, None]
    source = write(tmp_path / "in/a.parquet", id=[0, 1, 2], context=CONTEXTS, gold=gold)
    os.utime(source, (1e9, 1e9))
    settings, frame = {"questions": QUESTIONS, "wide": True}, spark.read.parquet(str(source))

    def ours(rows):
        return [{key: rounded(row)[key] for key in (*QUESTIONS, "details")} for row in rows]

    wanted = ours(real.answer(CONTEXTS, **settings).to_pylist())
    assert (wanted[0]["due"], wanted[0]["total"], wanted[0]["buyers"]) == (
        None,
        1247.75,
        ["Ines Varga", "Tom Roy"],
    )
    answer_files(source, tmp_path / "job", **settings)
    stream_files(source.parent, tmp_path / "stream", drain=True, **settings)
    assert ours(answers(tmp_path / "job")) == ours(answers(tmp_path / "stream")) == wanted
    assert (
        ours(row.asDict(True) for row in answer_questions(frame, **settings).orderBy("id").collect())
        == wanted
    )
    [(result,)] = (
        spark.sql("select 'What is the total?' q, 'The total is $5m.' c")
        .select(answer_udf(type="number")("q", "c"))
        .collect()
    )
    assert result.value == "5000000"

    assert counts(answer_files(source, tmp_path / "job", date_order="dmy", **settings))[1] == 0
    assert pq.read_schema(next((tmp_path / "job/answers").glob("*.parquet"))).field("qa_due").type == "date32"
    assert answers(tmp_path / "job")[0]["qa_due"] == date(2025, 3, 5)
    result = evaluate_output(tmp_path / "job", "gold", null_gold="unlabelled", by="question")
    assert {name: own["f1"] for name, own in result["by"].items()} == {"due": 100, "total": 100, "buyers": 80}
    assert result["unlabelled"] == 12


@pytest.mark.slow
def test_a_questions_own_settings_hold_for_it_alone(tiny, tmp_path):
    source = write(tmp_path / "in.parquet", context=corpus(3)["context"])

    def night(**own):
        questions = {"a": {"text": "who", **own}, "b": {"text": "why", "always_answer": True}, "c": "why"}
        # In fp32 there are no close calls, which a new margin reads again, and which differ by processor.
        settings = {"model": tiny, "precision": "fp32", "no_answer_margin": -99}
        record = answer_files(source, tmp_path / "out", questions=questions, **settings)
        found = {
            (row["qa_question_name"], len(row["qa_candidates"]))
            for row in answers(tmp_path / "out", "context")
        }
        return record["inferred"], sorted(found)

    assert night() == (9, [("a", 0), ("b", 1), ("c", 0)])
    assert night(no_answer_margin=99, top_k=2) == (3, [("a", 2), ("b", 1), ("c", 0)])
    assert night(no_answer_margin=-50, top_k=2) == (0, [("a", 0), ("b", 1), ("c", 0)])
