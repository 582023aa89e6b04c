"""A PDF's text is what a reader of its pages sees, however it was drawn."""

import io
import random
import textwrap

import pypdfium2 as pdfium
import pytest
from documents import PLANS, draw_lines, pdf

from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.extract import extract
from spanmill.reader.text.word_boxes import unpacked

PROSE = [
    "The society met in March and agreed that the yearly rent of a full plot is due before any planting "
    "begins, and that nobody may give a plot up without clearing it of glass and wire.",
    "The water troughs will be repaired in April, and the north path will be closed while that is done, "
    "so that all barrows must go round by the lane and come in at the lower gate.",
    "Bonfires are allowed only in the winter months, and never when the wind blows towards the school or "
    "when the steward has hung the red flag on the door of the shared shed.",
]


def read(*pages, **options):
    return extract(DocumentFile(pdf(*pages, **options), "pdf", None, 100_000))


def lines(*pages, **options):
    """With one space between cells."""
    return [" ".join(line.split()) for line in read(*pages, **options).text.splitlines() if line]


def rotated(content, degrees):
    document, changed = pdfium.PdfDocument(content), io.BytesIO()
    document[0].set_rotation(degrees)
    document.save(changed)
    return changed.getvalue()


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("offset", [0, 5])
def test_columns_of_prose_are_read_in_turn_even_if_drawn_row_by_row(count, offset):
    columns = [textwrap.wrap(text, 90 // count) for text in PROSE[:count]]

    def draw(canvas):
        canvas.drawString(
            72, 740, "A notice to all the members of the society, from its secretary and its steward"
        )
        canvas.setFont("Helvetica", 10)
        for row in range(9):
            for at, column in enumerate(columns):
                canvas.drawString(
                    72 + 480 / count * at, 700 - 13 * row - offset * at, "".join(column[row : row + 1])
                )
        draw_lines(canvas, [["Signed", "Ada Quill"]], top=500, column_width=240)

    assert " ".join(lines(draw)[1:]) == " ".join([*PROSE[:count], "Signed Ada Quill"])


def test_a_paragraph_is_not_mixed_with_an_address_beside_it_or_a_table_under_it():
    address = ["Harbour Office", "Quay Street", "Tartu"]

    def draw(canvas):
        draw_lines(canvas, textwrap.wrap(PROSE[0], 50))
        draw_lines(canvas, address, left=400)
        draw_lines(canvas, PLANS, top=620, column_width=170)

    rows = "Plan: Solo, Monthly price: $19, Seats: 1. Plan: Team, Monthly price: $95, Seats: 10."
    assert " ".join(lines(draw)) == " ".join([PROSE[0], *address, rows])


def test_the_order_of_drawing_does_not_matter():
    def draw(canvas):
        canvas.setFont("Courier", 10)
        letters = [
            (x, y, letter)
            for y, line in enumerate(["Rent is due", "on 1 May."])
            for x, letter in enumerate(line)
        ]
        for x, y, letter in random.Random(0).sample(letters, len(letters)):
            canvas.drawString(72 + 6 * x, 700 - 12 * y, letter.strip())

    assert read(draw).text == "Rent is due\non 1 May."


@pytest.mark.parametrize("drawn", [0, 90, 180, 270])
@pytest.mark.parametrize("shown", [0, 90, 180, 270])
def test_a_rotated_page_reads_as_an_upright_one_and_its_boxes_hold_its_ink(drawn, shown):
    def draw(canvas):
        canvas.translate(300, 400)
        canvas.rotate(drawn)
        draw_lines(canvas, ["Ada Quill pays", "the rent."], left=20, top=100)

    content = rotated(pdf(draw), shown)
    found = extract(DocumentFile(content, "pdf", None, 100))
    assert found.text == "Ada Quill pays\nthe rent."
    boxes = unpacked(found.word_boxes).around([(0, len(found.text))])
    image = pdfium.PdfDocument(content)[0].render(grayscale=True).to_pil().copy()
    for _, *edges in boxes:
        assert (edges[2] - edges[0]) * (edges[3] - edges[1]) < 0.003
        image.paste(
            255,
            [
                round(edge * side) + out
                for edge, side, out in zip(edges, image.size * 2, (-1, -1, 1, 1), strict=True)
            ],
        )
    assert (len(boxes), image.getextrema()) == (2, (255, 255))


def test_every_word_of_the_page_has_its_box_and_its_page():
    found = read(["Welcome to ours."], PLANS)
    words = unpacked(found.word_boxes)
    pieces = [found.text[start:end] for start, end in zip(words.starts, words.ends, strict=True)]
    assert pieces[:7] == ["Welcome", "to", "ours.", "Plan", "Solo", "Monthly", "price"]
    assert words.pages.tolist() == [1] * 3 + [2] * 14
    solo, team = words.around((at, at + 4) for at in map(found.text.index, ("Solo", "Team")))
    assert (solo.left, team.top - solo.top) == pytest.approx((72 / 595, 16 / 842), abs=0.001)


@pytest.mark.parametrize(("angle", "size"), [(35, 30), (0, 70)])
def test_a_watermark_stands_once_and_outside_every_sentence(angle, size):
    def page(text):
        def draw(canvas):
            for row, line in enumerate(text):
                draw_lines(canvas, [line], top=500 - 16 * row)
                if row == 1:
                    canvas.saveState()
                    canvas.translate(90, 455)
                    canvas.rotate(angle)
                    canvas.setFont("Helvetica", size)
                    canvas.drawString(0, 0, "DRAFT")
                    canvas.restoreState()

        return draw

    text = textwrap.wrap(" ".join(PROSE), 60)
    assert " ".join(lines(page(text[:5]), page(text[5:]))) == " ".join(["DRAFT", *PROSE])


def test_raised_text_joins_no_number():
    def draw(canvas):
        text = canvas.beginText(72, 700)
        for plain, raised in (
            ("We were 346", "2"),
            (", on 40 m", "2"),
            (", by the 1", "st"),
            (" of May.", ""),
        ):
            for part, size, rise in ((plain, 12, 0), (raised, 8, 5)):
                text.setFont("Helvetica", size)
                text.setRise(rise)
                text.textOut(part)
        canvas.drawText(text)

    assert read(draw).text == "We were 346 ², on 40 m², by the 1st of May."


def test_a_drop_cap_and_an_accent_drawn_apart_join_their_words():
    def draw(canvas):
        canvas.setFont("Helvetica", 40)
        canvas.drawString(72, 672, "T")
        canvas.setFont("Courier", 12)
        draw_lines(canvas, ["he cafe is", "open in", "June."], left=97)
        canvas.drawString(97 + 6 * 7.2, 700, "´")

    assert lines(draw) == ["The café is", "open in", "June."]


@pytest.mark.parametrize("pieces", [["Fee: $1100"], "Fee: $1100"])
@pytest.mark.parametrize("shift", [0, 0.4, 1])
def test_bold_that_is_printed_twice_is_read_once(pieces, shift):
    def draw(canvas):
        canvas.setFont("Courier", 10)
        for at, piece in enumerate(pieces):
            canvas.drawString(72 + 6 * at, 700, piece)
            canvas.drawString(72 + 6 * at + shift, 700, piece)

    assert read(draw).text == "Fee: $1100"


def test_text_beyond_the_pages_edge_is_not_read():
    assert read(lambda canvas: draw_lines(canvas, [["Shown", "Cut off"]], column_width=900)).text == "Shown"


def test_running_headers_and_footers_do_not_split_a_sentence():
    found = read(["The rent is paid to"], ["Ada Quill each month."], ["Total: 7"], header="Lease 42")
    expected = "Lease 42 The rent is paid to Ada Quill each month. Total: 7 Page 3 of 3"
    assert " ".join(found.text.split()) == expected
    assert [found.text[start:][:3] for start in found.page_starts] == ["Lea", "Ada", "Tot"]


@pytest.mark.parametrize("totals", [(20, 21, 22), (20, 20, 20)])
def test_what_each_page_has_of_its_own_stays_on_it(totals):
    def page(number, total):
        def draw(canvas):
            for top, line in ((800, f"Invoice {number}"), (600, "Paper"), (40, f"Total due: ${total}")):
                canvas.drawString(72, top, line)

        return draw

    pages = list(enumerate(totals, 1))
    expected = [
        line for number, total in pages for line in (f"Invoice {number}", "Paper", f"Total due: ${total}")
    ]
    assert lines(*(page(*each) for each in pages)) == expected


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["Insured name", "Gabriel Diaz", "Make", "Jeep"],
            ["Claim #", "SF-1008", "Year", "2022"],
            ["Phone", "555-1234", "Doors", "4"],
        ],
        [["Tenant", "Ada Quill"], ["Rent", "$900"], ["Deposit", "$1,800"]],
        [["Name:", "Ada", "City:", "Tartu"], ["Age:", "42", "Zip:", "50090"]],
        [["1.", "Rent is due."], ["2.", "No pets."]],
    ],
)
def test_a_form_keeps_its_lines_and_columns_and_gains_no_text(rows):
    found = read(rows).text.splitlines()
    assert [[cell.strip() for cell in line.split("  ") if cell] for line in found] == rows
    assert len({line.index(row[1]) for line, row in zip(found, rows, strict=True)}) == 1


