"""Values from spans. No model is needed: ⟦ and ⟧ mark what one found."""

import json
import random
import re

import pytest

from spanmill.reader.finishing.finish import finish
from spanmill.reader.request import Request
from spanmill.reader.result import Candidate, Result, table_of
from spanmill.reader.rows import Row
from spanmill.reader.schema import answers_of


def finished(marked, kind, scores=(0.9, 0.8, 0.7), question="?", **settings):
    context, spans = re.sub("[⟦⟧]", "", marked), []
    for at, found in enumerate(re.finditer("⟦(.*?)⟧", marked, re.DOTALL)):
        start = found.start() - 2 * at
        spans.append(Candidate(found[1], start, start + len(found[1]), scores[at]))
    spans.sort(key=lambda span: -span.score)
    result = finish(Row(question, context, Request(type=kind, **settings)), Result().answering(spans))
    [row] = answers_of(table_of([result]), typed=True).to_pylist()
    for span in [row | {"text": row["answer"]}, *row["items"], *row["candidates"]]:
        assert context[span["start"] : span["end"]] == span["text"]
    return row


@pytest.mark.parametrize(
    ("marked", "answer", "value"),
    [
        ("made this 1st day of ⟦September 2016⟧ by", "1st day of September 2016", "2016-09-01"),
        ("⟦as of March 5⟧, 2021.", "March 5, 2021", "2021-03-05"),
        ("on Sept. 3rd,\r\n  ⟦1999⟧", "Sept. 3rd,\r\n  1999", "1999-09-03"),
        ("the twenty-third day of ⟦MAY⟧, 2020", "twenty-third day of MAY, 2020", "2020-05-23"),
        ("⟦17t h day of October, 2007⟧", "17t h day of October, 2007", "2007-10-17"),
        ("1<sup>st</sup>&nbsp;⟦June 2020⟧", "1<sup>st</sup>&nbsp;June 2020", "2020-06-01"),
        ("am 3. ⟦März⟧ 2020", "3. März 2020", "2020-03-03"),
        ("el ⟦7 de enero⟧ de 2021", "7 de enero de 2021", "2021-01-07"),
        ("于2021年⟦3月⟧9日签订", "2021年3月9日", "2021-03-09"),
        ("due ⟦25/03⟧/2025.", "25/03/2025", "2025-03-25"),
        ("due ⟦03/24/06⟧", "03/24/06", "2006-03-24"),
        ("due ⟦04.04.2025⟧", "04.04.2025", "2025-04-04"),
        ("due ⟦2025-03-05⟧T10:00", "2025-03-05", "2025-03-05"),
        ("due ⟦15-Mar-21⟧", "15-Mar-21", "2021-03-15"),
    ],
)
def test_a_span_grows_to_its_whole_date(marked, answer, value):
    row = finished(marked, "date")
    assert (row["answer"], row["value"], row["note"]) == (answer, value, None)


@pytest.mark.parametrize(
    ("marked", "answer", "value"),
    [
        ("is $1,⟦247⟧.75. Pay", "$1,247.75", "1247.75"),
        ("was -⟦42.85 EUR⟧.", "-42.85 EUR", "-42.85"),
        ("of ⟦$2.5⟧ million", "$2.5 million", "2500000"),
        ("⟦£3m⟧", "£3m", "3000000"),
        ("⟦3 m of rope⟧", "3 m of rope", "3"),
        ("⟦two and a half years⟧", "two and a half years", "2.5"),
        ("⟦2½ years⟧", "2½ years", "2.5"),
        ("⟦1.234,50 €⟧", "1.234,50 €", "1234.5"),
        ("⟦1\u202f247,75⟧", "1\u202f247,75", "1247.75"),
        ("⟦Rs 1,23,456⟧", "Rs 1,23,456", "123456"),
        ("the order was for ⟦1,200⟧ units", "1,200", "1200"),
        ("⟦1.250⟧ EUR, zuzüglich 12,50 EUR", "1.250 EUR", "1250"),
        ("⟦0.125⟧", "0.125", "0.125"),
        ("by ⟦7.5⟧%", "7.5%", "7.5"),
        ("ninety (⟦90) days⟧", "ninety (90) days", "90"),
        ("eleven thousand dollars (⟦$11,000⟧)", "eleven thousand dollars ($11,000)", "11000"),
        ("one hundred and ⟦eighty days⟧", "one hundred and eighty days", "180"),
        ("items:\n- ⟦5⟧ pens", "5", "5"),
    ],
)
def test_a_span_grows_to_its_whole_number(marked, answer, value):
    row = finished(marked, "number")
    assert (row["answer"], row["value"], row["note"]) == (answer, value, None)


