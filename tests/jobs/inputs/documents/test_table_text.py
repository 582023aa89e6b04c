"""A row is given headings only where the table surely has them."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from office_files import extracted

from spanmill.jobs.inputs.documents.table_text import TableCell, table_text


def lines(*rows):
    """A row's cells are parted by `|`, and one that starts with a tag keeps it."""
    cells = (
        "".join(cell if cell.startswith("<t") else f"<td>{cell}" for cell in row.split("|")) for row in rows
    )
    return extracted("html", "<table><tr>" + "<tr>".join(cells) + "</table>").text.splitlines()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["<th>Plan|<th>Fee", "Solo|$19"], ["Plan: Solo, Fee: $19."]),
        (["<b>Landlord</b>|<b>Tenant</b>", "Bo|Ada"], ["Landlord: Bo, Tenant: Ada."]),
        (["|2024|2025", "Sales|5|6", "Costs|2|"], ["Sales, 2024: 5, 2025: 6.", "Costs, 2024: 2."]),
        (["<th>Plan||<th>Fee", "Solo||$19"], ["Plan: Solo, Fee: $19."]),
        (
            ["<th colspan=2>Fees", "<th>Area|<th>Fee", "<td rowspan=2>North|1", "2"],
            ["Fees", "Area: North, Fee: 1.", "Area: North, Fee: 2."],
        ),
        (
            ["<th rowspan=2>Site|<th colspan=2>2025", "<th>Adults|<th>Children", "Mill|5|2"],
            ["Site: Mill, 2025 Adults: 5.", "Site: Mill, 2025 Children: 2."],
        ),
        (["<th>A|<th>B", "1|2", "<th>C|<th>D", "3|4"], ["A: 1, B: 2.", "C: 3, D: 4."]),
        (["<th>Item|<th>Paid", "Rent|"], ["Item  Paid", "Item: Rent."]),
    ],
)
def test_a_table_with_headings_has_them_in_each_row(rows, expected):
    assert lines(*rows) == expected


@pytest.mark.parametrize(
    "rows",
    [
        ["Insured name|Gabriel Diaz", "Claim #|SF-1008", "Excess|$500"],
        ["<th>Tenant|Ada Quill", "<th>Rent|$900", "<th>Deposit|$1,800"],
        ["Name|Ada Quill|Team|Sales", "Age|34|Floor|3", "Pay|$5,000|Phone|221"],
        ["<b>Name:</b>|<b>Ada Quill</b>", "Town:|Leeds"],
        ["<b>Total</b>|<b>$90</b>", "Tax|$15"],
        ["<b>Name</b>|<b>Town</b>", "Ada|Leeds", "<b>Job</b>|<b>Firm</b>", "Cook|Acme"],
        ["Home|About|Contact", "News|Jobs|Press"],
    ],
)
def test_a_form_keeps_its_lines_and_gains_no_text(rows):
    assert [re.split(" {2,}", line) for line in lines(*rows)] == [
        re.sub("<.*?>", "", row).split("|") for row in rows
    ]


def test_a_mark_stays_in_its_column_and_addresses_stay_whole():
    assert lines("Pets|Yes|No", "Dog||X") == ["Pets  Yes  No", "Dog        X"]
    assert lines("Bill to<br>Ada|Ship to<br>Bo") == ["Bill to", "Ada", "", "Ship to", "Bo"]


SPANS = st.integers(0, 3)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.lists(st.tuples(st.booleans(), SPANS, SPANS, st.booleans(), st.booleans()), max_size=4), max_size=5
    )
)
def test_no_cell_of_any_table_is_lost(shapes):
    rows = [
        [TableCell(f"row{y}cell{x}" if filled else "", *shape) for x, (filled, *shape) in enumerate(row)]
        for y, row in enumerate(shapes)
    ]
    text = table_text(rows)
    assert [cell for row in rows for cell in row if cell.text not in text] == []


def test_the_model_reads_a_form_as_labels_and_values(real):
    form = "\n".join(lines("Tenant|Ada Quill", "Landlord|Bo Marsh", "Deposit|$1,800", "Rent|$900"))
    rows = real.answer(["Who is the tenant?", "What is the rent?"], [form] * 2).to_pylist()
    assert [form[row["start"] : row["end"]] for row in rows] == ["Ada Quill", "$900"]
