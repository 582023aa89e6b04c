"""Files as users have them."""

import datetime as dt
import gzip
import json
import math
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import answers, corpus, expected, write

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs import answer_files
from spanmill.jobs.inputs import parquet
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.runtime.session import job_session
from spanmill.reader import Reader


@pytest.fixture
def read(spark):
    def rows(path, **options):
        settings = Settings(**options)
        with job_session(settings) as session:
            found = Input(session, path, settings).read().frame.collect()
        return [
            {k: v for k, v in row.asDict(True).items() if (k, v) != ("_spanmill_problem", None)}
            for row in found
        ]

    return rows


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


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


def test_every_float16_is_exact(spark, read, tmp_path):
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


def test_what_spark_wrote_is_read_back(spark, read, tmp_path):
    frame = spark.sql(
        "select timestamp'2020-01-01 10:00:00' t, interval '1 02' day to hour i, map('a', array(1)) m"
    )
    frame.write.parquet(str(tmp_path / "in"))
    assert read(tmp_path / "in") == [frame.first().asDict(True)]


def test_shards_that_differ_become_one_table(read, tmp_path):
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


def test_folders_patterns_and_stray_files(read, tmp_path):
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
    assert (record["rows"], table.num_rows, table.num_columns) == (0, 0, 12)


@pytest.mark.parametrize("damage", ["footer", "page"])
def test_a_corrupt_file_is_named_before_inference(spark, tiny, tmp_path, damage):
    write(tmp_path / "in/good.parquet", **corpus(5))
    path = write(tmp_path / "in/bad one.parquet", **corpus(5))
    content = path.read_bytes()  # which starts with the id column, one that inference never reads
    path.write_bytes(content[:-40] if damage == "footer" else content[:4] + b"\xff" * 30 + content[34:])
    with pytest.raises(SpanmillError, match=r"bad one\.parquet.*corrupt"):
        answer_files(tmp_path / "in", tmp_path / "out", model=tiny)
    assert not (tmp_path / "out/_spanmill/results").exists()


def test_a_catalog_table_is_an_input(spark, tiny, tmp_path):
    rows = corpus(4)
    spark.read.parquet(str(write(tmp_path / "in.parquet", **rows))).write.saveAsTable("contracts")
    answer_files("default.contracts", tmp_path / "out", model=tiny)
    assert answers(tmp_path / "out") == expected(Reader(tiny), rows)


ROWS = [
    {"id": "007", "question": "Qui, où?", "context": 'Line one;\nthe "café", C:\\'},
    {"id": "1e3", "question": "NA", "context": "null"},
]
CSV = 'id,question,context\n007,"Qui, où?","Line one;\nthe ""café"", C:\\"\n1e3,NA,null\n'
SEMICOLONS = 'id;question;context\n007;Qui, où?;"Line one;\nthe ""café"", C:\\"\n1e3;NA;null'
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", CSV.encode(), {}),
        ("a.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig"), {}),
        ("a.csv", ("\n" + CSV.replace("\n1e3", "\n\n,,\n1e3") + ",,\n\n").encode(), {}),
        ("a.csv", SEMICOLONS.encode(), {}),
        ("a.csv", SEMICOLONS.replace(";", "; ").replace("one; ", "one;").encode(), {}),
        ("a.tsv", SEMICOLONS.replace(";", "\t").replace("one\t", "one;").encode(), {}),
        ("a.csv.gz", gzip.compress(CSV.encode()), {}),
        ("a.csv", CSV.encode("cp1252"), {"encoding": "windows-1252"}),
        ("a.txt", CSV.encode("utf-16"), {"encoding": "utf-16", "format": "csv"}),
        ("a.csv", ("Export of May\n\n" + CSV).encode(), {"skip_lines": 2}),
        ("a.jsonl", ("\n" + JSONL).replace("\n", "\r\n\r\n").encode(), {}),
        ("a.json", JSONL.encode("utf-8-sig"), {}),
        ("a.jsonl", JSONL.encode("utf-16"), {"encoding": "utf-16"}),
    ],
    ids=range(13),
)
def test_text_files_give_the_same_rows_however_they_were_saved(read, tmp_path, name, content, options):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name, **options) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV.encode("cp1252"), r"not UTF-8 \(line 2\).*--encoding"),
        ("a.csv", CSV.encode("utf-16"), "--encoding utf-16"),
        ("a.jsonl", JSONL.encode("utf-16"), "--encoding utf-16"),
        ("a.csv", ("Export of May\n\n" + CSV).encode(), "--skip-lines 2"),
        ("a.csv", (CSV + '3,q,"never closed\n4,q,c\n').encode(), "quote on line 5.*--no-quotes"),
        ("a.csv", b"", "is empty"),
        ("a.csv", b"7,Who?,A secret\n", r"^(?!.*secret).*no header with 'context'"),
        ("a.json", json.dumps(ROWS, indent=1).encode(), "not JSON Lines"),
    ],
    ids=range(8),
)
def test_a_file_that_needs_guessing_gets_a_message(read, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SpanmillError, match=message):
        read(tmp_path / name)


def test_csv_files_may_order_their_columns_differently(read, tmp_path):
    (tmp_path / "a.csv").write_text("id,context\n1,a\n")
    (tmp_path / "b.csv").write_text('context;id\n"b;2\n')
    assert by_id(read(tmp_path, no_quotes=True)) == [
        {"id": "1", "context": "a"},
        {"id": "2", "context": '"b'},
    ]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.csv", CSV, [b"3,q,c,extra", b"4,q", b"5,q,caf\xe9"]),
        (
            "a.jsonl",
            JSONL,
            [b'{"id": "3", "question"', b'{"id": "4"} {"id": "4b"}', b'{"id": "5", "context": "caf\xe9"}'],
        ),
    ],
    ids=["csv", "jsonl"],
)
def test_a_malformed_line_is_an_invalid_row(spark, tiny, tmp_path, name, good, bad):
    (tmp_path / name).write_bytes(good.encode() + b"\n".join(bad) + b"\n")
    record = answer_files(tmp_path / name, tmp_path / "out", model=tiny)
    assert (record["rows"], record["statuses"]["invalid"]) == (5, 3)
    notes = [
        note.strip() for note in pq.read_table(tmp_path / "out/answers")["qa_note"].drop_null().to_pylist()
    ]
    assert sorted(notes)[1:] == [f"malformed line: {line.decode()}" for line in bad[:2]]
    assert min(notes).startswith("line is not valid UTF-8")


@pytest.mark.parametrize(
    "odd", [{}, {"lang": ["et"]}, {"context": pa.nulls(1)}, {"id": pa.array([39], pa.int8())}]
)
def test_many_files_are_probed_on_the_executors_unless_they_differ(read, tmp_path, monkeypatch, odd):
    for at in range(40):
        write(tmp_path / f"{at:02}.parquet", **{"id": [at], "context": ["text"]} | (odd if at == 39 else {}))
    (tmp_path / "README.md").write_text("notes")
    probed, schema = [], parquet._schema
    monkeypatch.setattr(parquet, "_schema", lambda store, file: probed.append(file) or schema(store, file))
    rows = by_id(read(tmp_path))
    assert [row["id"] for row in rows] == list(range(40))
    assert (rows[-1].get("lang"), len(probed)) == ("et" if "lang" in odd else None, 40 if odd else 1)
