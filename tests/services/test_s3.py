"""Nights on an object store, through S3A and the magic committer."""

import json
from contextlib import closing, suppress
from itertools import count

import pytest
import shell_examples
from processes import spanmill, started, wait_for
from py4j.protocol import Py4JError
from s3 import s3_bucket
from sessions import local_spark
from swaps import KINDS, caught_swap
from tables import ROOT, answers, corpus, counts, day, expected, metric, together, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, stream_files, write_report
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.runtime.store import Store
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture(scope="module")
def bucket():
    with s3_bucket() as bucket:
        yield bucket


@pytest.fixture(scope="module")
def spark(bucket, tmp_path_factory):
    with local_spark(tmp_path_factory.mktemp("spark"), bucket.properties) as session:
        yield session


@pytest.fixture
def lake(bucket, tmp_path):
    """Puts a table at a key in this test's part of the bucket, and gives the URL of any key there."""

    def url(key, table=None):
        if table is not None:
            bucket.upload(write(tmp_path / "upload.parquet", table), f"{tmp_path.name}/{key}")
        return bucket.url(f"{tmp_path.name}/{key}")

    copies = count()
    url.fetch = lambda key: bucket.download(f"{tmp_path.name}/{key}", tmp_path / f"copy{next(copies)}")
    yield url
    bucket.refuse()


def test_two_good_nights_and_a_bad_one(lake, tiny):
    first, second = together(day(1, 60)), together(day(1, 60), day(2, 5))
    assert counts(answer_files(lake("in.parquet", first), lake("out"), model=tiny)) == (60, 60, 0)
    assert counts(answer_files(lake("in.parquet", second), lake("out"), model=tiny)) == (65, 5, 60)
    assert metric(lake.fetch("out"), "reused_pairs") == 60
    assert evaluate_output(lake("out"), "question")["rows"] == 65
    for _ in range(2):
        write_report(lake("out"))
    with pytest.raises(SpanmillError, match="--allow-shrink"):
        answer_files(lake("in.parquet", first[:2]), lake("out"), model=tiny)
    output = lake.fetch("out")
    assert answers(output) == expected(Reader(tiny), second.to_pydict())
    assert (metric(output, "run_success"), any((output / "_spanmill").rglob("*.parquet"))) == (0, False)


def test_days_are_appended_from_their_folders_with_a_shared_cache(lake, tiny):
    for number in (1, 2, 2):
        for name in range(40 if number == 1 else 1):  # enough to be listed and probed in bulk
            lake(f"in/dt={number}/{name}.parquet", together(day(number, 1, name)).drop_columns("dt"))
        lake(f"in/dt={number}/_temporary/0/part.parquet", together(day(9)))
        record = answer_files(
            lake(f"in/dt={number}"),
            lake("out"),
            model=tiny,
            partition_by="dt",
            append=True,
            cache=lake("cache"),
        )
    assert counts(record) == (41, 0, 1)
    assert [row["dt"] for row in answers(lake.fetch("out"))] == [1] * 40 + [2]


def test_a_stream_gets_past_its_second_micro_batch_and_restarts(lake, tiny):
    for number in (1, 2, 3):
        lake(f"in/{number}.parquet", together(day(number)))
        assert stream_files(lake("in"), lake("out"), drain=True, model=tiny)["rows"] == 4 * number
    assert answers(lake.fetch("out")) == expected(Reader(tiny), together(*map(day, (1, 2, 3))).to_pydict())


def test_a_passing_read_error_is_retried_and_costs_no_result(lake, bucket, tiny, tmp_path):
    answer_files(lake("in.parquet", together(day(1))), tmp_path / "out", model=tiny)
    bucket.upload(tmp_path / "out", f"{tmp_path.name}/out")  # so that S3A has cached none of it
    results = {"methods": "GET", "match": r"fresh3/.*\.orc$"}
    bucket.refuse(**results)
    with pytest.raises(SpanmillError):
        answer_files(lake("in.parquet"), lake("out"), model=tiny)
    bucket.refuse(**results, times=1)
    assert counts(answer_files(lake("in.parquet"), lake("out"), model=tiny)) == (4, 0, 4)
    assert bucket.refuse() == 1


def test_a_killed_night_resumes_under_the_magic_committer(lake, bucket, tiny, tmp_path):
    rows = corpus(2400, words=(150, 250))
    arguments = [
        "answer",
        lake("in.parquet", together(rows)),
        lake("out"),
        "--model",
        tiny,
        "--master",
        "local[2]",
    ]
    arguments += [f"--conf={key}={value}" for key, value in bucket.properties.items()]

    def finished_tasks():
        return sum(key.count("/") == 1 for key in bucket.keys(f"{tmp_path.name}/out/_spanmill/results"))

    with started("spanmill", *arguments) as process:
        wait_for(lambda: finished_tasks() >= 6, process)
    assert not (lake.fetch("out") / "run.json").exists()
    bucket.refuse(methods="GET", match=r"in\.parquet$", after=1, times=1)  # in a task, which is tried again
    record = json.loads(spanmill(*arguments, "--json").stdout)
    assert (400 < record["reused"] < 2400, bucket.refuse()) == (True, 1)
    assert answers(lake.fetch("out")) == expected(Reader(tiny), rows)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_any_request_of_publishing_loses_nothing(lake, bucket, spark, tiny, tmp_path, kind):
    """The server stops taking writes, which also cuts S3A's renames short between two files."""
    swap = caught_swap(kind, spark, tiny, tmp_path)
    for writes in count():
        key = f"out{writes}"
        bucket.upload(swap.before, f"{tmp_path.name}/{key}")
        with closing(Store(spark, lake(key))) as store:
            folder = Output(store)
            folder.lock.take()
            bucket.upload(swap.staged, folder.staging.removeprefix(bucket.url("")) + "/answers")
            bucket.refuse(methods="PUT,POST,DELETE", after=writes)
            with suppress(Py4JError, SpanmillError):
                folder.publish(swap.record, swap.stats)
            refused = bucket.refuse()
            folder.lock.release()
            swap.check(lake.fetch(key), finished=False)
            with Output(store).locked(swap.record.kind):
                swap.check(lake.fetch(key), finished=True)
        if not refused:
            break
    assert writes > 10
    assert [row["id"] for row in answers(lake.fetch(key))] == swap.new_ids


def test_the_docs_example(bucket, tmp_path):
    bucket.upload(ROOT / "data/sample.parquet", "in/sample.parquet")
    [example] = [each for each in shell_examples.examples() if shell_examples.NEED_S3 in each]
    shell_examples.run(example, tmp_path, bucket.properties)
    assert len(answers(bucket.download("out", tmp_path / "copy"))) == 10
