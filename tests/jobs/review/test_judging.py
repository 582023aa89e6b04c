"""What a reviewer wrote in one cell, and what a spreadsheet did to it."""

import pytest

from spanmill.jobs.review.sheets.judging import FilledCell, Judge, UnclearError

TEXT = (
    "Acme is a Delaware company. It pays $1,200.00 to O'Neil Inc. for 007. The laws of Delaware govern this."
)


def judge(real, text=TEXT, kind="text"):
    return Judge("Which law governs this?", text, real.request.overridden({"type": kind}), real)


def words(decision, text=TEXT):
    return decision and ([(start, text[start:end]) for start, end in decision.spans], decision.corrected)


def test_a_correction_is_found_where_it_answers(real):
    def found(correction, kind="text"):
        return words(judge(real, kind=kind).decision(FilledCell("", "", correction, "at")))

    assert found("delaware") == ([(TEXT.rindex("Delaware"), "Delaware")], True)
    assert found("O’Neil, Incorporated") == ([(49, "O'Neil Inc")], True)
    assert found("1200", "number") == ([(36, "$1,200.00")], True)
    assert found("Acme; O'Neil", "list") == ([(0, "Acme"), (49, "O'Neil")], True)
    assert found("None") == ([], True)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (("", "no", "", "at"), "no correction"),
        (("Acme", "x", "", "at 0-4"), "'x' is neither"),
        (("Acme", "X", "", "at 0-4"), "'X' is neither"),
        (("#DIV/0!", "", "", "at 0-4"), "holds #DIV/0!"),
        (("", "yes", "", "at 5-999"), "place"),
        (("", "", "O'Nail Inc.", "at"), 'does not have "O\'Nail Inc.": its nearest is "O\'Neil Inc'),
    ],
)
def test_what_is_unclear_is_named(real, cell, message):
    with pytest.raises(UnclearError, match=message):
        judge(real).decision(FilledCell(*cell))


@pytest.mark.parametrize(
    ("kind", "shown", "value", "saved", "typed"),
    [
        ("text", "May 2021", None, ["May-21", "Mai 21", "01/05/2021", "2021-05-01"], "June 2021"),
        ("date", "May 2021", None, ["May-21"], "Jun-21"),
        ("text", "3-5", None, ["5-Mar", "03-May", "03. Mai", "2027-03-05"], "3-6"),
        ("text", "1/2", None, ["2-Jan"], "1/4"),
        ("text", "2 May 2021", None, ["2-May-21", "5/2/2021"], "3-May-21"),
        ("text", "9:30 am", None, ["9:30 AM", "09:30:00"], "9:45 AM"),
        ("text", "9:30 pm", None, ["9:30 PM", "21:30:00"], "10:30 PM"),
        ("text", "123456789012", None, ["1.23457E+11", "1,23457E+11"], "123456789013"),
        ("text", "1234567890123456789", None, ["1234567890123450000"], "1234567890"),
        ("text", "007", None, ["7"], "8"),
        ("text", "12E3", None, ["1.20E+04", "12000"], "12E4"),
        ("text", "(500)", None, ["-500"], "500"),
        ("text", "12.5%", None, ["12.50%", "0.125"], "13%"),
        ("text", "$1,200.5", None, ["$1,200.50 ", "1200.5"], "1200"),
        ("text", "King's Tea", None, ["King’s Tea"], "Queen's Tea"),
        ("text", "true", None, ["TRUE"], "FALSE"),
        ("text", "Łódź 林", None, ["?ód? ?", "Lódz ?"], "Kraków"),
        ("number", "123,456,789,012", "123456789012", ["1.23457E+11"], "123456789013"),
        ("number", "12.49", "12.49", ["12,49", "$12.49"], "12"),
        ("number", "1234567.891234", "1234567.891234", ["1234567.891"], "1234567.8"),
        ("date", "2 May 2021", "2021-05-02", ["5/2/2021", "02.05.2021", "5/2/21", "44318"], "2021-02-05"),
        ("date", "05/03/2025", None, ["5/3/2025", "05/03/25"], "2025-03-05"),
    ],
)
def test_a_spreadsheets_rewriting_is_no_correction_but_typing_is(real, kind, shown, value, saved, typed):
    text, place = f"{shown} or else {typed}", f"at 0-{len(shown)}" + (f"={value}" if value else "")

    def decision(now, right=""):
        try:
            return judge(real, text, kind).decision(FilledCell(now.strip(), right, "", place))
        except UnclearError as error:
            return str(error)

    assert [decision(now) for now in saved] == [None] * len(saved)
    assert words(decision(saved[0], "yes"), text) == ([(0, shown)], False)
    assert decision(typed).corrected


def test_a_sheet_of_an_earlier_text_is_read_by_its_words(real):
    def found(*cell, kind="text"):
        return words(judge(real, kind=kind).decision_after_change(FilledCell(*cell)))

    assert found("1200", "yes", "", "at 3-9=1200", kind="number") == ([(36, "$1,200.00")], False)
    assert found("Acme", "", "O'Neil", "at 500-504") == ([(49, "O'Neil")], True)
    assert found("", "yes", "", "at") == ([], False)
    assert found("Acme", "", "", "at 500-504", "Acme is a company.") is None
    with pytest.raises(UnclearError, match="changed since the export"):
        found("O'Neil", "", "", "at 500-504", "Acme is a company.")
