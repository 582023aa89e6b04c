"""The table that OUTPUT holds before a run, as it really is: people delete files and partitions by hand."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.foreign import files_in, is_ours
from spanmill.jobs.outputs.names import ANSWERS, RUN
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.table import count_statuses, table_columns
from spanmill.jobs.runtime.store import literal
from spanmill.udfs.columns import column
from spanmill.udfs.sessions import frame_of


@dataclass(frozen=True)
class StoredTable:
    path: str
    record: RunRecord
    columns: StructType
    files: list[str]  # within `path`

    def in_partitions(self, folders: Collection[str]) -> "StoredTable":
        return replace(self, files=[file for file in self.files if file.rpartition("/")[0] in folders])

    def read(self, spark: SparkSession, skip_damaged: bool = True) -> DataFrame:
        """A damaged file's rows are lost already, and need not stop the run that replaces them."""
        if not self.files:
            return frame_of(spark, [], self.columns)
        reader = spark.read.schema(self.columns).options(basePath=self.path, ignoreCorruptFiles=skip_damaged)
        rows = reader.parquet(*(literal(f"{self.path}/{file}") for file in self.files))
        return rows.select(*map(column, self.columns.names))


def stored_table(spark: SparkSession, output: Output, may_drop: bool = False) -> StoredTable | None:
    """Files that no record describes are refused, unless the run `may_drop` them."""
    record, path = output.record(), output.path(ANSWERS)
    ours = [file for file in files_in(output.store, ANSWERS) if is_ours(file, record)]
    if record is None:
        if ours and not may_drop:
            raise SpanmillError(
                f"{path} holds a table, but its {RUN} is gone: put that back, or use another OUTPUT. "
                "`spanmill answer` with --allow-shrink and without --append replaces the whole table"
            )
        return None
    columns = table_columns(spark, path, record) if ours or record.columns else StructType()
    table = StoredTable(path, record, columns, [file.removeprefix(f"{ANSWERS}/") for file in ours])
    return table if len(ours) == record.files else _counted_again(spark, table)


def _counted_again(spark: SparkSession, table: StoredTable) -> StoredTable:
    record, layout = table.record.model_copy(update={"questions": None}), table.record.layout
    depth = table.files[0].count("/") if table.files else 0
    statuses = count_statuses(table.read(spark), layout, depth) if table.files else {}
    record.set_statuses(sum(statuses.values(), Counter()))
    if record.partitions:
        # One whose files are all damaged still owns them.
        present = {file.rpartition("/")[0] for file in table.files}
        record.partitions = {
            folder: partition.model_copy(update={"statuses": dict(statuses.get(folder, {}))})
            for folder, partition in record.partitions.items()
            if folder in present
        }
    return replace(table, record=record)
