"""The model's answer in each of the passages that a search has found."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as sql

from spanmill.configs import Settings
from spanmill.reader import Reader
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.udfs.sessions import frame_of
from spanmill.udfs.udf import finishing_udf

PASSAGES_IN_A_TASK = 200


class PassageAnswer(NamedTuple):
    """All are None where there is none. Places are in the passage."""

    answer: str | None
    start: int | None
    end: int | None
    score: float | None


# From rows with a `query` and a `text`, the questions, and the most rows that there may be.
Read = Callable[[DataFrame, Sequence[str], int], list[tuple[Row, PassageAnswer]]]


def reading_on_executors(settings: Settings) -> Read:
    models = open_models(settings)

    def read(passages: DataFrame, questions: Sequence[str], count: int) -> list[tuple[Row, PassageAnswer]]:
        spark = passages.sparkSession
        udf = finishing_udf(spark, models, settings, Request.load(settings))
        asked = frame_of(spark, list(enumerate(questions)), "query int, question string")
        spread = passages.join(sql.broadcast(asked), "query").repartition(
            math.ceil(count / PASSAGES_IN_A_TASK)
        )
        answered = spread.withColumn("result", udf("question", "text"))
        shown = sql.struct(*(f"result.{name}" for name in PassageAnswer._fields))
        rows = answered.select(sql.struct(*passages.columns), shown).collect()
        return [(row, PassageAnswer(*answer)) for row, answer in rows]

    return read


def reading_on_driver(settings: Settings, pool: Executor) -> Read:
    """The model starts to load at once, in the pool."""
    reader = Reader(**settings.model_dump())
    loading = pool.submit(lambda: reader.model.loaded)

    def read(passages: DataFrame, questions: Sequence[str], count: int) -> list[tuple[Row, PassageAnswer]]:
        rows = passages.collect()
        loading.result()
        answers = reader.answer([questions[row.query] for row in rows], [row.text for row in rows])
        return [
            (row, PassageAnswer(**own))
            for row, own in zip(rows, answers.select(PassageAnswer._fields).to_pylist(), strict=True)
        ]

    return read
