import gc
import os
import sys
from functools import cache

import pytest
import tiny_models
from forms import GERMAN, delivery_note
from scripted_llm import scripted_llm

from spanmill.reader import Reader
from spanmill.reader.teaching import Example, teach


@pytest.fixture(scope="session", autouse=True)
def process_environment(tmp_path_factory):
    os.environ["SPANMILL_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["PATH"] = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))  # noqa: PTH120
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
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
def notes_guide(tiny, tmp_path_factory):
    """The path of a guide that answers two of the GERMAN questions by itself, and those questions."""
    questions = {name: GERMAN[name] for name in ("customer", "order")}
    examples = [
        Example(question["text"], text, values[name])
        for text, values in map(delivery_note, range(12))
        for name, question in questions.items()
    ]
    reader, path = Reader(tiny), tmp_path_factory.mktemp("guide") / "guide.json"
    path.write_text(teach(reader.model, examples, reader.request)[0].model_dump_json())
    return str(path), questions


@pytest.fixture(scope="session")
def real():
    return Reader(device="cpu")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from sessions import local_spark  # the reader's tests run where there is no Spark

    gc.freeze()  # each job ends with a collection, which would walk all of torch
    # viewfs://test/ is a second scheme, with a file system class of its own.
    mount = {"spark.hadoop.fs.viewfs.mounttable.test.link./mount": tmp_path_factory.getbasetemp().as_uri()}
    with local_spark(tmp_path_factory.mktemp("spark"), mount) as session:
        yield session


@pytest.fixture
def llm():
    with scripted_llm() as server:
        yield server
