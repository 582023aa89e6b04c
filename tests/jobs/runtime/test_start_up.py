"""What keeps a small job's fixed cost low."""

import os
import sys

import pytest
from processes import spanmill
from tables import ROOT, answers

from spanmill.configs import Settings
from spanmill.jobs.runtime import daemon, local_paths


@pytest.mark.parametrize(
    "arguments",
    [
        ("answer", "absent.parquet", "out"),
        ("stream", "absent", "out"),
        ("export", "absent", "a.csv"),
        ("teach", "absent.csv", "a.json"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_mistyped_local_path_is_named_before_java_is_looked_for(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    result = spanmill(*arguments, JAVA_HOME="/absent")
    assert (result.returncode, f"file:{tmp_path}/absent" in result.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_a_name_that_could_mean_something_else_is_left_to_spark(tmp_path, monkeypatch):
    monkeypatch.setattr(local_paths, "current_session", lambda: None)
    assert local_paths.surely_absent(f"file://{tmp_path}/a", Settings()) == tmp_path / "a"
    for location in ("s3a://lake/in", f"{tmp_path}/*.csv", tmp_path):
        assert not local_paths.surely_absent(location, Settings())
    assert not local_paths.surely_absent(
        "db.rows", Settings(spark={"spark.sql.catalogImplementation": "hive"})
    )
    assert local_paths.is_small(ROOT / "data", tmp_path / "out")
    assert not local_paths.is_small(ROOT / "data", "s3a://lake/out")
    monkeypatch.setattr(local_paths, "_SMALL_BYTES", 1000)
    assert not local_paths.is_small(ROOT / "data")
    for name in ("a.PDF", "a.csv"):
        (tmp_path / name).write_bytes(bytes(5000))
    assert (local_paths.is_small(tmp_path / "a.PDF"), local_paths.is_small(tmp_path / "a.csv")) == (
        True,
        False,
    )
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert not local_paths.surely_absent("/data/in", Settings())


def test_workers_import_pyspark_from_its_package(monkeypatch):
    import pyspark

    package = os.path.dirname(pyspark.__file__)  # noqa: PTH120
    monkeypatch.setattr(sys, "path", ["first", f"{package}/python/lib/pyspark.zip", "spark-core.jar", "last"])
    daemon.prefer_unzipped()
    assert sys.path == ["first", "last", package.removesuffix("/pyspark")]


@pytest.mark.slow
def test_only_a_job_that_succeeds_leaves_an_archive_of_classes_and_the_next_maps_it(tiny, tmp_path):
    def job(output, *flags):
        arguments = ROOT / "data/sample.parquet", tmp_path / output, "--model", tiny, *flags
        return spanmill("answer", *arguments, SPANMILL_CACHE=str(tmp_path / "cache")).returncode

    assert (job("a", "--context-col", "absent"), list(tmp_path.glob("cache/*.jsa"))) == (1, [])
    assert job("a") == 0
    [archive] = tmp_path.glob("cache/*.jsa")
    made = archive.stat().st_mtime_ns
    (abandoned := archive.with_suffix(".4711.jsa")).touch()
    os.utime(abandoned, (0, 0))
    assert (job("b"), archive.stat().st_mtime_ns, abandoned.exists()) == (0, made, False)
    assert answers(tmp_path / "a") == answers(tmp_path / "b")
