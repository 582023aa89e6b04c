"""A result as the cache holds it, and the margins under which it may be used.

A text that was read in one pass is decided by its gap alone, so its result serves any margin that is not
near that gap. How far a longer text is read depends on the margin, so there the margin is part of the key.
"""

import sys

from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BinaryType, BooleanType, DoubleType, StructField, StructType

from spanmill.jobs.cache.keys import KEY
from spanmill.reader.schema import ANSWERED, FAILED, INVALID, NO_ANSWER, RESULT_SCHEMA
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.layout import RESULT

READ_UNDER = INTERNAL + "margin"  # as `keys.margins` gives it
KEY_FIELDS = [StructField(name, BinaryType()) for name in KEY]
SCHEMA = StructType(
    [
        *KEY_FIELDS,
        StructField(RESULT, from_arrow_schema(RESULT_SCHEMA)),
        StructField(
            READ_UNDER, StructType().add("no_answer_margin", DoubleType()).add("always_answer", BooleanType())
        ),
    ]
)


def serves(margin: Column) -> Column:
    """Whether a stored result needs no more inference. Failed rows get another try."""
    result = sql.col(RESULT)
    is_far = sql.abs(result["gap"] - _limit(margin)) >= result["doubt"]
    # Candidates that are a close call are read again only where they are shown.
    holds = is_far & (result["settled"] | (_status_under(margin) == result["status"]))
    usable = sql.coalesce(holds, sql.lit(False)) | (sql.col(READ_UNDER) == margin)
    return (result["status"] == INVALID) | ((result["status"] != FAILED) & usable)


def decided_under(margin: Column) -> Column:
    """RESULT, where it serves."""
    result = sql.col(RESULT)
    status = sql.when(result["doubt"].isNotNull(), _status_under(margin)).otherwise(result["status"])
    return result.withField("status", status)


def first_text(result: Column) -> Column:
    """Of its best candidate, whether or not that is shown."""
    return sql.get(result["candidates"], 0)["text"]


def _status_under(margin: Column) -> Column:
    return sql.when(sql.col(RESULT)["gap"] <= _limit(margin), ANSWERED).otherwise(NO_ANSWER)


def _limit(margin: Column) -> Column:
    return sql.when(margin["always_answer"], sys.float_info.max).otherwise(margin["no_answer_margin"])