@pytest.mark.parametrize(
    ("kind", "marked", "reason"),
    [
        ("date", "due on ⟦05/03/2025⟧", "set date_order"),
        ("date", "due on ⟦25/03/06⟧", "set date_order"),
        ("date", "opened in ⟦March 1998⟧", "no day"),
        ("date", "this ____ day of ⟦March, 2018⟧", "no day"),
        ("date", "closes on ⟦14 March⟧ for", "no year"),
        ("date", "⟦30 February 2021⟧", "no such date"),
        ("date", "⟦from 1 May 2020 to 9 May 2021⟧", "more than one date"),
        ("date", "due 30 days after ⟦1 May 2025⟧", "counts from"),
        ("date", "due ⟦30 days after the invoice date of 1 May 2025⟧", "counts from"),
        ("date", "due ⟦30 days after delivery⟧, which was on ⟦1 May 2025⟧", "counts from"),
        ("list", "⟦WHEREAS⟧, it rains", "no item"),
        ("date", "in ⟦1998⟧", "no whole date"),
        ("date", "⟦next Tuesday⟧", "no whole date"),
        ("number", "⟦EUR 1.250⟧", "set decimal_mark"),
        ("number", "wiegt ⟦1,250 kg⟧", "set decimal_mark"),
        ("number", "Net loss ⟦(1,200.00)⟧", "negative"),
        ("number", "⟦10-20 days⟧", "a range"),
        ("number", "⟦10 pens and 20 inks⟧", "more than one number"),
        ("number", "sold ⟦3m⟧ copies", "may be a scale"),
        ("number", "⟦thirty (60) days⟧", "differ"),
        ("number", "⟦2⅓ years⟧", "not read"),
        ("number", "⟦12345678901234567891⟧", "more digits"),
    ],
)
def test_nothing_is_guessed(kind, marked, reason):
    row = finished(marked, kind)
    assert (row["status"], row["value"]) == ("answered", None)
    assert reason in row["note"]
    assert re.search("⟦(.*?)⟧", marked)[1] in row["answer"]


def test_settings_settle_what_the_text_leaves_open():
    dates = [finished("⟦05/03/25⟧", "date", date_order=order)["value"] for order in ("dmy", "mdy", "ymd")]
    assert dates == ["2025-03-05", "2025-05-03", "2005-03-25"]
    assert [finished("⟦1.250⟧", "number", decimal_mark=mark)["value"] for mark in ".,"] == ["1.25", "1250"]


def test_the_best_candidate_that_parses_wins_unless_it_is_far_behind_or_a_better_one_is_unclear():
    marked = "the ⟦Effective Date⟧ is ⟦2 May 2020⟧"
    row = finished(marked, "date")
    assert (row["value"], row["score"], len(row["candidates"])) == ("2020-05-02", 0.8, 1)
    assert finished(marked, "date", scores=(0.9, 0.01))["value"] is None
    assert finished("⟦June 2021⟧, not ⟦2 May 2020⟧", "date")["answer"] == "June 2021"


