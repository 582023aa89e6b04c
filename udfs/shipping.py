"""Getting a prepared model from the driver to the executors, which never contact the hub."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from spanmill.configs import SpanmillError
from spanmill.reader.model.prepared import PreparedModel
from spanmill.udfs.sessions import is_connect, is_local

_shipped: WeakKeyDictionary[Any, set[Path]] = WeakKeyDictionary()


def ship(spark: SparkSession, model: PreparedModel) -> None:
    sent = _shipped.setdefault(spark if is_connect(spark) else spark.sparkContext, set())
    if model.path in sent:
        return
    if is_connect(spark):
        spark.addArtifacts(str(model.path), file=True)
    elif not is_local(spark.sparkContext.master):  # local workers read the driver's copy
        spark.sparkContext.addFile(model.path.absolute().as_uri())
    sent.add(model.path)


def locate(model: PreparedModel) -> PreparedModel:
    """On an executor, the model as it can be opened there."""
    for path in (Path(SparkFiles.get(model.path.name)), model.path):
        if path.exists():
            return replace(model, path=path)
    raise SpanmillError(
        f"{model.name} was not shipped to this executor: start Spark before calling answer_udf"
    )