def test_a_table_has_its_headings_in_its_rows_over_wrapped_cells_and_pages():
    first = [*PLANS[:2], ["Team", "$95", "10, and"], ["", "", "a guest"]]
    assert lines(
        first, [["Firm", "$400", "99"]], [PLANS[0], ["Bank", "$900", "500"], "Ends."], header="Fees"
    )[2:6] == [
        "Plan: Team, Monthly price: $95, Seats: 10, and a guest.",
        "Plan: Firm, Monthly price: $400, Seats: 99.",
        "Plan: Bank, Monthly price: $900, Seats: 500.",
        "Ends.",
    ]


def test_a_first_column_without_a_heading_is_kept_and_a_total_gets_none():
    rows = [["", "2024", "2025"], ["Sales", "10", "12"], ["Costs", "7", "8"], ["", "Profit", "4"]]
    assert lines(rows) == ["Sales, 2024: 10, 2025: 12.", "Costs, 2024: 7, 2025: 8.", "Profit 4"]


@pytest.mark.parametrize("font", ["Helvetica", "Helvetica-Bold"])
def test_a_table_of_words_is_known_only_by_the_type_of_its_headings(font):
    def draw(canvas):
        draw_lines(canvas, [["Ada", "Chair", "Tartu"], ["Bo", "Clerk", "Riga"]], top=684)
        canvas.setFont(font, 12)
        draw_lines(canvas, [["Name", "Role", "City"]])

    assert lines(draw)[-1] == ("Name: Bo, Role: Clerk, City: Riga." if "Bold" in font else "Bo Clerk Riga")


