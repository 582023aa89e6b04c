"""An answer's page and rectangles."""

import numpy as np

from spanmill.reader.text.word_boxes import WordBoxes, packed
from spanmill.udfs.pages import PAGE_STARTS, WORD_BOXES, with_places


def test_an_answer_has_a_box_for_each_line_and_a_list_has_those_of_its_items(spark):
    # "Ada Quill\nand Bo", whose second line is on the second page.
    edges = np.array([[0.1, 0.5, 0.2, 0.6], [0.3, 0.5, 0.4, 0.6]] * 2)
    fields = [0, 4, 10, 14], [3, 9, 13, 16], [0, 0, 1, 1], [1, 1, 2, 2]
    stored = packed(WordBoxes(*map(np.array, fields), edges))
    rows = [
        ((1, 13, []), [0, 10], stored),
        ((0, 16, [(0, 3), (14, 16)]), [0, 10], stored),
        ((None, None, []), [0, 10], stored),
        ((0, 3, []), None, None),
    ]
    result = "struct<start: int, end: int, items: array<struct<start: int, end: int>>>"
    frame = spark.createDataFrame(rows, f"result {result}, {PAGE_STARTS} array<int>, {WORD_BOXES} binary")
    found = with_places(frame.coalesce(1), "result").select("result.page", "result.boxes").collect()
    assert found == [
        (1, [(1, 0.1, 0.5, 0.4, 0.6), (2, 0.1, 0.5, 0.2, 0.6)]),
        (1, [(1, 0.1, 0.5, 0.2, 0.6), (2, 0.3, 0.5, 0.4, 0.6)]),
        (None, None),
        (None, None),
    ]
