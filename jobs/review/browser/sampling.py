"""Drawing the few documents that the review page holds out of a table of any size."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as sql

from spanmill.jobs.analysis.published import Published
from spanmill.jobs.inputs.formats import DOCUMENTS
from spanmill.jobs.review.documents import unique_names
from spanmill.jobs.review.following import Followed
from spanmill.reader.guide.reviews import Review
from spanmill.reader.request import Request
from spanmill.reader.result import RESULT_JSON
from spanmill.reader.schema import VALID
from spanmill.service.review.sample import Pages, SampledCell, SampledDocument
from spanmill.udfs.finishing import document_digest, is_among
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT, VARIANT

AT_RANDOM = MOST_DOUBTFUL = 200  # documents in each draw
_LATEST_REVIEWED = 1000  # documents, which the guide goes on learning from
_MOST_BYTES = 40_000_000  # of text, for each of those three


class Drawn(NamedTuple):
    documents: list[SampledDocument]  # those drawn at random are in random order
    is_all: bool  # the table has no others


@dataclass(frozen=True)
class Sampler:
    requests: Sequence[Request]  # by variant
    reviews: Followed
    name_col: str | None

    def draw(self, source: Published, known: Collection[str] = ()) -> Drawn:
        """Documents other than the known ones. The first draw also has those that were reviewed last."""
        pairs = source.pairs().where(sql.col(RESULT)["status"].isin(*VALID))
        texts = _texts(pairs).where(~is_among(sql.col("digest"), known)).persist()
        try:
            lots = texts.orderBy(sql.xxhash64("digest", sql.lit(random.getrandbits(31)))).take(AT_RANDOM + 1)
            at_random = _within_memory(lots[:AT_RANDOM])
            wanted, is_all = list(at_random), len(at_random) == len(lots)
            if not is_all:
                doubtful = texts.where("doubt > 0").orderBy(sql.desc("doubt"), "digest").take(MOST_DOUBTFUL)
                wanted += [*_within_memory(doubtful), *([] if known else self._latest_reviewed(texts))]
        finally:
            texts.unpersist()
        found = self._documents(source, pairs, set(wanted), set(at_random))
        return Drawn([found[digest] for digest in dict.fromkeys(wanted)], is_all)

    def _latest_reviewed(self, texts: DataFrame) -> list[str]:
        latest = list(dict.fromkeys(digest for digest, _ in reversed(self.reviews.cells)))[:_LATEST_REVIEWED]
        rows = {row.digest: row for row in texts.where(is_among(sql.col("digest"), latest)).collect()}
        return _within_memory([rows[digest] for digest in latest if digest in rows])

    def _documents(
        self, source: Published, pairs: DataFrame, digests: Collection[str], at_random: Collection[str]
    ) -> dict[str, SampledDocument]:
        has_files = source.record.input_format == DOCUMENTS
        cells = pairs.where(is_among(document_digest(), digests)).select(
            document_digest().alias("digest"),
            source.document_name(self.name_col).alias("label"),
            (sql.col("path") if has_files else sql.lit("")).alias("path"),
            sql.col(CONTEXT).cast("string").alias("text"),
            NAME,
            sql.struct(VARIANT, NAME, sql.col(QUESTION).cast("string"), sql.to_json(RESULT)).alias("cell"),
        )
        rows = (
            cells.dropDuplicates(["digest", NAME])
            .groupBy("digest")
            .agg(
                *(sql.min(name).alias(name) for name in ("label", "path")),
                sql.first("text").alias("text"),
                sql.sort_array(sql.collect_list("cell")).alias("cells"),
            )
            .collect()
        )
        names = unique_names(source.pairs(), self.name_col, digests)
        pages = _pages(source, {row.digest: row.path for row in rows}) if has_files else {}
        reviews = self._reviews()
        return {
            row.digest: SampledDocument(
                row.digest,
                row.label,
                row.text,
                [
                    SampledCell(
                        question.strip(),
                        self.requests[variant],
                        RESULT_JSON.validate_json(result),
                        reviews.get((row.digest, name), []),
                    )
                    for variant, name, question, result in row.cells
                ],
                names.get(row.digest, []),
                pages.get(row.digest),
                row.digest in at_random,
            )
            for row in rows
        }

    def _reviews(self) -> dict[tuple[str, str], list[Review]]:
        """By digest and NAME, each with its places in its document's present text."""
        return {
            (digest, asked.name or asked.question): [cell.review.model_copy(update=dict(cell.verdict))]
            for (digest, asked), cell in self.reviews.cells.items()
        }


def _texts(pairs: DataFrame) -> DataFrame:
    """A narrow row for each text. Its doubt counts the cells that are not sure, the least sure twice."""
    result = sql.col(RESULT)
    doubt = sql.when(result["sure"], 0.0).otherwise(
        2 - sql.coalesce(result["score"], result["no_answer_score"])
    )
    cells = pairs.groupBy(document_digest().alias("digest"), NAME).agg(
        sql.max(sql.length(CONTEXT)).alias("size"), sql.max(doubt).alias("doubt")
    )
    return cells.groupBy("digest").agg(sql.max("size").alias("size"), sql.sum("doubt").alias("doubt"))


def _within_memory(texts: Sequence[Row]) -> list[str]:
    """The digests of the first ones, and always of one."""
    before = accumulate((text.size for text in texts), initial=0)
    return [text.digest for text, used in zip(texts, before, strict=False) if used < _MOST_BYTES]


def _pages(source: Published, paths: Mapping[str, str]) -> dict[str, Pages]:
    """By digest. The table has no word boxes, but the cache of texts has, under each file's hash."""
    rows = (
        source.stored_texts()
        .where("word_boxes is not null and page_starts is not null")
        .withColumn(CONTEXT, sql.col("text"))
        .where(is_among(document_digest(), paths))
        .groupBy(document_digest())
        .agg(
            sql.first(sql.struct("page_starts", "word_boxes")),
            sql.collect_set(sql.substring_index("key", " ", 1)),
        )
    )
    return {
        digest: Pages(starts, bytes(boxes), paths[digest], frozenset(hashes))
        for digest, (starts, boxes), hashes in rows.collect()
    }
