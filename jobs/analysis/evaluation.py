"""`spanmill evaluate`: accuracy against gold answers, from one bounded aggregate."""

from typing import Any, NamedTuple

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.analysis.grading import earned, grades
from spanmill.jobs.analysis.labels.gold import NullGold, labelled_pairs, pairs_with_labels
from spanmill.jobs.analysis.labels.values_table import pairs_with_values
from spanmill.jobs.analysis.published import REJECTED, Figures, Published, analysis_session, published
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.reader.schema import ANSWERED, REVIEW
from spanmill.udfs.columns import find, has_column
from spanmill.udfs.finishing import of_type
from spanmill.udfs.layout import NAME, RESULT

MARKS = ("sure", "unsure", "unchecked")  # where qa_sure is true, false and null
REVIEWED = "reviewed"

_STEPS = 10  # per logit of margin, and from a score of 0 to 1
_FURTHEST_GAP = 40  # logits
_MOST_GROUPS = 200  # values of --by


class Labels(NamedTuple):
    """Where the right answers are."""

    gold_col: str | None  # with none, `location` is a table of values
    location: Location | None = None
    null_gold: NullGold | None = None
    name_col: str | None = None


def evaluate_output(
    output: Location,
    gold_col: str | None = None,
    characters: bool = False,
    *,
    null_gold: NullGold | None = None,
    by: str | None = None,
    labels: Location | None = None,
    name_col: str | None = None,
    **settings: Any,
) -> Figures:
    """Exact match and F1 from 0 to 100: overall, by answerability, by threshold, by model and by a column."""
    resolved, gold = load_settings(**settings), Labels(gold_col, labels, null_gold, name_col)
    if not (gold_col or labels):
        raise SpanmillError(
            "say where the right answers are: pass --gold-col, or --labels with a table of values"
        )
    with analysis_session(resolved, output, labels=labels) as session:
        return evaluation(session, published(session, output), gold, resolved, by, characters)


def evaluation(
    session: JobSession,
    source: Published,
    labels: Labels,
    settings: Settings,
    by: str | None = None,
    characters: bool = False,
) -> Figures:
    """Reviewed cells are only counted: their grades would be a person's."""
    gold_col, location, null_gold, name_col = labels
    group = _group(source, by or (None if gold_col else "question"))
    if location is None:
        labelled = labelled_pairs(source, str(gold_col), null_gold)
    elif gold_col:
        labelled = pairs_with_labels(session, source, location, gold_col, null_gold, name_col, settings)
    else:
        labelled = pairs_with_values(session, source, location, null_gold, name_col, settings)
    if by and labelled.pairs.select(group).distinct().limit(_MOST_GROUPS + 1).count() > _MOST_GROUPS:
        raise SpanmillError(f"--by {by} has over {_MOST_GROUPS} values: use a column with fewer")
    groups = _aggregate(source, labelled.pairs, group, characters, typed_in=not gold_col)
    table = groups[groups["mark"] != REVIEWED]

    def split(key: str) -> Figures:
        return {str(value): _figures(rows) for value, rows in table.groupby(key)}

    counts = {
        "unlabelled": labelled.unlabelled,
        "unmatched_labels": labelled.unmatched,
        "documents_not_found": list(labelled.not_found),
        "reviewed": int(groups["rows"].sum() - table["rows"].sum()),
    }
    splits = {"by_model": split("model")} | ({"by": split("group")} if by or not gold_col else {})
    return _figures(table) | counts | {"unit": "character" if characters else "word"} | splits


def mark_of(result: Column) -> Column:
    """One of MARKS, or REVIEWED."""
    sure, unsure, unchecked = MARKS
    reviewed = sql.when(result["source"] == REVIEW, REVIEWED)
    return reviewed.when(result["sure"], sure).when(~result["sure"], unsure).otherwise(unchecked)


def _group(source: Published, by: str | None) -> Column:
    if by is None:
        return sql.lit("")
    if by == "question" and (source.record.layout.questions or not has_column(source.table.schema, by)):
        return sql.col(NAME)
    return sql.coalesce(find(source.table.schema, by, "--by")[0].cast("string"), sql.lit("null"))


def _moved_by_margin(layout: Settings) -> Column:
    """Not a cell whose question has a margin of its own."""
    own = [
        name
        for name, each in layout.questions.items()
        if each.own_settings.keys() & {"no_answer_margin", "always_answer"}
    ]
    return ~sql.col(NAME).isin(own) & ~of_type(layout, "yes_no")


def _aggregate(
    source: Published, pairs: DataFrame, group: Column, characters: bool, typed_in: bool
) -> pd.DataFrame:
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
            grades(best, result["value"], layout, characters, typed_in).alias("graded"),
        )
        .groupBy(
            "group",
            "gap",
            result["model"].alias("model"),
            mark_of(result).alias("mark"),
            (graded["silent"] == 0).alias("answerable"),
            sql.floor(result["score"] * _STEPS).alias("score"),
        )
        .agg(
            sql.count("*").alias("rows"),
            sql.count_if(answered).alias("answered"),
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


def _marked(groups: pd.DataFrame, mark: str) -> Figures:
    own, rows = _accuracy(groups[groups["mark"] == mark]), int(groups["rows"].sum())
    return own | {"share": 100 * own["rows"] / rows if rows else None}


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
        **{mark: _marked(groups, mark) for mark in MARKS},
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
