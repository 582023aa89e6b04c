"""Tables that format 2 wrote take more rows, which have more columns."""

import json
import shutil

import pandas as pd
import pytest
from tables import ROOT, answers, counts

from spanmill.jobs import answer_files, export_sheet, stream_files

pytestmark = pytest.mark.usefixtures("spark")
ROWS = pd.read_parquet(ROOT / "data/sample.parquet")


def copy(name, tmp_path):
    output = shutil.copytree(ROOT / "tests/released" / name, tmp_path / "out")
    [model] = json.loads((output / "run.json").read_text())["models"]
    return output, model


def test_a_stream_goes_on_from_its_checkpoint_and_its_arrivals(tiny, tmp_path):
    """It has read three files, one before Spark handed it over. A fourth was empty when Spark did."""
    output, _ = copy("format-2-stream", tmp_path)
    (folder := tmp_path / "incoming").mkdir()
    for log in (*output.glob("_spanmill/checkpoint/sources/0/*"), *output.glob("_spanmill/arrivals/*")):
        log.write_text(log.read_text().replace("/incoming", str(folder)))
    for at, name in enumerate(("first", "second file", "early", "slow", "new")):
        ROWS[2 * at : 2 * at + 2].to_parquet(folder / f"{name}.parquet")
    for _ in range(2):
        record = stream_files(folder, output, drain=True, model=tiny)
        assert (record["format_version"], record["rows"], record["batch"]) == (3, 10, 2)
    assert [row["id"] for row in answers(output)] == sorted(ROWS.id)
    assert not (output / "_spanmill/checkpoint").exists()


@pytest.mark.slow
def test_a_wide_partitioned_table_takes_an_append(spark, tmp_path):
    output, model = copy("format-2-days", tmp_path)
    before = {row["id"]: row["qa_who"] for row in answers(output)}
    rows = ROWS[["id", "context"]].assign(dt=[1] * 5 + [2] * 5)
    pd.concat([rows[5:], rows[:2].assign(dt=3)]).to_parquet(tmp_path / "in.parquet")
    settings = {"questions": {"who": "Who is it about?"}, "wide": True, "partition_by": "dt", "append": True}
    record = answer_files(tmp_path / "in.parquet", output, model=model, **settings)
    assert (counts(record)[0], record["appended"]) == (12, ["dt=2", "dt=3"])
    assert [row["qa_who"] for row in answers(output)] == [before[row["id"]] for row in answers(output)]
    table = spark.read.parquet(str(output / "answers"), mergeSchema=True)
    assert {row.dt for row in table.where("qa_details.who.source is not null").collect()} == {2, 3}
    assert export_sheet(output, tmp_path / "sheet.xlsx")["rows"] == 12
