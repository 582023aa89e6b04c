"""A table from people's own records: which documents it names, and what its cells mean."""

from datetime import date, datetime

import pytest

from spanmill.configs import RequestSettings, SpanmillError
from spanmill.jobs.analysis.labels.name_matching import match_names
from spanmill.jobs.analysis.labels.values_table import ValuesTable

NAMES = [
    "007.txt",
    "Müller & Co.pdf",
    "2023/a.pdf",
    "2024/a.pdf",
    "b.pdf",
    "b.docx",
    "Acme v1.2.pdf",
    "c_d.eml",
]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("7", "007.txt"),
        ("007.jpg", "007.txt"),
        ("documents/007.txt", "007.txt"),
        ("C:\\Scans\\2024\\A.PDF", "2024/a.pdf"),
        ("mu\u0308ller  & co", "Müller & Co.pdf"),
        ("https://example.com/M%C3%BCller%20&%20Co.pdf", "Müller & Co.pdf"),
        ("B.pdf", "b.pdf"),
        ("Acme v1.2", "Acme v1.2.pdf"),
        ("c d", "c_d.eml"),
    ],
)
def test_a_document_is_found_as_people_write_its_name(typed, found):
    assert match_names([typed], NAMES).found == {typed: found}


def test_a_name_that_fits_several_or_none_is_not_guessed_at():
    assert match_names(["a.pdf", "b", "2022/a.pdf", "70", "Acme v1"], NAMES).problems == {
        "a.pdf": "it could be '2023/a.pdf' or '2024/a.pdf'",
        "b": "it could be 'b.docx' or 'b.pdf'",
        **dict.fromkeys(["2022/a.pdf", "70", "Acme v1"], "no document has this name"),
    }


def golds(cells, null_gold=None, **settings):
    rows = [{"No.": 9 - at, "Scan": f"doc {at}", "cell": cell} for at, cell in enumerate(cells)]
    table = ValuesTable(rows, {"asked": "cell"}, {}, ["No.", "Scan"])
    named = table.named_by(lambda typed: match_names(typed, [f"doc {at}.pdf" for at in range(9)]))
    return [value.gold for value in table.values(named, {"asked": RequestSettings(**settings)}, null_gold)]


def test_cells_mean_the_same_in_every_kind_of_table():
    assert golds([" Ohio ", "None", "n/a", 1200.0, 12]) == [["Ohio"], [], [], ["1200"], ["12"]]
    assert golds([date(2021, 5, 2), datetime(2021, 5, 2), 44318], type="date") == [["2021-05-02"]] * 3
    assert golds(["A; B", "A\nB;", '["A", "B"]', ["A", "B"]], type="list") == [["A", "B"]] * 4


def test_a_column_is_read_in_the_form_that_its_cells_show():
    assert golds(["12/25/2018", "1/12/2019"], type="date", date_order="dmy") == [
        ["2018-12-25"],
        ["2019-01-12"],
    ]
    assert golds(["1/12/2019"], type="date") == [["1/12/2019"]]  # the document may settle it
    assert golds(["9,50", "1.250,00"], type="number", decimal_mark=".") == [["9.5"], ["1250"]]


def test_blank_cells_must_be_explained():
    cells = ["Ohio", None, "#DIV/0!", float("nan")]
    with pytest.raises(
        SpanmillError, match=r"3 cell\(s\) are blank, such as 'cell' of 'doc 1.pdf'.*--null-gold"
    ):
        golds(cells)
    assert golds(cells, "unlabelled") == [["Ohio"]]
    assert golds(cells, "unanswerable") == [["Ohio"], [], [], []]
