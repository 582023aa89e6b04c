"""Bringing stored results to the reader's `finish`. It follows the cache, so a new parser infers nothing."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pandas as pd
from pydantic import TypeAdapter
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.configs import Settings
from spanmill.reader.finishing.finish import finish
from spanmill.reader.finishing.llm.replies import Reply
from spanmill.reader.guide.verdicts import DIGEST_LENGTH
from spanmill.reader.request import Request
from spanmill.reader.result import RESULT_JSON, Result
from spanmill.reader.rows import Row
from spanmill.reader.schema import ANSWERED, FROM_BEST, RESULT_SCHEMA, VALID, answer_schema
from spanmill.udfs.layout import CONTEXT, QUESTION, REPLY, RESULT, VARIANT


@dataclass(frozen=True)
class _Unfinished:
    result: Result
    reply: Reply | None = None


_UNFINISHED = TypeAdapter(_Unfinished)


def document_digest() -> Column:
    return _digest(sql.col(CONTEXT))


def compact_digest() -> Column:
    """Of the text without what Python takes for white space."""
    return _digest(sql.regexp_replace(sql.col(CONTEXT).cast("string"), r"(?U)[\s\x1c-\x1f]+", ""))


def _digest(text: Column) -> Column:
    return sql.substring(sql.sha2(text, 256), 1, DIGEST_LENGTH)


def is_among(digest: Column, digests: Collection[str]) -> Column:
    """They are sent as one string, because a literal for each would be a call for each."""
    listed = ",".join(each for each in digests if each.isalnum())
    return sql.array_contains(sql.split(sql.lit(listed), ","), digest) if listed else sql.lit(False)


def is_reviewed(request: Request) -> Column:
    exact, compact = (
        {verdict.document for verdict in request.verdicts if verdict.compact == kind}
        for kind in (False, True)
    )
    return is_among(document_digest(), exact) | is_among(compact_digest(), compact)


def of_type(settings: Settings, *kinds: str) -> Column:
    return sql.col(VARIANT).isin([at for at, kind in enumerate(settings.variant_types) if kind in kinds])


def in_python(
    step: Callable[[list[Row], list[str]], list[str | None]],
    struct: Column,
    wanted: Column,
    settings: Settings,
    request: Request,
) -> Column:
    """What `step` makes of a batch of rows, each with its `struct` as JSON.

    Only valid pairs that are wanted are given to it. No other pair's text leaves the JVM.
    """
    requests = request.for_each(settings.questions)

    def each_batch(
        structs: pd.Series, questions: pd.Series, contexts: pd.Series, variants: pd.Series
    ) -> pd.Series:
        given = structs.notna()
        own = zip(questions[given], contexts[given], variants[given], strict=True)
        rows = [Row(question.strip(), context, requests[at]) for question, context, at in own]
        done = pd.Series([None] * len(structs), structs.index, object)
        done[given] = pd.Series(step(rows, structs[given].tolist()), structs.index[given], object)
        return done

    wanted &= sql.col(RESULT)["status"].isin(*VALID)
    texts = sql.to_json(struct), sql.col(QUESTION).cast("string"), sql.col(CONTEXT).cast("string")
    udf = pandas_udf(each_batch, "string").asNondeterministic()  # type: ignore[call-overload]
    done: Column = udf(*(sql.when(wanted, text) for text in texts), VARIANT)
    return done


def finished(pairs: DataFrame, settings: Settings, request: Request) -> DataFrame:
    """From a stored RESULT, and a REPLY if there is one, to RESULT as `Reader.answer` gives it."""
    result, has_replies = sql.col(RESULT), REPLY in pairs.columns
    if settings.typed or request.verdicts or has_replies:
        answered = result["status"] == ANSWERED
        wanted, parts = (
            (answered & ~of_type(settings, "text")) | is_reviewed(request),
            [result.alias("result")],
        )
        if has_replies:
            wanted |= sql.col(REPLY).isNotNull()
            parts.append(sql.col(REPLY).alias("reply"))
        done = in_python(_finish_batch, sql.struct(*parts), wanted, settings, request)
        plain_text = result.withField("value", best_candidate(result)["text"])
        pairs = pairs.withColumn(
            RESULT, sql.coalesce(sql.from_json(done, from_arrow_schema(RESULT_SCHEMA)), plain_text)
        )
    return pairs.withColumn(RESULT, _answer_of(result, settings.typed))


def _finish_batch(rows: list[Row], structs: list[str]) -> list[str | None]:
    stored = map(_UNFINISHED.validate_json, structs)
    return [
        RESULT_JSON.dump_json(finish(row, each.result, each.reply)).decode()
        for row, each in zip(rows, stored, strict=True)
    ]


def best_candidate(result: Column) -> Column:
    return sql.when(result["status"] == ANSWERED, sql.get(result["candidates"], 0))


def _answer_of(result: Column, typed: bool) -> Column:
    """The reader's `answers_of`, for rows that stay in the JVM."""
    fields = {name: best_candidate(result)[field] for name, field in FROM_BEST.items()}
    fields["candidates"] = sql.when(result["status"] == ANSWERED, result["candidates"]).otherwise(sql.array())
    return sql.struct(*(fields.get(name, result[name]).alias(name) for name in answer_schema(typed).names))
