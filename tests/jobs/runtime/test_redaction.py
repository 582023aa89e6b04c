import json

import pytest
from tables import corpus, write

from spanmill.jobs import answer_files
from spanmill.jobs.runtime.redaction import public_address, without_credentials


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("s3a://KEY:se/cr+et@bucket/in", "s3a://***@bucket/in"),
        ("https://token@host:8080/in?sig=secret&x=1", "https://***@host:8080/in?***"),
        ("hdfs://user:p@ss@node/in", "hdfs://***@node/in"),
        ("cannot read sc://host/;token=secret now", "cannot read sc://host/?*** now"),
        ("hdfs://node:8020/mail/a@b.org/part-?.csv", None),
        ("abfss://container@account.example/in", None),
    ],
)
def test_urls_lose_their_secrets_and_nothing_else(given, public):
    assert without_credentials(given) == (public or given)


def test_an_address_needs_no_scheme():
    assert public_address("user:secret@host:9091") == "***@host:9091"
    assert public_address("k8s://https://user:secret@host") == "k8s://https://***@host"
    assert public_address("local[2]") == "local[2]"


def test_only_properties_known_to_be_safe_are_recorded(spark, tiny, tmp_path):
    properties = {"spark.executorEnv.DB_PWD": "hunter2", "spark.my.pin": 4711, "spark.executor.memory": "4g"}
    source = write(tmp_path / "in.parquet", **corpus(2))
    record = answer_files(
        source, tmp_path / "out", model=tiny, spark=properties, master="spark://me:hunter2@host"
    )
    assert record["settings"]["spark"] == dict.fromkeys(properties, "***") | {"spark.executor.memory": "4g"}
    assert "hunter2" not in json.dumps(record)
