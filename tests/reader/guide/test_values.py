"""Learning exact values, and when they are sure. The model is a random one, and is never loaded."""

import json
import random

import pytest
from forms import GERMAN, JAPANESE, delivery_note, japanese_invoice
from leases import lease

from spanmill.reader import Reader
from spanmill.reader.guide import document
from spanmill.reader.guide.document import Document
from spanmill.reader.guide.matching import value_key
from spanmill.reader.guide.options import Decision, Option
from spanmill.reader.guide.spans import candidates, learning
from spanmill.reader.guide.sure import Curve, Outcome
from spanmill.reader.teaching import Example, teach

UNSEEN = range(100, 130)


class Taught:
    def __init__(self, model, folder, questions, labelled, **options):
        self.reader, self.path = Reader(model, questions=questions), folder / "guide.json"
        self.requests = dict(
            zip(questions, self.reader.request.for_each(self.reader.settings.questions), strict=True)
        )
        examples = [
            Example(questions[name]["text"], text, gold, document=f"note {at}")
            for at, (text, values) in enumerate(labelled)
            for name, gold in values.items()
            if name in questions
        ]
        by_text = {questions[name]["text"]: request for name, request in self.requests.items()}
        self.guide, reports = teach(self.reader.model, examples, self.reader.request, by_text, **options)
        self.reports = {by_text[report.question].name: report for report in reports}
        self.path.write_text(self.guide.model_dump_json())

    def read(self, text, **settings):
        rows = self.reader.answer([text], guide=self.path, **settings).to_pylist()
        return dict(zip(self.requests, rows, strict=True))

    def cells(self, labelled):
        """Each cell's row, and whether it is exactly right."""
        for text, values in labelled:
            for name, row in self.read(text).items():
                ours = [item["text"] for item in row["items"]] or list(filter(None, [row["value"]]))
                ours, gold = (
                    [value_key(each, self.requests[name]) for each in own] for own in (ours, values[name])
                )
                assert row["answer"] is None or text[row["start"] : row["end"]] == row["answer"]
                yield row, ours == gold


@pytest.fixture(scope="module")
def notes(tiny, tmp_path_factory):
    return Taught(tiny, tmp_path_factory.mktemp("notes"), GERMAN, map(delivery_note, range(36)))


def test_every_type_is_learned_from_typed_in_values_without_the_model(notes):
    cells = list(notes.cells(map(delivery_note, UNSEEN)))
    assert sum(right for _, right in cells) >= 0.98 * len(cells)
    assert {row["source"] for row, _ in cells} == {"guide"}
    assert notes.reader.stats.counts["model_loads"] == 0
    assert {(report.measure, report.taught.right > 0.9) for report in notes.reports.values()} == {
        ("exact", True)
    }


def test_most_cells_are_sure_empty_ones_too_and_those_are_right(notes):
    sure = [(row["status"], right) for row, right in notes.cells(map(delivery_note, UNSEEN)) if row["sure"]]
    assert set(sure) == {("answered", True), ("no_answer", True)}
    assert len(sure) > 0.7 * len(UNSEEN) * len(GERMAN)
    assert notes.reports["weight"].sure_share > 0.9


def test_the_labels_settle_the_date_order_and_the_decimal_mark(notes):
    assert (notes.reports["delivered"].date_order, notes.reports["weight"].decimal_mark) == ("dmy", ",")
    text, values = next(each for each in map(delivery_note, UNSEEN) if each[1]["delivered"][0][-2] == "0")
    assert [notes.read(text)["delivered"]["value"]] == values["delivered"]


def test_labels_that_disagree_settle_no_order_and_an_open_value_is_not_sure(tiny, tmp_path):
    def note(at):
        day, month = 1 + at % 28, 1 + at % 7
        written = f"{day}/{month}" if at % 2 else f"{month}/{day}"
        return f"Geliefert am: {written}/2024\nFällig: 31.12.2025", {
            "delivered": [f"2024-{month:02}-{day:02}"]
        }

    taught = Taught(tiny, tmp_path, {"delivered": GERMAN["delivered"]}, map(note, range(12, 28)))
    assert taught.reports["delivered"].date_order is None
    rows = [taught.read(note(at)[0])["delivered"] for at in (53, 36)]
    assert [(row["value"], row["sure"]) for row in rows] == [("2024-05-26", True), (None, False)]


