"""`spanmill teach`, and its guide through every interface."""

import json
import os

import pandas as pd
import pytest
from leases import LAW, PETS, QUESTIONS, labelled
from tables import answers, counts, expected, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, stream_files, teach_guide
from spanmill.jobs.review import documents
from spanmill.jobs.review.terminal import teaching_text
from spanmill.reader import Reader
from spanmill.udfs import answer_questions, answer_udf

pytestmark = pytest.mark.usefixtures("spark")
NEW = {name: values[:2] + values[3:5] for name, values in labelled([100, 102]).items() if name != "gold"} | {
    "id": [0, 1, 2, 3]
}


@pytest.fixture(scope="module")
def taught(spark, tmp_path_factory):
    """From a CSV as a spreadsheet saves it: one gold to a row, blank for none, and a row with no context."""
    folder, rows = tmp_path_factory.mktemp("taught"), pd.DataFrame(labelled(range(8))).explode("gold")
    pd.concat([rows, pd.DataFrame({"question": [LAW]})]).to_csv(folder / "labels.csv", index=False)
    return folder / "guide.json", teach_guide(folder / "labels.csv", folder / "guide.json", compare=True)


def test_it_prints_each_questions_figures_beside_the_untaught_ones(taught):
    text = teaching_text(json.loads(json.dumps(taught[1])))
    assert (
        f"{LAW!r}: answered in 8 of 8 documents\n"
        "  taught:   100% of cells are exactly right (precision 1.00, recall 1.00)\n  untaught: " in text
    )
    assert "will need no checking, at 95% right" in text
    assert "label 3 more documents that answer it" in text
    assert "1 row(s) left out" in text
    assert "has 2 of 3 questions" in text


def test_every_interface_gives_the_readers_taught_answers(spark, taught, tmp_path):
    guide, source = taught[0], write(tmp_path / "in/rows.parquet", **NEW)
    os.utime(source, (1e9, 1e9))
    wanted = expected(Reader(guide=guide), NEW)
    assert [row["qa_status"] for row in wanted] == ["answered"] * 3 + ["no_answer"]
    answer_files(source, tmp_path / "job", guide=guide)
    stream_files(tmp_path / "in", tmp_path / "stream", drain=True, guide=guide)
    assert answers(tmp_path / "job") == answers(tmp_path / "stream") == wanted
    frame = spark.read.parquet(str(source))
    rows = answer_questions(frame, guide=guide).drop("qa_latency_ms").orderBy("id").collect()
    assert [row.asDict(True) for row in rows] == wanted
    results = frame.select(answer_udf(guide=guide)("question", "context")).collect()
    assert [result.answer for (result,) in results] == [row["qa_answer"] for row in wanted]
    assert evaluate_output(tmp_path / "job", "question")["best_margin"]


@pytest.mark.slow
def test_a_changed_lesson_infers_only_its_own_question_again(taught, tmp_path):
    guide, content = tmp_path / "guide.json", json.loads(taught[0].read_text())
    source = write(tmp_path / "in.parquet", context=NEW["context"][::2])

    def night(**settings):
        guide.write_text(json.dumps(content))
        return counts(
            answer_files(
                source, tmp_path / "out", guide=guide, questions=[LAW, PETS.upper(), QUESTIONS[2]], **settings
            )
        )

    assert night() == (6, 6, 0)
    next(lesson for lesson in content["lessons"] if lesson["question"] == PETS)["thresholds"][0] += 0.1
    assert night() == (6, 2, 4)


def test_mistakes_are_named_and_overwrite_nothing(tiny, tmp_path, monkeypatch):
    labels = write(tmp_path / "labels.parquet", **labelled([1]))
    for guide, message in [
        (labels, "exists and is not a guide"),
        (tmp_path / "absent/guide.json", "a local folder that exists"),
        (tmp_path / "guide.json", r"no question could be learned \(label 7 more"),
    ]:
        with pytest.raises(SpanmillError, match=message):
            teach_guide(labels, guide, model=tiny)
    monkeypatch.setattr(documents, "MOST_CHARACTERS", 1000)
    with pytest.raises(SpanmillError, match="pass --limit"):
        teach_guide(labels, tmp_path / "guide.json", model=tiny)
    assert [path.name for path in tmp_path.iterdir()] == ["labels.parquet"]
