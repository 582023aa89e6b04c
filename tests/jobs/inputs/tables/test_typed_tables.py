import datetime as dt
import math
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import feather, orc
from reading import by_id, read
from tables import answers, corpus, expected, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files
from spanmill.jobs.inputs.tables import arrow_files, parquet
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")


def test_every_parquet_type_survives(spark, tiny, tmp_path):
    key, clock = uuid.UUID(int=2**127 + 5), dt.time(23, 59, 58, 7)
    keys = pa.array([key.bytes, None], pa.uuid())
    halves = pa.array(np.float16([-1.5, 6e-8]), pa.float16()).cast(
        "float32" if spark.version < "4" else "float16"
    )
    nanos = pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns"))
    changed = {
        "uuid": (keys, [str(key), None]),
        "half": (halves, [-1.5, 2.0**-24]),
        "nanos": (nanos, [1_700_000_000_123_456_789, None]),
        "clock": (pa.array([clock, None]), ["23:59:58.000007", None]),
        "coarse": (pa.array([61, None], pa.time32("s")), ["00:01:01.000", None]),
        "fine": (
            pa.array([86_399_999_999_999, 1], pa.time64("ns")),
            ["23:59:59.999999999", "00:00:00.000000001"],
        ),
        "span": (pa.array([5, None], pa.duration("ms")), [5, None]),
        "nested": (
            pa.ListArray.from_arrays(
                [0, 2, 2],
                pa.StructArray.from_arrays(
                    [keys, halves, nanos], ["k.k", "h", "n"], mask=pa.array([False, True])
                ),
            ),
            [[{"k.k": str(key), "h": -1.5, "n": 1_700_000_000_123_456_789}, None], []],
        ),
        "mapped": (pa.MapArray.from_arrays([0, 1, 1], ["a"], halves[:1]), [[("a", -1.5)], []]),
    }
    same = corpus(2) | {
        "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
        "small": pa.array([255, 0], pa.uint8()),
        "money": [Decimal("1.10"), None],
        "old": [dt.date(1500, 3, 1), None],
        "naive": [dt.datetime(2020, 3, 29, 2, 30), None],
        "aware": [dt.datetime(2020, 1, 1, tzinfo=dt.UTC), None],
        "void": pa.nulls(2),
        "voids": [[], []],
        "fixed": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
        "category": pa.array(["a", "a"]).dictionary_encode(),
        "ID": ["upper", "case"],
        "a.b `c`, (d)=": [1, 2],
    }
    source = write(tmp_path / "in.parquet", **same, **{name: stored for name, (stored, _) in changed.items()})
    record = answer_files(source, tmp_path / "out", model=tiny)
    assert answers(tmp_path / "out") == expected(
        Reader(tiny), same | {name: kept for name, (_, kept) in changed.items()}
    )
    assert sum("'uuid'" in note for note in record["notes"]) == 1


def test_every_float16_is_exact(spark, tmp_path):
    if spark.version < "4":
        with pytest.raises(SpanmillError, match="use Spark 4"):
            read(write(tmp_path / "in.parquet", x=np.float16([1])))
        return
    values = np.arange(2**16, dtype=np.uint16)[::7].view(np.float16)
    values = np.append(values, np.float16([np.inf, -np.inf]))
    found = [row["x"] for row in read(write(tmp_path / "in.parquet", x=values))]
    assert all(
        a == b or (math.isnan(a) and math.isnan(b)) for a, b in zip(found, values.tolist(), strict=True)
    )


def test_what_spark_wrote_is_read_back(spark, tmp_path):
    frame = spark.sql(
        "select timestamp'2020-01-01 10:00:00' t, interval '1 02' day to hour i, map('a', array(1)) m"
    )
    frame.write.parquet(str(tmp_path / "in"))
    assert read(tmp_path / "in") == [frame.first().asDict(True)]


@pytest.mark.parametrize("damage", ["footer", "page"])
def test_a_corrupt_file_is_named_before_inference(spark, tiny, tmp_path, damage):
    write(tmp_path / "in/good.parquet", **corpus(5))
    path = write(tmp_path / "in/bad one.parquet", **corpus(5))
    content = path.read_bytes()  # which starts with the id column, one that inference never reads
    path.write_bytes(content[:-40] if damage == "footer" else content[:4] + b"\xff" * 30 + content[34:])
    with pytest.raises(SpanmillError, match=r"bad one\.parquet.*corrupt"):
        answer_files(tmp_path / "in", tmp_path / "out", model=tiny)
    assert not (tmp_path / "out/_spanmill/results").exists()


