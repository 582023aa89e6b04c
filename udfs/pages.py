"""Where in its document an answer stands: its page, and its rectangles."""

import json
from functools import lru_cache

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import pandas_udf

from spanmill.reader.text.word_boxes import unpacked
from spanmill.udfs.columns import INTERNAL

# Only rows of documents have PAGE_STARTS, and they have WORD_BOXES if any of them has pages.
PAGE_STARTS, WORD_BOXES = INTERNAL + "page_starts", INTERNAL + "word_boxes"

_BOXES = "array<struct<page: int, left: double, top: double, right: double, bottom: double>>"


def _page_of(place: Column) -> Column:
    """From 1. It is null in a document that has no pages."""
    begun = sql.filter(PAGE_STARTS, lambda start: start <= place)
    return sql.when(place.isNotNull() & begun.isNotNull(), sql.size(begun))


def with_places(answered: DataFrame, result: str) -> DataFrame:
    """Adds `page` and `boxes` to the struct in the column `result`."""
    found = sql.col(result)
    boxes = sql.lit(None).cast(_BOXES)
    if WORD_BOXES in answered.columns:
        spans = sql.array(sql.struct(found["start"].alias("start"), found["end"].alias("end")))
        if "items" in answered.schema[result].dataType.names:  # type: ignore[attr-defined]
            items = sql.transform(
                found["items"],
                lambda item: sql.struct(item["start"].alias("start"), item["end"].alias("end")),
            )
            spans = sql.when(sql.size(items) > 0, items).otherwise(spans)
        boxes = _boxes(sql.when(found["start"].isNotNull(), sql.col(WORD_BOXES)), spans)
    return answered.withColumn(
        result, found.withField("page", _page_of(found["start"])).withField("boxes", boxes)
    )


def _boxes(word_boxes: Column, spans: Column) -> Column:
    """No text leaves the JVM for this."""

    def rectangles(stored: pd.Series, spans: pd.Series) -> pd.Series:
        words = lru_cache(1)(unpacked)  # a document's questions often come together
        found = [
            json.dumps(
                [
                    box._asdict()
                    for box in words(each).around((span["start"], span["end"]) for span in json.loads(own))
                ]
            )
            if isinstance(each, bytes)
            else None
            for each, own in zip(stored, spans, strict=True)
        ]
        return pd.Series(found, dtype=object)

    udf = pandas_udf(rectangles, "string").asNondeterministic()  # type: ignore[call-overload]
    return sql.from_json(udf(word_boxes, sql.to_json(spans)), _BOXES)
