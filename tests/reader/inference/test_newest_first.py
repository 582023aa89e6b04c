"""In a thread, the newest message that answers wins."""

import pytest

from spanmill.reader.inference.newest_first import FROM_HISTORY

WHEN = "When will the counter top be delivered?"
HEADERS = (
    "From: Nessa Orlebar <nessa@example.com>\nDate: Thu, 12 Mar 2026 09:14:00 +0000\nSubject: Re: Counter top"
)
OLD = "The counter top will be delivered on 18 March 2026."
QUOTED = f"On Mon, 2 Mar 2026 at 11:30, Piers <piers@example.com> wrote:\n> {OLD}"
OUTLOOK = "From: Piers\nSent: Monday, March 2, 2026 11:30 AM\nSubject: Counter top\n\n"
MOVED, THANKS = (
    "Sorry, the oak arrived late, so we have had to move it to 27 March 2026.",
    "Thanks for the call.",
)


def thread(*parts):
    return "\n\n".join([HEADERS, "Hello Piers,", *parts])


@pytest.mark.parametrize("always_answer", [False, True])
def test_the_newest_message_that_answers_wins_and_offsets_stay_exact(real, always_answer):
    cases = [
        (thread(MOVED, QUOTED), "27 March 2026", None),
        (OLD, "18 March 2026", None),
        (thread(QUOTED, MOVED), "27 March 2026", None),
        (thread(THANKS, QUOTED), "18 March 2026", FROM_HISTORY),
        (thread(THANKS, OUTLOOK + MOVED, OUTLOOK + OLD), "27 March 2026", FROM_HISTORY),
        (
            thread(THANKS, OUTLOOK + OLD, "Attachment a.txt:\nDelivery is on 2 April 2026."),
            "2 April 2026",
            None,
        ),
    ]
    rows = real.answer(WHEN, [text for text, *_ in cases], always_answer=always_answer).to_pylist()
    assert [(row["answer"], row["note"]) for row in rows] == [case[1:] for case in cases]
    for row, (text, *_) in zip(rows, cases, strict=True):
        assert all(text[span["start"] : span["end"]] == span["text"] for span in row["candidates"])


def test_only_an_answer_in_the_history_costs_more_reading(real):
    real.stats.take()
    rows = real.answer(["What arrived late?", "Who won the war?"], [thread(MOVED, QUOTED)] * 2)
    assert (rows["status"].to_pylist(), real.stats.counts["windows"]) == (["answered", "no_answer"], 2)
