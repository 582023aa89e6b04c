"""Which nights the guard refuses, judged on small tables with no inference."""

import pytest

from spanmill.configs import Settings
from spanmill.jobs.outputs.guards.losses import Answers
from spanmill.jobs.outputs.guards.shrink import ShrinkError, refuse_losses

TEN = range(10)


def rows(ids, *, questions="a", text="Text {}.", answered=TEN, **more):
    """A row for each document and question."""
    return [
        {"id": id, "lang": "en", "context": text.format(id), "question": name, "qa_question_name": name}
        | {"qa_status": "answered" if id in answered else "no_answer"}
        | more
        for id in ids
        for name in questions
    ]


def anonymous(table):
    return [row | {"id": None} for row in table]


@pytest.fixture
def night(spark):
    def side(table, named):
        columns = ", ".join(f"{name} {'int' if name == 'id' else 'string'}" for name in {"dt": 1} | table[0])
        questions = {row["question"]: row["question"] for row in table} if named else {}
        return Answers(
            spark.createDataFrame([{"dt": "1"} | row for row in table], columns),
            Settings(questions=questions),
        )

    return lambda stored, tonight, keys=(), named=True: refuse_losses(
        side(stored, named), side(tonight, named), keys, "the table"
    )


LONG = "Text {} opens in its own way, and goes on for rather more than sixty characters."
ORDINARY_DAYS = {
    "the same": (rows(TEN), rows(TEN)),
    "late rows too": (rows(TEN), rows(range(16))),
    "some rows withdrawn": (rows(TEN), rows(range(6))),
    "every text corrected": (rows(TEN), rows(TEN, text="Corrected {}")),
    "new ids": (rows(TEN), [row | {"id": row["id"] + 100} for row in rows(TEN)]),
    "a footer, and no ids": (anonymous(rows(TEN, text=LONG)), anonymous(rows(TEN, text=LONG + " Footer."))),
    "reworded, and no ids": (anonymous(rows(TEN)), anonymous(rows(TEN, questions="b"))),
    "a stricter margin": (rows(TEN), rows(TEN, answered=[0, 1])),
}


@pytest.mark.parametrize("named", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_ordinary_days_run_again_pass(night, named):
    stored, tonight = (
        [row | {"dt": day} for day, sides in ORDINARY_DAYS.items() for row in sides[at]] for at in (0, 1)
    )
    if named:  # then a table has one set of questions
        tonight = [row | {"question": "a", "qa_question_name": "a"} for row in tonight]
    assert night(stored, tonight, ["dt"], named) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stored", "tonight"),
    [
        (rows(TEN), rows(range(10, 16), answered=[10])),
        (rows(TEN, questions="abc"), rows(TEN)),
        (rows(TEN, answered=[0, 1]), rows(range(10, 20))),
    ],
    ids=["a rolling window", "fewer questions", "a rare answer is absent from other documents"],
)
def test_ordinary_nights_pass(night, stored, tonight):
    assert night(stored, tonight) is None


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("stored", "tonight", "keys", "named", "message"),
    [
        (rows(TEN), rows(range(4), questions="abc"), [], True, "from 10 documents to 4"),
        (rows(TEN), rows(TEN, answered=[]), [], True, "from 10 answers to 0"),
        (rows(TEN), rows(range(10, 16), answered=range(20)), ["dt"], False, "dt=1 would lose 10 of its 10"),
        slow(rows(TEN), rows(range(4), questions="abc"), [], False, "from 10 different texts to 4"),
        slow(rows(TEN), rows(TEN, text="403 Forbidden"), [], True, "from 10 different texts to 1"),
        slow(rows(TEN, answered=[0, 1]), rows(TEN, answered=[]), [], True, "from 2 answers to 0"),
        slow(rows(TEN), rows(range(6, 40)), ["dt"], True, "would lose 6 of its 10"),
        slow(rows(TEN), rows(range(6), text="Late {}"), ["dt"], True, "would lose 10 of its 10"),
        slow(
            rows([0], questions="abcde"), rows([0], questions="xyz"), ["dt"], False, "would lose 5 of its 5"
        ),
    ],
)
def test_bad_nights_are_refused(night, stored, tonight, keys, named, message):
    with pytest.raises(ShrinkError, match=f"{message}.*--allow-shrink"):
        night(stored, tonight, keys, named)
