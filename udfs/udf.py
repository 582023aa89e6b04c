"""The UDFs, which take their rows in batches.

Each has a question and a context. A third and a fourth column, if there are any, pick each row's model and
its named question.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from itertools import repeat
from typing import TYPE_CHECKING, Any, cast
from uuid import uuid4

import pyarrow as pa
from pyspark import Accumulator
from pyspark.sql import Column, SparkSession
from pyspark.sql.functions import col

from spanmill.configs import LlmSettings, ModelSettings, Settings, SpanmillError, load_settings
from spanmill.reader.finishing.finish import finish_all
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.reader.rows import Row, checked_rows, groups_of, in_order
from spanmill.reader.schema import RESULT_SCHEMA, answer_schema
from spanmill.udfs.llm import llm_of_worker
from spanmill.udfs.sessions import current_session
from spanmill.udfs.shipping import ship
from spanmill.udfs.vectorised import vectorised_udf
from spanmill.udfs.worker_models import freeze_loaded_objects, models_for_task
from spanmill.udfs.worker_stats import WorkerStats, collect

if TYPE_CHECKING:
    from pyspark.sql._typing import UserDefinedFunctionLike


def answer_udf(model: Any = None, **settings: Any) -> "UserDefinedFunctionLike":
    """A UDF from a question column and a context column to a struct of the answer's fields.

    Keywords are settings. The model is pinned now, and each worker loads it once, when first needed.
    """
    resolved = load_settings(model=model, **settings)
    if resolved.models or resolved.questions:
        raise SpanmillError(
            "answer_udf takes one model and a question column: for more, use answer_questions"
        )
    udf = finishing_udf(current_session(), open_models(resolved), resolved, Request.load(resolved))

    @wraps(udf)  # which carries over what registering it for SQL reads
    def on_bytes(question: Column | str, context: Column | str) -> Column:
        # As text, one value that is not UTF-8 would fail the task before Python saw it.
        return udf(
            *((col(text) if isinstance(text, str) else text).cast("binary") for text in (question, context))
        )

    return cast("UserDefinedFunctionLike", on_bytes)


def finishing_udf(
    spark: SparkSession | None, models: Sequence[PreparedModel], settings: Settings, request: Request
) -> "UserDefinedFunctionLike":
    """It gives answers as users see them."""
    typed, llm, job = settings.typed, LlmSettings.of(settings), uuid4()

    def read_and_finish(model: LocalModel, rows: list[Row]) -> pa.Table:
        # A UDF cannot know how many tasks run it, so each sends the LLM a row at a time.
        return finish_all(
            rows, model.read(rows), typed, model, llm_of_worker(llm, 1, job) if llm.llm_url else None
        )

    return _udf(spark, models, settings, request, read_and_finish, answer_schema(typed), spare_models=1)


def reading_udf(
    spark: SparkSession, models: Sequence[PreparedModel], settings: Settings, request: Request
) -> "UserDefinedFunctionLike":
    """It gives results, which a later stage finishes."""
    return _udf(spark, models, settings, request, LocalModel.read, RESULT_SCHEMA, spare_models=1)


def job_udf(
    spark: SparkSession,
    models: Sequence[PreparedModel],
    settings: Settings,
    request: Request,
    workers: "Accumulator[WorkerStats]",
) -> "UserDefinedFunctionLike":
    """It gives results for the cache, and reports what its workers did."""

    def read_and_report(model: LocalModel, rows: list[Row]) -> pa.Table:
        model.stats.take()  # what it did for other queries is not this job's work
        results = model.read(rows)
        workers.add(collect(model))
        return results

    return _udf(spark, models, settings, request, read_and_report, RESULT_SCHEMA, spare_models=0)


def _udf(
    spark: SparkSession | None,
    models: Sequence[PreparedModel],
    settings: Settings,
    request: Request,
    step: Callable[[LocalModel, list[Row]], pa.Table],
    schema: pa.Schema,
    spare_models: int,
) -> "UserDefinedFunctionLike":
    if spark:
        for model in models:
            ship(spark, model)
    model_settings, requests = ModelSettings.of(settings), request.for_each(settings.questions)

    def answer(batches: Iterator[tuple[Any, ...]]) -> Iterator[pa.Table]:
        held = models_for_task(models, model_settings, spare_models)
        for questions, contexts, *choice in batches:
            arms, variants = (
                (each.tolist() for each in choice) if choice else ([0] * len(questions), repeat(0))
            )
            rows = checked_rows(questions, contexts, (requests[at] for at in variants))
            tables = [(own, step(held[arms[own[0]]], [rows[at] for at in own])) for own in groups_of(arms)]
            freeze_loaded_objects()
            yield in_order(tables) if tables else schema.empty_table()

    # Spark copies a deterministic UDF into any filter on its result, and so infers rows twice.
    return vectorised_udf(answer, schema, spark).asNondeterministic()
