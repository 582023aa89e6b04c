"""Picking partitions out of a table by their values."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.udfs.columns import column


def with_other_partitions(rows: DataFrame, earlier: DataFrame, keys: Sequence[str]) -> DataFrame:
    """These rows, and the earlier ones of the partitions that they are not in."""
    untouched = ~sql.coalesce(in_partitions_of(rows, keys), sql.lit(False))
    return rows.unionByName(earlier.where(untouched), allowMissingColumns=True)


def in_partitions_of(rows: DataFrame, keys: Sequence[str]) -> Column:
    """A filter for the partitions that these rows are in. With no keys, that is everything."""
    if not keys:
        return sql.lit(True)

    def matches(values: Sequence[Any]) -> Column:
        tests = (
            column(key).isNull() if value is None else column(key) == value
            for key, value in zip(keys, values, strict=True)
        )
        return reduce(Column.__and__, tests)

    return _any_of([matches(values) for values in rows.select(*map(column, keys)).distinct().collect()])


def _any_of(tests: Sequence[Column]) -> Column:
    """As a balanced tree, since a chain of thousands overflows Spark's stack."""
    if len(tests) < 2:
        return tests[0] if tests else sql.lit(False)
    return _any_of(tests[: len(tests) // 2]) | _any_of(tests[len(tests) // 2 :])
