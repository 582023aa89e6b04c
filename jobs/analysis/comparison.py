"""`spanmill compare`: two outputs, joined by their documents and questions."""

import math
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, load_settings
from spanmill.jobs.analysis.document_names import as_text
from spanmill.jobs.analysis.grading import earned, grades
from spanmill.jobs.analysis.labels.gold import GOLD, NullGold, labelled_pairs
from spanmill.jobs.analysis.published import Figures, Published, analysis_session, published
from spanmill.jobs.cache.keys import ASKED, DOCUMENT, KEY
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.runtime.store import Location
from spanmill.reader.finishing.layout import fold
from spanmill.reader.schema import REVIEW
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.finishing import document_digest
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT, VARIANT

_DOCUMENT_NAME, _SHARED, _LABELLED = (INTERNAL + name for name in ("document_name", "shared", "labelled"))
_SHOWN = 10  # disagreements
_EXCERPT = 200  # characters
_Z_95 = 1.96


def compare_outputs(
    output_a: Location,
    output_b: Location,
    gold_col: str | None = None,
    characters: bool = False,
    *,
    null_gold: NullGold | None = None,
    name_col: str | None = None,
    **settings: Any,
) -> Figures:
    """Agreement, speed and, given a gold column of A, the F1 of B less that of A with its 95% interval."""
    with analysis_session(load_settings(**settings), output_a, output_b, preload=None) as session:
        first = published(session, output_a)
        second = published(session, output_b)
        pairs_a, pairs_b = _keyed(first, second, name_col)
        texts = [
            sql.col(_DOCUMENT_NAME),
            _excerpt(QUESTION).alias("question"),
            _excerpt(CONTEXT).alias("context"),
        ]
        joined = _side(pairs_a, "a", texts).join(_side(pairs_b, "b", []), KEY, "full")
        if gold_col:
            labelled = labelled_pairs(first, gold_col, null_gold).pairs
            gold = labelled.select(_digest().alias(_LABELLED), _asked(first, second), GOLD, VARIANT)
            # Gold is A's, and says nothing of a text that has changed since.
            unchanged = sql.when(sql.col("a.digest") == sql.col("b.digest"), sql.col("a.digest"))
            joined = joined.withColumn(_LABELLED, unchanged).join(
                gold.dropDuplicates([_LABELLED, ASKED]), [_LABELLED, ASKED], "left"
            )
        joined = joined.persist()
        try:
            result = _agreement(joined) | {"a": _speed(first.record), "b": _speed(second.record)}
            shared = joined.where("a is not null and b is not null")
            result["disagreements"] = _disagreements(shared)
            unreviewed = shared.where((sql.col("a.source") != REVIEW) & (sql.col("b.source") != REVIEW))
            if gold_col and not (labelled := unreviewed.where(sql.col(GOLD).isNotNull())).isEmpty():
                result["f1"] = _f1_difference(labelled, first.record.layout, characters)
        finally:
            joined.unpersist()
    return result


def _excerpt(name: str) -> Column:
    return sql.substring(sql.col(name).cast("string"), 1, _EXCERPT)


def _side(pairs: DataFrame, name: str, more: list[Column]) -> DataFrame:
    fields = ("status", "answer", "value", "score", "no_answer_score", "source")
    result = sql.struct(*(f"{RESULT}.{field}" for field in fields), _digest().alias("digest"))
    return pairs.select(*KEY, *more, result.alias(name)).dropDuplicates(KEY)


def _keyed(first: Published, second: Published, name_col: str | None) -> list[DataFrame]:
    """Each one's pairs, with KEY. A document goes by its name, unless it has none, or shares it."""
    columns = [
        name
        for name in first.name_columns(name_col)
        if fold(name) in map(fold, second.name_columns(name_col))
    ]
    if not (name_col or first.record.layout.questions):  # its id then names a row, and not a document
        columns = [name for name in columns if fold(name) != "id"]
    sides = [
        source.pairs().select(
            "*",
            _asked(first, second),
            sql.coalesce(
                *(as_text(source.table.schema, name) for name in columns), sql.lit(None).cast("string")
            ).alias(_DOCUMENT_NAME),
        )
        for source in (first, second)
    ]
    if not columns:
        return [pairs.withColumn(DOCUMENT, _digest()) for pairs in sides]
    names = [_DOCUMENT_NAME, ASKED]
    shared_a, shared_b = (
        pairs.groupBy(*names).agg((sql.min(_digest()) != sql.max(_digest())).alias(_SHARED)).where(_SHARED)
        for pairs in sides
    )
    by_name = sql.when(sql.col(_SHARED).isNull(), sql.concat(sql.lit("name "), _DOCUMENT_NAME))
    return [
        pairs.join(shared_a.union(shared_b).distinct(), names, "left").withColumn(
            DOCUMENT, sql.coalesce(by_name, _digest())
        )
        for pairs in sides
    ]


