"""Scans and images through the real engine, and which pages are given to it."""

import subprocess
import sys

import numpy as np
import pytest
from documents import PLANS, draw_lines, pdf, picture, saved
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont, ImageOps
from reportlab.lib.utils import ImageReader

from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.extract import extract
from spanmill.jobs.inputs.documents.pages import images
from spanmill.jobs.inputs.documents.pages.ocr import detection
from spanmill.reader.text.word_boxes import unpacked

LINES = ["The tenant is Ada Quill.", "The rent is $950 a month."]
TEXT = "\n".join(LINES)
PAGE = picture(pdf(LINES))
CLIP = PAGE.crop((110, 220, 480, 360))
BODY = [f"Line {at} of a letter that was typed on headed paper." for at in range(12)]


@pytest.fixture(autouse=True)
def quick_first_look(monkeypatch):
    monkeypatch.setattr(detection, "_PIXELS", 300_000)


def read(content, extension="pdf", **options):
    return extract(DocumentFile(content, extension, None, 100_000, **options))


def words(found):
    return " ".join(found.text.split())


def over(image, draw, box=(0, 0, 595, 842)):
    def page(canvas):
        canvas.drawImage(ImageReader(image), *box)
        draw(canvas)

    return page


def hidden_layer(canvas):
    text = canvas.beginText(72, 700)
    text.setTextRenderMode(3)
    text.setLeading(16)
    text.textLines(TEXT)
    canvas.drawText(text)


def outlines(canvas):
    for at in range(60):
        canvas.circle(72 + 7 * at, 700, 3, fill=1)


def private_font(canvas):
    """Its characters stand for no letters."""
    canvas._code.append(r"BT /F1 12 Tf 72 700 Td (\001\003\004\005\006\007\016\017) Tj ET")


@pytest.mark.parametrize(
    ("page", "needs_ocr"),
    [
        (PAGE, True),
        (over(PAGE, lambda canvas: draw_lines(canvas, BODY[:3], top=830)), True),
        (over(CLIP, lambda canvas: draw_lines(canvas, BODY), (72, 200, 370, 140)), True),
        (outlines, True),
        (private_font, True),
        (over(PAGE, hidden_layer), False),
        (over(PAGE, lambda canvas: draw_lines(canvas, BODY)), False),
        (over(CLIP, lambda canvas: draw_lines(canvas, LINES), (20, 680, 220, 140)), False),
        ([], False),
    ],
    ids=["scan", "stamped", "picture", "outlines", "garbled", "hidden text", "background", "logo", "blank"],
)
def test_only_pages_that_need_ocr_are_counted_and_without_it_are_noted(page, needs_ocr):
    found = read(pdf(["A letter."], page), ocr="off")
    assert found.scanned_pages == needs_ocr
    assert found.note == ("scanned pages were not read: 1 of 2" if needs_ocr else None)


def test_a_stamped_scan_has_both_its_texts_once_and_the_clock_restarts_for_each_page():
    stamped = over(
        PAGE, lambda canvas: [canvas.drawString(72, 810, "Filed 3 May"), canvas.drawString(72, 700, LINES[0])]
    )
    restarts = []
    found = read(pdf(["A letter."], stamped), restart_clock=lambda: restarts.append(1))
    assert (words(found), found.note, len(restarts)) == (f"A letter. Filed 3 May {' '.join(LINES)}", None, 2)
    start = found.text.index("$950")
    [box] = unpacked(found.word_boxes).around([(start, start + 4)])
    assert box == pytest.approx((2, 132 / 595, 148 / 842, 159 / 595, 161 / 842), abs=0.008)


def test_a_picture_of_text_is_read_in_its_place():
    page = over(
        CLIP, lambda canvas: draw_lines(canvas, ["Before.", *[""] * 12, "After."]), (72, 540, 370, 140)
    )
    assert words(read(pdf(page))) == f"Before. {' '.join(LINES)} After."


def test_always_reads_the_picture_and_not_the_text_layer_by_the_same_layout():
    def draw(canvas):
        draw_lines(canvas, PLANS)
        canvas.setFillGray(1)
        canvas.drawString(72, 500, "White on white")

    assert read(pdf(draw), ocr="always").text == read(pdf(PLANS)).text


