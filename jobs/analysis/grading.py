"""Gold answers in their usual shapes, and SQuAD's grades as a Spark column."""

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from spanmill.configs import SpanmillError
from spanmill.jobs.analysis.published import Published
from spanmill.jobs.analysis.squad import grade
from spanmill.reader.schema import ANSWERED, NO_ANSWER
from spanmill.udfs.columns import find


def gold_answers(source: Published, name: str) -> Column:
    """An array of accepted answers, empty for an unanswerable row."""
    if source.record.layout.wide:
        raise SpanmillError(
            "gold answers need a row per question: run without --wide; every row will be reused"
        )
    return gold_texts(source.table.schema, name)


def gold_texts(schema: StructType, name: str) -> Column:
    return sql.coalesce(_texts(*find(schema, name, "--gold-col")), sql.array().cast("array<string>"))


def _texts(gold: Column, kind: DataType) -> Column:
    element = kind.elementType if isinstance(kind, ArrayType) else kind
    if isinstance(element, StructType) and "text" in element.names:
        inner = element["text"].dataType
        return _texts(gold["text"], ArrayType(inner) if isinstance(kind, ArrayType) else inner)
    if isinstance(element, StructType | ArrayType | MapType):
        raise SpanmillError("--gold-col must hold text, a list of texts, or a struct with a `text` field")
    return gold.cast("array<string>") if isinstance(kind, ArrayType) else sql.array(gold.cast("string"))


def grades(answer: Column, gold: Column, characters: bool) -> Column:
    """A struct: `exact` and `f1` if this answer is given, and `silent`, which is both if none is."""

    def graded(answers: pd.Series, golds: pd.Series) -> pd.DataFrame:
        rows = [
            (*grade(text, accepted, characters), grade(None, accepted, characters)[0])
            for text, accepted in zip(answers, golds, strict=True)
        ]
        return pd.DataFrame(rows, columns=["exact", "f1", "silent"], dtype=float)

    udf = pandas_udf(graded, "exact double, f1 double, silent double")  # type: ignore[call-overload]
    return udf.asNondeterministic()(answer, gold)  # type: ignore[no-any-return]


def earned(result: Column, graded: Column, measure: str) -> Column:
    """An invalid or failed row earns nothing, even where saying nothing was right."""
    status = result["status"]
    return (
        sql.when(status == ANSWERED, graded[measure])
        .when(status == NO_ANSWER, graded["silent"])
        .otherwise(0.0)
    )
