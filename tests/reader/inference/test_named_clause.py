"""Questions that name a clause by its number."""

import pytest

from spanmill.reader.inference.named_clause import named_clause

LEASE = """Contents
3. Rent
4. Repairs

3. Rent
3.1 The rent is $900 a month.
3.2 Under section 3.1, a late payment bears a fee of $40.
4. Repairs
4.1 The landlord shall mend the roof within 14 days.
4.2 The tenant shall mend broken windows within
30 days of the damage.
4.3 In winter, the time under clause 4.1 or clause 4.2 is 3 days.
Schedule: the deposit under clause 3.1 is held by Quill Bank."""


@pytest.mark.parametrize(
    ("question", "start", "end"),
    [
        ("What does Section 3 say?", "Rent\n3.1", "$40.\n"),
        ("What is in § 4.2?", "The tenant", "damage.\n"),
    ],
)
def test_a_clause_runs_to_the_next_that_is_not_part_of_it(question, start, end):
    clause = named_clause(question, LEASE)
    text = LEASE[clause.start : clause.end]
    assert (text[: len(start)], text[-len(end) :]) == (start, end)


@pytest.mark.parametrize("question", ["What is 4.2?", "What is clause 9?", "Is clause 4.1 like clause 4.2?"])
def test_any_other_question_is_asked_of_the_whole_text(question):
    assert named_clause(question, LEASE) is None


def test_the_answer_comes_from_the_clause_and_not_from_a_reference_to_it(real):
    asked = {
        "How many days does clause 4.2 allow?": "30",
        "How much is payable under section 3.1?": "$900 a month",
        "Who holds the deposit under clause 3.1?": "Quill Bank",
        "Who mends the roof?": "The landlord",
    }
    rows = real.answer(list(asked), [LEASE] * len(asked)).to_pylist()
    assert [row["answer"].removesuffix(" days") for row in rows] == list(asked.values())
    assert all(row["answer"] == LEASE[row["start"] : row["end"]] for row in rows)
