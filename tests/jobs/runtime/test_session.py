import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark.sql import SparkSession
from tables import corpus, write

from spanmill.configs import Settings
from spanmill.jobs import answer_files, evaluate_output
from spanmill.jobs.runtime.session import job_session
from spanmill.jobs.runtime.start import with_retries
from spanmill.udfs import answer_udf, udf


def in_another_thread(function, *arguments, **options):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments, **options).result()


def test_jobs_in_a_second_thread_leave_the_callers_session_running(spark, tiny, tmp_path):
    source = write(tmp_path / "in.parquet", **corpus(3))
    assert in_another_thread(answer_files, source, tmp_path / "out", model=tiny)["rows"] == 3
    assert in_another_thread(evaluate_output, tmp_path / "out", "question")["rows"] == 3
    assert spark.range(2).count() == 2


def test_a_udf_made_in_a_second_thread_ships_its_model(spark, tiny, monkeypatch):
    shipped = []
    monkeypatch.setattr(udf, "ship", lambda session, model: shipped.append((session, model.name)))
    in_another_thread(answer_udf, tiny)
    assert shipped == [(spark, tiny)]


def test_a_jobs_sql_settings_never_reach_the_callers_queries(spark):
    spark.sql("create database if not exists elsewhere")
    spark.range(3).write.saveAsTable("elsewhere.numbers")
    spark.sql("use elsewhere")
    try:
        with job_session(Settings()) as session:
            assert session.spark.conf.get("spark.sql.caseSensitive") == "true"
            assert spark.conf.get("spark.sql.caseSensitive") == "false"
            assert session.table("numbers").count() == 3
            session.spark.createDataFrame([], "id int")
        assert SparkSession.getActiveSession() is spark
    finally:
        spark.sql("use default")


OVERLAPPING = """
import threading
from pyspark import SparkContext
from spanmill.configs import Settings
from spanmill.jobs.runtime.session import job_session
joined, first_ended = threading.Event(), threading.Event()

def second():
    with job_session(Settings()) as session:
        joined.set()
        first_ended.wait()
        print(session.spark.range(5).count())

with job_session(Settings()):
    (thread := threading.Thread(target=second)).start()
    joined.wait()
first_ended.set()
thread.join()
print(SparkContext._active_spark_context)
"""


@pytest.mark.slow
def test_a_session_that_we_started_lasts_until_the_last_job_ends():
    assert subprocess.check_output([sys.executable, "-c", OVERLAPPING], text=True).split() == ["5", "None"]


LOSING_A_SHUFFLE = """
import pathlib, sys, time
from spanmill.configs import Settings
from spanmill.jobs.runtime.session import job_session
properties = {"spark.local.dir": sys.argv[1], "spark.executor.heartbeatInterval": "20ms"}
with job_session(Settings(spark=properties)) as session:
    shuffled = session.spark.sparkContext.parallelize(range(8), 2).repartition(2)
    shuffled.count()
    for path in pathlib.Path(sys.argv[1]).rglob("shuffle_*"):
        path.unlink()
    shuffled.count()
    time.sleep(16)  # a JVM that has begun to exit works for ten seconds more
    print(session.spark.range(5).count())
"""


@pytest.mark.slow
def test_a_local_session_outlives_a_lost_shuffle_file_by_more_than_sixty_heartbeats(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", LOSING_A_SHUFFLE, tmp_path], text=True) == "5\n"


def test_local_tasks_are_retried_unless_the_master_says_how_often():
    masters = ["local", "local[*]", "local[4,1]"]
    assert list(map(with_retries, masters)) == ["local[1,3]", "local[*,3]", "local[4,1]"]
