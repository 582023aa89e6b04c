"""`spanmill report`: one HTML page about an OUTPUT."""

import io
from contextlib import suppress
from importlib.resources import files
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from jinja2 import Environment, StrictUndefined
from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as sql

from spanmill.configs import load_settings
from spanmill.jobs.analysis import charts
from spanmill.jobs.analysis.evaluation import MARKS, REVIEWED, Labels, evaluation, mark_of
from spanmill.jobs.analysis.labels.gold import NullGold
from spanmill.jobs.analysis.markup import REACH, highlight
from spanmill.jobs.analysis.published import MOST_QUESTIONS, Figures, analysis_session, published
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import REPORT, STATS
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.reviews import review_files
from spanmill.jobs.runtime.store import Location
from spanmill.reader.guide.reviews import standing
from spanmill.reader.schema import ANSWERED, REVIEW, STATUSES
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT

_SAMPLES = 6
_SAMPLES_OF_QUESTION = 2  # of each kind
_DOCUMENT = INTERNAL + "document_name"
_MOST_PLOTTED = 24  # questions, since each plot adds about 40 KB
_MOST_WORKERS = 2000  # keeps the page small
_MOST_STATS_FILES = 200  # a stream's latest micro-batches
_LONGEST_SHOWN = 300  # characters of a question or an answer


def write_report(
    output: Location,
    *,
    gold_col: str | None = None,
    labels: Location | None = None,
    null_gold: NullGold | None = None,
    name_col: str | None = None,
    **settings: Any,
) -> str:
    """Write OUTPUT/report.html, and return its path. It takes labels as `evaluate_output` does."""
    resolved = load_settings(**settings)
    with analysis_session(resolved, output, labels=labels) as session:
        source = published(session, output)
        pairs, folder, record = source.pairs(), source.output, source.record
        groups, workers, history = _groups(pairs), _workers(folder), folder.history() or [record]
        models = sorted(groups["model"].unique())
        figures = {
            "Latency of the rows inferred": charts.latency(record, models),
            "Time per stage": charts.stages(workers),
            "Scores": charts.scores(groups, models),
            "Work in each run": charts.work_trend(history),
            "Throughput of each run": charts.speed_trend(history),
        }
        for name in list(record.questions or ())[:_MOST_PLOTTED]:
            figures[f"“{name[:_LONGEST_SHOWN]}” in each run"] = charts.share_trend(history, name)
        questions = _questions(pairs, source.shared_questions())
        accuracy = None
        if gold_col or labels:
            gold = Labels(gold_col, labels, null_gold, name_col)
            accuracy = evaluation(session, source, gold, resolved, "question" if questions else None)
        answered = pairs.where(sql.col(RESULT)["status"] == ANSWERED).withColumn(
            _DOCUMENT, source.document_name(name_col)
        )
        anyhow = sql.xxhash64(QUESTION, CONTEXT)
        if questions:
            samples = _samples_by_question(answered, anyhow, [row["name"] for row in questions])
        else:
            samples = {
                "Sample answers": _samples(answered, anyhow),
                "Least confident answers": _samples(answered, sql.col(RESULT)["score"]),
            }
        template = files("spanmill.jobs.analysis").joinpath("report.html").read_text("utf-8")
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        page = environment.from_string(template).render(
            record=record.as_dict(),
            falls=[fall.summary() for fall in record.falls or ()],
            failed_since=not history[-1].succeeded and history[-1].as_dict(),
            statuses={status: int(groups["rows"][groups["status"] == status].sum()) for status in STATUSES},
            models=[_model_row(model, index, groups, record) for index, model in enumerate(models)],
            reasons=groups.groupby(["status", "reason"])["rows"]
            .sum()
            .nlargest(20)
            .reset_index()
            .to_dict("records"),
            charts={title: image for title, image in figures.items() if image},
            workers=workers.astype(object).where(workers.notna(), None).to_dict("records")[:_MOST_WORKERS],
            questions=questions,
            marks={mark: int(groups["rows"][groups["mark"] == mark].sum()) for mark in (*MARKS, REVIEWED)},
            accuracy=accuracy,
            reviewed_sure=_reviewed_sure(folder),
            samples=samples,
        )
        folder.write(folder.path(REPORT), page.encode())
        return folder.path(REPORT).removeprefix("file:")


def _is_scored() -> Column:
    """A reviewed cell's score of 1 says nothing of the model."""
    return (sql.col(RESULT)["status"] == ANSWERED) & (sql.col(RESULT)["source"] != REVIEW)


def _reviewed_sure(output: Output) -> Figures:
    """Of the sure cells that people went on to review, how many were right."""
    reviews = standing(list(chain(*review_files(output).values())))
    right = [not review.corrected for review in reviews if review.was_sure]
    return {"cells": len(right), "right": sum(right)}


