"""A corpus's best passages for each query. The text is cut up once, and later passes see only numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.reader.rows import as_list
from spanmill.reader.search.index import INDEX_SCHEMA, PassageBatch, indexed
from spanmill.reader.search.scoring import (
    FEEDBACK_PASSAGES,
    Scorer,
    Statistics,
    query_terms,
    terms_of,
    widened,
)
from spanmill.reader.text.terms import Terms
from spanmill.udfs.vectorised import vectorised_udf

_PER_DOCUMENT = 2  # passages, since the one that answers may not be the one that matches best
_PASSAGES, _WORDS = -1, -2  # in place of a term, where a count is of the whole corpus
_COUNTS = pa.schema([("term", pa.int64()), ("count", pa.int64())])
_HITS = pa.schema(
    [
        ("query", pa.int32()),
        ("id", pa.int64()),
        ("start", pa.int32()),
        ("end", pa.int32()),
        ("match", pa.float64()),
        ("stems", pa.binary()),
    ]
)


def with_index(documents: DataFrame) -> DataFrame:
    """Adds the columns of INDEX_SCHEMA, from `text`."""

    def index(batches: Iterator[tuple[Any, ...]]) -> Iterator[pa.Table]:
        for texts, _ in batches:
            yield indexed(as_list(texts, "texts"))

    # Spark would run a deterministic one once for each of its fields. A second column makes batches tuples.
    udf = vectorised_udf(index, INDEX_SCHEMA, documents.sparkSession).asNondeterministic()
    both = documents.select("*", udf(sql.col("text").cast("binary"), "id").alias("index"))
    return both.select(*documents.columns, "index.*")


def best_passages(documents: DataFrame, queries: Sequence[str], count: int) -> DataFrame:
    """For each `query`, by its place, `count` passages: their document's `id`, `start`, `end` and `match`."""
    index = documents.select("id", *INDEX_SCHEMA.names).dropna()
    asked = list(map(query_terms, queries))
    statistics = _statistics(index, {term for terms in asked for term in terms})
    weighted = list(map(statistics.weighted, asked))

    best: list[list[Terms]] = [[] for _ in queries]
    for hit in _hits(index, Scorer.of(weighted, statistics), FEEDBACK_PASSAGES, 1).collect():
        best[hit.query].append(np.frombuffer(hit.stems, np.uint32))
    statistics = _statistics(index, {term for own in best for stems in own for term in terms_of(stems)})
    wider = [widened(query, own, statistics) for query, own in zip(weighted, best, strict=True)]
    return _hits(index, Scorer.of(wider, statistics), count, _PER_DOCUMENT).drop("stems")


def _statistics(index: DataFrame, wanted: set[int]) -> Statistics:
    terms = np.array(sorted(wanted), np.uint32)

    def count(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        totals = np.zeros(len(terms) + 2, np.int64)
        for passages in map(PassageBatch.of, batches):
            totals += np.append(
                passages.counts(terms).getnnz(axis=0), [len(passages.lengths), len(passages.stems)]
            )
        keys = np.append(terms.astype(np.int64), [_PASSAGES, _WORDS])
        yield pa.record_batch([keys[totals > 0], totals[totals > 0]], schema=_COUNTS)

    summed = index.mapInArrow(count, from_arrow_schema(_COUNTS)).groupBy("term").sum("count")
    counts = Counter[int](dict(map(tuple, summed.collect())))
    return Statistics(counts.pop(_PASSAGES, 0), counts.pop(_WORDS, 0), counts)


def _hits(index: DataFrame, scorer: Scorer, count: int, per_document: int) -> DataFrame:
    def rank(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for given in batches:
            batch = given.sort_by("id")  # so that ties fall alike however the corpus is partitioned
            passages = PassageBatch.of(batch)
            if hits := list(scorer.best(passages, count, per_document)):
                queries, documents, places, scores = map(list, zip(*hits, strict=True))
                stems = [own.tobytes() for own in passages.stems_of(places)]
                bounds = passages.starts[places], passages.ends[places]
                yield pa.record_batch(
                    [queries, batch["id"].take(documents), *bounds, scores, stems], schema=_HITS
                )

    hits = index.mapInArrow(rank, from_arrow_schema(_HITS))
    rank_in_query = sql.row_number().over(
        Window.partitionBy("query").orderBy(sql.desc("match"), "id", "start")
    )
    return hits.withColumn("rank", rank_in_query).where(sql.col("rank") <= count).drop("rank")
