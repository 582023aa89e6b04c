"""The cache's files. A segment is a folder of rows that never changes, named after their last use.

Segments are ORC, so that a reader of `**/*.parquet` does not take them for answers.
"""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spanmill.jobs.outputs.folder import STAMP
from spanmill.jobs.runtime.store import FileInfo, Store, literal
from spanmill.udfs.sessions import frame_of

STAMP_PATTERN = r"\d{8}T\d{12}"

_NAME = re.compile(rf"({STAMP_PATTERN})-[0-9a-f]{{6}}(?:-kept|-keep(\d+)-[a-z]+(\d*))?")
# Each task's file must be in place as the task ends, and cloud committers show nothing until the job does.
_PROTOCOL_KEY = "spark.sql.sources.commitProtocolClass"
_PROTOCOL = "org.apache.spark.sql.execution.datasources.SQLHadoopMapReduceCommitProtocol"
_COMMITTER = "org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter"
_WRITE_OPTIONS = {
    "spark.sql.sources.outputCommitterClass": _COMMITTER,
    "mapreduce.outputcommitter.factory.class": _COMMITTER + "Factory",
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}


@dataclass(frozen=True)
class Segment:
    path: str
    last_used: datetime
    keep_days: int | None  # as its writer asked; None in format 1
    format: int  # of the OUTPUT in which its rows took their shape
    files: list[FileInfo]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def days_unused(self) -> float:
        return (datetime.now(UTC) - self.last_used).total_seconds() / 86400


def size_of(segments: Iterable[Segment]) -> int:
    return sum(file.size for segment in segments for file in segment.files)


def list_segments(store: Store, root: str) -> list[Segment]:
    """At any depth, from one listing. Nothing else in the folder is ever read or deleted."""
    segments: dict[str, Segment] = {}
    for file in store.walk(root):
        folders = file.path.removeprefix(f"{root}/").split("/")[:-1]
        for depth, folder in enumerate(folders, 1):
            if named := _NAME.fullmatch(folder):
                path, used = "/".join((root, *folders[:depth])), datetime.strptime(named[1], STAMP)
                keep_days, format = (int(named[2]), int(named[3] or 2)) if named[2] else (None, 1)
                segment = segments.setdefault(
                    path, Segment(path, used.replace(tzinfo=UTC), keep_days, format, [])
                )
                if depth == len(folders) and not file.hidden:
                    segment.files.append(file)
                break
    return list(segments.values())


def read_segments(
    spark: SparkSession, schema: StructType, folders: Sequence[str], may_vanish: bool = False
) -> DataFrame:
    if not folders:
        return frame_of(spark, [], schema)
    return spark.read.schema(schema).option("ignoreMissingFiles", may_vanish).orc([*map(literal, folders)])


def write_segment(
    results: DataFrame, folder: str, partition_by: Sequence[str] = (), mode: str = "overwrite"
) -> None:
    conf = results.sparkSession.conf
    before = conf.get(_PROTOCOL_KEY)
    conf.set(_PROTOCOL_KEY, _PROTOCOL)
    try:
        writer = results.write.options(**_WRITE_OPTIONS).partitionBy(*partition_by)
        writer.orc(folder, mode=mode)
    finally:
        conf.set(_PROTOCOL_KEY, str(before))


def is_damaged(store: Store, file: FileInfo) -> bool:
    """Whether the file's bytes can be fetched and are still no table, as after a power cut."""
    content = io.BytesIO(store.read(file.path))
    try:
        pq.read_table(content) if file.name.endswith(".parquet") else orc.read_table(content)
    except (pa.ArrowException, OSError):
        return True
    return False
