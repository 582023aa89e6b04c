import os
import sys
from functools import cache

import pytest
import tiny_models
from pyspark.sql import SparkSession

from spanmill.reader import Reader


@pytest.fixture(scope="session", autouse=True)
def process_environment(tmp_path_factory):
    os.environ["SPANMILL_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["PATH"] = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))  # noqa: PTH120
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"


@pytest.fixture(scope="session")
def family(tmp_path_factory):
    """The folder of a tiny model of some family."""
    return cache(lambda name, seed=0: str(tiny_models.save(tmp_path_factory.mktemp(name), name, seed)))


@pytest.fixture(scope="session")
def tiny(family):
    return family("bert")


@pytest.fixture(scope="session")
def fragile(tmp_path_factory):
    """A model that raises on any row with the word `poison`."""
    return str(tiny_models.add_unknown_token(tiny_models.save(tmp_path_factory.mktemp("fragile")), "poison"))


@pytest.fixture(scope="session")
def real():
    return Reader(device="cpu")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.driver.memory", "2g")
        .config("spark.sql.shuffle.partitions", "4")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        # viewfs://test/ is a second scheme, with a file system class of its own.
        .config("spark.hadoop.fs.viewfs.mounttable.test.link./mount", tmp_path_factory.getbasetemp().as_uri())
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()