def test_labels_over_values_are_put_beside_them():
    rows = [["Number", "Ordered", "Due"], ["LS-209", "3 June 2026", "9 July 2026"]]
    assert lines(rows) == ["Number: LS-209, Ordered: 3 June 2026, Due: 9 July 2026."]


@pytest.mark.parametrize("shown", [0, 90])
def test_filled_fields_and_notes_stand_beside_their_labels(shown):
    def draw(canvas):
        form = canvas.acroForm
        for row, label in enumerate(
            ["Name: ______________________", "Room:", "Password:", "Hidden:", "Guests:"]
        ):
            canvas.drawString(72, 700 - 30 * row, label)
        place = {"x": 150, "width": 150, "height": 20}
        form.textfield(value="Zoë Quaife", y=695, **place)
        form.choice(value="b", options=[("Attic", "a"), ("Ballroom", "b")], y=665, **place)
        form.textfield(value="secret", fieldFlags="password", y=635, **place)
        form.textfield(value="secret", annotationFlags="hidden", y=605, **place)
        canvas.freeTextAnnotation("forty-five", "/Helv 10 Tf", (150, 575, 250, 592))
        for left, label in ((72, "Yes"), (172, "No")):
            form.checkbox(checked=label == "No", x=left, y=548, size=12)
            canvas.drawString(left + 16, 550, label)
        canvas.textAnnotation("A sticky note", (400, 700, 420, 720))

    found = extract(DocumentFile(rotated(pdf(draw), shown), "pdf", None, 1000))
    assert [line.split() for line in found.text.splitlines()] == [
        ["Name:", "Zoë", "Quaife"],
        ["Room:", "Ballroom"],
        ["Password:"],
        ["Hidden:"],
        ["Guests:", "forty-five"],
        ["☐", "Yes", "☒", "No"],
    ]
    assert found.note == "comments were not read: 1"


def test_any_scatter_of_words_is_all_there_with_its_boxes():
    for seed in range(25):
        chance = random.Random(seed)
        words = [
            f"{chance.choice(['word', 'Name', '$', ''])}{at}{chance.choice(['', ':', 'x'])}"
            for at in range(chance.randint(1, 60))
        ]

        def draw(canvas, words=words, chance=chance):
            for word, place in zip(words, chance.sample(range(72), len(words)), strict=True):
                canvas.setFont(chance.choice(["Helvetica", "Times-Bold"]), chance.choice([8, 10, 10, 13]))
                canvas.drawString(
                    50 + 80 * (place % 6), 700 - 18 * (place // 6) + chance.choice([0, 0, 3]), word
                )

        found = read(draw)
        boxes = unpacked(found.word_boxes)
        assert {found.text[start:end] for start, end in zip(boxes.starts, boxes.ends, strict=True)} == set(
            words
        )


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (pdf(["a secret"], encrypt="password"), "encrypted"),
        (pdf(["a secret"])[:300], "corrupt"),
        (pdf([]), "no text"),
        (pdf(*[["a secret"] * 20] * 3), "longer than max_context_chars"),
    ],
    ids=range(4),
)
def test_a_bad_pdf_gets_a_reason_that_quotes_none_of_it(content, reason):
    found = extract(DocumentFile(content, "pdf", None, 100))
    assert (found.text, reason in found.problem, "secret" in found.problem) == (None, True, False)
