"""What the command hands the review page, with no Spark: the guide's fitting, and pictures of pages."""

import hashlib
import io
import signal
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pypdfium2 as pdfium
import pytest
from documents import pdf, saved
from PIL import Image
from reviewing import document, span_of

from spanmill.configs import ModelSettings, Settings, SpanmillError
from spanmill.jobs.inputs.documents.pages.drawing import draw_page
from spanmill.jobs.review.browser import pictures
from spanmill.jobs.review.browser.fitting import GuideFitter
from spanmill.reader.guide.guide import Guide, load_guide
from spanmill.reader.guide.reviews import Review
from spanmill.reader.text.word_boxes import unpacked
from spanmill.service.review.sample import Pages


def receipt(number, reviewed=True):
    text = f"Shop {number}\nTea    {number}.10\nTotal    {number + 20}.50\nCash    100.00"
    own = document(f"{number}.txt", text, total=["100.00"])
    [cell] = own.cells
    question = {"question": cell.question, "question_name": "total", "type": "number"}
    if reviewed:
        cell.reviews = [Review.of(text, [span_of(f"{number + 20}.50", text)], corrected=True, **question)]
    return own


@pytest.mark.slow
def test_the_guide_is_written_after_each_fit_and_a_better_taught_lesson_stays(tiny, tmp_path):
    asked = Settings(questions={"total": {"text": "What is the total?", "type": "number"}})
    path, unseen = tmp_path / "guide.json", receipt(30, reviewed=False)

    def taught(fitter, numbers):
        fitter.fit([receipt(number) for number in numbers])
        guide = load_guide(path)
        return [lesson.documents for lesson in guide.lessons], len(guide.verdicts)

    with closing(GuideFitter(ModelSettings(model=tiny), asked, Guide(lessons=[]), path, 0.95)) as fitter:
        assert (fitter.fit([]).taught, path.exists()) == ({}, False)
        assert taught(fitter, [1]) == ([], 1)
        assert taught(fitter, []) == ([], 0)  # it was undone
        assert taught(fitter, range(6)) == ([6], 6)
        [suggestion] = fitter.read([unseen.cells[0].row(unseen.text)])
        assert (suggestion.result.value, suggestion.result.source) == ("50.5", "guide")
        assert "100.00" in [each.text for each in suggestion.runners_up]
    with closing(GuideFitter(ModelSettings(model=tiny), asked, load_guide(path), path, 0.95)) as fitter:
        assert taught(fitter, range(5, 8)) == ([6], 8)
        assert taught(fitter, range(5, 12)) == ([7], 12)


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_word_s_box_covers_its_ink_on_a_cropped_and_turned_page(rotation):
    source, content = pdfium.PdfDocument(pdf(["First"], ["Kestrel"])), io.BytesIO()
    source[1].set_cropbox(40, 500, 300, 760)
    source[1].set_rotation(rotation)
    source.save(content)
    left, top, right, bottom = unpacked(document("a.pdf", content.getvalue()).pages.word_boxes).boxes[-1]
    ink = np.asarray(Image.open(io.BytesIO(draw_page(content.getvalue(), "PDF", 1))).convert("L")) < 128
    down, across = np.argwhere(ink).T / np.array(ink.shape)[:, None]
    assert np.allclose(
        [across.min(), down.min(), across.max(), down.max()], [left, top, right, bottom], atol=0.02
    )


def test_an_image_is_drawn_upright_in_colour_and_a_tiff_by_its_pages():
    def drawn(content, extension, number=0):
        picture = Image.open(io.BytesIO(draw_page(content, extension, number)))
        return picture.size, tuple(round(level / 255) for level in picture.getpixel((5, 5)))

    red, blue, turned = Image.new("RGB", (60, 30), "red"), Image.new("RGB", (20, 40), "blue"), Image.Exif()
    turned[0x0112] = 6
    assert drawn(saved(red, "JPEG", exif=turned), "jpg") == ((30, 60), (1, 0, 0))
    assert drawn(saved(red, "TIFF", save_all=True, append_images=[blue]), "tif", 1) == ((20, 40), (0, 0, 1))
    assert drawn(saved(Image.new("RGBA", (10, 10)), "PNG"), "png") == ((10, 10), (1, 1, 1))
    with pytest.raises(SpanmillError, match="page 1 could not be drawn"):
        draw_page(b"%PDF-1.7 and no more", "pdf", 0)


def test_a_page_that_crashes_or_hangs_costs_only_itself_and_a_changed_file_is_not_shown(monkeypatch):
    files = {"in/a.pdf": pdf(["One"], ["Two"]), "in": None}
    store = SimpleNamespace(
        root="in",
        exists=files.__contains__,
        entry=lambda path: SimpleNamespace(folder=files[path] is None),
        read=lambda path, size: files[path],
    )
    hashes = frozenset([hashlib.sha256(files["in/a.pdf"]).hexdigest()])
    with closing(pictures.Pictures(SimpleNamespace(store=lambda _: store), "in")) as own:
        call = own._child.call
        for ending, why in [(signal.SIGSEGV, "could not be drawn"), (signal.SIGALRM, "took over 10 s")]:
            with monkeypatch.context() as patch, pytest.raises(SpanmillError, match=f"page 2 {why}"):
                patch.setattr(own._child, "call", lambda *_, ending=ending: call(signal.raise_signal, ending))
                own.of_page(Pages([], b"", "a.pdf", hashes), 1)
        assert own.of_page(Pages([], b"", "a.pdf", hashes), 1).startswith(b"\xff\xd8")
        for pages, why in [
            (Pages([], b"", "b.pdf", hashes), "moved"),
            (Pages([], b"", "a.pdf", {""}), "changed"),
        ]:
            with pytest.raises(SpanmillError, match=why):
                own.of_page(pages, 0)
