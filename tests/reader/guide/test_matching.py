"""Finding typed-in values in a text."""

import random

import pytest

from spanmill.configs import RequestSettings
from spanmill.reader.guide.matching import find_value, nearest_match, value_key
from spanmill.reader.guide.words import Words, plain_letters

TEXT, DATE, NUMBER = (RequestSettings(type=kind) for kind in ("text", "date", "number"))


@pytest.mark.parametrize(
    ("typed", "text", "found"),
    [
        (
            "Kite Pharma Inc.",
            "by Kite Pharma, Inc., and KITE\nPHARMA INC (",
            ["Kite Pharma, Inc.", "KITE\nPHARMA INC"],
        ),
        ("Kite Pharma Incorporated", "Kite Pharma, Inc.", ["Kite Pharma, Inc"]),
        ("Alder and Finch Ltd", "Alder & Finch Limited", ["Alder & Finch Limited"]),
        ("May", "Mayor: in May", ["May"]),
        ("Muller Strasse 5", "Müller-Straße 5", ["Müller-Straße 5"]),
        ("東京商事", "売主は東京 商事とする", ["東京 商事"]),
        ("(M) Sdn Bhd", "Unihakka (M) SDN. BHD.", ["(M) SDN. BHD"]),
        ("15", "1.5 or 150 or 15", ["15"]),
        ("15", "15.75 or 2,15", []),
        ("Kite Pharma", "<b>Kite</b> Pharma", ["Kite</b> Pharma"]),
        ("2024-09-01", "on 1 September 2024", ["1 September 2024"]),
        ("007", "7 days", []),
        ("Kite Pharma", "Kite Farma", []),
        (" ", "anything", []),
    ],
)
def test_text_is_found_as_people_retype_it(typed, text, found):
    assert [text[slice(*match.span)] for match in find_value(typed, text, TEXT)] == found


@pytest.mark.parametrize(
    ("settings", "typed", "text", "found"),
    [
        (DATE, "2025-03-05", "05/03/2025, not 6 March 2025", [("05/03/2025", "2025-03-05")]),
        (DATE, "2025-03-05 00:00:00", "March 5, 2025", [("March 5, 2025", "2025-03-05")]),
        (DATE, "5 March 2025", "2025-03-05", [("2025-03-05", "2025-03-05")]),
        (RequestSettings(type="date", date_order="mdy"), "2025-03-05", "05/03/2025", []),
        (DATE, "April 2025", "in April 2025", [("April 2025", None)]),
        (NUMBER, "1250.5", "1.250,50 or 125.05", [("1.250,50", "1250.5")]),
        (NUMBER, "9.00", "19.00 and 9", [("9", "9")]),
    ],
)
def test_dates_and_numbers_are_found_by_value(settings, typed, text, found):
    matches = find_value(typed, text, settings)
    assert [(text[slice(*match.span)], match.value) for match in matches] == found


def test_a_value_that_is_not_there_has_a_nearest_match():
    text = "Made on 4 May 2021 by Torvec, Inc. for 1,200 dollars, until 9 December 2030."
    assert nearest_match("Torevic Inc", text, TEXT) == "Torvec, Inc"
    assert nearest_match("2021-05-14", text, DATE) == "4 May 2021"
    assert nearest_match("Zzyzx Quux", text, TEXT) is None


def test_values_are_the_same_whatever_their_spelling():
    assert value_key("KITE PHARMA, INC.", TEXT) == value_key("Kite Pharma Incorporated", TEXT)
    assert value_key("1.5", TEXT) != value_key("15", TEXT)
    assert value_key("9.00", NUMBER) == value_key("$9", NUMBER) != value_key("900", NUMBER)
    assert value_key("4 May 2021", DATE) == "2021-05-04"


def test_words_keep_their_places_and_letters_in_any_script():
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("aZßé\u0301ﬁ9٣ \n\t.-東กิहि\u00ad😀\ud800", k=rng.randrange(30)))
        words = Words(text)
        assert words.letters == plain_letters(text)
        for at, (start, end) in enumerate(zip(words.starts, words.ends, strict=True)):
            assert plain_letters(text[start:end]) == words.letters[words.edges[at] : words.edges[at + 1]]
