"""Values and verdicts for stored results. It runs after the cache, so a new parser infers nothing."""

import json
from collections.abc import Callable, Collection
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.configs import Settings
from spanmill.reader.guide.verdicts import DIGEST_LENGTH
from spanmill.reader.request import Request
from spanmill.reader.schema import ANSWERED, SCHEMA, TYPED_SCHEMA, VALID, Row
from spanmill.udfs.layout import CONTEXT, QUESTION, REPLY, RESULT, VARIANT

Step = Callable[[Row, str, str, Request], Any]  # of a result, its question, its context and its request


def document_digest() -> Column:
    return sql.substring(sql.sha2(CONTEXT, 256), 1, DIGEST_LENGTH)


def has_digest_in(digests: Collection[str]) -> Column:
    """They are sent as one string, because a literal for each would be a call for each."""
    return (
        sql.array_contains(sql.split(sql.lit(",".join(digests)), ","), document_digest())
        if digests
        else sql.lit(False)
    )


def is_reviewed(request: Request) -> Column:
    return has_digest_in({verdict.document for verdict in request.verdicts})


def of_type(settings: Settings, *kinds: str) -> Column:
    return sql.col(VARIANT).isin([at for at, kind in enumerate(settings.variant_types) if kind in kinds])


def texts_where(wanted: Column) -> list[Column]:
    """A pair's result as JSON, its question and its context, or else nulls."""
    texts = sql.to_json(RESULT, {"ignoreNullFields": "false"}), sql.col(QUESTION), sql.col(CONTEXT)
    return [sql.when(wanted, text.cast("string")) for text in texts]


def in_python(step: Step, wanted: Column, settings: Settings, request: Request) -> Column:
    """What `step` gives, as JSON, for valid pairs that are wanted or whose document was reviewed.

    No other pair's text leaves the JVM.
    """
    requests = request.for_each(settings.questions)

    def each_row(
        results: pd.Series, questions: pd.Series, contexts: pd.Series, variants: pd.Series
    ) -> pd.Series:
        rows = zip(results, questions, contexts, variants, strict=True)
        done = [
            json.dumps(step(json.loads(result), question, context, requests[variant]))
            if isinstance(result, str)
            else None
            for result, question, context, variant in rows
        ]
        return pd.Series(done, dtype=object)

    wanted = (wanted | is_reviewed(request)) & sql.col(RESULT)["status"].isin(*VALID)
    udf = pandas_udf(each_row, "string").asNondeterministic()  # type: ignore[call-overload]
    done: Column = udf(*texts_where(wanted), VARIANT)
    return done


def finished(pairs: DataFrame, settings: Settings, request: Request) -> DataFrame:
    """With RESULT as `Reader.answer` gives it, and any REPLY taken into it."""
    has_replies = REPLY in pairs.columns
    if not (settings.typed or request.verdicts or has_replies):
        return pairs
    from spanmill.reader.tables.finishing import finish_row

    result, schema = sql.col(RESULT), from_arrow_schema(TYPED_SCHEMA)
    wanted = (result["status"] == ANSWERED) & ~of_type(settings, "text")
    if has_replies:
        wanted |= sql.col(REPLY)["outcome"].isNotNull()
        pairs = pairs.withColumn(RESULT, result.withField("reply", sql.col(REPLY)))
    plain = sql.struct(*(result[name] for name in SCHEMA.names), result["answer"], sql.array()).cast(schema)
    parsed = sql.from_json(in_python(finish_row, wanted, settings, request), schema)
    return pairs.withColumn(RESULT, sql.coalesce(parsed, plain))
