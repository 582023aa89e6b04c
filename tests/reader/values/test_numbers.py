"""Every way of writing a number reads back right, or has no value."""

import random
from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_currency, format_decimal

from spanmill.reader.values.numbers import find_numbers

READ = {
    "RM24.00": "24",
    "Price: R1,299.00 incl. VAT": "1299",
    "USD500": "500",
    "S/ 1,200.50": "1200.5",
    "R 2 150.00": "2150",
    "Rs.500": "500",
    "Rs. 18,75,000/- and": "1875000",
    "CHF 12'460.50": "12460.5",
    "Fr. 12.-": "12",
    "12,-- €": "12",
    "1 234 567,89": "1234567.89",
    "The town has 12 500 people": "12500",
    "Der Preis ist 1.250 Euro": "1250",
    "the rate is 3.125%": "3.125",
    "$.50": "0.5",
    "Total.....500": "500",
    "NO.53": "53",
    "١٢٣٫٥": "123.5",
    "１，２００円": "1200",
    "1.5e6": "1500000",
    "was 346², spread": "346",
    "$1,200³": "1200",
    "40 m²": "40",
    "5kg": "5",
    "a 30-day notice": "30",
    "$5/month": "5",
    "9.00 T": "9",
    "Total - $500": "500",
    "- 5 pens": "5",
    "1,200.00- EUR": "-1200",
    "EUR 1,200.00-": "-1200",
    "1.200,00 €-": "-1200",
    "−5": "-5",
    "$-5": "-5",
    "-$5": "-5",
    "RM -0.02": "-0.02",
    "minus five": "-5",
    "2bn euros": "2000000000",
    "80k a year": "80000",
    "$1.25M": "1250000",
    "$5MM": "5000000",
    "5m euros": "5000000",
    "2.5\nmillion": "2500000",
    "a 5-million loan": "5000000",
    "2,5 Millionen": "2500000",
    "2 Mio. Euro": "2000000",
    "der Preis ist 1 Billion Euro": "1000000000000",
    "$1 Billion": "1000000000",
    "2 milliards d'euros": "2000000000",
    "5 mil millones de euros": "5000000000",
    "5 mil reais": "5000",
    "5 bin TL": "5000",
    "3 млн руб.": "3000000",
    "1,5 mln zł": "1500000",
    "5 k€": "5000",
    "TEUR 500": "500000",
    "₹2.5 Cr": "25000000",
    "1 lakh 50 thousand": "150000",
    "1億2000万円": "120000000",
    "1.5万亿元": "1500000000000",
    "1 1/2": "1.5",
    "½": "0.5",
    "2 and a half years": "2.5",
    "twenty- four hours": "24",
    "one and five-tenths percent": "1.5",
    "twenty and three quarters": "20.75",
    "2 and a quarter million": "2250000",
    "512-bit": "512",
    "half a million dollars": "500000",
    "a quarter of a million": "250000",
    "three quarters of a million": "750000",
    "one and a half million": "1500000",
    "two point five million": "2500000",
    "two million five hundred thousand": "2500000",
    "one hundred and five": "105",
    "a hundred people": "100",
    "a million": "1000000",
    "two dozen": "24",
    "half a dozen": "6",
    "five crore": "50000000",
    "five per cent": "5",
    "five dollars and fifty cents": "5.5",
    "One Million, Five Hundred Thousand Dollars ($1,500,000)": "1500000",
    "Ten Thousand and 50/100 Dollars ($10,000.50)": "10000.5",
    "one and one-half percent (1-1/2%)": "1.5",
    "$5,000 (five thousand dollars)": "5000",
    "90 (ninety) days": "90",
    "die Frist ist dreißig (30) Tage": "30",
    "der Preis ist eine halbe Million": "500000",
    "der Preis ist eine Million": "1000000",
    "le délai est de quatre-vingt-dix jours": "90",
    "le taux est cinq pour cent": "5",
    "el precio es dos millones y medio": "2500000",
    "el precio es un millón doscientos mil": "1200000",
    "il prezzo è due milioni": "2000000",
}
NOT_READ = [
    "($1,200)",
    "$(1,200)",
    "(2.5) million",
    "(5%)",
    "1,200.00 CR",
    "1,200.00DR",
    "50.00 EUR CR",
    "1.200,00 S",
    "Rs 1,200.00 Cr",
    "Balance: - 42.85",
    "Total:-500",
    "500-",
    "1,200.00 -\n",
    "△500",
    "<0.01",
    "5+ years",
    "plus or minus 5",
    "5 ± 2",
    "10-20 days",
    "10 to 20 days",
    "10 – 20 €",
    "10%-20%",
    "5 days to 10 days",
    "$2-3 million",
    "$2-$3 million",
    "between $2 and $3 million",
    "between five and ten",
    "two or three",
    "3m people",
    "5M users",
    "$5 mil",
    "12B",
    "5 grand",
    "300 K",
    "RM 5.00 B",
    "5 zillion",
    "5 thousandths",
    "several hundred",
    "hundreds of thousands",
    "millions",
    "der Preis ist anderthalb Millionen",
    "half of $500",
    "twice the $500 fee",
    "a third of 900",
    "two thirds",
    "2,5 Billion",
    "11 bln",
    "one and one-third",
    "$50 MD",
    "8.7L",
    "33 1/3%",
    "3/4",
    "twenty-first",
    "nineteen ninety nine",
    "two years and a half",
    "2 million 500",
    "2 hours 30 minutes",
    "5 feet 10 inches",
    "5'10\"",
    "1h30",
    "12€50",
    "3 × 10^8",
    "10²",
    "COVID-19",
    "789417-W",
    "4Print",
    "Q1",
    "the 1990s",
    "8:13:39",
    "25/12/2018",
    "1.2.3",
    "1,23.45",
    "Qty 2 150.00",
    "room 12 300",
    "$1, 200",
    "9. 00",
    "1 ,200",
    "100多",
    "Revenue (in millions): 45",
    "Revenue ($000) 45",
    "thirty (60) days",
    "$500 (six hundred dollars)",
]