@pytest.mark.parametrize("degrees", [6, 90, 177, 270])
def test_a_turned_or_skewed_image_keeps_its_lines(degrees):
    turned = CLIP.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    assert [line.strip() for line in read(saved(turned, "PNG"), "png").text.splitlines()] == LINES


def test_lines_in_a_script_that_the_engine_does_not_know_are_noted():
    image, font = Image.new("L", (700, 120), 255), ImageFont.truetype(findfont("DejaVu Sans"), 22)
    text = "Договор аренды заключён между сторонами\nПлата составляет сорок тысяч рублей в месяц"
    ImageDraw.Draw(image).text((20, 20), text, font=font, spacing=20)
    found = read(saved(image, "PNG"), "png")
    assert "scanned lines were not legible: 2" in (found.note or found.problem)


def sideways(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(CLIP.rotate(90, expand=True), format, exif=exif)


@pytest.mark.parametrize(
    "content",
    [
        sideways("JPEG"),
        sideways("TIFF"),
        saved(Image.merge("LA", (Image.new("L", CLIP.size), ImageOps.invert(CLIP))), "PNG"),
        saved(Image.fromarray(np.asarray(CLIP).astype(np.uint16) * 257), "PNG"),
        saved(CLIP.resize((740, 140)), "TIFF", dpi=(204, 102)),
        saved(CLIP.convert("CMYK"), "JPEG"),
    ],
    ids=["exif", "tiff orientation", "transparent", "16 bits", "fax", "cmyk"],
)
def test_an_image_is_read_as_a_viewer_shows_it(content):
    found = read(content, "jpg")  # the extension is often wrong
    assert words(found) == " ".join(LINES)
    [box] = unpacked(found.word_boxes).around([(found.text.index("The"), found.text.index("."))])
    assert box[1:] == pytest.approx((0.09, 0.31, 0.78, 0.5), abs=0.05)


def test_each_page_of_a_tiff_is_a_page_and_a_dry_run_reads_only_some():
    content = saved(CLIP, "TIFF", save_all=True, append_images=[Image.new("L", (99, 99), 255), CLIP])
    found = read(content, "tiff")
    assert (words(found), len(found.page_starts)) == (" ".join(LINES * 2), 3)
    assert unpacked(found.word_boxes).pages[-1] == 3
    sampled = read(content, "tiff", max_ocr_pages=1)
    assert (words(sampled), sampled.scanned_pages) == (" ".join(LINES), 3)


def test_a_large_image_is_shrunk_and_a_huge_one_is_refused(monkeypatch):
    monkeypatch.setattr(images, "MOST_PIXELS", 100_000)
    content = saved(CLIP.resize((3700, 1400)), "JPEG")
    assert words(read(content, "jpg")) == " ".join(LINES)
    monkeypatch.setattr(images, "MAX_PIXELS", 5_000_000)
    assert read(content, "jpg").problem == "the image has over 5 million pixels"


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (saved(Image.new("L", (3000, 1), 255), "PNG"), {}, "has no text"),
        (saved(CLIP, "PNG"), {"ocr": "off"}, "pass --ocr auto"),
        (saved(CLIP, "PNG")[:900], {}, "corrupt"),
        (saved(CLIP, "EPS"), {}, "corrupt"),
    ],
    ids=range(4),
)
def test_an_image_without_text_gets_a_reason(content, options, reason):
    assert reason in read(content, "png", **options).problem


def test_the_isolated_engine_is_silent_and_leaves_no_telemetry(tmp_path):
    program = (
        "import sys; from spanmill.jobs.inputs.documents.isolation import DocumentFile, IsolatedExtractor;"
        "print(IsolatedExtractor()(DocumentFile(sys.stdin.buffer.read(), 'png', None, 99)).text.split()[3])"
    )
    environment = {"HOME": str(tmp_path), "PYTHONPATH": ":".join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", program], input=saved(CLIP, "PNG"), env=environment, capture_output=True
    )
    # ONNX Runtime's telemetry starts by storing an identifier under HOME.
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == (b"Ada\n", b"", [])
