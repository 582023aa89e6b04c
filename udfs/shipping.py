"""Getting a prepared model from the driver to the executors, which never contact the hub."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from spanmill.configs import SpanmillError
from spanmill.reader.bundle import Bundle

_shipped: WeakKeyDictionary[Any, set[Path]] = WeakKeyDictionary()


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def is_local(master: str | None) -> bool:
    return (master or "").partition("[")[0] == "local"


def ship(spark: SparkSession, bundle: Bundle) -> None:
    sent = _shipped.setdefault(spark if is_connect(spark) else spark.sparkContext, set())
    if bundle.path in sent:
        return
    if is_connect(spark):
        spark.addArtifacts(str(bundle.path), file=True)
    elif not is_local(spark.sparkContext.master):  # local workers read the driver's copy
        spark.sparkContext.addFile(bundle.path.absolute().as_uri())
    sent.add(bundle.path)


def locate(bundle: Bundle) -> Bundle:
    """On an executor, the bundle as it can be opened there."""
    for path in (Path(SparkFiles.get(bundle.path.name)), bundle.path):
        if path.exists():
            return replace(bundle, path=path)
    raise SpanmillError(
        f"{bundle.name} was not shipped to this executor: start Spark before calling answer_udf"
    )