def test_nothing_is_sure_in_another_kind_of_document_or_from_a_new_supplier(notes):
    supplier = (
        "Spedition Adler\nFrachtbrief 7\nAn: Lindor KG\nZugestellt 14/03/2024\nKalk 1.200\nBrutto 1.200"
    )
    for text in (supplier, lease(0)[0], japanese_invoice(0)[0], "?!"):
        rows = notes.read(text).values()
        assert {(row["sure"], "unlike the documents" in row["note"]) for row in rows} == {(False, True)}


def test_a_document_is_cut_up_once_though_its_questions_come_apart(notes, monkeypatch):
    cut_up, text = [], delivery_note(777)[0]
    monkeypatch.setattr(document, "Document", lambda text: cut_up.append(text) or Document(text))
    for name, question in GERMAN.items():
        notes.reader.answer({name: question}, [text], guide=notes.path)
    assert cut_up == [text]


def test_a_decision_that_the_margin_changes_is_not_sure(notes):
    text = delivery_note(102)[0]
    assert (notes.read(text)["order"]["status"], notes.read(text)["order"]["sure"]) == ("no_answer", True)
    forced, withheld = notes.read(text, always_answer=True), notes.read(text, no_answer_margin=-99)
    assert (forced["order"]["status"], forced["order"]["sure"]) == ("answered", False)
    assert {(row["status"], row["sure"]) for name, row in withheld.items() if name != "order"} == {
        ("no_answer", False)
    }


def test_sure_is_null_where_nothing_was_measured(tiny, tmp_path, notes):
    weight, labelled = {"weight": GERMAN["weight"]}, list(map(delivery_note, range(20)))
    agreed = Taught(tiny, tmp_path, weight, labelled, own_answers=True)
    assert (agreed.reports["weight"].agreement, agreed.reports["weight"].sure_share) == (True, None)
    assert {(row["sure"], right) for row, right in agreed.cells(labelled)} == {(None, True)}
    as_list = notes.reader.answer(
        {"a": GERMAN["customer"] | {"type": "list"}}, [labelled[1][0]], guide=notes.path
    )
    assert (as_list["sure"].to_pylist(), len(as_list["items"][0])) == ([None], 1)


def test_too_few_documents_or_too_high_a_precision_leave_nothing_sure(tiny, tmp_path):
    weight = {"weight": GERMAN["weight"]}
    for count, precision in ((8, 0.95), (20, 0.99)):
        taught = Taught(tiny, tmp_path, weight, map(delivery_note, range(count)), sure_precision=precision)
        assert {row["sure"] for row, _ in taught.cells(map(delivery_note, UNSEEN[:6]))} == {False}


def test_a_value_that_is_not_found_is_named_and_counts_as_wrong(tiny, tmp_path):
    labelled = list(map(delivery_note, range(10)))
    name = labelled[3][1]["customer"][0]
    labelled[3][1]["customer"] = [f"X{name[1:]}"]
    report = Taught(tiny, tmp_path, {"customer": GERMAN["customer"]}, labelled).reports["customer"]
    [missing] = report.not_found
    assert (missing.document, missing.nearest.upper()) == ("note 3", name.rstrip("."))
    assert report.taught.right <= 0.9


def test_the_name_of_a_place_is_taken_whole_though_each_example_had_one_word(tiny, tmp_path):
    def agreement(place):
        return f"The seller delivers in May. The laws of {place} apply to this sale.", {"law": [place]}

    taught = Taught(
        tiny,
        tmp_path,
        {"law": {"text": "Which law?"}},
        map(agreement, ["Ohio", "Texas", "Peru", "Utah", "Kenya"]),
    )
    for place in ("Nova Scotia", "North Carolina", "Sri Lanka"):
        assert taught.read(agreement(place)[0])["law"]["answer"] == place


