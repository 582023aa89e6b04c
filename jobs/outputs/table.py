"""A table of answers as Parquet files: writing it, counting what was written, and reading it back."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType, BinaryType, FractionalType, StructType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.outputs.record import Partition, RunRecord
from spanmill.jobs.runtime.rebalancing import rebalanced
from spanmill.jobs.runtime.store import Store, literal
from spanmill.udfs.columns import column, find_name
from spanmill.udfs.layout import result_column

MAX_PARTITIONS = 10_000  # in one run

# Spark puts one of these in the name of every file of one write.
WRITE_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WRITE_OPTIONS = {
    # By default Parquet looks at a page's size only every 100 rows, and a row can be a whole book.
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "1000",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",  # publishing adds _SUCCESS, last
}


@dataclass(frozen=True)
class StagedTable:
    path: str
    columns: StructType
    partition_by: Sequence[str]
    table_id: str
    files: int
    statuses: dict[str, Counter[str]]  # by partition folder, which is "" in a table that has none

    @property
    def totals(self) -> Counter[str]:
        return sum(self.statuses.values(), Counter())

    @property
    def partitions(self) -> dict[str, Partition]:
        return {
            folder: Partition(table_id=self.table_id, statuses=dict(counts))
            for folder, counts in sorted(self.statuses.items())
            if folder
        }

    def read(self, spark: SparkSession) -> DataFrame:
        return read_table(spark, self.path, self.columns)


def partition_columns(rows: DataFrame, settings: Settings, store: Store) -> list[str]:
    """The exact names of the columns to partition by, once they are known to make sensible folders."""
    names = list(
        dict.fromkeys(find_name(rows.schema, name, "--partition-by") for name in settings.partition_by)
    )
    for name in names:
        kind = rows.schema[name].dataType
        if not isinstance(kind, AtomicType) or isinstance(kind, BinaryType | FractionalType):
            raise SpanmillError(f"cannot partition by {name!r}: use a column of text, integers or dates")
    if not names:
        return []
    values = rows.select(*(column(name).cast("string") for name in names)).distinct().take(MAX_PARTITIONS + 1)
    if len(values) > MAX_PARTITIONS:
        raise SpanmillError(
            f"--partition-by would make over {MAX_PARTITIONS:,} folders: use a column with fewer values"
        )
    store.refuse_unspellable(
        f"{name}={value}" for row in values for name, value in zip(names, row, strict=True)
    )
    return names


def write_table(
    frame: DataFrame, store: Store, path: str, layout: Settings, partition_by: Sequence[str], empty: bool
) -> StagedTable:
    """Rows are counted from the files, since a count taken on the way doubles when a stage is retried."""
    if partition_by and not empty:  # with no rows, a partitioned write would leave no file to hold the schema
        ids = write_files(rebalanced(frame, partition_by), store, path, partition_by)
    else:
        ids = write_files(frame, store, path)
    statuses = count_statuses(read_table(frame.sparkSession, path, frame.schema), layout, len(partition_by))
    return StagedTable(path, frame.schema, partition_by, ids[0], len(ids), statuses)


def write_files(frame: DataFrame, store: Store, path: str, partition_by: Sequence[str] = ()) -> list[str]:
    """Gives the write's id, once for each file."""
    frame.write.partitionBy(*partition_by).options(**_WRITE_OPTIONS).parquet(path)
    return [
        found[0] for file in store.walk(path) if not file.hidden and (found := WRITE_ID.search(file.name))
    ]


def count_statuses(table: DataFrame, layout: Settings, depth: int) -> dict[str, Counter[str]]:
    """By partition folder, which is `depth` folders deep."""
    results = table.select("*", sql.input_file_name().alias("_spanmill_file")).select(
        "_spanmill_file", result_column(layout).alias("result")
    )
    statuses: dict[str, Counter[str]] = {}
    for file, status, rows in results.groupBy("_spanmill_file", "result.status").count().collect():
        folder = "/".join(unquote(file).split("/")[-1 - depth : -1])
        statuses.setdefault(folder, Counter())[status] += rows
    return statuses


def read_table(spark: SparkSession, path: str, columns: StructType) -> DataFrame:
    """With its known columns, so that a folder named `shop=007` is not read as a number."""
    return spark.read.schema(columns).parquet(literal(path)).select(*map(column, columns.names))


def table_columns(spark: SparkSession, path: str, record: RunRecord) -> StructType:
    if record.columns:
        return StructType.fromJson(json.loads(record.columns))
    # Format 1 does not record them, and a stream's later files may have more.
    return spark.read.parquet(literal(path), mergeSchema=record.batch is not None).schema


def with_more_columns(spark: SparkSession, columns: StructType | None, more: StructType) -> StructType:
    if columns is None:
        return more
    first, second = (spark.createDataFrame([], schema) for schema in (columns, more))
    return first.unionByName(second, allowMissingColumns=True).schema
