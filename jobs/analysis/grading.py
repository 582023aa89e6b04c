"""Grades as a Spark column: text by SQuAD's rules, a date or a number by value, a list by item."""

import json
import re
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import pandas_udf

from spanmill.configs import RequestSettings, Settings
from spanmill.jobs.analysis.labels import GOLD
from spanmill.jobs.analysis.squad import grade, grade_items
from spanmill.reader.request import Request
from spanmill.reader.schema import ANSWERED, NO_ANSWER
from spanmill.reader.values.parsing import PARSED_TYPES, find_values, yes_or_no
from spanmill.udfs.layout import VARIANT


def grades(answer: Column, value: Column, layout: Settings, characters: bool) -> Column:
    """A struct: `exact` and `f1` if this answer is given, and `silent`, which is both if none is."""
    requests = Request.load(layout).for_each(layout.questions)

    def graded(answers: pd.Series, values: pd.Series, golds: pd.Series, variants: pd.Series) -> pd.DataFrame:
        rows = [
            (
                *_grade(text, own, list(filter(None, gold)), requests[at], characters),
                grade(None, gold, characters)[0],
            )
            for text, own, gold, at in zip(answers, values, golds, variants, strict=True)
        ]
        return pd.DataFrame(rows, columns=["exact", "f1", "silent"], dtype=float)

    udf = pandas_udf(graded, "exact double, f1 double, silent double")  # type: ignore[call-overload]
    return udf.asNondeterministic()(answer, value, GOLD, VARIANT)  # type: ignore[no-any-return]


def _grade(
    answer: str | None, value: str | None, gold: Sequence[str], request: RequestSettings, characters: bool
) -> tuple[float, float]:
    if value and request.type == "list":
        return grade_items(json.loads(value), [item for text in gold for item in re.split(r"[;\n]", text)])
    if value and request.type == "yes_no" and any(map(yes_or_no, gold)):
        return (float(value in map(yes_or_no, gold)),) * 2
    if value and request.type in PARSED_TYPES:
        wanted = {each for text in gold for found in find_values(text, request) for each in found.values}
        if wanted:
            return float(value in wanted), float(value in wanted)
    return grade(answer, gold, characters)


def value_of(result: Column, layout: Settings) -> Column:
    return result["value"] if layout.typed else sql.lit(None).cast("string")


def earned(result: Column, graded: Column, measure: str) -> Column:
    """An invalid or failed row earns nothing, even where saying nothing was right."""
    status = result["status"]
    return (
        sql.when(status == ANSWERED, graded[measure])
        .when(status == NO_ANSWER, graded["silent"])
        .otherwise(0.0)
    )