def _digest() -> Column:
    return sql.coalesce(document_digest(), sql.lit(""))


def _asked(*sources: Published) -> Column:
    """Questions are matched by their words, and also by name where two in one output share their words."""
    twins = [
        name
        for questions in (source.record.layout.questions for source in sources)
        for name, question in questions.items()
        if sum(question.text == other.text for other in questions.values()) > 1
    ]
    name = sql.when(sql.col(NAME).isin(twins), sql.concat(sql.lit("\0"), NAME)).otherwise("")
    return sql.coalesce(sql.sha2(sql.concat(QUESTION, name.cast("binary")), 256), sql.lit("")).alias(ASKED)


def _same() -> Column:
    return (sql.col("a.status") == sql.col("b.status")) & sql.col("a.answer").eqNullSafe(sql.col("b.answer"))


def _agreement(joined: DataFrame) -> Figures:
    a, b = sql.col("a"), sql.col("b")
    conditions = {
        "shared": a.isNotNull() & b.isNotNull(),
        "only_a": b.isNull(),
        "only_b": a.isNull(),
        "changed_text": a["digest"] != b["digest"],
        "same": _same(),
        "same_status": a["status"] == b["status"],
    }
    counts = (
        joined.agg(*(sql.count_if(test).alias(name) for name, test in conditions.items()))
        .collect()[0]
        .asDict()
    )
    for name, count in (("agreement", counts.pop("same")), ("status_agreement", counts.pop("same_status"))):
        counts[name] = 100 * count / counts["shared"] if counts["shared"] else None
    return counts


def _speed(record: RunRecord) -> Figures:
    figures = ("rows", "inferred", "seconds", "rows_per_second", "inferred_per_second", "latency_ms")
    return {"models": list(record.models)} | {name: getattr(record, name) for name in figures}


def _disagreements(shared: DataFrame) -> list[Figures]:
    """Those where both sides are surest: one of them is confidently wrong."""
    confidence = sql.least(
        *(sql.coalesce(f"{side}.score", f"{side}.no_answer_score", sql.lit(0.0)) for side in "ab")
    )
    rows = (
        shared.where(~_same())
        .orderBy(confidence.desc(), *KEY)
        .drop(*KEY, VARIANT, _LABELLED)
        .withColumns({side: sql.col(side).dropFields("digest") for side in "ab"})
        .withColumnRenamed(_DOCUMENT_NAME, "document")
        .withColumnRenamed(GOLD, "gold")
        .take(_SHOWN)
    )
    return [row.asDict(recursive=True) for row in rows]


def _f1_difference(shared: DataFrame, layout: Settings, characters: bool) -> Figures:
    graded = shared.select(
        DOCUMENT,
        "a",
        "b",
        *(
            grades(sql.col(f"{s}.answer"), sql.col(f"{s}.value"), layout, characters).alias(f"graded_{s}")
            for s in "ab"
        ),
    )
    # Questions on one context go wrong together, so contexts are the independent units.
    contexts = graded.groupBy(DOCUMENT).agg(
        sql.count("*").cast("double").alias("n"),
        *(sql.sum(100 * earned(sql.col(side), sql.col(f"graded_{side}"), "f1")).alias(side) for side in "ab"),
    )
    sums = ("1", "n", "a", "b", "(b - a) * (b - a)", "(b - a) * n", "n * n")
    count, rows, a, b, dd, dn, nn = contexts.selectExpr(*(f"sum({term})" for term in sums)).collect()[0]
    difference, interval = (b - a) / rows, None
    if count > 1:
        spread = max(0.0, dd - 2 * difference * dn + difference**2 * nn) * count / (count - 1)
        half = _Z_95 * math.sqrt(spread) / rows
        interval = [difference - half, difference + half]
    return {"a": a / rows, "b": b / rows, "difference": difference, "interval_95": interval}
