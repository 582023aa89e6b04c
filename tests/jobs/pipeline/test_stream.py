import os

import pyarrow as pa
import pytest
from tables import answers, corpus, expected, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, stream_files, write_report
from spanmill.jobs.pipeline import streaming
from spanmill.jobs.pipeline.arrivals import Arrivals
from spanmill.jobs.pipeline.run import Run
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")
ROWS = corpus(12)


def arrive(folder, first, last):
    path = write(folder / f"in/day {first}/rows.parquet", pa.table(ROWS)[first:last])
    os.utime(path, (1e9 + first * 1e7,) * 2)  # old dates, months apart, as a copy that keeps them gives


def test_each_row_once_across_crashes_and_restarts(tiny, tmp_path, monkeypatch):
    def drain():
        return stream_files(tmp_path / "in", tmp_path / "out", drain=True, model=tiny)

    arrive(tmp_path, 8, 12)
    (tmp_path / "in/README.md").write_text("notes")
    assert drain()["rows"] == 4
    # Die just before publishing, and then just after.
    for first, crash in ((4, (streaming, "stats_file")), (0, (Run, "leave_metrics"))):
        arrive(tmp_path, first, first + 4)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(*crash, lambda *_: 1 / 0)
            drain()
        assert drain()["rows"] == 12 - first
    assert answers(tmp_path / "out") == expected(Reader(tiny), ROWS)
    assert evaluate_output(tmp_path / "out", "question")["rows"] == 12
    assert write_report(tmp_path / "out").endswith("report.html")
    with pytest.raises(SpanmillError, match="belongs to `spanmill stream`"):
        answer_files(tmp_path / "in", tmp_path / "out", model=tiny)
    with pytest.raises(SpanmillError, match="change the columns"):
        stream_files(tmp_path / "in", tmp_path / "out", drain=True, model=tiny, prefix="x_")


def test_a_new_model_takes_over_and_a_broken_one_is_rejected(family, tmp_path, monkeypatch, caplog):
    config, models = tmp_path / "job.toml", [family("bert", 0), str(tmp_path), family("bert", 1)]
    upcoming, leave = iter(models), Run.leave_metrics

    def edit(*arguments):
        if arguments:
            leave(*arguments)
        config.write_text(f"model = {next(upcoming, models[-1])!r}")

    edit()
    for first in (0, 4, 8):
        arrive(tmp_path, first, first + 4)
    monkeypatch.setitem(streaming._OPTIONS, "maxFilesPerTrigger", "1")
    monkeypatch.setattr(Run, "leave_metrics", edit)
    stream_files(tmp_path / "in", tmp_path / "out", drain=True, config=config)
    assert (
        answers(tmp_path / "out")
        == expected(Reader(models[0]), ROWS)[:8] + expected(Reader(models[2]), ROWS)[8:]
    )
    assert "new settings rejected" in caplog.text


def test_a_file_that_was_empty_when_spark_saw_it_is_read_once(tiny, tmp_path, monkeypatch, caplog):
    folder, rows = tmp_path / "in 100% [é]+", pa.table(ROWS)
    folder.mkdir()
    (folder / "quick.parquet").touch()
    (folder / "slow.parquet").touch()
    take = Arrivals.take

    def drain():
        return stream_files(folder, tmp_path / "out", drain=True, model=tiny)["rows"]

    def while_copies_end(arrivals, from_spark):
        write(folder / "quick.parquet", rows[:3])
        write(folder / "unseen.parquet", rows[3:6])  # which Spark hands over later
        return take(arrivals, from_spark)

    with monkeypatch.context() as patch:
        patch.setattr(Arrivals, "take", while_copies_end)
        assert drain() == 6
    assert "slow.parquet is empty" in caplog.text
    write(folder / "slow.parquet", rows[6:9])
    write(folder / "last.parquet", rows[9:])
    assert drain() == 12
    assert answers(tmp_path / "out") == expected(Reader(tiny), ROWS)


def test_data_named_like_a_notice_is_read(tiny, tmp_path):
    write(tmp_path / "in/licenses.parquet", **ROWS)
    (tmp_path / "in/LICENSE").write_text("terms")
    record = stream_files(tmp_path / "in", tmp_path / "out", drain=True, model=tiny, format="parquet")
    assert record["rows"] == 12


def test_a_file_whose_types_conflict_with_the_table_is_refused_before_it_is_published(spark, tiny, tmp_path):
    def drain(name, **columns):
        path = write(tmp_path / f"in/{name}.parquet", **corpus(2) | columns)
        os.utime(path, (1e9, 1e9))
        return stream_files(tmp_path / "in", tmp_path / "out", drain=True, model=tiny)["rows"]

    drain("first", tags=[[1], [2]], meta=[{"a": 1}] * 2)
    for columns in ({"id": ["a", "b"]}, {"meta": [{"a": "text"}] * 2}):
        with pytest.raises(SpanmillError, match=r"second\.parquet has .* where the table has"):
            drain("second", **columns)
    narrower = {
        "id": pa.array([7, 8], pa.int8()),
        "tags": [[], []],
        "meta": [{"a": None, "b": "x"}] * 2,
        "new": [1, 2],
    }
    assert drain("second", **narrower) == 4
    assert drain("third", id=pa.array([None, None], pa.string())) == 6
    table = spark.read.parquet(str(tmp_path / "out/answers"), mergeSchema=True)
    assert sorted(row.id for row in table.collect() if row.id is not None) == [0, 1, 7, 8]
    with pytest.raises(SpanmillError, match="partition_by is for `spanmill answer`"):
        stream_files(tmp_path / "in", tmp_path / "out", drain=True, model=tiny, partition_by="id")
