"""DataFrame in, DataFrame with answers out."""

from typing import Any, TypeVar

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import load_settings
from spanmill.reader import Reader
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.finishing import finished
from spanmill.udfs.layout import (
    CONTEXT,
    QUESTION,
    REPLY,
    RESULT,
    mark_rows,
    to_output,
    to_pairs,
    udf_arguments,
)
from spanmill.udfs.llm import llm_tasks, replies
from spanmill.udfs.sessions import is_connect, tasks_for_all_cores
from spanmill.udfs.udf import finishing_udf, reading_udf

_PLACE = INTERNAL + "place"
_Frame = TypeVar("_Frame", DataFrame, pd.DataFrame)


def answer_questions(
    df: _Frame, model: Any = None, *, partitions: int | None = None, **settings: Any
) -> _Frame:
    """`df` with the `qa_` columns added. Keywords are settings, and `config` names a TOML file of them.

    Rows are first spread over every core, which changes their order. `partitions` sets the number of
    tasks, and 0 keeps the partitions and the order as they are. A pandas frame is answered in this process,
    and keeps its order and its index.
    """
    if isinstance(df, pd.DataFrame):
        answered: pd.DataFrame = Reader(model, **settings).answer(df)
        return answered
    resolved = load_settings(model=model, **settings)
    spark, models, request = df.sparkSession, open_models(resolved), Request.load(resolved)
    rows = mark_rows(df, resolved)
    udf = (reading_udf if resolved.llm_url else finishing_udf)(spark, models, resolved, request)
    if partitions != 0:
        rows = _spread(rows, partitions or _partitions(df), request)
    pairs = to_pairs(rows, resolved).select("*", udf(*udf_arguments(resolved)).alias(RESULT))
    if resolved.llm_url:  # in a stage of its own, whose few tasks bound the requests
        tasks = llm_tasks(resolved, _partitions(df))
        pairs = pairs.coalesce(tasks) if partitions == 0 else pairs.repartition(tasks)
        pairs = finished(
            pairs.withColumn(REPLY, replies(spark, models, resolved, request, tasks)), resolved, request
        )
    return to_output(pairs, resolved)


def _spread(rows: DataFrame, tasks: int, request: Request) -> DataFrame:
    """Most of a taught question's cost is cutting its document up, so those of one stay together."""
    if QUESTION not in rows.columns or not (request.taught and request.taught.lessons):
        return rows.repartition(tasks)
    question = sql.col(QUESTION)
    is_taught = sql.trim(question.cast("string")).isin([each.question for each in request.taught.lessons])
    # Other questions may be thousands to one context, so they are still shared out.
    place = sql.xxhash64(CONTEXT, sql.when(~is_taught, question))
    placed = rows.withColumn(_PLACE, place).repartition(tasks, _PLACE)
    return placed if rows.isStreaming else placed.sortWithinPartitions(_PLACE)


def _partitions(df: DataFrame) -> int:
    files = 0 if is_connect(df.sparkSession) or df.isStreaming else len(df.inputFiles())
    return max(tasks_for_all_cores(df.sparkSession), files)
