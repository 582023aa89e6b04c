"""Slides read as they are shown, each as a page."""

import pptx
from office_files import extracted, picture, saved
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

TITLE_AND_BODY, BLANK = 1, 6


def add_slide(deck, layout=BLANK):
    return deck.slides.add_slide(deck.slide_layouts[layout])


def add_text(shapes, text, left, top):
    box = shapes.add_textbox(Inches(left), Inches(top), Inches(2), Inches(1))
    box.text = text
    return box.text_frame.paragraphs[0]


def test_shapes_are_read_by_their_places_and_not_as_they_were_drawn():
    deck = pptx.Presentation()
    shapes = add_slide(deck).shapes
    group = shapes.add_group_shape().shapes
    for holder, *place in [
        (shapes, "stores", 5, 4),
        (shapes, "17", 5, 3),
        (group, "growth", 1, 4),
        (group, "42%", 1, 3),
    ]:
        add_text(holder, *place)
    assert extracted("pptx", saved(deck)).text.split() == ["42%", "growth", "17", "stores"]


def test_slides_have_their_bullets_tables_notes_and_pages():
    deck = pptx.Presentation()
    first = add_slide(deck, TITLE_AND_BODY)
    first.shapes.title.text, first.placeholders[1].text = "Plans", "Cheap\nQuick"
    first.notes_slide.notes_text_frame.text = "Prices rise in May."
    hidden = add_slide(deck)
    add_text(hidden.shapes, "Old prices", 1, 1)
    hidden.element.set("show", "0")
    table = add_slide(deck).shapes.add_table(3, 2, 0, 0, Inches(4), Inches(2)).table
    table.cell(1, 0).merge(table.cell(2, 0))
    for cell, text in zip(table.iter_cells(), ["Area", "Fee", "North", "1", "", "2"], strict=True):
        cell.text = text
    found = extracted("pptx", saved(deck))
    pages = [
        found.text[start:end]
        for start, end in zip(found.page_starts, [*found.page_starts[1:], None], strict=True)
    ]
    assert pages == [
        "Plans\n\n• Cheap\n\n• Quick\n\nSpeaker notes:\nPrices rise in May.\n\n",
        "",
        "Area: North, Fee: 1.\nArea: North, Fee: 2.",
    ]
    assert found.note == "hidden slides were left out: 1"


def test_struck_text_charts_and_pictures_are_in_the_note():
    deck = pptx.Presentation()
    shapes = add_slide(deck).shapes
    line = add_text(shapes, "", 1, 1)
    line._p.get_or_add_pPr().append(line._p.makeelement(pptx.oxml.ns.qn("a:buAutoNum"), type="alphaLcParenR"))
    for text, settings in [("$10", {"strike": "sngStrike"}), ("$20", {}), ("3", {"baseline": "30000"})]:
        run = line.add_run()
        run.text = text
        run._r.get_or_add_rPr().attrib.update(settings)
    figures = CategoryChartData()
    figures.categories = ["May"]
    figures.add_series("Sales", [5])
    chart = shapes.add_chart(XL_CHART_TYPE.PIE, 0, Inches(3), Inches(3), Inches(3), figures).chart
    chart.chart_title.text_frame.text = "Sales by month"
    shapes.add_picture(picture(), 0, 0)
    found = extracted("pptx", saved(deck))
    assert found.text == "a) $20 ³\n\nSales by month"
    assert (
        found.note
        == "pictures were not read: 1; charts were not read: 1; struck-out or deleted text was left out"
    )
