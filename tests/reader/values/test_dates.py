"""Every way of writing a date reads back right, or has no value."""

import random
from datetime import date, timedelta

import pytest
from babel.dates import format_date

from spanmill.reader.values.dates import find_dates

# Each is 25 March 2020.
READ = [
    "25 MAR 20",
    "25 MAR 20 18:30",
    "25MAR2020",
    "25-Mar-20",
    "25/Mar/2020",
    "Mar-25-2020",
    "MAR25/20",
    "25 Mar '20",
    "March  25,  2020",
    "March the 25th, 2020",
    "the twenty-fifth of March 2020",
    "on 25\nMarch 2020",
    "Wednesday, 25 March 2020",
    "25 March 2020¹",
    "on or before 25 March 2020",
    "year ended March 25, 2020",
    "Week 3 March 25, 2020",
    "2020-Mar-25",
    "2020. március 25.",
    "25 марта 2020 г.",
    "25.03.2020г.",
    "25. 3. 2020",
    "ngày 25 tháng 3 năm 2020",
    "2020년 3월 25일",
    "2020-03-25T10:00:00Z",
    "25/03/2020-10:30",
    "25 / 03 / 2020",
    "DATE25/03/2020",
    "Date: 20200325",
    "03/25/20",
    "12/03-25/03/2020",
]
NOT_READ = [
    "31/04/25",
    "31/04/2025",
    "29 February 2023",
    "32 May 2020",
    "25/03/2563",
    "30 days after 1 May 2025",
    "thirty (30) business days following May 1, 2025",
    "within 30 days of 1 May 2025",
    "the day before 1 May 2025",
    "the Monday after 1 May 2025",
    "the first anniversary of 1 May 2025",
    "1 May 2025 plus 30 days",
    "30 Tage nach dem 1. Mai 2025",
    "30 jours après le 1er mai 2025",
    "30 días después del 1 de mayo de 2025",
    "2025年5月1日から30日",
    "Monday, 1 May 2025",
    "15 March 44 BC",
    "5-7 May 2020",
    "May 5-7, 2020",
    "5 to 7 May 2020",
    "15.-17.3.2020",
    "May 5, 12 and 19, 2020",
    "28 MAR 18 1830",
    "May 5, 20__",
    "5 May 20 people",
    "5 May 10:30",
    "On 5 May 1500 people",
    "May 5 250 people",
    "115 May 2020",
    "issue no. 12\nMarch 2025",
    "12\n\nMarch 2025",
    "12   March 2025",
    "the last day of May 2020",
    "Section 3.1.12",
    "INV-2020-03-05",
    "20200325",
]


def values(text, order=None):
    return [each.value for each in find_dates(text, order)]


@pytest.mark.parametrize("text", READ)
def test_a_date_is_read_whole(text):
    assert values(text) == ["2020-03-25"]


@pytest.mark.parametrize("text", NOT_READ)
def test_what_is_not_accounted_for_has_no_value(text):
    assert values(text) == [None]


@pytest.mark.parametrize(
    "text", ["192.168.1.10", "10.12.20.30", "518-433-4299", "16.6.1", "you may 5", "令和3年5月1日"]
)
def test_other_figures_are_no_date(text):
    assert values(text) == []


@pytest.mark.parametrize(
    "text",
    ["05/08/20-05/12/20", "05-08-2020-05-12-2020", "2020-05-08/2020-05-12", "8 May 2020 - 12 May 2020"],
)
def test_each_end_of_a_range_is_found(text):
    assert values(text, "mdy") == ["2020-05-08", "2020-05-12"]


def test_the_day_of_the_next_date_is_no_year():
    assert values("25 July, 25 August and 25 September 2020") == [None, None, "2020-09-25"]


def test_a_short_date_that_is_impossible_in_its_order_is_not_read_in_another():
    assert values("31/04/25, 04/13/25, 04/13/2025", "dmy") == [None, None, "2025-04-13"]


LOCALES = "en_US en_GB de fr es it pt nl sv da nb fi pl cs hu ro el ru uk tr id ms hi ja zh ko vi"
BEFORE = ["", "Date: ", "It was on ", "12  ", "1,200.00\n", "(", "No. 7, "]
AFTER = ["", ".", " at noon", " 10:30", "  30", "\n14", ")", ", and so"]


def test_any_date_in_any_locale_reads_back_right_or_not_at_all():
    rng, read = random.Random(0), 0
    for _ in range(1500):
        day, locale = date(1970, 1, 1) + timedelta(rng.randrange(30000)), rng.choice(LOCALES.split())
        written = format_date(day, rng.choice(("short", "medium", "long", "full")), locale)
        order = "mdy" if locale == "en_US" else "ymd" if locale in ("sv", "hu", "ja", "zh", "ko") else "dmy"
        text = rng.choice(BEFORE) + written + rng.choice(AFTER)
        given = list(filter(None, values(text, order)))
        assert given in ([], [day.isoformat()]), text
        read += len(given)
    assert read > 0.9 * 1500
