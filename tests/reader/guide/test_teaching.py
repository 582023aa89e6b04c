"""Teaching a guide, and reading with it."""

import json
import pickle
import random
import re

import pytest
from leases import LAW, LIFT, PETS, labelled, lease

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.reader.guide.document import Document
from spanmill.reader.guide.guide import Guide, load_guide
from spanmill.reader.guide.verdicts import question_key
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
    assert row(LAW, no_answer_margin=-100)["status"] == "no_answer"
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
    assert set(texts(json.loads(content))) == {LAW, PETS, "text"}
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


def clause_of(text, words):
    return re.search(rf"[^.\n]*{words}[^.]*\.", text)[0].strip()


def test_clauses_are_measured_by_overlap_and_only_a_text_question_needs_the_model(real, tmp_path):
    rows = [Example(LAW, text, [clause_of(text, gold[LAW][0])]) for text, gold in map(lease, range(6))]
    text, gold = lease(100)
    for kind, method in (("passage", "sentences"), ("text", "sentences and the model")):
        guide, [report] = teach(real.model, rows, real.request.overridden({"type": kind}))
        assert (report.measure, report.method, report.taught.right) == ("overlap", method, 1)
        (path := tmp_path / kind).write_text(guide.model_dump_json())
        real.stats.take()
        [row] = real.answer([LAW], [text], guide=path, type=kind).to_pylist()
        if kind == "passage":
            assert (row["answer"], real.stats.counts["tokens"]) == (clause_of(text, gold[LAW][0]), 0)
        else:
            assert row["answer"] in gold[LAW][0] and 0 < real.stats.counts["tokens"] < 100


def test_a_clause_is_told_from_one_that_differs_only_by_words_that_no_answer_has(tiny):
    ending = "Either party may end this lease by written notice of {} days{}."

    def example(seed):
        clause = ending.format(30 + seed, "" if seed % 2 else " after a breach")
        text = f"{lease(seed)[0]}\n\n{clause}\n\n{lease(seed + 50)[0]}"
        return Example("May it be ended freely?", text, [clause] * (seed % 2))

    request = Reader(tiny, type="passage").request
    _, [report] = teach(Reader(tiny).model, map(example, range(16)), request)
    assert report.taught.right == 1


def test_a_question_is_left_to_the_model_while_that_does_better(real):
    rows = [Example(LAW, text, [gold[LAW][0].split()[-1]]) for text, gold in map(lease, range(3))]
    guide, [report] = teach(real.model, rows, real.request)
    assert (guide.lessons, report.method, report.untaught.f > report.taught.f) == ([], "the model", True)


def test_a_model_with_a_vote_reads_only_the_close_calls(real, taught, tmp_path):
    lesson = load_guide(str(taught[0])).by_question[question_key(LAW)].model_copy(update={"model_weight": 4})
    (path := tmp_path / "guide").write_text(Guide(lessons=[lesson]).model_dump_json())
    read = []
    for text in (lease(0)[0], "The tenant lives in a flat. This lease is governed by Peruvian law."):
        real.stats.take()
        [row] = real.answer([LAW], [text], guide=path, always_answer=True).to_pylist()
        read.append((row["answer"], real.stats.counts["tokens"] > 0))
    assert read[0] == (lease(0)[1][LAW][0], False)
    assert "Peruvian" in read[1][0] and read[1][1]


def test_an_empty_cell_of_a_rare_clause_is_never_sure(real, tmp_path):
    seeds = [1, 2, 4, *range(0, 45, 3)]
    rows = [Example(PETS, text, gold[PETS]) for text, gold in map(lease, seeds)]
    guide, [report] = teach(real.model, rows, real.request.overridden({"type": "passage"}))
    assert (report.with_answer, report.taught.right, report.sure_share) == (3, 1, 0)
    (path := tmp_path / "guide").write_text(guide.model_dump_json())
    [row] = real.answer([PETS], [lease(99)[0]], guide=path, type="passage").to_pylist()
    assert (row["status"], row["sure"]) == ("no_answer", False)


def test_a_guide_that_has_been_used_still_compares_and_travels_light(taught):
    one, other = (Guide.model_validate_json(taught[0].read_text()) for _ in range(2))
    for guide in (one, other):
        guide.lessons[0].options(Document(lease(0)[0]))
    assert one == other == pickle.loads(pickle.dumps(one))
    assert len(pickle.dumps(one)) < 1_000_000
