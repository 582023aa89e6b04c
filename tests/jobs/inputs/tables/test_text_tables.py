import gzip
import json
from contextlib import contextmanager
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession
from reading import by_id, read
from tables import answers

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output
from spanmill.jobs.inputs.tables import json_files

pytestmark = pytest.mark.usefixtures("spark")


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
        ("a.jsonl", JSONL.encode("utf-16-be"), {"encoding": "utf-16-be"}),
        ("a.csv", CSV.replace("\n", "\r\n", 1).encode(), {}),
        ("a.csv", CSV.replace("null\n", "null\r\n").encode(), {}),
        ("a.csv", CSV.replace("context\n", "context\r").replace('"\n1e3', '"\r1e3').encode(), {}),
        ("a.csv.zst", pa.compress(CSV.encode(), "zstd", asbytes=True), {}),
        ("a.json", json.dumps(ROWS).encode(), {}),
        ("a.json", json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode(), {}),
        ("a.jsonl", ("[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]").encode(), {}),
        ("a.json", json.dumps({"version": 1, "data": ROWS}).encode(), {}),
        ("a.json", "".join(json.dumps(row, indent=1) for row in ROWS).encode(), {}),
    ],
    ids=range(23),
)
def test_text_files_give_the_same_rows_however_they_were_saved(spark, tmp_path, name, content, options):
    if name.endswith(".zst") and spark.version < "4.1":
        pytest.skip("this Spark has no zstd codec")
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
        ("a.json", json.dumps(ROWS, indent=1).encode()[:-9], r"not valid JSON \(line \d+, column"),
        ("a.json", b"[1, 2]", "has no rows"),
        ("a.csv", b'context,id\n"say \\"a, b\\" now",1\n', "line 2.*--escape"),
        ("a.csv", b'context,id\n"a \\", b",1\n', "line 2.*--escape"),
        ("a.csv", b"id,contxt\n1,a\n", "did you mean 'contxt'"),
        (
            "a.jsonl",
            "".join(f'{{"context": "a", "k{at}": 1}}\n' for at in range(1100)).encode(),
            "over 1,000 keys",
        ),
    ],
    ids=range(13),
)
def test_a_file_that_needs_guessing_gets_a_message(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SpanmillError, match=message):
        read(tmp_path / name)


def test_csv_files_may_order_their_columns_differently(tmp_path):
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


def test_a_csv_file_read_in_many_blocks_keeps_its_records_whole(tmp_path):
    contexts = [f'line {at}\n"two", and\nthree' for at in range(3000)]
    pd.DataFrame({"id": range(3000), "context": contexts}).to_csv(tmp_path / "a.csv", index=False)
    with small_blocks():
        assert [row["context"] for row in read(tmp_path / "a.csv")] == contexts


@contextmanager
def small_blocks():
    spark = SparkSession.active()
    spark.conf.set("spark.sql.files.maxPartitionBytes", 9000)
    try:
        yield
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_large_json_lines_are_shared_out_and_a_large_array_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT_BYTES", 1000)
    rows = [{"id": at, "context": "text " * 5} for at in range(1000)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with small_blocks():
        assert by_id(read(tmp_path / "a.jsonl")) == rows
    (tmp_path / "a.json").write_text(json.dumps(rows))
    with pytest.raises(SpanmillError, match="save it as JSON Lines"):
        read(tmp_path / "a.json")


def test_what_spark_wrote_as_csv_is_read_with_its_escape(spark, tmp_path):
    contexts = ['Ada said "hi, you".', "C:\\new\\", 'a, "b\\" and\nc\\', '5"', '"']
    spark.createDataFrame(list(enumerate(contexts)), "id int, context string").coalesce(1).write.csv(
        str(tmp_path / "in"), header=True
    )
    with pytest.raises(SpanmillError, match="--escape"):
        read(tmp_path / "in")
    assert [row["context"] for row in by_id(read(tmp_path / "in", escape="\\"))] == contexts


def test_a_stray_quote_within_a_line_is_text(tmp_path):
    (tmp_path / "a.csv").write_text('id,context,n\n1,"Hi" she said,"a, b"\n2,a 5" nail,c\n')
    assert [(row["context"], row["n"]) for row in read(tmp_path)] == [
        ('"Hi" she said', "a, b"),
        ('a 5" nail', "c"),
    ]


def test_no_json_value_changes_on_the_way(tmp_path):
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    rows = [
        {
            "id": 9007199254740993,
            "n": 1,
            "huge": 10**30,
            "deep": deep,
            "tags": [],
            "empty": {},
            "meta": {"a": [1]},
        },
        {"id": 2.0, "n": 0.5, "huge": 1, "tags": ["x"], "meta": {"b": True}},
    ]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    first, second = read(tmp_path)
    assert (first["id"], second["id"], first["n"], first["huge"]) == (
        "9007199254740993",
        "2.0",
        1.0,
        Decimal(10**30),
    )
    assert (first["tags"], first["empty"], second["meta"]) == ([], "{}", {"a": None, "b": True})
    inner = first["deep"]
    while isinstance(inner, dict):
        inner, deep = inner["a"], deep["a"]
    assert json.loads(inner) == deep


def test_an_object_whose_keys_are_data_is_kept_as_text(tiny, tmp_path):
    rows = [
        {"question": "who", "context": "monks", "id": at, "seen": {f"user{at}": at}} for at in range(2000)
    ]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    record = answer_files(tmp_path / "a.jsonl", tmp_path / "out", model=tiny)
    assert [json.loads(row["seen"]) for row in answers(tmp_path / "out")] == [row["seen"] for row in rows]
    assert record["notes"] == ["column 'seen' has no single type: kept as text"]


def test_squads_format_keeps_its_ids_and_answers_for_evaluate(tmp_path):
    asked = [
        {"id": "a1", "question": "Who won?", "answers": [{"text": "Ada Quill", "answer_start": 0}]},
        {"id": "a2", "question": "What is the capital of Peru?", "answers": [], "is_impossible": True},
    ]
    data = [{"title": "Race", "paragraphs": [{"context": "Ada Quill won the race.", "qas": asked}]}]
    (tmp_path / "dev.json").write_text(json.dumps({"version": "v2.0", "data": data}))
    answer_files(tmp_path / "dev.json", tmp_path / "out")
    assert [(row["id"], row["title"]) for row in answers(tmp_path / "out")] == [
        ("a1", "Race"),
        ("a2", "Race"),
    ]
    result = evaluate_output(tmp_path / "out", "answers")
    assert (result["f1"], result["unanswerable"]["rows"]) == (100, 1)
