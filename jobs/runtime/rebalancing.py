"""Writing a few large files into each partition folder, where every task would write a small one."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from spanmill.udfs.columns import quoted


def rebalanced(rows: DataFrame, columns: Sequence[str]) -> DataFrame:
    """Unlike `repartition`, this shares out a large partition. Spark 3.5 takes the hint only in SQL text."""
    names = ", ".join(map(quoted, columns)).replace("{", "{{").replace("}", "}}")
    return rows.sparkSession.sql(f"select /*+ rebalance({names}) */ * from {{rows}}", rows=rows)
