"""Files as users have them."""

import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import by_id, read
from tables import answers, corpus, expected, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")


def test_shards_that_differ_become_one_table(tmp_path):
    write(
        tmp_path / "a.parquet", id=pa.array([1], pa.int32()), context=pa.nulls(1), code=[7], n=[1], tags=[[]]
    )
    write(
        tmp_path / "b.parquet",
        id=[2**40],
        code=["007"],
        n=[0.5],
        tags=[["x"]],
        lang=["et"],
        **{"Context ": ["c"]},
    )
    assert by_id(read(tmp_path)) == [
        {"id": 1, "context": None, "code": "7", "n": 1.0, "tags": [], "lang": None},
        {"id": 2**40, "context": "c", "code": "007", "n": 0.5, "tags": ["x"], "lang": "et"},
    ]
    write(tmp_path / "c.parquet", n=[2**60 + 1])
    with pytest.raises(SpanmillError, match="'n' mixes floats and huge integers"):
        read(tmp_path)


def test_folders_patterns_and_stray_files(tmp_path):
    root = tmp_path / "mes données [2026] 100%"
    write(root / "day=2026-12-30/shop=007/a.parquet", id=[1])
    write(root / "day=2026-12-31/extra/shop=a%2Fb+c/b {1}.parquet", id=[2])
    write(root / "plain/000000_0", id=[3])
    write(root / "_temporary/c.parquet", id=[4])
    (root / "README.md").write_text("notes")
    (root / "dataset_info.json").write_text("{}")
    assert by_id(read(root)) == [
        {"id": 1, "day": dt.date(2026, 12, 30), "shop": "007"},
        {"id": 2, "day": dt.date(2026, 12, 31), "shop": "a/b+c"},
        {"id": 3, "day": None, "shop": None},
    ]
    assert read(f"{tmp_path}/mes*/plain/*") == [{"id": 3}]
    assert (
        read(root / "day=2026-12-30/shop=007")
        == read(root / "day=2026-12-30/shop=007/a.parquet")
        == by_id(read(root))[:1]
    )
    (root / "more.csv").write_text("id\n5\n")
    with pytest.raises(SpanmillError, match="set --format"):
        read(root)
    with pytest.raises(SpanmillError, match="no file, folder or table"):
        read(tmp_path / "absent")


def test_no_rows_give_an_empty_table_with_the_full_schema(spark, tiny, tmp_path):
    record = answer_files(
        write(tmp_path / "in.parquet", pa.table(corpus(1))[:0]), tmp_path / "out", model=tiny
    )
    table = pq.read_table(tmp_path / "out/answers")
    assert (record["rows"], table.num_rows, table.num_columns) == (0, 0, 15)


def test_a_catalog_table_is_an_input(spark, tiny, tmp_path):
    rows = corpus(4)
    spark.read.parquet(str(write(tmp_path / "in.parquet", **rows))).write.saveAsTable("contracts")
    answer_files("default.contracts", tmp_path / "out", model=tiny)
    assert answers(tmp_path / "out") == expected(Reader(tiny), rows)
