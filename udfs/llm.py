"""Asking the LLM about unsure pairs, with no more requests at once than the whole cluster is allowed."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from uuid import uuid4

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.configs import LlmSettings, Settings
from spanmill.reader.finishing.llm.asking import Llm, is_unsure
from spanmill.reader.finishing.llm.replies import REPLY_SCHEMA
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.result import RESULT_JSON
from spanmill.reader.rows import Row
from spanmill.reader.schema import VALID
from spanmill.udfs.finishing import best_candidate, in_python, of_type
from spanmill.udfs.layout import RESULT
from spanmill.udfs.shipping import locate, ship


@lru_cache(1)
def llm_of_worker(settings: LlmSettings, concurrency: int, job: object) -> Llm:
    """It outlives a task, so that its connections do. A new `job` does not inherit a pause after failures."""
    return Llm(settings, concurrency)


def llm_tasks(settings: LlmSettings, slots: int) -> int:
    """The most tasks among which the allowed requests divide evenly."""
    return max(
        tasks
        for tasks in range(1, min(slots, settings.llm_concurrency) + 1)
        if settings.llm_concurrency % tasks == 0
    )


def unsure_pairs(settings: Settings) -> Column:
    result = sql.col(RESULT)
    confidence = sql.coalesce(best_candidate(result)["score"], result["no_answer_score"])
    unsure: Column = is_unsure(confidence, of_type(settings, "yes_no"), settings.llm_below)
    return result["status"].isin(*VALID) & unsure


def replies(
    spark: SparkSession, models: Sequence[PreparedModel], settings: Settings, request: Request, tasks: int
) -> Column:
    """A REPLY for each pair, or null where none is needed. It may run in `tasks` partitions."""
    ship(spark, model := models[0])  # for its tokenizer, which cuts passages
    own, job = LlmSettings.of(settings), uuid4()

    def ask(rows: list[Row], results: list[str]) -> list[str | None]:
        llm = llm_of_worker(own, own.llm_concurrency // tasks, job)
        found = llm.replies(rows, list(map(RESULT_JSON.validate_json, results)), locate(model))
        return [json.dumps(asdict(reply)) if reply else None for reply in found]

    asked = in_python(ask, sql.col(RESULT), unsure_pairs(settings), settings, request)
    return sql.from_json(asked, from_arrow_schema(REPLY_SCHEMA))
