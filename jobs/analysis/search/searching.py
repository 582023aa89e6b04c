"""Searching files or an OUTPUT for one question, and a DataFrame for many."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.search.corpus import corpus_at, documents_in
from spanmill.jobs.analysis.search.ranking import best_passages, first_in_each, with_index
from spanmill.jobs.inputs.files import refuse_absent
from spanmill.jobs.runtime.session import job_session
from spanmill.jobs.runtime.store import Location
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.reader.text.terms import words_of
from spanmill.udfs.pages import PAGE_STARTS, page_of
from spanmill.udfs.sessions import tasks_for_all_cores
from spanmill.udfs.udf import finishing_udf

MOST_RESULTS = 200_000  # questions times `top`
MOST_QUESTIONS = 20_000

_FEWEST_READ = 20  # passages for each question, and at least two for each document that is wanted
_LONGEST_QUESTION = 10_000  # characters
_PASSAGES_IN_A_TASK = 200
_ANSWER_WEIGHT = 1.5  # of the answer's score, beside the match of its passage, which is 1 or 2 for the best
# A passage is too short for a guide or for reading in turns, and its answer is a plain span.
_PLAIN_READING: dict[str, Any] = {
    "questions": {},
    "wide": False,
    "type": "text",
    "top_k": 1,
    **dict.fromkeys(("guide", "max_windows", "llm_url", "llm_model")),
}

log = logging.getLogger("spanmill")


def search_documents(
    input: Location, question: str, top: int = 10, *, name_col: str | None = None, **settings: Any
) -> list[dict[str, Any]]:
    """What `spanmill search` does: the `top` documents, best first, each with its best passage."""
    resolved, queries = _settings(settings), _checked([question], top)
    refuse_absent(input, resolved)
    with job_session(resolved, input, preload="model") as session:
        corpus = corpus_at(session, input, name_col, resolved)
        found = _search(corpus.documents, queries, top, resolved, corpus.stored_texts)
        return [row.asDict() for row in found.drop("question", "rank").collect()]


def search_questions(
    df: DataFrame,
    questions: str | Iterable[str],
    top: int = 10,
    *,
    name_col: str | None = None,
    **settings: Any,
) -> DataFrame:
    """The same for the rows of `df`, and for many questions in one pass. It adds `question` and `rank`."""
    resolved = _settings(settings)
    queries = _checked([questions] if isinstance(questions, str) else list(dict.fromkeys(questions)), top)
    return _search(documents_in(df, name_col, resolved, resolved.max_context_chars), queries, top, resolved)


def _settings(given: dict[str, Any]) -> Settings:
    settings = load_settings(**given | _PLAIN_READING)
    if settings.models:
        raise SpanmillError("a search has one model: name it with --model")
    return settings


def _checked(questions: Sequence[str], top: int) -> Sequence[str]:
    if not isinstance(top, int) or top < 1:
        raise SpanmillError("--top takes a number of documents, from 1 up")
    if len(questions) > MOST_QUESTIONS or len(questions) * top > MOST_RESULTS:
        raise SpanmillError(
            f"a search takes {MOST_QUESTIONS:,} questions and {MOST_RESULTS:,} results at most: split it"
        )
    if not questions or not all(isinstance(each, str) and words_of(each) for each in questions):
        raise SpanmillError("a question to search for must have a word in it")
    if max(map(len, questions)) > _LONGEST_QUESTION:
        raise SpanmillError(f"a question to search for may have {_LONGEST_QUESTION:,} characters at most")
    return questions


def _search(
    documents: DataFrame,
    queries: Sequence[str],
    top: int,
    settings: Settings,
    stored_texts: DataFrame | None = None,
) -> DataFrame:
    """The results are few, and are held by the driver, so that nothing of the corpus outlasts the search."""
    spark, count = documents.sparkSession, max(_FEWEST_READ, 2 * top)
    read = finishing_udf(spark, open_models(settings), settings, Request.load(settings))
    # Spark would keep a shuffle's 200 partitions here, and each later pass would start Python for them all.
    corpus = with_index(documents.coalesce(tasks_for_all_cores(spark))).persist(StorageLevel.DISK_ONLY)
    try:
        _name_unread(corpus)
        hits = _held(best_passages(corpus, queries, count))
        texts = corpus.select("id", "document", "text", PAGE_STARTS).join(sql.broadcast(hits), "id")
        if stored_texts:
            texts = _with_stored_pages(texts, stored_texts)
        passage = sql.col("text").substr(sql.col("start") + 1, sql.col("end") - sql.col("start"))
        asked = spark.createDataFrame(list(enumerate(queries)), "query int, question string")
        passages = texts.withColumn("text", passage).join(sql.broadcast(asked), "query")
        tasks = math.ceil(len(queries) * count / _PASSAGES_IN_A_TASK)
        passages = passages.repartition(tasks).withColumn("result", read("question", "text"))
        return _held(_ranked(passages, top))
    finally:
        corpus.unpersist()


def _held(rows: DataFrame) -> DataFrame:
    return rows.sparkSession.createDataFrame(rows.collect(), rows.schema)


def _name_unread(corpus: DataFrame) -> None:
    unread = corpus.where(sql.col("starts").isNull()).agg(sql.count("*"), sql.min("document"))
    [(count, name)] = unread.collect()
    if count:
        log.warning("%d document(s) cannot be read, and were not searched, such as %r", count, name)


def _with_stored_pages(texts: DataFrame, stored: DataFrame) -> DataFrame:
    pages = stored.select(sql.xxhash64("text").alias("digest"), sql.col("page_starts").alias(PAGE_STARTS))
    own = texts.drop(PAGE_STARTS).withColumn("digest", sql.xxhash64("text"))
    return own.join(pages.dropna().dropDuplicates(["digest"]), "digest", "left")


def _ranked(passages: DataFrame, top: int) -> DataFrame:
    result, start = sql.col("result"), sql.col("start")
    answer_score = sql.coalesce(result["score"], sql.lit(0.0))
    scored = passages.withColumn("score", sql.col("match") + _ANSWER_WEIGHT * answer_score)
    order = [sql.desc("score"), sql.col("document"), sql.col("id"), start]
    ranked = first_in_each(first_in_each(scored, ["query", "id"], order, 1), ["query"], order, top)
    return ranked.orderBy("query", "rank").select(
        *("question", "rank", "document", "text", "start", "end"),
        page_of(sql.coalesce(start + result["start"], start)).alias("page"),
        "score",
        result["answer"].alias("answer"),
        *((start + result[side]).alias(f"answer_{side}") for side in ("start", "end")),
        result["score"].alias("answer_score"),
    )
