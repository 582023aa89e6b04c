"""Searching files or an OUTPUT for one question, and a DataFrame for many."""

import logging
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

from pyspark import StorageLevel
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.search.corpus import Corpus, corpus_at, documents_in
from spanmill.jobs.analysis.search.passage_answers import (
    PASSAGES_IN_A_TASK,
    PassageAnswer,
    Read,
    reading_on_driver,
    reading_on_executors,
)
from spanmill.jobs.analysis.search.ranking import best_passages, with_index
from spanmill.jobs.inputs.files import refuse_absent
from spanmill.jobs.runtime.process import is_command
from spanmill.jobs.runtime.session import job_session
from spanmill.jobs.runtime.store import Location
from spanmill.reader.text.terms import words_of
from spanmill.udfs.pages import PAGE_STARTS
from spanmill.udfs.sessions import frame_of, tasks_for_all_cores

MOST_RESULTS = 200_000  # questions times `top`
MOST_QUESTIONS = 20_000

_FEWEST_READ = 20  # passages for each question, and at least two for each document that is wanted
_LONGEST_QUESTION = 10_000  # characters
_ANSWER_WEIGHT = 1.5  # of the answer's score, beside the match of its passage, which is 1 or 2 for the best
# A passage is too short for a guide or for reading in turns, and its answer is a plain span.
_PLAIN_READING: dict[str, Any] = {
    "questions": {},
    "wide": False,
    "type": "text",
    "top_k": 1,
    **dict.fromkeys(("guide", "max_windows", "llm_url", "llm_model")),
}

_SCHEMA = (
    "question string, rank int, document string, text string, start int, end int, page int, score double, "
    "answer string, answer_start int, answer_end int, answer_score double"
)

log = logging.getLogger("spanmill")


class Found(NamedTuple):
    """A document's best passage. Places are in the document's text."""

    question: str
    rank: int
    document: str
    text: str
    start: int
    end: int
    page: int | None
    score: float
    answer: str | None
    answer_start: int | None
    answer_end: int | None
    answer_score: float | None


def search_documents(
    input: Location, question: str, top: int = 10, *, name_col: str | None = None, **settings: Any
) -> list[dict[str, Any]]:
    """What `spanmill search` does: the `top` documents, best first, each with its best passage."""
    resolved, queries = _settings(settings), _checked([question], top)
    refuse_absent(input, resolved)
    # A command has no warm worker, so its driver loads the model while Spark starts and ranks.
    on_driver = is_command.is_set() and resolved.device != "cuda" and _read_count(top) <= PASSAGES_IN_A_TASK
    with ThreadPoolExecutor(1) as pool:
        read = reading_on_driver(resolved, pool) if on_driver else reading_on_executors(resolved)
        with job_session(resolved, input, preload="reader" if on_driver else "model") as session:
            corpus = corpus_at(session, input, name_col, resolved)
            found = _search(corpus, queries, top, read)
    return [{name: getattr(each, name) for name in Found._fields[2:]} for each in found]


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
    corpus = Corpus(documents_in(df, name_col, resolved, resolved.max_context_chars))
    found = _search(corpus, queries, top, reading_on_executors(resolved))
    return df.sparkSession.createDataFrame(found, _SCHEMA)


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


def _read_count(top: int) -> int:
    """Passages for each question."""
    return max(_FEWEST_READ, 2 * top)


def _search(corpus: Corpus, queries: Sequence[str], top: int, read: Read) -> list[Found]:
    """The results are few, and are held by the driver, so that nothing of the corpus outlasts the search."""
    spark = corpus.documents.sparkSession
    # Spark would keep a shuffle's 200 partitions here, and each later pass would start Python for them all.
    indexed = with_index(corpus.documents.coalesce(tasks_for_all_cores(spark))).persist(
        StorageLevel.DISK_ONLY
    )
    try:
        _name_unread(indexed)
        best = best_passages(indexed, queries, _read_count(top))
        hits = frame_of(spark, best.collect(), best.schema)  # a broadcast may not wait for a long query
        texts = indexed.select("id", "document", "text", PAGE_STARTS).join(sql.broadcast(hits), "id")
        if corpus.stored_texts:
            texts = _with_stored_pages(texts, corpus.stored_texts)
        passage = sql.col("text").substr(sql.col("start") + 1, sql.col("end") - sql.col("start"))
        answered = read(texts.withColumn("text", passage), queries, len(queries) * _read_count(top))
    finally:
        indexed.unpersist()
    by_query: list[list[tuple[Row, PassageAnswer]]] = [[] for _ in queries]
    for row, answer in answered:
        by_query[row.query].append((row, answer))
    return [found for query, own in zip(queries, by_query, strict=True) for found in _ranked(query, own, top)]


def _name_unread(corpus: DataFrame) -> None:
    unread = corpus.where(sql.col("starts").isNull()).agg(sql.count("*"), sql.min("document"))
    [(count, name)] = unread.collect()
    if count:
        log.warning("%d document(s) cannot be read, and were not searched, such as %r", count, name)


def _with_stored_pages(texts: DataFrame, stored: DataFrame) -> DataFrame:
    pages = stored.select(sql.xxhash64("text").alias("digest"), sql.col("page_starts").alias(PAGE_STARTS))
    own = texts.drop(PAGE_STARTS).withColumn("digest", sql.xxhash64("text"))
    return own.join(pages.dropna().dropDuplicates(["digest"]), "digest", "left")


def _ranked(question: str, answered: Iterable[tuple[Row, PassageAnswer]], top: int) -> Iterator[Found]:
    """The best passage of each of the best documents."""
    scored = [(row.match + _ANSWER_WEIGHT * (answer.score or 0), row, answer) for row, answer in answered]
    scored.sort(key=lambda each: (-each[0], each[1].document, each[1].id, each[1].start))
    best: dict[int, tuple[float, Row, PassageAnswer]] = {}
    for each in scored:
        best.setdefault(each[1].id, each)
    for rank, (score, row, answer) in enumerate(islice(best.values(), top), 1):
        start, end = (None if place is None else row.start + place for place in (answer.start, answer.end))
        pages = row[PAGE_STARTS]
        page = None if pages is None else bisect_right(pages, start or row.start)
        yield Found(
            question,
            rank,
            row.document,
            row.text,
            row.start,
            row.end,
            page,
            score,
            answer.answer,
            start,
            end,
            answer.score,
        )
