"""Every answer already paid for, keyed by what it depends on.

Repeats within a run, resuming after a kill and reuse across nights are all a look-up in it.
"""

import hashlib
import json
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BinaryType, StructField, StructType

from spanmill.configs import RequestSettings, Settings
from spanmill.jobs.runtime.store import Store, literal
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.schema import DETAILED_SCHEMA, FAILED
from spanmill.udfs.layout import ARM, CONTEXT, INTERNAL, QUESTION, RESULT

DOCUMENT, ASKED = KEY = [INTERNAL + "document", INTERNAL + "asked"]

_ANSWER_VERSION = 1  # raise when the same input and settings should give a different answer
_SCHEMA = StructType(
    [
        *(StructField(name, BinaryType()) for name in KEY),
        StructField(RESULT, from_arrow_schema(DETAILED_SCHEMA)),
    ]
)


def fingerprint(model: PreparedModel, settings: Settings) -> str:
    chosen = RequestSettings.of(settings).model_dump() | {"precision": settings.precision}
    return hashlib.sha256(
        json.dumps([_ANSWER_VERSION, model.revision, chosen], sort_keys=True).encode()
    ).hexdigest()[:32]


def of_arm(values: Sequence[str]) -> Column:
    return sql.array(*map(sql.lit, values))[sql.col(ARM)]


def document_key(fingerprints: Column) -> Column:
    return _digest(sql.concat(fingerprints.cast("binary"), sql.col(CONTEXT))).alias(DOCUMENT)


def question_key() -> Column:
    return _digest(sql.col(QUESTION)).alias(ASKED)


def _digest(content: Column) -> Column:
    """128 bits of SHA-256. Null has a key too, so that its row joins like any other."""
    return sql.unhex(sql.coalesce(sql.substring(sql.sha2(content, 256), 1, 32), sql.lit("00")))


def read_results(spark: SparkSession, folders: Sequence[str]) -> DataFrame:
    # A file that a power cut left half written holds rows that are then simply inferred again.
    return spark.read.schema(_SCHEMA).option("ignoreCorruptFiles", "true").parquet(*map(literal, folders))


class ResultCache:
    def __init__(self, spark: SparkSession, store: Store, folder: str, run_id: str) -> None:
        self._spark, self._store = spark, store
        self._earlier = [entry.path for entry in store.children(folder)]
        self._fresh, self._kept = f"{folder}/{run_id}", f"{folder}/{run_id}-kept"
        self._added = False

    def earlier(self) -> DataFrame | None:
        """What earlier runs finished. Failed rows get another try."""
        if not self._earlier:
            return None
        results = read_results(self._spark, self._earlier).where(sql.col(RESULT)["status"] != FAILED)
        return results.dropDuplicates(KEY) if len(self._earlier) > 1 else results

    def add(self, results: DataFrame) -> None:
        """Each task's file is in place as the task ends, so a kill loses only the tasks under way."""
        conf, key = self._spark.conf, "spark.sql.parquet.output.committer.class"
        before = conf.get(key)
        conf.set(key, "org.apache.parquet.hadoop.ParquetOutputCommitter")  # cloud committers wait for the job
        try:
            writer = results.select(*_SCHEMA.names).write
            writer.option("mapreduce.fileoutputcommitter.algorithm.version", "2").parquet(self._fresh)
        finally:
            conf.set(key, str(before))
        self._added = True

    def everything(self) -> DataFrame:
        earlier = self.earlier()
        if not self._added:
            return earlier or self._spark.createDataFrame([], _SCHEMA)
        return (
            earlier.unionByName(read_results(self._spark, [self._fresh]))
            if earlier
            else read_results(self._spark, [self._fresh])
        )

    def keep_only(self, keys: DataFrame) -> None:
        """Copy what the input still needs. Nothing is deleted until `forget_the_rest`."""
        if self._earlier:
            self.everything().join(keys, KEY, "left_semi").write.parquet(self._kept)

    def forget_the_rest(self) -> None:
        for folder in [*self._earlier, self._fresh] if self._earlier else []:
            self._store.delete(folder)