def values(text, mark=None):
    return [each.value for each in find_numbers(text, mark)]


@pytest.mark.parametrize(("text", "value"), READ.items())
def test_a_number_is_read_whole(text, value):
    assert values(text) == [value]


@pytest.mark.parametrize("text", NOT_READ)
def test_what_is_not_accounted_for_has_no_value(text):
    assert set(values(text)) == {None}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("The price for items 10,11 and 12 is $2,500.", [None, "12", "2500"]),
        ("On May 5 250 people came", ["5", "250"]),
        ("rose from 5 to 10", ["5", "10"]),
        ("rose from 2 to 3 million", [None, "3000000"]),
        ("Item 1 - $500", ["1", "500"]),
        ("2 X 2.20  4.40  SR", ["2", "2.2", "4.4"]),
        ("3   250   -12.50   1,000.00", ["3", "250", "-12.5", "1000"]),
        ("5 € 10 €", ["5", "10"]),
        ("$90.00   M   03/23/20", ["90", None]),
    ],
)
def test_neighbours_stay_apart(text, found):
    assert values(text) == found


def test_a_doubtful_number_keeps_what_it_may_mean():
    meanings = [find_numbers(text, None)[0].values for text in ("1 100.00", "(12.50)", "3m", "EUR 1.250")]
    assert meanings == [("1100", "1", "100"), ("12.5", "-12.5"), ("3", "3000000"), ("1.25", "1250")]


LOCALES = (
    "en_US en_IN en_ZA de_DE de_CH fr_FR es_ES it_IT pt_BR nl_NL sv_SE pl_PL ru_RU tr_TR ms_MY ja_JP zh_CN"
)
PLAIN = (
    ["", "Total: ", "It was ", "12  ", "7\n", "see 4.2. "],
    ["", ".", " in all", "  30", "\n14", ", or so"],
)
ODD = [*"()-–+/.,:%$<~'\n", " ", " ", " ", "x", "of", "the", "and", "to", "May", "No."]


def written_numbers(rng, count):
    """As CLDR's rules for each locale write them, with the value."""
    for _ in range(count):
        locale, size = rng.choice(LOCALES.split()), Decimal(rng.randrange(1, 10 ** rng.randint(1, 9)))
        if (kind := rng.random()) < 0.4:
            value = size.scaleb(-2) * rng.choice((1, -1))
            yield (
                format_currency(value, rng.choice(["USD", "EUR", "INR", "ZAR", "MYR"]), locale=locale),
                value,
            )
        elif kind < 0.7:
            value = size.scaleb(-rng.randint(0, 2))
            yield format_decimal(value, locale=locale), value
        else:
            value = Decimal(rng.randint(11, 99)).scaleb(rng.randint(2, 11))
            length = rng.choice(("long", "short"))
            text = format_compact_decimal(value, format_type=length, locale=locale, fraction_digits=2)
            if (
                length == "long" or len(text.split()[-1]) > 2
            ):  # one letter means another scale in each language
                yield text, value


def test_any_number_in_any_locale_reads_back_right_or_not_at_all():
    rng, read, tried = random.Random(0), 0, 0
    for written, value in written_numbers(rng, 2000):
        before, after = map(rng.choice, PLAIN)
        text, end = before + written + after, len(before + written)
        found = [
            each for each in find_numbers(text, None) if each.span.start < end and each.span.end > len(before)
        ]
        given = [Decimal(each.value) for each in found if each.value]
        is_english_billion = written.lower().endswith(("illion", "illions", "bn")) and given == [
            value / 1000
        ]  # no prose tells the language
        assert found and (given in ([], [value]) or is_english_billion), text
        read, tried = read + len(given), tried + 1
    assert read > 0.8 * tried


def test_no_punctuation_beside_a_number_gives_it_another_size():
    rng = random.Random(1)
    for _ in range(2000):
        value = Decimal(rng.randrange(10**5, 10**8)).scaleb(-2)
        before, after = ("".join(rng.choices(ODD, k=rng.randint(0, 4))) for _ in range(2))
        text = f"{before}{value:,}{after}"
        assert {abs(Decimal(each)) for each in values(text) if each} <= {value}, text
