"""A partitioned lake: --partition-by and --append."""

import datetime as dt
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from tables import answers, corpus, counts, day, together, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, write_report
from spanmill.jobs.outputs import table as tables

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def night(tiny, tmp_path):
    def run(*days, **settings):
        lake = {"partition_by": "DT", "append": True} | settings
        return answer_files(
            write(tmp_path / "in.parquet", together(*days)), tmp_path / "out", model=tiny, **lake
        )

    return run


def ids(tmp_path):
    return [row["id"] for row in answers(tmp_path / "out")]


@pytest.mark.slow
def test_append_replaces_only_tonights_partitions(night, tmp_path):
    night(day(1), day(2))
    [untouched] = tmp_path.glob("out/answers/dt=day 1/part-*")
    record = night(day(2, 3, seed=1), day(3))
    assert (counts(record), record["appended"]) == ((11, 7, 0), ["dt=day 2", "dt=day 3"])
    assert ids(tmp_path) == [100, 101, 102, 103, 200, 201, 202, 300, 301, 302, 303]
    assert untouched.exists()
    assert night(pa.table(day(4))[:0])["rows"] == evaluate_output(tmp_path / "out", "question")["rows"] == 11
    assert "<b>11</b>rows" in Path(write_report(tmp_path / "out")).read_text()


@pytest.mark.slow
def test_no_partition_is_lost_to_late_rows_or_a_forgotten_flag(night, tmp_path):
    night(day(1), day(2))
    before = ids(tmp_path)
    for days, settings, message in [
        ((day(2, 1), day(3, 50)), {}, "dt=day 2 would go from 4 valid rows to 1"),
        ((day(9, 3) | {"dt": ["day 2"] * 3},), {}, "dt=day 2 would lose 4 of its 4 valid rows"),
        ((day(3, 50),), {"append": False}, "without --append, 2 partition"),
        ((day(3),), {"partition_by": "id"}, "not partitioned by id"),
        ((day(3),), {"prefix": "x_"}, "change the table's columns"),
        (
            (day(3) | {"id": list("abcd")},),
            {},
            r"in\.parquet has string in column 'id', where the table has bigint",
        ),
    ]:
        with pytest.raises(SpanmillError, match=message):
            night(*days, **settings)
    write(tmp_path / "out/answers/dt=day 2/mine.parquet", mine=[1])
    with pytest.raises(SpanmillError, match=r"mine\.parquet', which spanmill did not write"):
        night(day(2))
    (tmp_path / "out/answers/dt=day 2/mine.parquet").unlink()
    assert ids(tmp_path) == before


def test_the_record_survives_its_deletion_and_follows_the_files(night, tmp_path):
    output = tmp_path / "out"
    night(day(1), day(2), day(3))
    (output / "run.json").unlink()
    shutil.rmtree(output / "answers/dt=day 1")
    record = night(day(4))
    assert (record["rows"], list(record["partitions"])) == (12, ["dt=day 2", "dt=day 3", "dt=day 4"])
    assert record["files"] == len(list(output.glob("answers/*/part-*")))

    # As in format 2, which kept no copy of the record.
    before = ids(tmp_path)
    (output / "run.json").unlink()
    (output / "_spanmill/run-copy.json").write_bytes(b"")
    for settings in ({}, {"allow_shrink": True}, {"append": False}):
        with pytest.raises(SpanmillError, match=r"run\.json is gone"):
            night(day(5), **settings)
    assert (ids(tmp_path), len(before)) == (before, 12)


@pytest.mark.slow
def test_a_damaged_or_unrecorded_table_can_be_replaced(night, tmp_path):
    night(day(1), day(2))
    next(tmp_path.glob("out/answers/dt=day 2/part-*")).write_bytes(b"PAR1")
    assert night(day(2))["rows"] == 8
    for name in ("run.json", "_spanmill/run-copy.json"):
        (tmp_path / "out" / name).unlink()
    night(day(3), append=False, allow_shrink=True)
    assert ids(tmp_path) == day(3)["id"]


def test_a_later_night_may_add_a_column_or_narrow_one(night, spark, tmp_path):
    night(pa.table(day(0))[:0])
    night(day(1))
    night(day(2) | {"id": pa.array(range(4), pa.int8()), "lang": ["et"] * 4})
    table = spark.read.parquet(str(tmp_path / "out/answers"), mergeSchema=True)
    assert (table.count(), table.where("lang = 'et'").count(), dict(table.dtypes)["id"]) == (8, 4, "bigint")


def test_awkward_values_make_partitions_that_are_found_again(night, tmp_path):
    rows = corpus(5) | {"dt": ["007", "a/b=c%20:d", None, "é +", "_x"], "_on": [dt.date(2027, 1, 1)] * 5}
    for _ in range(2):
        record = night(rows, partition_by=["dt", "_on"])
    assert (counts(record), len(record["partitions"])) == ((5, 0, 5), 5)
    assert evaluate_output(tmp_path / "out", "dt", null_gold="unanswerable")["unanswerable"]["rows"] == 1


def test_one_days_folder_as_input_keeps_its_columns(tiny, tmp_path):
    for folder, seed in (("dt=2027-01-01/shop=007", 0), ("dt=2027-01-02/shop=12", 1)):
        write(tmp_path / "in" / folder / "rows.parquet", **corpus(2, seed))
        record = answer_files(
            tmp_path / "in" / folder, tmp_path / "out", model=tiny, partition_by=["dt", "shop"], append=True
        )
    assert list(record["partitions"]) == ["dt=2027-01-01/shop=007", "dt=2027-01-02/shop=12"]


def test_senseless_partitions_are_refused_before_inference(night, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_PARTITIONS", 3)
    for name, message in (
        ("id", "over 3 folders"),
        ("weight", "text, integers or dates"),
        ("date", "no column"),
    ):
        with pytest.raises(SpanmillError, match=message):
            night(day(1) | {"weight": [0.5] * 4}, partition_by=name)
    assert not (tmp_path / "out/_spanmill/results").exists()


def test_a_catalog_that_cannot_commit_in_one_step_is_refused(night):
    with pytest.raises(SpanmillError, match="cannot replace a table in one commit"):
        night(day(1), table="plain")
