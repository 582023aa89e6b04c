"""A guide of format 1, and its answers, as the release that wrote it gave them."""

import json
from pathlib import Path

import pytest

from spanmill.reader.guide.guide import load_guide

ROOT = Path(__file__).parents[3]
RELEASED = ROOT / "tests/released/guide-format-1"


def test_a_format_1_guide_gives_its_answers_and_keeps_its_stored_results(real):
    frozen, guide = json.loads((RELEASED / "answers.json").read_text()), RELEASED / "guide.json"
    assert [lesson.digest for lesson in load_guide(str(guide)).lessons] == frozen["digests"]
    for name, wanted in frozen["answers"].items():
        rows = real.answer(frozen["questions"], [(ROOT / "data/contracts" / name).read_text()], guide=guide)
        for row, own in zip(rows.select(list(wanted[0])).to_pylist(), wanted, strict=True):
            assert row == own | {"score": pytest.approx(own["score"], abs=0.01)}
