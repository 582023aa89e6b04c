"""Examples from a table: rows of question, context and gold, or known values beside their documents."""

import hashlib
import re
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.analysis.document_names import as_text
from spanmill.jobs.analysis.labels.gold import GOLD, NullGold, gold_texts, without_nulls
from spanmill.jobs.analysis.labels.name_matching import match_names
from spanmill.jobs.analysis.labels.typed_in import items_in
from spanmill.jobs.analysis.labels.values_table import NamedRows, ValuesTable, read_values
from spanmill.jobs.inputs.formats import DOCUMENTS, documents_among
from spanmill.jobs.inputs.shards import PROBLEM, NoContextError
from spanmill.jobs.inputs.source import FileReader, Input
from spanmill.jobs.review.documents import bounded
from spanmill.jobs.review.examples.teaching_set import TeachingSet
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.reader.guide.verdicts import question_key
from spanmill.reader.rows import Row
from spanmill.reader.teaching import Example
from spanmill.udfs.columns import find_text
from spanmill.udfs.finishing import is_among

_MOST_ROWS = 100_000
_YES_OR_NO = re.compile(r"^(?:yes|no|true|false)\b[\s:,.]*", re.IGNORECASE)


def from_labels(
    session: JobSession, labels: Location, gold_col: str, null_gold: NullGold | None, settings: Settings
) -> TeachingSet:
    """A row's question may be the name of one in the settings, and has that one's type."""
    try:
        frame = Input(session, labels, settings.model_copy(update={"questions": {}})).read().frame
    except NoContextError as error:
        raise SpanmillError(
            f"{error}; for a table of values, pass --documents INPUT, "
            "and for a reviewed sheet, pass --answers OUTPUT"
        ) from None
    context = _context(frame, settings)
    question = find_text(frame.schema, settings.question_col, "--question-col").cast("binary")
    frame = without_nulls(
        frame.withColumn(GOLD, gold_texts(frame.schema, gold_col)), null_gold or "unanswerable"
    )
    if frame.limit(_MOST_ROWS + 1).count() > _MOST_ROWS:
        raise SpanmillError(
            f"the labels have over {_MOST_ROWS:,} rows, which is more than enough: pass --limit"
        )
    documents = frame.groupBy(context.alias("text")).agg(
        sql.collect_list(sql.struct(question, GOLD)).alias("asked")
    )

    found, unusable = TeachingSet(settings), 0
    texts = {name: each.text for name, each in settings.questions.items()}
    types = {question_key(text): own.type for text, own in found.requests.items()}
    for document in bounded(documents):
        shared = None  # one copy of the text serves all its questions
        for asked, gold in document.asked:
            row = Row.checked(asked, shared or document.text, found.request)
            if row.problem:
                unusable += 1
                continue
            shared, text, values = (
                row.context,
                texts.get(row.question, row.question),
                list(filter(None, gold)),
            )
            if types.get(question_key(text), settings.type) == "list":
                values = [item for value in values for item in items_in(value)]
            found.add(row.question if row.question in texts else None, Example(text, shared, values))
    found.figures = {"unusable_rows": unusable}
    return found


def from_values(
    session: JobSession,
    location: Location,
    table_settings: Settings,
    documents: Location,
    settings: Settings,
    null_gold: NullGold | None,
    name_col: str | None,
) -> TeachingSet:
    table = read_values(session, location, settings, name_col, table_settings)
    settings = settings.model_copy(update={"questions": table.questions, "limit": None})
    found = TeachingSet(settings)
    named, frame = _named_documents(session, table, documents, settings, name_col)
    requests = {str(own.name): own for own in found.request.for_each(table.questions)}
    values, unmatched = table.values(named, requests, null_gold), table.unmatched(named)

    texts, problems = _texts(frame, named, found, settings)
    unmatched += [{"document": name, "reason": reason} for name, reason in problems.items()]
    bare = set()
    for document, name, gold in (value for value in values if value.document in texts):
        if requests[name].type == "yes_no" and gold and not (gold := _evidence(gold[0])):
            bare.add(name)
            continue
        found.add(name, Example(table.questions[name].text, texts[document], gold, document=document))
    found.notes += [
        f"the table has no column for {name!r}" for name in table.questions if name not in table.columns
    ]
    found.notes += [
        f"a bare yes or no cannot be learned from: for {name!r}, add a colon and the words that show it"
        for name in sorted(bare)
    ]
    if not texts:
        raise SpanmillError("no document could be read ({document!r}: {reason})".format(**unmatched[-1]))
    found.figures = {"documents": len(texts), "documents_not_found": unmatched}
    return found


def _evidence(typed: str) -> list[str]:
    return list(filter(None, [_YES_OR_NO.sub("", typed)]))


def _named_documents(
    session: JobSession, table: ValuesTable, location: Location, settings: Settings, name_col: str | None
) -> tuple[NamedRows, DataFrame]:
    """Of a folder of documents, which may hold a million, only those that are named are extracted."""
    source, store = Input(session, location, settings), session.store(location)
    if settings.format in ("auto", DOCUMENTS) and store.exists(store.root):
        listing = source.list_files()
        files = {file.path.removeprefix(f"{store.root}/"): file for file in documents_among(listing.files)}
        if len(files) > max(1, len(listing.files) - len(files)):
            named = table.named_by(lambda typed: match_names(typed, files))
            chosen = [files[name] for name in sorted(set(named.matches.found.values()))]
            reader = FileReader(session, replace(listing, files=chosen, is_whole=False), settings)
            return named._replace(table_column="path"), reader.read().frame
    frame = source.read().frame
    return table.named_in(frame, name_col), frame


def _texts(
    frame: DataFrame, named: NamedRows, found: TeachingSet, settings: Settings
) -> tuple[dict[str, str], dict[str, str]]:
    """By the document's name: its text, or else why it has none."""
    name = as_text(frame.schema, str(named.table_column))
    wanted = {hashlib.sha256(own.encode()).hexdigest() for own in named.matches.found.values()}
    problem = sql.col(PROBLEM) if PROBLEM in frame.columns else sql.lit(None)
    rows = frame.where(is_among(sql.sha2(name, 256), wanted)).select(
        name.alias("name"), _context(frame, settings).alias("text"), problem.alias("problem")
    )
    texts, problems = dict[str, str](), dict[str, str]()
    for own in bounded(rows.distinct()):
        row = Row.checked("?", own.text, found.request)
        if row.problem:
            problems[own.name] = own.problem or row.problem
        elif texts.setdefault(own.name, row.context) != row.context:
            problems[own.name] = "several documents have this name"
    return {name: text for name, text in texts.items() if name not in problems}, problems


def _context(frame: DataFrame, settings: Settings) -> Column:
    """As bytes, so that Python sees bad ones. What was made of a malformed line cannot be trusted."""
    context = find_text(frame.schema, settings.context_col, "--context-col").cast("binary")
    return sql.when(sql.col(PROBLEM).isNull(), context) if PROBLEM in frame.columns else context