def test_a_line_above_a_value_is_left_out_though_no_example_had_one(tiny, tmp_path):
    def receipt(at, above=""):
        shop = f"{['ALDER', 'BIRCH HILL', 'CEDAR', 'DEEP ELM', 'FIR', 'GORSE', 'OLD HOLLY'][at]} TRADING LTD"
        return f"{above}{shop}\nREG NO {at}4471\nTEA  {at}.50\nTHANK YOU", {"shop": [shop]}

    taught = Taught(tiny, tmp_path, {"shop": {"text": "Which shop?"}}, map(receipt, range(6)))
    assert taught.read(receipt(6, "POSTED\n")[0])["shop"]["answer"] == "OLD HOLLY TRADING LTD"


def test_a_lesson_from_few_documents_keeps_the_small_weights_that_it_was_fitted_with(
    tiny, tmp_path, monkeypatch
):
    customer, labelled = {"customer": GERMAN["customer"]}, list(map(delivery_note, range(10)))
    whole = Taught(tiny, tmp_path, customer, labelled).guide
    monkeypatch.setattr(learning, "_MOST_WEIGHTS", 100)
    assert Taught(tiny, tmp_path, customer, labelled).guide == whole


@pytest.mark.parametrize("form", [str.lower, str.title])
def test_a_lists_items_keep_the_article_that_their_labels_have(tiny, tmp_path, form):
    def report(seed):
        parts = random.Random(seed).sample(["roof", "gate", "hall", "lift", "boiler", "cellar", "porch"], 3)
        first, second, third = items = [f"the {form(part)}" for part in parts]
        return f"We came on day {seed}. We mended {first}, {second} and {third}. It rained.", {
            "mended": items
        }

    taught = Taught(
        tiny, tmp_path, {"mended": {"text": "What was mended?", "type": "list"}}, map(report, range(12))
    )
    assert all(right for _, right in taught.cells(map(report, UNSEEN[:8])))


def test_a_script_without_spaces_is_learned(tiny, tmp_path):
    taught = Taught(tiny, tmp_path, JAPANESE, map(japanese_invoice, range(10)))
    assert all(right for _, right in taught.cells(map(japanese_invoice, UNSEEN)))


def test_a_guide_holds_no_text_of_its_documents(notes):
    def strings(value):
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        return {value} if isinstance(value, str) else set().union(*map(strings, children))

    settings = {"text", "date", "number", "list", "dmy", ","}
    assert strings(json.loads(notes.path.read_text())) == settings | {
        each["text"] for each in GERMAN.values()
    }


def test_any_text_is_read_and_a_long_one_in_blocks_alike(notes, monkeypatch):
    rng = random.Random(0)
    for _ in range(40):
        text = "x" * rng.randrange(2) + "".join(
            rng.choices(["ä", "9", "東", ".", "(", " ", "\n", "\u0301", "1.5", "½"], k=rng.randrange(1, 12))
        )
        assert {row["status"] for row in notes.read(text).values()} <= {"answered", "no_answer", "invalid"}
    text, lesson = "\n".join(delivery_note(seed)[0] for seed in range(5)), notes.guide.lessons[2]
    whole = lesson.options(Document(text))
    monkeypatch.setattr(candidates, "_BLOCK", 50)
    assert [each.span for each in lesson.options(Document(text))] == [each.span for each in whole]


@pytest.mark.parametrize("noise", [0, 0.02, 0.15])
def test_sure_cells_keep_to_their_precision_whatever_the_lesson_claims(noise):
    rng = random.Random(0)

    def outcome():
        lead = rng.uniform(-1, 12)
        is_right = rng.random() < (1 - noise) / (1 + 2 ** (1 - lead))
        return Outcome(Decision([Option((0, 1), lead, "")], lead, lead), is_right)

    curves = [Curve.of([outcome() for _ in range(50)], 0.95) for _ in range(20)]
    sure = [
        each.is_right
        for curve in curves
        for each in (outcome() for _ in range(50))
        if curve.is_sure(each.decision)
    ]
    if noise > 0.05:
        assert len(sure) < 100
    else:
        assert len(sure) > 400 and sum(sure) >= 0.95 * len(sure)