@pytest.mark.parametrize(
    ("marked", "items"),
    [
        ("Bring:\n- ⟦a pen⟧\n- two long\n  ropes\n- ink.\n\nCome early.", ["a pen", "two long ropes", "ink"]),
        ("Bring:\r\n(a) a pen;\r\n(b) ⟦ink⟧; and\r\n(c) tea.\r\n", ["a pen", "ink", "tea"]),
        ("Bring:<ul><li>⟦a pen⟧</li><li>ink</li></ul><p>Come early.</p>", ["a pen", "ink"]),
        ("Bring:\n\n⟦A pen⟧\n\nInk\n\nCome early.", ["A pen", "Ink"]),
        ("It sells in ⟦Norway⟧, Sweden and New Zealand this year.", ["Norway", "Sweden", "New Zealand"]),
        ("However, it sells in Norway, Sweden and ⟦Chad⟧.", ["Norway", "Sweden", "Chad"]),
        ("Add ⟦flour, two eggs⟧, and 1,000 ml of milk.", ["flour", "two eggs", "1,000 ml of milk"]),
        ("It is based in ⟦Austin, Texas⟧.", ["Austin, Texas"]),
        ("⟦Odile Roy⟧ signed for Acme and Bolt Ltd.", ["Odile Roy"]),
        (
            'between ⟦Acme, Inc.⟧, a firm at 120 Elm Road, Provo ("A"), and Smith & Sons Ltd ("B").',
            ["Acme, Inc.", "Smith & Sons Ltd"],
        ),
        ('Kelder B.V. (⟦the "Seller") and Thrane N.V.⟧ agree.', ["Kelder B.V.", "Thrane N.V."]),
        ('On May 2, 2024, ⟦Oak LLC⟧, a firm ("A"), and Ash, Inc. agree.', ["Oak LLC", "Ash, Inc."]),
        ('A firm in Austin ("A"), and ⟦Ash, Inc.⟧ agree.', ["Ash, Inc."]),
        ("⟦Ann Lee⟧ came. Then ⟦ann lee⟧ left. ⟦Bo Ray⟧ came.", ["Ann Lee", "Bo Ray"]),
        ("Due on May 1, 2020, ⟦June 2⟧, 2021 and on 3/7/22.", ["May 1, 2020", "June 2, 2021", "3/7/22"]),
        ("Fees are $1,000, $2,500.50 and ⟦$3 million⟧.", ["$1,000", "$2,500.50", "$3 million"]),
        ("It buys from ⟦Norvik⟧, 4Print, eBay and 3M. Then", ["Norvik", "4Print", "eBay", "3M"]),
        ("It sells in ⟦Chad⟧, Peru and Trinidad and Tobago.", ["Chad", "Peru", "Trinidad and Tobago"]),
        ("Ask ⟦Ann Lee, M.D.⟧, Bo Ray, Jr. or Cy Tan.", ["Ann Lee, M.D.", "Bo Ray, Jr.", "Cy Tan"]),
        ("⟦WHEREAS, Ann Lee and Bo Ray⟧ agree; ⟦and⟧ so ⟦M.D.⟧", ["Ann Lee", "Bo Ray"]),
        ("Der Vertrieb ist in ⟦Köln⟧, Graz oder Basel und wird neu.", ["Köln", "Graz", "Basel"]),
        ("It sells fruit (⟦figs⟧, plums and pears) here.", ["figs", "plums", "pears"]),
        (
            'Acme Ltd, a firm ("Seller"), sells. Bolt Inc. ("Buyer") buys. ⟦Seller and Buyer⟧ agree.',
            ["Acme Ltd", "Bolt Inc."],
        ),
    ],
)
def test_a_list_has_every_item_once(marked, items):
    assert json.loads(finished(marked, "list")["value"]) == items


