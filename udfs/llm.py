"""Asking the LLM about unsure pairs, with no more requests at once than the whole cluster is allowed."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as sql

from spanmill.configs import LlmSettings, Settings
from spanmill.reader.finishing.llm.replies import REPLY
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.rows import as_list
from spanmill.reader.schema import VALID
from spanmill.reader.tables.found import Found
from spanmill.udfs.finishing import of_type, texts_where
from spanmill.udfs.layout import RESULT, VARIANT
from spanmill.udfs.shipping import locate, ship
from spanmill.udfs.vectorised import vectorised_udf

if TYPE_CHECKING:
    from spanmill.reader.finishing.llm.client import Llm


@lru_cache(1)
def llm_of_worker(settings: LlmSettings, concurrency: int, job: object) -> "Llm":
    """It outlives a task, so that its connections do. A new `job` does not inherit a pause after failures."""
    from spanmill.reader.finishing.llm.client import Llm

    return Llm(settings, concurrency)


def llm_tasks(settings: LlmSettings, slots: int) -> int:
    """The most tasks among which the allowed requests divide evenly."""
    return max(
        tasks
        for tasks in range(1, min(slots, settings.llm_concurrency) + 1)
        if settings.llm_concurrency % tasks == 0
    )


def may_be_unsure(settings: Settings) -> Column:
    """The reader's rule, so that no other pair's text leaves the JVM."""
    result = sql.col(RESULT)
    low = sql.coalesce(result["score"], result["no_answer_score"]) < settings.llm_below
    return result["status"].isin(*VALID) & (
        low | of_type(settings, "yes_no") | sql.lit(settings.llm_below >= 1)
    )


def replies(
    spark: SparkSession, models: Sequence[PreparedModel], settings: Settings, request: Request, tasks: int
) -> Column:
    """A REPLY for each pair, with a null outcome where none is needed. It may run in `tasks` partitions."""
    ship(spark, model := models[0])  # for its tokenizer, which cuts passages
    own, requests, job = LlmSettings.of(settings), request.for_each(settings.questions), uuid4()

    def ask(batches: Iterator[tuple[Any, ...]]) -> Iterator[pa.Table]:
        from spanmill.reader.tables.finishing import replies_for

        llm = llm_of_worker(own, own.llm_concurrency // tasks, job)
        for columns in batches:
            found = [
                Found(
                    json.loads(result) if isinstance(result, str) else {"status": None},
                    question,
                    context,
                    requests[variant],
                )
                for result, question, context, variant in zip(
                    *(as_list(each, "") for each in columns), strict=True
                )
            ]
            answers = replies_for(found, llm, own.llm_below, locate(model))
            yield pa.Table.from_pylist([reply or {} for reply in answers], pa.schema(REPLY))

    udf = vectorised_udf(ask, pa.schema(REPLY), spark).asNondeterministic()
    return udf(*texts_where(may_be_unsure(settings)), VARIANT)
