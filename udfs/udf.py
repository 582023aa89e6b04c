"""The iterator pandas UDF."""

from collections.abc import Iterator, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import Accumulator
from pyspark.sql import Column, SparkSession
from pyspark.sql.functions import col
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.configs.settings import READER_KEYS
from spanmill.reader.bundle import Bundle, open_bundle
from spanmill.reader.schema import DETAILED_SCHEMA, SCHEMA
from spanmill.udfs.cache import readers_for_task
from spanmill.udfs.shipping import ship
from spanmill.udfs.tally import Tally, collect

if TYPE_CHECKING:
    from pyspark.sql._typing import UserDefinedFunctionLike


def answer_udf(model: Any = None, **settings: Any) -> "UserDefinedFunctionLike":
    """A UDF from a question column and a context column to a struct of the answer's fields.

    Keywords are settings. The model is pinned now, and each worker loads it once, when first needed.
    """
    resolved = load_settings(**settings | ({} if model is None else {"model": model}))
    if resolved.models or resolved.questions:
        raise SpanmillError(
            "answer_udf takes one model and a question column: for more, use answer_questions"
        )
    udf = build_udf(SparkSession.getActiveSession(), open_bundles(resolved), resolved)

    @wraps(udf)  # which carries over what registering it for SQL reads
    def on_bytes(question: Column | str, context: Column | str) -> Column:
        # As text, one value that is not UTF-8 would fail the task before Python saw it.
        return udf(
            *((col(text) if isinstance(text, str) else text).cast("binary") for text in (question, context))
        )

    return cast("UserDefinedFunctionLike", on_bytes)


def open_bundles(settings: Settings) -> list[Bundle]:
    return [open_bundle(arm.model, settings) for arm in settings.arms]


def build_udf(
    spark: SparkSession | None,
    bundles: Sequence[Bundle],
    settings: Settings,
    tally: "Accumulator[Tally] | None" = None,
) -> "UserDefinedFunctionLike":
    """With several bundles, a third column picks one for each row.

    With a tally it is a job's UDF: it reports stats, gives more fields, and has its workers to itself.
    """
    for bundle in bundles if spark else ():
        ship(spark, bundle)  # type: ignore[arg-type]
    schema = SCHEMA if tally is None else DETAILED_SCHEMA
    settings = Settings(**settings.model_dump(include=READER_KEYS))

    def answer(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        readers = readers_for_task(bundles, settings, spare=1 if tally is None else 0)
        for questions, contexts, *choice in batches:
            arms = choice[0].to_numpy() if choice else np.zeros(len(questions), int)
            tables = []
            for arm in np.unique(arms) if len(arms) else [0]:
                tables.append(readers[arm].answer_in_detail(questions[arms == arm], contexts[arms == arm]))
                if tally is not None:
                    tally.add(collect(readers[arm]))
            table = pa.concat_tables(tables).take(arms.argsort(kind="stable").argsort())
            yield table.select(schema.names).to_pandas()

    # Spark copies a deterministic UDF into any filter on its result, and so infers rows twice.
    return pandas_udf(answer, from_arrow_schema(schema)).asNondeterministic()  # type: ignore[call-overload,no-any-return,unused-ignore]
