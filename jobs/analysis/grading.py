"""Grades as a Spark column: text by SQuAD's rules, a date or a number by value, a list by item."""

import json
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import pandas_udf

from spanmill.configs import RequestSettings, Settings
from spanmill.jobs.analysis.labels.gold import GOLD
from spanmill.jobs.analysis.labels.typed_in import items_in
from spanmill.jobs.analysis.squad import grade, grade_items, words
from spanmill.reader.guide.matching import meanings, value_key
from spanmill.reader.request import Request
from spanmill.reader.schema import ANSWERED, NO_ANSWER
from spanmill.reader.values.parsing import PARSED_TYPES, find_values, yes_or_no
from spanmill.udfs.layout import VARIANT


def grades(
    answer: Column, value: Column, layout: Settings, characters: bool, typed_in: bool = False
) -> Column:
    """A struct: `exact` and `f1` if this answer is given, and `silent`, which is both if none is.

    Where gold was `typed_in` and not copied, an answer is right as `teach` would have it.
    """
    requests = Request.load(layout).for_each(layout.questions)

    def graded(answers: pd.Series, values: pd.Series, golds: pd.Series, variants: pd.Series) -> pd.DataFrame:
        rows = [
            (
                *_grade(text, own, list(filter(None, gold)), requests[at], characters, typed_in),
                grade(None, gold, characters)[0],
            )
            for text, own, gold, at in zip(answers, values, golds, variants, strict=True)
        ]
        return pd.DataFrame(rows, columns=["exact", "f1", "silent"], dtype=float)

    udf = pandas_udf(graded, "exact double, f1 double, silent double")  # type: ignore[call-overload]
    return udf.asNondeterministic()(answer, value, GOLD, VARIANT)  # type: ignore[no-any-return]


def _grade(
    answer: str | None,
    value: str | None,
    gold: Sequence[str],
    request: RequestSettings,
    characters: bool,
    typed_in: bool,
) -> tuple[float, float]:
    def key(text: str) -> str:
        return value_key(text, request) if typed_in else " ".join(words(text))

    if value and request.type == "list":
        return grade_items(
            map(key, json.loads(value)), (key(item) for text in gold for item in items_in(text))
        )
    if (
        value
        and request.type == "yes_no"
        and any(said := [yes_or_no(text.partition(":")[0]) for text in gold])
    ):
        return (float(value in said),) * 2
    if request.type in PARSED_TYPES and (value or typed_in):
        wanted = {each for text in gold for each in meanings(text.strip(), request)}
        wanted = wanted or {
            each for text in gold for found in find_values(text, request) for each in found.values
        }
        if wanted:
            return float(value in wanted), float(value in wanted)
    if not (typed_in and answer):
        return grade(answer, gold, characters)
    return (1.0, 1.0) if key(answer) in map(key, gold) else (0.0, grade(answer, gold, characters)[1])


def earned(result: Column, graded: Column, measure: str) -> Column:
    """An invalid or failed row earns nothing, even where saying nothing was right."""
    status = result["status"]
    return (
        sql.when(status == ANSWERED, graded[measure])
        .when(status == NO_ANSWER, graded["silent"])
        .otherwise(0.0)
    )
