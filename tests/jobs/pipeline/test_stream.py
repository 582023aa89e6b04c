import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from tables import answers, corpus, expected, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, stream_files, write_report
from spanmill.jobs.pipeline import arrivals, ledger, steps
from spanmill.jobs.pipeline.run import Run
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")
ROWS = corpus(12)


def arrive(folder, first, last):
    path = write(folder / f"in/day {first}/rows.parquet", pa.table(ROWS)[first:last])
    os.utime(path, (1e9 + first * 1e7,) * 2)  # old dates, months apart, as a copy that keeps them gives


@pytest.mark.slow
def test_each_row_once_across_crashes_and_restarts(tiny, tmp_path, monkeypatch):
    def drain():
        return stream_files(tmp_path / "in", tmp_path / "out", drain=True, model=tiny)

    arrive(tmp_path, 8, 12)
    (tmp_path / "in/README.md").write_text("notes")
    assert drain()["rows"] == 4
    # Die just before publishing, and then just after.
    for first, crash in ((4, (steps, "stats_file")), (0, (Run, "leave_metrics"))):
        arrive(tmp_path, first, first + 4)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(*crash, lambda *_: 1 / 0)
            drain()
        assert drain()["rows"] == 12 - first
    assert answers(tmp_path / "out") == expected(Reader(tiny), ROWS)
    assert evaluate_output(tmp_path / "out", "question")["rows"] == 12
    assert "<b>12</b>rows" in Path(write_report(tmp_path / "out")).read_text()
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
    monkeypatch.setattr(arrivals, "MOST_FILES", 1)
    monkeypatch.setattr(Run, "leave_metrics", edit)
    stream_files(tmp_path / "in", tmp_path / "out", drain=True, config=config)
    assert (
        answers(tmp_path / "out")
        == expected(Reader(models[0]), ROWS)[:8] + expected(Reader(models[2]), ROWS)[8:]
    )
    assert "new settings rejected" in caplog.text


@pytest.mark.slow
def test_each_file_is_read_once_or_named_whatever_arrives_beside_it(tiny, tmp_path, monkeypatch, caplog):
    folder, rows = tmp_path / "in 100% [é]+", pd.DataFrame(ROWS)
    folder.mkdir()
    monkeypatch.setattr(ledger, "_MOST_ENTRIES", 2)

    def drain():
        return stream_files(folder, tmp_path / "out", drain=True, model=tiny)

    rows[:3].to_json(folder / "a.jsonl", orient="records", lines=True)
    rows[3:6].to_json(folder / "b.json", orient="records")
    (folder / "slow.parquet").touch()
    (folder / "loop").symlink_to(folder)
    assert drain()["rows"] == 6
    assert re.search(r"empty so far: .*/slow\.parquet", caplog.text)

    rows[6:].to_parquet(folder / "slow.parquet")
    rows[:1].to_json(folder / "a.jsonl", orient="records", lines=True)
    (folder / "info.json").write_text('{"licence": "MIT"}')
    record = drain()
    assert (record["rows"], record["batch"]) == (12, 2)
    assert sorted(name for names in record["skipped"].values() for name in names) == ["a.jsonl", "loop"]
    assert re.search(r"without a column 'context': .*/info\.json", caplog.text)
    assert answers(tmp_path / "out") == expected(Reader(tiny), ROWS)

    [entry] = (tmp_path / "out/_spanmill/ledger").iterdir()
    (tmp_path / "out/run.json").unlink()
    (folder / "info.json").unlink()
    assert drain() == record
    entry.write_bytes(b"")
    with pytest.raises(SpanmillError, match="cannot tell which files it has read"):
        drain()


@pytest.mark.slow
def test_a_caller_can_stop_a_stream_and_its_errors_reach_the_caller(spark, tiny, tmp_path):
    arrive(tmp_path, 0, 4)
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(stream_files, tmp_path / "in", tmp_path / "out", model=tiny)
        while not (following.done() or (tmp_path / "out/metrics.prom").exists()):
            time.sleep(0.1)
        spark.streams.active[0].stop()
        assert following.result()["rows"] == 4
    (tmp_path / "in/cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(SpanmillError, match=r"cut\.parquet is corrupt"):
        stream_files(tmp_path / "in", tmp_path / "out", model=tiny)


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
