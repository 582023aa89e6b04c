"""What is searched: a row for each document, with its `id`, its name as `document`, and its `text`."""

import logging
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Question, Settings
from spanmill.jobs.analysis.document_names import document_name
from spanmill.jobs.analysis.published import published
from spanmill.jobs.inputs.formats import DOCUMENTS
from spanmill.jobs.inputs.shards import PROBLEM
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.udfs.columns import find_text, has_column
from spanmill.udfs.layout import CONTEXT
from spanmill.udfs.pages import PAGE_STARTS

log = logging.getLogger("spanmill")


class Corpus(NamedTuple):
    documents: DataFrame  # one that cannot be read has no text
    stored_texts: DataFrame | None = None  # of an OUTPUT, which know where their pages start


def corpus_at(session: JobSession, location: Location, name_col: str | None, settings: Settings) -> Corpus:
    if Output(session.store(location)).record():
        source = published(session, location)
        stored = source.stored_texts() if source.record.input_format == DOCUMENTS else None
        return Corpus(
            documents_in(source.table, name_col, source.record.layout, settings.max_context_chars), stored
        )
    # With a question for every row, a folder of documents will do, and a table needs no question column.
    asking = settings.model_copy(update={"questions": {"search": Question(text="search")}})
    read = Input(session, location, asking).read()
    for note in read.notes:
        log.warning("%s", note)
    unasked = settings.model_copy(update={"questions": {}})
    return Corpus(
        documents_in(read.frame, name_col, unasked, settings.max_context_chars, read.format != DOCUMENTS)
    )


def documents_in(
    rows: DataFrame, name_col: str | None, layout: Settings, max_chars: int, may_repeat: bool = True
) -> DataFrame:
    text = find_text(rows.schema, layout.context_col, "--context-col").cast("string")
    usable = sql.length(text) <= max_chars
    if PROBLEM in rows.columns:
        usable &= sql.col(PROBLEM).isNull()
    named = rows.withColumn(CONTEXT, text).select(
        document_name(rows.schema, name_col).alias("document"),
        sql.when(usable, sql.col(CONTEXT)).alias("text"),
        _page_starts(rows).alias(PAGE_STARTS),
    )
    # Where a row has a question of its own, its id names a pair and not a document.
    by_text = not layout.questions and has_column(rows.schema, layout.question_col)
    if by_text:
        named = named.groupBy("text").agg(
            sql.min("document").alias("document"), sql.first(PAGE_STARTS).alias(PAGE_STARTS)
        )
    named = named.withColumn("id", sql.xxhash64("document", "text"))
    return named.dropDuplicates(["id"]) if may_repeat and not by_text else named


def _page_starts(rows: DataFrame) -> Column:
    return sql.col(PAGE_STARTS) if PAGE_STARTS in rows.columns else sql.lit(None).cast("array<int>")
