"""`spanmill compare`: two outputs, joined by the content of their pairs."""

import math
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, load_settings
from spanmill.jobs.analysis.grading import earned, grades
from spanmill.jobs.analysis.labels.gold import GOLD, NullGold, labelled_pairs
from spanmill.jobs.analysis.published import Figures, Published, analysis_session, published
from spanmill.jobs.cache.keys import ASKED, DOCUMENT, KEY, document_key
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.runtime.store import Location
from spanmill.reader.schema import REVIEW
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT, VARIANT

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
    **settings: Any,
) -> Figures:
    """Agreement, speed and, given a gold column of A, the F1 of B less that of A with its 95% interval."""
    with analysis_session(load_settings(**settings), output_a, output_b) as session:
        first = published(session, output_a)
        second = published(session, output_b)
        texts = [_excerpt(QUESTION).alias("question"), _excerpt(CONTEXT).alias("context")]
        keys = _keys(first.record.layout, second.record.layout)
        joined = _side(first, "a", [*keys, *texts]).join(_side(second, "b", keys), KEY, "full")
        if gold_col:
            gold = labelled_pairs(first, gold_col, null_gold).pairs.select(*keys, GOLD, VARIANT)
            joined = joined.join(gold.dropDuplicates(KEY), KEY, "left")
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


def _side(source: Published, name: str, more: list[Column]) -> DataFrame:
    fields = ("status", "answer", "value", "score", "no_answer_score", "source")
    result = sql.struct(*(f"{RESULT}.{field}" for field in fields))
    return source.pairs().select(*more, result.alias(name)).dropDuplicates(KEY)


def _keys(*layouts: Settings) -> list[Column]:
    """Questions are matched by their words, and also by name where two in one output share their words."""
    twins = [
        name
        for layout in layouts
        for name, question in layout.questions.items()
        if sum(question.text == other.text for other in layout.questions.values()) > 1
    ]
    name = sql.when(sql.col(NAME).isin(twins), sql.concat(sql.lit("\0"), NAME)).otherwise("")
    asked = sql.sha2(sql.concat(QUESTION, name.cast("binary")), 256)
    return [document_key(sql.lit("")), sql.coalesce(asked, sql.lit("")).alias(ASKED)]


def _same() -> Column:
    return (sql.col("a.status") == sql.col("b.status")) & sql.col("a.answer").eqNullSafe(sql.col("b.answer"))


def _agreement(joined: DataFrame) -> Figures:
    a, b = sql.col("a"), sql.col("b")
    conditions = {
        "shared": a.isNotNull() & b.isNotNull(),
        "only_a": b.isNull(),
        "only_b": a.isNull(),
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
        .drop(*KEY, VARIANT)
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
