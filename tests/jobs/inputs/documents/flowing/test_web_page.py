"""A web page reads as a browser shows it."""

import pytest
from office_files import extracted

STRUCK, HIDDEN = "struck-out or deleted text was left out", "hidden text was left out"


@pytest.mark.parametrize(
    ("page", "text", "note"),
    [
        ("<title>T</title><script>x()</script><p>One\n t<b>wo</b><br>3 &amp; 4", "T\n\nOne two\n3 & 4", None),
        ("<font>" * 3000 + "<div>" * 3000 + "end", "end", None),
        ("<table><tr><td>" * 400 + "end", "end", None),
        ("<pre>Rent    $5\nFee    $10</pre>", "Rent    $5\nFee    $10", None),
        ("<del>$10</del><ins>$20</ins>", "$20", STRUCK),
        ("<style>p .was {text-decoration: line-through}</style><p><b class=was>$10</b>$20", "$20", STRUCK),
        ("Pay <b style='TEXT-DECORATION: red line-through'>$10</b> $20", "Pay $20", STRUCK),
        ("<style>.a {display: none} #b {display: block}</style><p class=a>1<p class=a id=b>2", "2", HIDDEN),
        ("<style>p {display: none} @media (min-width: 40em) {p {display: block}}</style><p>1", "1", None),
        ("<style>@media print, (max-width: 600px) {p {display: none}}</style><p>1", "1", None),
        ("<p hidden>1<p style='max-height: 0; overflow: hidden'>2<p style='opacity: 0'>3<p>4", "4", HIDDEN),
        ("<p style='position: absolute; left: -9999px'>1<p>2", "2", HIDDEN),
        ("<p style='font-size: 0'>1<b style='font-size: 9px'>2</b>", "2", HIDDEN),
        ("<body style='display: none'>Shown by a script", "Shown by a script", None),
        ("346<sup>2</sup>, 5 m<sup>2</sup>, 10<sup>3</sup>, CO<sub>2</sub>", "346 ², 5 m², 10³, CO₂", None),
        ("$5<sup>a</sup> by 1<sup>st</sup> May 2020<sup>[4]</sup>", "$5 a by 1st May 2020 [4]", None),
        ("<p style='display: flex'><span>12</span><span>30</span>", "12 30", None),
        (
            "<ol start=3><li><p>a<ol type=i><li>b<li value=9>c</ol><li>d</ol>",
            "3. a\n\ni. b\n\nix. c\n\n4. d",
            None,
        ),
        ("<ol reversed><li>a<li>b</ol><ul><li>c</ul>", "2. a\n\n1. b\n\n• c", None),
        ("<input type=checkbox checked>A<input type=radio>B", "☒ A ☐ B", None),
        ("Name<input value=Ada><input type=hidden value=x><input type=password value=y>", "Name Ada", None),
        ("<select><option>Solo<option selected>Team</select><textarea>Hi</textarea>", "Team Hi", None),
        ("Net&nbsp;30, 1&nbsp;480", "Net 30, 1\xa0480", None),
        ("a<img src=a.png><img src=b.gif width=1>", "a", "pictures were not read: 1"),
        ("a<iframe src=b.html></iframe>", "a", "embedded objects were not read: 1"),
    ],
    ids=range(25),
)
def test_a_page_reads_as_it_is_seen(page, text, note):
    assert extracted("html", page)[:3] == (text, None, note)


@pytest.mark.parametrize(
    ("declared", "text", "saved_as", "setting"),
    [
        ("", "£5 – é", "utf-8", None),
        ("", "£5 – é", "utf-8", "cp1252"),
        ("", "£5 – é", "utf-16", None),
        ("", "£5", "cp1252", None),
        ("", "Fees: £5 or £7, and ½ for Zoë.", "cp1252", None),
        ("", "Zażółć gęślą jaźń, proszę zapłacić", "cp1250", None),
        ("", "Ł5", "cp1250", "cp1250"),
        ("", "£5", "cp850", "cp850"),
        ("", "Оплата в течение месяца", "cp1251", None),
        ("iso-8859-1", "€5 ‘net’", "cp1252", "cp1251"),
        ("utf-8", "£5", "cp1252", None),
        ("shift_jis", "①五千円", "cp932", None),
        ("no-such-thing", "£5", "utf-8", None),
    ],
)
def test_a_page_is_decoded_as_a_browser_does(declared, text, saved_as, setting):
    page = (declared and f"<meta charset={declared}>") + f"<p>{text}"
    assert extracted("html", page.encode(saved_as), setting)[:3] == (text, None, None)


def test_a_damaged_character_is_in_the_note():
    found = extracted("html", "<p>é £5 ".encode() + b"\xff")
    assert (found.text, found.note) == ("é £5 \ufffd", "some characters could not be decoded")