@pytest.mark.parametrize(
    ("clause", "parties"),
    [
        (
            'Oak Ltd, with offices in Berlin and Munich ("Oak"), and Ann Lee, M.D., an individual ("Lee")',
            ["Oak Ltd", "Ann Lee, M.D."],
        ),
        (
            'the Town of Elm, Ohio, a municipality ("Town") and Oak and Ash Partners LLC ("Oak")',
            ["the Town of Elm, Ohio", "Oak and Ash Partners LLC"],
        ),
        (
            ':\n\n(1) OAK GmbH, 4 Elm Str. Ulm ("Oak");\n\n'
            '(2) Ash S.A. ("Ash"); and\n\n(3) Fir Bank, N.A. ("Fir")',
            ["OAK GmbH", "Ash S.A.", "Fir Bank, N.A."],
        ),
    ],
)
def test_the_parties_are_those_of_the_opening_clause(clause, parties):
    text = f"This deed is made between {clause}.\n\n⟦WHEREAS⟧, ⟦Oak and the Patent Office⟧ have met."
    assert json.loads(finished(text, "list", question="Who are the parties?")["value"]) == parties


@pytest.mark.parametrize(
    "layout",
    [
        lambda items: "Parts:\n" + "".join(f"- {item}\n" for item in items),
        lambda items: "".join(f"{at}. {item}\n" for at, item in enumerate(items, 1)),
        lambda items: f"It stocks {', '.join(items[:-1])} and {items[-1]}. It is shut.",
    ],
    ids=["bullets", "numbered", "commas"],
)
def test_a_long_list_is_whole(layout):
    items = [f"Spare Valve V{at}" for at in range(2100)]
    marked = layout(items).replace(items[1500], f"⟦{items[1500]}⟧").replace(items[2000], f"⟦{items[2000]}⟧")
    assert json.loads(finished(marked, "list")["value"]) == items


@pytest.mark.parametrize(
    ("marked", "value"),
    [
        (
            "It rained. Mr. Roy pays ⟦$5.50⟧ to Acme Inc. in\nMay. He left.",
            "Mr. Roy pays $5.50 to Acme Inc. in May.",
        ),
        ("Notice\nGive ⟦a week⟧ (or more)\n\nRent is due.", "Give a week (or more)"),
        ("⟦## Notice\n\nEither party may give a week⟧ of it. So.", "Either party may give a week of it."),
        ("雨が降った。会議は⟦木曜日⟧です。以上。", "会議は木曜日です。"),
        ("and so on " * 300 + "; he ⟦pays⟧ it; " + "and so on " * 300, "he pays it;"),
    ],
    ids=["abbreviations", "under-a-heading", "from-a-heading", "unspaced", "endless"],
)
def test_a_passage_is_the_whole_sentence_or_clause(marked, value):
    assert finished(marked, "passage")["value"] == value


@pytest.mark.parametrize("kind", ["date", "number", "list", "passage"])
def test_any_span_of_any_text_is_finished(kind):
    """A pattern that backtracks would meet the time-out."""
    rng = random.Random(0)
    pieces = [
        *'()[].,;:-/$%<>&"\n\n \t\r\u00ad\u200b²٣0 1',
        "\n- ",
        "\n1. ",
        " and ",
        "<li>",
        "&amp;",
        "12",
        "2020",
        "000",
    ]
    pieces += [
        "May ",
        "one ",
        "million",
        "Acme ",
        " Ltd",
        "between ",
        "e9",
        "first ",
        ", a ",
        "年",
        "half",
        ":\n",
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 40))) for _ in range(600)]
    for text in [
        *texts,
        *(piece * 9000 for piece in ("A ", "(", "1,", "- a\n", "one ", ", ", " ", "1", "a:\n", "A. ")),
    ]:
        text += "x"
        visible = [at for at, character in enumerate(text) if not character.isspace()]
        first = rng.randrange(len(visible))
        start, end = visible[first], visible[min(first + rng.randint(0, 30), len(visible) - 1)] + 1
        row = finished(f"{text[:start]}⟦{text[start:end]}⟧{text[end:]}", kind)
        assert row["end"] > row["start"]
