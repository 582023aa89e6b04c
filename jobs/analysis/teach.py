"""`spanmill teach`: labelled rows in, and a guide out."""

import os
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import ModelSettings, Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.grading import gold_texts
from spanmill.jobs.analysis.published import Figures
from spanmill.jobs.inputs.shards import PROBLEM
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.runtime.session import job_session
from spanmill.jobs.runtime.store import Location
from spanmill.reader.guide.guide import load_guide
from spanmill.reader.local_model import LocalModel
from spanmill.reader.request import Request
from spanmill.reader.rows import sort_rows
from spanmill.reader.teaching import Example, Teacher
from spanmill.udfs.columns import find_text
from spanmill.udfs.udf import open_models

_MOST_BYTES = 30_000_000  # of distinct documents: learning happens in the driver's memory
_MOST_ROWS = 100_000


def teach_guide(
    labels: Location, guide: Location, gold_col: str = "gold", compare: bool = False, **settings: Any
) -> Figures:
    """Learn from rows of question, context and gold, write the guide, and return each question's figures."""
    # A settings file may already name the guide that is about to be made, and a nightly run's questions.
    settings |= {"guide": None, "questions": {}, "wide": False}
    resolved = load_settings(**settings)
    path = Path(guide).expanduser()
    if "://" in os.fspath(guide) or not path.parent.is_dir():
        raise SpanmillError(f"cannot write guide {guide}: name a file in a local folder that exists")
    if path.exists():
        _refuse_foreign(path)
    with job_session(resolved) as session:
        examples, unusable = _examples(Input(session, labels, resolved).read().frame, gold_col, resolved)

    model = LocalModel(open_models(resolved)[0], ModelSettings.of(resolved))
    learned, reports = Teacher(model, Request.load(resolved), examples).teach(compare)
    if not learned.lessons:
        reasons = (
            "; ".join(dict.fromkeys(report.advice or "" for report in reports)) or "LABELS has no usable row"
        )
        raise SpanmillError(f"no question could be learned ({reasons.replace('left out: ', '')})")
    partial = path.with_name(f".{path.name}.{os.getpid()}")  # so that a stream never reads half a guide
    try:
        partial.write_text(learned.model_dump_json(), "utf-8")
        partial.replace(path)
    except OSError as error:
        raise SpanmillError(f"cannot write guide {path} ({error.strerror}): name another file") from None
    return {
        "guide": str(path),
        "unusable_rows": unusable,
        "questions": [report.model_dump() for report in reports],
    }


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
    if (size or 0) > _MOST_BYTES or (rows or 0) > _MOST_ROWS:
        raise SpanmillError(
            f"LABELS has over {_MOST_BYTES // 10**6} MB of documents, or over {_MOST_ROWS:,} rows: "
            "a few hundred documents are plenty, so pass --limit"
        )

    cells = [(each.question, row.context, each.gold) for row in documents.collect() for each in row.asked]
    checked = sort_rows([cell[0] for cell in cells], [cell[1] for cell in cells], settings.max_context_chars)
    examples = []
    for place, (_, _, gold) in zip(checked.order - len(checked.notes), cells, strict=True):
        if place >= 0:  # invalid rows come first
            asked_text, context_text = checked.pairs[place]
            examples.append(Example(asked_text, context_text, list(filter(None, gold))))
    return examples, len(cells) - len(examples)
