"""`spanmill teach`: known values, labelled rows, a reviewed sheet or a run's answers in, and a guide out."""

from pathlib import Path
from typing import Any

from spanmill.configs import ModelSettings, Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.labels.gold import NullGold
from spanmill.jobs.analysis.published import Figures, analysis_session, published
from spanmill.jobs.inputs.files import refuse_absent
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import RUN
from spanmill.jobs.review.examples.from_output import from_answers, from_sheet
from spanmill.jobs.review.examples.from_tables import from_labels, from_values
from spanmill.jobs.review.examples.teaching_set import TeachingSet
from spanmill.jobs.review.local_files import local_path, replacing
from spanmill.jobs.runtime.store import Location
from spanmill.reader import Reader
from spanmill.reader.guide.guide import Guide, load_guide
from spanmill.reader.guide.lesson import Lesson
from spanmill.reader.guide.verdicts import question_key
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model_cache import open_models
from spanmill.reader.teaching import QuestionReport, teach

# A settings file says how the documents are stored. As flags or keywords, these are for the values.
_TABLE_KEYS = {"format", "encoding", "delimiter", "escape", "no_quotes", "skip_lines", "limit"}
_PLAIN_READING: dict[str, Any] = {
    "questions": {},
    "wide": False,
    "type": "text",
    "llm_url": None,
    "llm_model": None,
}


def teach_guide(
    labels: Location,
    guide: Location,
    gold_col: str = "gold",
    compare: bool = False,
    *,
    answers: Location | None = None,
    documents: Location | None = None,
    null_gold: NullGold | None = None,
    name_col: str | None = None,
    **settings: Any,
) -> Figures:
    """Learn from the labels, write the guide, and return each question's figures.

    With `documents`, the labels are a table of those documents' values. With `answers`, they are a reviewed
    sheet that was exported from that OUTPUT. Otherwise they are an OUTPUT, or rows of question, context and
    gold.
    """
    if answers and documents:
        raise SpanmillError("pass --documents for a table of values, or --answers for a sheet, but not both")
    settings["guide"] = None  # a settings file may already name the one that is about to be made
    resolved, path = load_settings(**settings), guide_path(guide)
    of_documents = load_settings(**{key: settings[key] for key in settings.keys() - _TABLE_KEYS})
    of_values = resolved.model_copy(
        update={key: Settings.model_fields[key].default for key in _TABLE_KEYS - settings.keys()}
        | _PLAIN_READING
    )
    if documents:
        refuse_absent(documents, of_documents)
    opening = analysis_session(
        of_values if documents else resolved, *filter(None, [answers]), labels=labels, documents=documents
    )
    model = LocalModel(open_models(resolved)[0], ModelSettings.of(resolved))
    with opening as session:
        if documents:
            found = from_values(session, labels, of_values, documents, of_documents, null_gold, name_col)
        elif answers:
            reader = Reader(model, **resolved.model_dump(exclude={"model", "models"}) | _PLAIN_READING)
            found = from_sheet(session, labels, published(session, answers), name_col, reader)
        elif (output := Output(session.store(labels))).store.exists(output.path(RUN)):
            found = from_answers(published(session, labels), resolved)
        else:
            found = from_labels(session, labels, gold_col, null_gold, resolved)

    learned, reports = teach(
        model, found.examples, found.request, found.requests, resolved.sure_precision, found.is_own, compare
    )
    lessons = learned.by_question
    if answers and path.exists():
        lessons = lessons | _better_taught(load_guide(str(path)), reports, found)
    if not (lessons or found.verdicts):
        raise SpanmillError(f"no question could be learned ({_why_none(reports)})")
    with replacing(path) as partial:
        partial.write_text(
            Guide(lessons=list(lessons.values()), verdicts=found.verdicts).model_dump_json(), "utf-8"
        )
    return {
        "guide": str(path),
        "lessons": len(lessons),
        "sure_precision": resolved.sure_precision,
        "unusable_rows": 0,
        "notes": found.notes,
        **found.figures,
        "questions": _in_order(reports, found),
    }


def guide_path(location: Location) -> Path:
    """Where a guide may be written: not over any other file."""
    path = local_path(location, "guide")
    try:
        if path.exists():
            load_guide(str(path))
    except SpanmillError:
        raise SpanmillError(f"{path} exists and is not a guide: remove it, or name another file") from None
    return path


def _better_taught(earlier: Guide, reports: list[QuestionReport], found: TeachingSet) -> dict[str, Lesson]:
    """A few reviews must not replace what a guide learned from many known values. Each gets a note."""
    reviewed = {question_key(report.question): report.documents for report in reports if report.learned}
    kept = {}
    for key, lesson in earlier.by_question.items():
        if (
            isinstance(lesson, Lesson)
            and lesson.calibration.is_measured
            and lesson.documents > reviewed.get(key, 0)
        ):
            kept[key] = lesson
            found.notes.append(
                f"the guide keeps its lesson for {lesson.question!r}, which {lesson.documents:,} documents "
                "taught; remove the guide to learn from the reviews alone"
            )
    return kept


def _why_none(reports: list[QuestionReport]) -> str:
    reasons = list(dict.fromkeys((report.advice or "").removeprefix("left out: ") for report in reports))
    if missing := [each for report in reports for each in report.not_found]:
        reasons.append(
            f"{len(missing):,} value(s) are not in their documents, such as {missing[0].value[:80]!r}"
        )
    return "; ".join(reasons) or "the labels have no usable row"


def _in_order(reports: list[QuestionReport], found: TeachingSet) -> list[Figures]:
    """As the questions were named, and with those names."""
    names = {question_key(text): request.name for text, request in found.requests.items()}
    by_key = {question_key(report.question): report for report in reports}
    return [
        {"name": names.get(key)} | by_key[key].model_dump()
        for key in dict.fromkeys([*names, *by_key])
        if key in by_key
    ]
