import json
import subprocess
import sys

import pytest
from processes import free_port, listening, started, wait_for
from tables import corpus, write

from spanmill.reader import Reader

CONNECT = """
import json, sys
from pyspark.sql import SparkSession
from spanmill.udfs import answer_questions, answer_udf
model, source, port = sys.argv[1:]
spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
spark.conf.set("spark.sql.shuffle.partitions", 2)
frame = spark.read.parquet(source)
spark.udf.register("answer", answer_udf(model))
frame.createTempView("rows")
print(json.dumps([
    [row.qa_score for row in answer_questions(frame, model).orderBy("id").collect()],
    [row.r.score for row in spark.sql("select answer(question, context) r from rows order by id").collect()],
    answer_questions(frame, model, questions=["a", "b"], wide=True).count(),
]))
"""


def test_spark_connect(tiny, tmp_path):
    import pyspark

    if pyspark.__version__ < "4":
        pytest.skip("PySpark 3.5 comes without the Connect server")
    rows = corpus(6)
    port = free_port()
    server = [
        "spark-submit",
        "--master",
        "local[2]",
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
    ]
    for setting in (
        f"connect.grpc.binding.port={port}",
        "connect.grpc.binding.address=127.0.0.1",
        "ui.enabled=false",
        "log.level=OFF",
    ):
        server += ["--conf", f"spark.{setting}"]

    with started(*server) as process:
        wait_for(lambda: listening(port), process)
        client = [sys.executable, "-c", CONNECT, tiny, write(tmp_path / "in.parquet", **rows), str(port)]
        printed = subprocess.check_output(client, text=True)
    scores = Reader(tiny).answer(rows["question"], rows["context"])["score"].to_pylist()
    assert json.loads(printed) == [scores, scores, 6]
