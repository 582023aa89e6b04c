"""Typed answers from the real model. The cases are made up, and model-labelled."""

import json

import pytest

# Type, question, text and value. With None, the text does not settle one.
CASES = {
    "date-ordinal": (
        "date",
        "On what date was this agreement made?",
        "This agreement is made this 1st day of September 2016 between Orlin Paper Ltd and Vesna Marine AS.",
        "2016-09-01",
    ),
    "date-unambiguous": (
        "date",
        "When is payment due?",
        "Invoice 55017 was sent in February. Payment is due on 25/03/2025.",
        "2025-03-25",
    ),
    "date-ambiguous": (
        "date",
        "When is payment due?",
        "Invoice 55017 was sent by post. Payment is due on 05/03/2025.",
        None,
    ),
    "date-without-a-day": ("date", "When did the shop open?", "The shop opened in March 1998.", None),
    "number-grouped": (
        "number",
        "What is the total due?",
        "Subtotal $1,150.00. Tax $97.75. The total due is $1,247.75. Pay within 30 days.",
        "1247.75",
    ),
    "number-negative": (
        "number",
        "What was the closing balance?",
        "The account opened at 310.20 EUR. After the fees, the closing balance was -42.85 EUR.",
        "-42.85",
    ),
    "list-bullets": (
        "list",
        "What must applicants bring?",
        "Applicants must bring:\n- a passport\n- two photographs\n- proof of address\n\nThe office "
        "opens at nine.",
        ["a passport", "two photographs", "proof of address"],
    ),
    "list-commas": (
        "list",
        "In which countries may the distributor sell?",
        "The distributor may sell in Norway, Sweden, Finland and Estonia. The maker is based in Austria.",
        ["Norway", "Sweden", "Finland", "Estonia"],
    ),
    "list-scattered": (
        "list",
        "Who signed the agreement?",
        "Odile Marchetti signed the agreement for the buyer on Monday. The deposit was paid the "
        "next day. Henrik Baskerley signed it for the seller on Friday.",
        ["Odile Marchetti", "Henrik Baskerley"],
    ),
    "passage-procedure": (
        "passage",
        "How do I reset the router?",
        "The router has four ports. To reset it, unplug the router, hold the recessed button on the "
        "back for fifteen seconds, plug the router in again while still holding the button, and let "
        "go only when the amber light has blinked three times. The warranty lasts a year.",
        "To reset it, unplug the router, hold the recessed button on the back for fifteen seconds, "
        "plug the router in again while still holding the button, and let go only when the amber "
        "light has blinked three times.",
    ),
    "number-unlisted-currency": ("number", "What is the total?", "The total is RM24.00.", "24"),
    "number-letter-currency": ("number", "What is the price?", "Price: R1,299.00 incl. VAT", "1299"),
    "number-scale-before-unit": (
        "number",
        "What is the deal worth?",
        "The deal is worth 2bn euros.",
        "2000000000",
    ),
    "number-scale-alone": ("number", "What is the salary?", "The salary is 80k a year.", "80000"),
    "number-foreign-scale": ("number", "What is the price?", "The price is 2,5 Millionen Euro.", "2500000"),
    "number-half": ("number", "What did the house cost?", "The house cost half a million dollars.", "500000"),
    "number-after-clause-numbers": (
        "number",
        "What is the price?",
        "The price for items 10,11 and 12 is $2,500.",
        "2500",
    ),
    "number-after-a-day": ("number", "How many people came?", "On May 5 250 people came to the hall.", "250"),
    "number-trailing-minus": ("number", "What is the balance?", "The balance is 1,200.00- EUR.", "-1200"),
    "date-impossible-in-its-order": ("date", "When is payment due?", "Payment is due on 31/04/25.", None),
    "date-across-paragraphs": (
        "date",
        "When was the newsletter published?",
        "Newsletter issue no. 12\n\nMarch 2025",
        None,
    ),
    "date-with-an-offset": ("date", "When is payment due?", "Payment is due 30 days after 1 May 2025.", None),
    "list-of-dates": (
        "list",
        "On which dates are payments due?",
        "Payments are due on May 1, 2020, June 2, 2021 and July 3, 2022.",
        ["May 1, 2020", "June 2, 2021", "July 3, 2022"],
    ),
    "list-with-a-digit": (
        "list",
        "Who are the suppliers?",
        "The suppliers are Norvik, Calder, 4Print and Tessel.",
        ["Norvik", "Calder", "4Print", "Tessel"],
    ),
}
SETTINGS = {
    "date-impossible-in-its-order": {"date_order": "dmy"},
    "date-across-paragraphs": {"always_answer": True},  # else the model finds nothing to parse
}


@pytest.mark.parametrize("name", CASES)
def test_the_value_is_right_or_absent_with_a_note(real, name):
    kind, question, context, value = CASES[name]
    [row] = real.answer(question, context, type=kind, **SETTINGS.get(name, {})).to_pylist()
    assert (json.loads(row["value"]) if kind == "list" else row["value"]) == value
    assert row["answer"] == context[row["start"] : row["end"]]
    assert (row["note"] or "").startswith("no value") == (value is None)


def test_a_list_longer_than_many_windows_is_whole(real):
    items = [f"spare valve of size {size}" for size in range(400)]
    context = "The kit must contain:\n" + "".join(f"- {item}\n" for item in items)
    [row] = real.answer("What must the kit contain?", context, type="list", max_windows=2).to_pylist()
    assert json.loads(row["value"]) == items