def _groups(pairs: DataFrame) -> pd.DataFrame:
    result = sql.col(RESULT)
    score_bin = sql.least(sql.floor(result["score"] * charts.SCORE_BINS), sql.lit(charts.SCORE_BINS - 1))
    groups = pairs.groupBy(
        result["model"].alias("model"),
        result["status"].alias("status"),
        sql.substring_index(result["note"], ":", 1).alias("reason"),  # what follows differs from row to row
        sql.when(_is_scored(), score_bin).alias("score_bin"),
        mark_of(result).alias("mark"),
    ).agg(sql.count("*").alias("rows"), sql.sum(result["score"]).alias("scores"))
    return pd.DataFrame(groups.collect(), columns=groups.columns).astype({"rows": int, "scores": float})


def _model_row(model: str, index: int, groups: pd.DataFrame, record: RunRecord) -> Figures:
    rows = groups[groups["model"] == model]
    answered = rows[rows["score_bin"].notna()]
    return {
        "label": model,
        "colour": charts.COLOURS[index % len(charts.COLOURS)],
        "statuses": [int(rows["rows"][rows["status"] == status].sum()) for status in STATUSES],
        "score": answered["scores"].sum() / answered["rows"].sum() if len(answered) else None,
        "latency": record.by_model[model].latency_ms if model in record.by_model else {},
    }


def _workers(output: Output) -> pd.DataFrame:
    entries = [
        entry for entry in output.store.children(output.path(STATS)) if entry.name.endswith(".parquet")
    ]
    tables = []
    for entry in entries[-_MOST_STATS_FILES:]:
        with suppress(pa.ArrowInvalid, OSError):  # a damaged file costs only its workers' lines
            tables.append(pq.read_table(io.BytesIO(output.store.read(entry.path))))
    return pd.DataFrame([row for table in tables for row in table.to_pylist()])


def _questions(pairs: DataFrame, texts: dict[str, str]) -> list[Figures]:
    if not texts:
        return []
    result = sql.col(RESULT)
    rows = pairs.groupBy(sql.col(NAME).alias("name")).agg(
        sql.array(*(sql.count_if(result["status"] == status) for status in STATUSES)).alias("statuses"),
        sql.avg(sql.when(_is_scored(), result["score"])).alias("score"),
        sql.avg(sql.when(result["source"] != REVIEW, 100 * result["sure"].cast("int"))).alias("sure"),
    )
    found = {row.name: row.asDict() for row in rows.collect()}
    return [found[name] | {"text": text[:_LONGEST_SHOWN]} for name, text in texts.items() if name in found]


def _excerpts(answered: DataFrame, **more: Column) -> DataFrame:
    """They are cut in Spark, since a context can be a whole book."""
    result = sql.col(RESULT)
    origin = sql.greatest(result["start"] - REACH - 1, sql.lit(0))
    length = sql.least(result["end"] - result["start"], sql.lit(_LONGEST_SHOWN))
    return answered.select(
        sql.substring(sql.col(QUESTION).cast("string"), 1, _LONGEST_SHOWN).alias("question"),
        sql.substring(_DOCUMENT, 1, _LONGEST_SHOWN).alias("document"),
        sql.col(CONTEXT).cast("string").substr(origin + 1, length + 2 * REACH + 2).alias("excerpt"),
        (result["start"] - origin).alias("start"),
        length.alias("length"),
        result["score"].alias("score"),
        result["model"].alias("model"),
        *(value.alias(name) for name, value in more.items()),
    )


def _shown(row: Row) -> Figures:
    return row.asDict() | {"html": highlight(row.excerpt, row.start, row.start + row.length)}


def _samples(answered: DataFrame, order: Column) -> list[Figures]:
    rows = (
        _excerpts(answered, order=order, answer=sql.hash(sql.col(RESULT)["answer"]))
        .orderBy("order")
        .take(20 * _SAMPLES)
    )
    distinct = {(row.question, row.answer): row for row in reversed(rows)}
    return list(map(_shown, sorted(distinct.values(), key=lambda row: row.order)[:_SAMPLES]))


def _samples_by_question(answered: DataFrame, anyhow: Column, names: list[str]) -> dict[str, list[Figures]]:
    """Some at random and the least confident, surest first."""
    rows = _excerpts(
        answered.where(sql.col(NAME).isin(names[:MOST_QUESTIONS])), name=sql.col(NAME), anyhow=anyhow
    )
    ranks = (
        sql.row_number().over(Window.partitionBy("name").orderBy(order)) for order in ("anyhow", "score")
    )
    chosen = (
        rows.withColumn("rank", sql.least(*ranks)).where(sql.col("rank") <= _SAMPLES_OF_QUESTION).collect()
    )
    chosen.sort(key=lambda row: -row.score)
    return {name: [_shown(row) for row in chosen if row.name == name] for name in names}
