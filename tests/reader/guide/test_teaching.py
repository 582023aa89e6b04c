"""Teaching a guide, and reading with it."""

import json
import random

import pytest
from leases import LAW, LIFT, PETS, labelled, lease

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.reader.teaching import Example, teach
from spanmill.reader.text.quotes import find_places


def examples(seeds):
    rows = labelled(seeds)
    return list(map(Example, rows["question"], rows["context"], rows["gold"]))


@pytest.fixture(scope="module")
def taught(real, tmp_path_factory):
    guide, reports = teach(real.model, examples(range(12)), real.request)
    path = tmp_path_factory.mktemp("guide") / "guide.json"
    path.write_text(guide.model_dump_json())
    return path, {report.question: report for report in reports}


def test_a_guide_finds_answers_and_absences_in_unseen_documents(real, taught):
    for seed in range(100, 112):
        text, gold = lease(seed)
        real.stats.take()
        law, pets = real.answer([f"  {LAW.upper()}", PETS], [text] * 2, guide=taught[0]).to_pylist()
        assert real.stats.counts["tokens"] == 0
        assert text[law["start"] : law["end"]] == law["answer"]
        assert [law["answer"]] == gold[LAW]
        assert (pets["status"], pets["source"]) == ("answered" if gold[PETS] else "no_answer", "guide")
        assert all(animal in pets["answer"] for animal in gold[PETS])
        assert min(law["score"], pets["score"] or pets["no_answer_score"]) > 0.5


def test_a_question_that_the_guide_lacks_is_read_by_the_default_rule(real, taught):
    rows = [LIFT, LAW, "What is lost?"], [lease(1)[0]] * 3
    guided, plain = (
        real.answer(*rows, **request).drop_columns("latency_ms") for request in ({"guide": taught[0]}, {})
    )
    assert guided.take([0, 2]) == plain.take([0, 2])


def test_top_k_the_margin_and_always_answer_apply_to_taught_questions(real, taught):
    def row(question, **request):
        return real.answer([question], [lease(99)[0]], guide=taught[0], **request).to_pylist()[0]

    assert [row(PETS, **request)["status"] for request in ({}, {"always_answer": True})] == [
        "no_answer",
        "answered",
    ]
    assert row(LAW, no_answer_margin=-20)["status"] == "no_answer"
    first, *others = row(LAW, top_k=3)["candidates"]
    assert ([first], len(others)) == (row(LAW)["candidates"], 2)


def test_the_report_is_cross_validated_and_says_where_labels_are_needed(taught):
    reports = taught[1]
    assert (reports[LAW].taught.precision, reports[LAW].taught.recall, reports[LAW].advice) == (1, 1, None)
    assert (reports[PETS].documents, reports[PETS].with_answer) == (12, 8)
    assert (reports[LIFT].learned, reports[LIFT].advice) == (
        False,
        "left out: label 8 more documents that answer it",
    )


def test_labels_with_nothing_in_common_are_not_learned(real):
    rng, noise = random.Random(0), []
    for seed in range(10):
        text = lease(seed)[0]
        start = rng.randrange(500, len(text) - 100)
        noise.append(Example("What is marked?", text, [text[start : start + 90]]))
    unfound = Example("What is marked?", lease(10)[0], ["words that are not there"])
    guide, [report] = teach(real.model, [*noise, unfound], real.request)
    assert (guide.lessons, len(report.not_found), "too little in common" in report.advice) == ([], 1, True)


def test_a_guide_is_numbers_and_questions_and_the_same_each_time(real, taught):
    def texts(value):
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
        return (
            [value] * isinstance(value, str)
            if items is None
            else [text for item in items for text in texts(item)]
        )

    content = taught[0].read_text()
    assert sorted(texts(json.loads(content))) == sorted([LAW, PETS, "text", "text"])
    again, _ = teach(real.model, examples(range(12))[::-1], real.request)
    assert again.model_dump_json() == content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read guide"),
        ("{", "not a guide"),
        ('{"format_version": 1}', "not a guide"),
        ('{"format_version": 9}', "newer spanmill"),
    ],
)
def test_a_bad_guide_is_named_at_once(tiny, tmp_path, content, message):
    if content:
        (tmp_path / "guide").write_text(content)
    with pytest.raises(SpanmillError, match=message):
        Reader(tiny, guide=tmp_path / "guide")


def test_gold_is_found_whatever_its_spacing_and_as_a_whole_word_first():
    assert find_places(["in  May", "May", "MAYOR", "absent"], "Mayor: in\nMay") == [
        [(7, 13)],
        [(10, 13)],
        [(0, 5)],
    ]