@pytest.mark.parametrize(
    "odd", [{}, {"lang": ["et"]}, {"context": pa.nulls(1)}, {"id": pa.array([39], pa.int8())}]
)
def test_many_files_are_probed_on_the_executors_unless_they_differ(tmp_path, monkeypatch, odd):
    for at in range(40):
        write(tmp_path / f"{at:02}.parquet", **{"id": [at], "context": ["text"]} | (odd if at == 39 else {}))
    (tmp_path / "README.md").write_text("notes")
    probed, schema = [], parquet._schema
    monkeypatch.setattr(parquet, "_schema", lambda store, file: probed.append(file) or schema(store, file))
    rows = by_id(read(tmp_path))
    assert [row["id"] for row in rows] == list(range(40))
    assert (rows[-1].get("lang"), len(probed)) == ("et" if "lang" in odd else None, 40 if odd else 1)


def test_a_variant_column_is_carried(spark, tiny, tmp_path):
    if spark.version < "4":
        pytest.skip("Spark 3.5 has no VARIANT")
    rows = """select 'who' question, 'monks' context,
        parse_json('{"a": [1]}') v, array(parse_json('2')) vs"""
    spark.sql(rows).write.parquet(str(tmp_path / "in"))
    answer_files(tmp_path / "in", tmp_path / "out", model=tiny)
    written = spark.read.parquet(str(tmp_path / "out/answers")).selectExpr("to_json(v)", "to_json(vs)")
    assert tuple(written.first()) == ('{"a":[1]}', "[2]")


def test_a_saved_data_set_and_other_columnar_files_give_parquets_rows(tmp_path, monkeypatch):
    table = pa.table(
        corpus(3)
        | {
            "label": pa.array(["a", "b", "a"]).dictionary_encode(),
            "vector": pa.array([[0.5, 10.0]] * 3, pa.list_(pa.float32(), 2)),
            "at": pa.array([1_700_000_000_123_456_789, None, 10], pa.timestamp("ns")),
            "answers": [{"text": ["x\n"], "answer_start": [10]}] * 3,
        }
    )
    wanted = read(write(tmp_path / "a.parquet", table))
    (saved := tmp_path / "saved").mkdir()
    for name in ("data-00000-of-00001.arrow", "cache-0a1b2c.arrow"):
        with pa.ipc.new_stream(saved / name, table.schema) as writer:
            writer.write_table(table, max_chunksize=2)
    (saved / "state.json").write_text("{}")
    feather.write_feather(table, tmp_path / "a.feather")
    assert read(saved) == read(tmp_path / "a.feather") == wanted
    elsewhere = f"viewfs://test/mount/{tmp_path.name}/a.feather"
    assert read(elsewhere) == wanted
    monkeypatch.setattr(arrow_files, "MAX_REMOTE_BYTES", 10)
    with pytest.raises(SpanmillError, match="save it in smaller shards"):
        read(elsewhere)
    orc.write_table(pa.table(corpus(3)), tmp_path / "a.orc")
    assert read(tmp_path / "a.orc") == pa.table(corpus(3)).to_pylist()
    (tmp_path / "cut.arrow").write_bytes((saved / "cache-0a1b2c.arrow").read_bytes()[:-100])
    with pytest.raises(SpanmillError, match=r"cut\.arrow is corrupt"):
        read(tmp_path / "cut.arrow")


def test_a_workbook_is_read_from_its_header_on(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("Rows")
    for row in (
        ["Export of May"],
        [],
        ["id", " Context", "on", None],
        [1, "a\nb", dt.date(2027, 1, 2)],
        [],
        [2, 7, None, "x"],
    ):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path) == [
        {"id": 1, " Context": "a\nb", "on": "2027-01-02", "_c3": None},
        {"id": 2, " Context": "7", "on": None, "_c3": "x"},
    ]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    assert [row["sheet"] for row in read(tmp_path)] == ["Rows"] * 2 + ["Rows Copy"] * 2
    (tmp_path / "a.xlsx").write_bytes(b"PK not a workbook")
    with pytest.raises(SpanmillError, match=r"a\.xlsx: the file is corrupt"):
        read(tmp_path)
