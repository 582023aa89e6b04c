"""Bringing the few documents that people have reviewed out of a table of any size."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.analysis.document_names import as_text, name_columns
from spanmill.reader.guide.reviews import Review
from spanmill.reader.schema import REVIEW
from spanmill.reader.values.excerpt import Span
from spanmill.udfs.columns import INTERNAL, has_column
from spanmill.udfs.finishing import best_candidate, compact_digest, document_digest, is_among
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT

Name = tuple[str, str]  # a column, and its value

ID_PREFIX = "doc-"  # before a digest that people see, so that no spreadsheet takes it for a number
MOST_CHARACTERS = 250_000_000  # of the documents that one guide is taught from

_NAMES = INTERNAL + "names"
_MOST_NAMES = 100  # that are kept of one text


class AskedQuestion(NamedTuple):
    """A question that was asked of a document, and where its answer stands."""

    question: str
    name: str | None
    type: str
    answer: Span | None = None
    was_sure: bool | None = None  # before any review


@dataclass(frozen=True)
class ReviewedDocument:
    """The rows that share a text. A document that was not read has no text, and no digests."""

    label: str  # its name, or else its id: a log must not quote it
    digest: str | None
    compact_digest: str | None
    text: str | None
    names: Collection[Name]  # those that it was looked for by
    asked: list[AskedQuestion]

    def review(
        self, asked: AskedQuestion, names: list[Name], spans: Sequence[tuple[int, int]], **fields: Any
    ) -> Review:
        question = {"question": asked.question, "question_name": asked.name, "type": asked.type}
        return Review.of(
            str(self.text),
            spans,
            label=self.label,
            document_names=names,
            **question,
            **{"was_sure": asked.was_sure} | fields,
        )


def find_documents(
    pairs: DataFrame, layout: Settings, digests: Collection[str], names: Iterable[Name], all_texts: bool
) -> list[ReviewedDocument]:
    """Those with one of these digests, of either kind, or one of these names.

    Without `all_texts`, a text comes only with a document that was found by its name alone.
    """
    by_digest = is_among(document_digest(), digests) | is_among(compact_digest(), digests)
    known = [as_text(pairs.schema, column) for column in name_columns(pairs.schema, None)]
    result = sql.col(RESULT)
    best = best_candidate(result)
    rows = pairs.select("*", _names_among(pairs, set(names)).alias(_NAMES)).where(
        by_digest | (sql.size(_NAMES) > 0)
    )
    rows = rows.select(
        sql.coalesce(*known, sql.concat(sql.lit(ID_PREFIX), document_digest()), sql.lit("")).alias("label"),
        document_digest().alias("digest"),
        compact_digest().alias("compact"),
        sql.when(sql.lit(all_texts) | ~by_digest, sql.col(CONTEXT).cast("string")).alias("text"),
        sql.col(_NAMES).alias("names"),
        sql.struct(
            sql.col(QUESTION).cast("string"),
            sql.col(NAME) if layout.questions else sql.lit(None).cast("string"),
            best["start"],
            best["end"],
            sql.when(result["source"] != REVIEW, result["sure"]),
        ).alias("asked"),
    )
    documents = rows.groupBy(sql.coalesce("digest", "label")).agg(
        sql.min("label").alias("label"),
        *(sql.first(name).alias(name) for name in ("digest", "compact", "text")),
        sql.flatten(sql.collect_set("names")).alias("names"),
        sql.collect_set("asked").alias("asked"),
    )
    return [
        ReviewedDocument(
            row.label,
            row.digest,
            row.compact,
            row.text,
            set(map(tuple, row.names)),
            [
                AskedQuestion(
                    question, name, layout.types.get(name, layout.type), end and Span(start, end), sure
                )
                for question, name, start, end, sure in row.asked
                if question
            ],
        )
        for row in (bounded(documents) if all_texts else documents.toLocalIterator())
    ]


def bounded(documents: DataFrame) -> Iterator[Row]:
    """Its rows, which have a `text`. Learning happens in the driver's memory."""
    room = MOST_CHARACTERS
    for row in documents.toLocalIterator():
        room -= len(row.text or "")
        if room < 0:
            raise SpanmillError(
                f"the labelled documents hold over {MOST_CHARACTERS // 10**6} MB of text, which is more "
                "than enough: label fewer, or pass --limit"
            )
        yield row


def _names_among(pairs: DataFrame, names: set[Name]) -> Column:
    found = []
    for column in sorted({column for column, _ in names if has_column(pairs.schema, column)}):
        value = as_text(pairs.schema, column)
        wanted = {hashlib.sha256(own.encode()).hexdigest() for each, own in names if each == column}
        found.append(sql.when(is_among(sql.sha2(value, 256), wanted), sql.array(sql.lit(column), value)))
    return sql.array_compact(sql.array(*found).cast("array<array<string>>"))


def unique_names(pairs: DataFrame, name_col: str | None, digests: Collection[str]) -> dict[str, list[Name]]:
    """By digest, a text's names in the best column that tells it from all others. A shared title is none."""
    columns = name_columns(pairs.schema, name_col)
    if not columns:
        return {}
    values = sql.array(*(as_text(pairs.schema, column) for column in columns))
    names = (
        pairs.select(document_digest().alias("digest"), sql.posexplode(values).alias("rank", "value"))
        .where("value is not null and value != ''")
        .groupBy("rank", "value")
        .agg(sql.min("digest").alias("digest"), sql.max("digest").alias("last"))
        .where((sql.col("digest") == sql.col("last")) & is_among(sql.col("digest"), digests))
        .groupBy("digest", "rank")
        .agg(sql.slice(sql.sort_array(sql.collect_list("value")), 1, _MOST_NAMES))
    )
    worst_first = sorted(names.collect(), key=lambda row: -row.rank)
    return {digest: [(columns[rank], value) for value in values] for digest, rank, values in worst_first}
