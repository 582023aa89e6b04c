"""Checking a catalog table before a run, and committing the run's rows to it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import DataType, StructType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.outputs.catalog.columns import all_fields, names_that_need_mapping, only_adds
from spanmill.jobs.outputs.catalog.look_up import lacks_namespace, look_up
from spanmill.jobs.outputs.catalog.partitions import in_partitions_of, with_other_partitions
from spanmill.jobs.outputs.guards.conform import conform
from spanmill.jobs.outputs.guards.losses import Answers
from spanmill.jobs.outputs.guards.shrink import refuse_losses
from spanmill.reader.finishing.layout import fold, output_names
from spanmill.udfs.columns import INTERNAL, column, has_column, quoted
from spanmill.udfs.sessions import frame_of

_FORMATS = ("iceberg", "delta")
_LATER_COLUMNS = ("source", "sure", "boxes")  # a table that format 2 wrote lacks them
_MAPPING = "delta.columnMapping.mode"


class CatalogTable:
    """It works in the caller's own session, which so sees the commit at once."""

    def __init__(self, spark: SparkSession, name: str, settings: Settings, written_before: bool) -> None:
        """Refuses, before any work, a table that cannot be replaced in one commit or is not ours."""
        self.spark, self._name, self._settings = spark, name, settings
        catalog, namespace, identifier = look_up(spark, name)
        kind = catalog.getClass().getName().lower()
        self._format = next((each for each in _FORMATS if each in kind), None)
        self._existing, self._properties, self._partitioning = None, dict[str, str](), list[str]()
        if spark.catalog.tableExists(name):
            spark.catalog.refreshTable(name)
            self._existing, table = spark.table(name), catalog.loadTable(identifier)
            self._properties = dict(table.properties())
            self._partitioning = [fold(each.describe().strip("`")) for each in table.partitioning()]
        elif lacks_namespace(spark, catalog, identifier):
            raise SpanmillError(f"table {name} has no namespace {namespace}: create that, or correct --table")
        theirs = set(map(fold, self._existing.columns if self._existing else ()))
        later = {fold(settings.prefix + name) for name in _LATER_COLUMNS}
        self._holds_answers = theirs | later >= set(map(fold, output_names(settings)))
        self.is_up_to_date = written_before and self._existing is not None
        if self._existing and not (self._holds_answers or written_before or self._existing.isEmpty()):
            raise SpanmillError(
                f"table {name} holds rows that are not these answers: give --table another name"
            )

    def check_input(self, rows: DataFrame, partition_by: Sequence[str]) -> None:
        """Refuses, before inference, what the catalog would refuse after it."""
        schema = StructType([field for field in rows.schema if not field.name.startswith(INTERNAL)])
        types = dict(all_fields(schema))
        for path, count in Counter(tuple(map(str.lower, path)) for path in types).items():
            if count > 1:
                raise self._refusal(
                    f"two columns called {'.'.join(path)!r} in different letter case: rename one"
                )
        for path, kind in types.items():
            if re.match("interval|time\\b", kind.simpleString()):
                raise self._refusal(f"the {kind.simpleString()} in column {'.'.join(path)!r}: convert it")
        awkward = names_that_need_mapping([*types, *((name,) for name in output_names(self._settings))])
        if awkward and self._format == "delta" and self._existing and not self._maps_columns:
            # Older readers can no longer open a table once it does, so that is its owner's choice.
            raise self._refusal(
                f"a column called {awkward[0]!r}: rename it, or run "
                f"ALTER TABLE {self._name} SET TBLPROPERTIES ('{_MAPPING}' = 'name')"
            )
        if self._existing and self._settings.append:
            conform(rows, self._existing.schema, f"INPUT, for table {self._name},")
            if self._format == "iceberg" and self._partitioning and not self._is_partitioned_by(partition_by):
                raise self._refusal(
                    f"--append, as it is not partitioned by {', '.join(partition_by)}: "
                    "run once over all the input without --append"
                )

    def check_shrink(self, rows: DataFrame, partition_by: Sequence[str]) -> None:
        """Other OUTPUTs may have filled the table, so it is measured itself."""
        settings, existing = self._settings, self._existing
        if existing is None or not self._holds_answers or settings.allow_shrink:
            return
        keys = partition_by if settings.append else ()
        needed = [settings.context_col, *keys, *([] if settings.questions else [settings.question_col])]
        if all(has_column(existing.schema, name) for name in needed):
            replaced = Answers(existing.where(in_partitions_of(rows, keys)), settings)
            refuse_losses(replaced, Answers(rows, settings), keys, f"table {self._name}")

    def commit(self, rows: DataFrame, partition_by: Sequence[str]) -> None:
        if self._existing is None:
            self._new_table(rows, partition_by).create()
        elif self._settings.append:
            self._append(rows, self._existing, partition_by)
        elif self._is_partitioned_by(partition_by) and only_adds(rows.schema, self._existing.schema):
            self._overwrite(rows, self._existing, sql.lit(True))
        else:
            own = [name for key in self._partitioning for name in rows.columns if fold(name) == key]
            self._replace(rows, partition_by or own)

    def _append(self, rows: DataFrame, existing: DataFrame, partition_by: Sequence[str]) -> None:
        if rows.isEmpty():
            return
        rows = conform(rows, existing.schema, "INPUT")
        if self._format == "iceberg" and not self._partitioning:  # Iceberg cannot overwrite part of a file
            self._replace(with_other_partitions(rows, existing, partition_by), partition_by)
        else:  # by a filter: overwritePartitions would empty a table that is partitioned some other way
            self._overwrite(rows, existing, in_partitions_of(rows, partition_by))

    def _overwrite(self, rows: DataFrame, existing: DataFrame, where: Column) -> None:
        """This keeps all else about the table: its properties, constraints, comments and partitioning."""
        theirs = {tuple(map(fold, path)) for path, _ in all_fields(existing.schema)} | {()}
        added = [
            f"{'.'.join(map(quoted, path))} {self._declaration(kind)}"
            for path, kind in all_fields(rows.schema)
            if tuple(map(fold, path)) not in theirs and tuple(map(fold, path[:-1])) in theirs
        ]
        if added:
            self.spark.sql(f"alter table {self._name} add columns ({', '.join(added)})")
        in_its_order = frame_of(self.spark, [], self.spark.table(self._name).schema)
        writer = in_its_order.unionByName(rows, allowMissingColumns=True).writeTo(self._name)
        # Under the session's `dynamic`, Delta would keep the partitions that these rows are not in.
        writer.option("partitionOverwriteMode", "static").overwrite(where)

    def _replace(self, rows: DataFrame, partition_by: Sequence[str]) -> None:
        """With other columns or partitions."""
        if self._format != "delta":
            self._new_table(rows, partition_by).replace()
            return
        # Delta's own replace drops the table's properties, and garbles a partitioned table's catalog entry.
        [(location,)] = self.spark.sql(f"describe detail {self._name}").select("location").collect()
        writer = rows.write.options(overwriteSchema=True, partitionOverwriteMode="static")
        writer.save(location, "delta", "overwrite", list(partition_by))
        self.spark.catalog.refreshTable(self._name)

    def _new_table(self, rows: DataFrame, partition_by: Sequence[str]) -> Any:
        writer = rows.writeTo(self._name)
        if self._format:
            writer = writer.using(self._format)
        if self._format == "delta" and names_that_need_mapping([path for path, _ in all_fields(rows.schema)]):
            writer = writer.tableProperty(_MAPPING, "name")
        return writer.partitionedBy(*map(column, partition_by)) if partition_by else writer

    @property
    def _maps_columns(self) -> bool:
        return self._properties.get(_MAPPING, "none") != "none"

    def _is_partitioned_by(self, names: Sequence[str]) -> bool:
        return set(map(fold, names)) <= set(self._partitioning)

    def _declaration(self, kind: DataType) -> str:
        return str(self.spark._jsparkSession.parseDataType(kind.json()).sql())

    def _refusal(self, what: str) -> SpanmillError:
        return SpanmillError(f"table {self._name} cannot take {what}")
