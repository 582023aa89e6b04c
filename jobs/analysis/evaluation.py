"""`spanmill evaluate`: accuracy against gold answers, from one bounded aggregate."""

from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.grading import earned, grades, value_of
from spanmill.jobs.analysis.labels import NullGold, labelled_pairs, pairs_with_labels
from spanmill.jobs.analysis.published import REJECTED, Figures, Published, analysis_session, published
from spanmill.jobs.runtime.store import Location
from spanmill.reader.guide.verdicts import CONFIRMED, CORRECTED
from spanmill.reader.schema import ANSWERED
from spanmill.udfs.columns import find, has_column
from spanmill.udfs.finishing import of_type
from spanmill.udfs.layout import NAME, RESULT

_STEPS = 10  # per logit of margin, and from a score of 0 to 1
_FURTHEST_GAP = 40  # logits
_MOST_GROUPS = 200  # values of --by


def evaluate_output(
    output: Location,
    gold_col: str,
    characters: bool = False,
    *,
    null_gold: NullGold | None = None,
    by: str | None = None,
    labels: Location | None = None,
    name_col: str | None = None,
    **settings: Any,
) -> Figures:
    """Exact match and F1 from 0 to 100: overall, by answerability, by threshold, by model and by a column."""
    resolved = load_settings(**settings)
    with analysis_session(resolved, output, labels=labels) as session:
        source = published(session, output)
        group = _group(source, by)
        if labels is None:
            labelled = labelled_pairs(source, gold_col, null_gold)
        else:
            labelled = pairs_with_labels(session, source, labels, gold_col, null_gold, name_col, resolved)
        if by and labelled.pairs.select(group).distinct().limit(_MOST_GROUPS + 1).count() > _MOST_GROUPS:
            raise SpanmillError(f"--by {by} has over {_MOST_GROUPS} values: use a column with fewer")
        table = _aggregate(source, labelled.pairs, group, characters)

    def split(key: str) -> Figures:
        return {str(value): _figures(rows) for value, rows in table.groupby(key)}

    counts = {
        "unlabelled": labelled.unlabelled,
        "unmatched_labels": labelled.unmatched,
        "reviewed": int(table["reviewed"].sum()),
    }
    splits = {"by_model": split("model")} | ({"by": split("group")} if by else {})
    return _figures(table) | counts | {"unit": "character" if characters else "word"} | splits


def _group(source: Published, by: str | None) -> Column:
    if by is None:
        return sql.lit("")
    if by == "question" and (source.record.layout.questions or not has_column(source.table.schema, by)):
        return sql.col(NAME)
    return sql.coalesce(find(source.table.schema, by, "--by")[0].cast("string"), sql.lit("null"))


def _moved_by_margin(layout: Settings) -> Column:
    """Not a reviewed cell, nor one whose question has a margin of its own."""
    own = [
        name
        for name, each in layout.questions.items()
        if each.own_settings.keys() & {"no_answer_margin", "always_answer"}
    ]
    return ~_is_reviewed() & ~sql.col(NAME).isin(own) & ~of_type(layout, "yes_no")


def _is_reviewed() -> Column:
    return sql.coalesce(sql.col(RESULT)["note"], sql.lit("")).isin(CONFIRMED, CORRECTED)


def _aggregate(source: Published, pairs: DataFrame, group: Column, characters: bool) -> pd.DataFrame:
    layout, result, rejected, graded = (
        source.record.layout,
        sql.col(RESULT),
        sql.col(REJECTED),
        sql.col("graded"),
    )
    best, answered = sql.coalesce(result["answer"], rejected["best"]), result["status"] == ANSWERED
    gap = sql.least(sql.greatest(rejected["gap"], sql.lit(-_FURTHEST_GAP)), sql.lit(_FURTHEST_GAP))
    groups = (
        source.with_rejected(pairs)
        .select(
            result,
            group.alias("group"),
            sql.when(rejected["gap"].isNotNull() & _moved_by_margin(layout), sql.ceil(gap * _STEPS)).alias(
                "gap"
            ),
            grades(best, value_of(result, layout), layout, characters).alias("graded"),
        )
        .groupBy(
            "group",
            "gap",
            result["model"].alias("model"),
            (graded["silent"] == 0).alias("answerable"),
            sql.floor(result["score"] * _STEPS).alias("score"),
        )
        .agg(
            sql.count("*").alias("rows"),
            sql.count_if(answered).alias("answered"),
            sql.count_if(_is_reviewed()).alias("reviewed"),
            sql.sum(earned(result, graded, "exact")).alias("exact"),
            sql.sum(earned(result, graded, "f1")).alias("f1"),
            sql.sum(graded["f1"]).alias("f1_if_answered"),
            sql.sum(graded["silent"]).alias("f1_if_silent"),
        )
    )
    return pd.DataFrame(groups.collect(), columns=groups.columns).astype({"gap": float, "score": float})


def _accuracy(groups: pd.DataFrame) -> Figures:
    rows = int(groups["rows"].sum())
    exact, f1 = (100 * float(groups[measure].sum()) / rows if rows else None for measure in ("exact", "f1"))
    return {"rows": rows, "exact_match": exact, "f1": f1}


def _figures(groups: pd.DataFrame) -> Figures:
    overall, answerable = _accuracy(groups), groups["answerable"].astype(bool)
    thresholds = []
    for step in range(_STEPS):
        kept = _accuracy(groups[groups["score"] >= step])
        if kept["rows"]:
            coverage = 100 * kept["rows"] / overall["rows"]
            thresholds.append(
                {
                    "score": step / _STEPS,
                    "coverage": coverage,
                    "precision": kept["exact_match"],
                    "f1": kept["f1"],
                }
            )
    return overall | {
        "answerable": _accuracy(groups[answerable]),
        "unanswerable": _accuracy(groups[~answerable]),
        "best_margin": _best_margin(groups),
        "thresholds": thresholds,
    }


def _best_margin(groups: pd.DataFrame) -> Figures | None:
    """A row is answered when its gap is at most the margin, so each step up the gaps adds its rows."""
    by_gap = groups.groupby("gap")[["f1_if_answered", "f1_if_silent"]].sum()
    if by_gap.empty:
        return None
    limit = _FURTHEST_GAP * _STEPS
    gains = (by_gap["f1_if_answered"] - by_gap["f1_if_silent"]).reindex(
        range(-limit, limit + 1), fill_value=0
    )
    totals = gains.cumsum() + by_gap["f1_if_silent"].sum() + groups["f1"][groups["gap"].isna()].sum()
    step = min(totals.index[totals >= totals.max() - 1e-9], key=abs)
    return {
        "no_answer_margin": step / _STEPS,
        "f1": 100 * float(totals.max() / groups["rows"].sum()),
        "answerable": _cost(groups[groups["answerable"].astype(bool)], step),
    }


def _cost(answerable: pd.DataFrame, step: int) -> Figures:
    """A margin may score best only because it gives up rows that do have an answer."""
    fixed, answered = answerable[answerable["gap"].isna()], answerable[answerable["gap"] <= step]
    f1 = fixed["f1"].sum() + answered["f1_if_answered"].sum()
    return {
        "answered_now": int(answerable["answered"].sum()),
        "answered": int(fixed["answered"].sum() + answered["rows"].sum()),
        "f1": 100 * float(f1 / answerable["rows"].sum()) if len(answerable) else None,
    }
