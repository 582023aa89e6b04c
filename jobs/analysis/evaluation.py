"""`spanmill evaluate`: accuracy against gold answers, from one bounded aggregate."""

from typing import Any

import pandas as pd
from pyspark.sql import functions as sql

from spanmill.configs import load_settings
from spanmill.jobs.analysis.grading import earned, gold_answers, grades
from spanmill.jobs.analysis.published import REJECTED, Figures, published
from spanmill.jobs.runtime.session import job_session
from spanmill.jobs.runtime.store import Location
from spanmill.reader.schema import ANSWERED
from spanmill.udfs.layout import RESULT

_STEPS = 10  # per logit of margin, and from a score of 0 to 1
_FURTHEST_GAP = 40  # logits


def evaluate_output(output: Location, gold_col: str, characters: bool = False, **settings: Any) -> Figures:
    """Exact match and F1 from 0 to 100: overall, by answerability, by threshold and by model."""
    with job_session(load_settings(**settings)) as session:
        source = published(session, output)
        result, rejected, graded = sql.col(RESULT), sql.col(REJECTED), sql.col("graded")
        best = sql.coalesce(result["answer"], rejected["best"])
        gap = sql.least(sql.greatest(rejected["gap"], sql.lit(-_FURTHEST_GAP)), sql.lit(_FURTHEST_GAP))
        groups = (
            source.with_rejected(source.pairs())
            .select(
                result, rejected, grades(best, gold_answers(source, gold_col), characters).alias("graded")
            )
            .groupBy(
                result["model"].alias("model"),
                (graded["silent"] == 0).alias("answerable"),
                sql.when(rejected["gap"].isNotNull(), sql.ceil(gap * _STEPS)).alias("gap"),
                sql.when(result["status"] == ANSWERED, sql.floor(result["score"] * _STEPS)).alias("score"),
            )
            .agg(
                sql.count("*").alias("rows"),
                sql.sum(earned(result, graded, "exact")).alias("exact"),
                sql.sum(earned(result, graded, "f1")).alias("f1"),
                sql.sum(graded["f1"]).alias("f1_if_answered"),
                sql.sum(graded["silent"]).alias("f1_if_silent"),
            )
        )
        table = pd.DataFrame(groups.collect(), columns=groups.columns).astype({"gap": float, "score": float})
    by_model = {str(model): _figures(rows) for model, rows in table.groupby("model")}
    return _figures(table) | {"unit": "character" if characters else "word", "by_model": by_model}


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
    return {"no_answer_margin": step / _STEPS, "f1": 100 * float(totals.max() / groups["rows"].sum())}
