"""`spanmill teach`: labelled rows or a reviewed sheet in, and a guide out."""

from pathlib import Path
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import ModelSettings, Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.labels import gold_texts
from spanmill.jobs.analysis.published import Figures, analysis_session, published
from spanmill.jobs.inputs.shards import PROBLEM, NoContextError
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.outputs.reviews import store_reviews
from spanmill.jobs.review.following import documents_of, follow, stored_reviews
from spanmill.jobs.review.local_files import local_path, replacing
from spanmill.jobs.review.sheets.reviewed import judge_sheet, read_sheet
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.reader import Reader
from spanmill.reader.guide.guide import Guide, load_guide
from spanmill.reader.guide.verdicts import Verdict
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.reader.rows import Row
from spanmill.reader.teaching import Example, teach
from spanmill.udfs.columns import find_text

MOST_BYTES = 30_000_000  # of distinct documents: learning happens in the driver's memory
MOST_ROWS = 100_000


class _Labels(NamedTuple):
    examples: list[Example]
    verdicts: list[Verdict]
    figures: Figures


def teach_guide(
    labels: Location,
    guide: Location,
    gold_col: str = "gold",
    compare: bool = False,
    *,
    answers: Location | None = None,
    **settings: Any,
) -> Figures:
    """Learn from rows of question, context and gold, write the guide, and return each question's figures.

    With `answers`, the labels are a reviewed sheet that was exported from that OUTPUT.
    """
    # A settings file may already name the guide that is about to be made, and a nightly run's questions.
    settings |= {
        "guide": None,
        "questions": {},
        "wide": False,
        "type": "text",
        "llm_url": None,
        "llm_model": None,
    }
    resolved, path = load_settings(**settings), local_path(guide, "guide")
    if path.exists():
        _refuse_foreign(path)
    opening = analysis_session(resolved, *filter(None, [answers]), labels=labels)
    model = LocalModel(open_models(resolved)[0], ModelSettings.of(resolved))
    reader = Reader(model, **resolved.model_dump(exclude={"model", "models"}))
    with opening as session:
        if answers is None:
            found = _from_table(session, labels, gold_col, resolved)
        else:
            found = _from_sheet(session, labels, answers, reader)

    learned, reports = teach(model, found.examples, reader.request, compare=compare)
    if not (learned.lessons or found.verdicts):
        reasons = (
            "; ".join(dict.fromkeys(report.advice or "" for report in reports)) or "LABELS has no usable row"
        )
        raise SpanmillError(f"no question could be learned ({reasons.replace('left out: ', '')})")
    with replacing(path) as partial:
        partial.write_text(Guide(lessons=learned.lessons, verdicts=found.verdicts).model_dump_json(), "utf-8")
    return {"guide": str(path), **found.figures, "questions": [report.model_dump() for report in reports]}


def _from_table(session: JobSession, labels: Location, gold_col: str, settings: Settings) -> _Labels:
    try:
        frame = Input(session, labels, settings).read().frame
    except NoContextError as error:
        raise SpanmillError(f"{error}; for a reviewed sheet, pass --answers OUTPUT") from None
    examples, unusable = _examples(frame, gold_col, settings)
    return _Labels(examples, [], {"unusable_rows": unusable})


def _from_sheet(session: JobSession, sheet: Location, answers: Location, reader: Reader) -> _Labels:
    """Earlier sheets of this OUTPUT count too, so that each round of review adds to the last."""
    source, lines = published(session, answers), read_sheet(session, sheet, reader.settings)
    judged, earlier = judge_sheet(lines, source, None, reader), stored_reviews(session.spark, source.output)
    found = documents_of(earlier, source.pairs(), source.record.layout, all_texts=True) if earlier else []
    # To confirm a cell that was once corrected changes nothing, so it goes on saying that it was corrected.
    known = follow(earlier, found).cells
    new = [
        review
        for key, (_, review) in judged.reviews.items()
        if key not in known or not review.agrees_with(known[key].verdict)
    ]
    if new:
        store_reviews(source.output, new)
    documents = {each.digest: each for each in (*(own for own, _ in judged.reviews.values()), *found)}
    followed = follow([*earlier, *new], list(documents.values()))
    examples = [
        Example(verdict.question, str(document.text), [], verdict.spans_in(str(document.text)))
        for document, _, verdict, _ in followed.cells.values()
        if not verdict.doubt
    ]
    if not examples:
        cause = "fill it in, and save it"
        if judged.problems:
            cause = "{document!r}, {question!r}: {reason}".format(**judged.problems[0])
        raise SpanmillError(f"no cell of {sheet} is confirmed or corrected ({cause})")
    return _Labels(examples, followed.verdicts, {"unusable_rows": 0, "review": judged.figures()})


def _refuse_foreign(path: Path) -> None:
    try:
        load_guide(str(path))
    except SpanmillError:
        raise SpanmillError(f"{path} exists and is not a guide: remove it, or name another file") from None


def _examples(frame: DataFrame, gold_col: str, settings: Settings) -> tuple[list[Example], int]:
    """The usable rows, and how many others there were. A document comes to the driver once."""
    context = find_text(frame.schema, settings.context_col, "--context-col").cast("binary")
    if PROBLEM in frame.columns:
        context = sql.when(sql.col(PROBLEM).isNull(), context)
    question = find_text(frame.schema, settings.question_col, "--question-col").cast("binary")
    asked = sql.struct(question.alias("question"), gold_texts(frame.schema, gold_col).alias("gold"))
    documents = frame.groupBy(context.alias("context")).agg(sql.collect_list(asked).alias("asked"))
    size, rows = documents.agg(sql.sum(sql.length("context")), sql.sum(sql.size("asked"))).collect()[0]
    if (size or 0) > MOST_BYTES or (rows or 0) > MOST_ROWS:
        raise SpanmillError(
            f"LABELS has over {MOST_BYTES // 10**6} MB of documents, or over {MOST_ROWS:,} rows: "
            "a few hundred documents are plenty, so pass --limit"
        )

    cells = [(each.question, row.context, each.gold) for row in documents.collect() for each in row.asked]
    request = Request.load(settings)
    checked = [(Row.checked(question, context, request), gold) for question, context, gold in cells]
    examples = [
        Example(row.question, row.context, list(filter(None, gold or [])))
        for row, gold in checked
        if not row.problem
    ]
    return examples, len(cells) - len(examples)
