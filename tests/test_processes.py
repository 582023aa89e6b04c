"""The command, real kills, a multi-process cluster and Spark Connect, each in processes of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pandas as pd
import psutil
import pytest
from tables import ROOT, answers, corpus, expected, write

from spanmill.reader import Reader

SLOW = corpus(2400, words=(150, 250))


def spanmill(*arguments, **environment):
    return subprocess.run(
        ["spanmill", *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )


@contextmanager
def started(*command, **environment):
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | environment
    ) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


def finished_tasks(output):
    return len(list(output.glob("_spanmill/results/*/part-*")))


@pytest.fixture(scope="module")
def slow_answers(tiny):
    return expected(Reader(tiny), SLOW)


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["--top-k", "many"], {}, "bad setting top_k"),
        (["--topk", "2"], {}, "--top-k"),
        ([], {"JAVA_HOME": "/absent"}, "needs Java 17"),
        (["--context-col", "body"], {}, "no column 'body'"),
        (["--master", "nonsense"], {}, "--master|Master"),
    ],
)
def test_a_mistake_gets_one_line_and_no_traceback(tiny, tmp_path, arguments, environment, message):
    result = spanmill(
        "answer", ROOT / "data/sample.parquet", tmp_path / "out", "--model", tiny, *arguments, **environment
    )
    [line] = result.stderr.splitlines()
    assert any(part in line for part in message.split("|"))
    assert (result.returncode != 0, result.stdout) == (True, "")


def test_spark_submit_runs_the_job_and_the_command_evaluates_it(tmp_path):
    command = ["spark-submit", ROOT / "jobs/answer.py", ROOT / "data/sample.jsonl", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "8 answered, 1 no_answer, 1 invalid, 0 failed" in result.stdout
    assert len((result.stdout + result.stderr).splitlines()) < 15
    result = spanmill("evaluate", tmp_path / "out", "--gold-col", "gold", "--json")
    assert json.loads(result.stdout)["f1"] > 80
    assert result.stderr == ""


def test_after_a_kill_the_same_command_resumes(tiny, tmp_path, slow_answers):
    output = tmp_path / "out"
    arguments = [
        "answer",
        write(tmp_path / "in.parquet", **SLOW),
        output,
        "--model",
        tiny,
        "--master",
        "local[2]",
    ]
    with started("spanmill", *arguments) as process:
        wait_for(lambda: finished_tasks(output) >= 6, process)
    assert not (output / "answers").exists()
    result = spanmill(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    record = json.loads((output / "run.json").read_text())
    assert record["reused"] > 400
    assert record["inferred"] + record["reused"] == 2400
    assert answers(output) == slow_answers


def test_a_stream_follows_new_files_across_a_kill(tiny, tmp_path):
    rows, output = corpus(9), tmp_path / "out"
    arguments = ["stream", tmp_path / "in", output, "--model", tiny]

    def arrive(first):
        part = write(
            tmp_path / "new.parquet", **{name: values[first : first + 3] for name, values in rows.items()}
        )
        (tmp_path / "in").mkdir(exist_ok=True)
        part.rename(tmp_path / f"in/{first}.parquet")

    arrive(0)
    with started("spanmill", *arguments) as process:
        wait_for((output / "run.json").exists, process)
        arrive(3)
        wait_for(lambda: any(output.glob("answers/batch-*1-part*")), process)
    arrive(6)
    assert spanmill(*arguments, "--drain").returncode == 0
    assert answers(output) == expected(Reader(tiny), rows)


def test_a_cluster_ships_the_model_assigns_cards_and_survives_losing_an_executor(
    tiny, tmp_path, slow_answers
):
    output, config = tmp_path / "out", tmp_path / "cluster.toml"
    script = ROOT / "configs/find-gpus.sh"
    config.write_text(f"""
model = "{tiny}"
master = "local-cluster[2,1,1024]"
[spark]
"spark.ui.enabled" = false
"spark.driver.host" = "127.0.0.1"
"spark.executorEnv.HF_HUB_OFFLINE" = 1
"spark.executorEnv.CUDA_VISIBLE_DEVICES" = "55,77"
"spark.executor.resource.gpu.amount" = 1
"spark.worker.resource.gpu.amount" = 1
"spark.worker.resource.gpu.discoveryScript" = "{script}"
""")
    source = write(tmp_path / "in.parquet", **SLOW)
    with started(
        "spanmill", "answer", source, output, "--config", config, CUDA_VISIBLE_DEVICES="77"
    ) as process:
        wait_for(lambda: finished_tasks(output) >= 4, process)
        executors = [
            child for child in process.children(recursive=True) if "--executor-id" in child.cmdline()
        ]
        assert len(executors) == 2
        assert any(name.startswith("spanmill-") for name in os.listdir(executors[0].cwd()))  # noqa: PTH208
        executors[0].send_signal(signal.SIGKILL)
        assert process.wait() == 0
    assert answers(output) == slow_answers
    # Each task was given address 77, the second that it may see. That is not there, so it took its CPU.
    stats = pd.read_parquet(output / "stats")
    assert set(stats.device) == {"cpu"}
    assert all("GPU dropped: torch does not see card 1" in reasons for reasons in stats.fallbacks)


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(tiny, tmp_path, kind):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "out", "*.egg-info", "__pycache__")
    )
    pip = [sys.executable, "-m", "pip", "-q"]
    offline = ["--no-deps", "--no-build-isolation"]
    if kind == "wheel":
        subprocess.check_call([*pip, "wheel", *offline, "-w", tmp_path, source])
        [package] = tmp_path.glob("*.whl")
    else:
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m all"):
            subprocess.check_output(["git", *step.split()], cwd=source)
        package = f"git+{source.as_uri()}"
    subprocess.check_call([*pip, "install", *offline, "--target", site, package])
    assert {path.name for path in site.iterdir()} == {"bin", "spanmill", "spanmill-0.1.0.dist-info"}
    assert (site / "spanmill/jobs/report.html").exists()
    command = [site / "bin/spanmill", "answer", ROOT / "data/sample.parquet", "out", "--model", tiny]
    subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert len(answers(tmp_path / "out")) == 10
    assert any(site.glob("spanmill/reader/__pycache__/*.nbi"))  # so the workers ran this copy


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
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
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

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with started(*server) as process:
        wait_for(listening, process)
        client = [sys.executable, "-c", CONNECT, tiny, write(tmp_path / "in.parquet", **rows), str(port)]
        printed = subprocess.check_output(client, text=True)
    scores = Reader(tiny).answer(rows["question"], rows["context"])["score"].to_pylist()
    assert json.loads(printed) == [scores, scores, 6]
