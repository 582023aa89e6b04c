"""The nightly job: its output, and never paying twice."""

import json
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as sql
from tables import answers, corpus, counts, expected, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output
from spanmill.jobs.pipeline import answering
from spanmill.reader import Reader
from spanmill.udfs import answer_questions

pytestmark = pytest.mark.usefixtures("spark")


def test_the_output_is_what_the_design_says(tiny, tmp_path):
    rows = corpus(400)
    rows["context"][5] = None
    rows["question"][7], rows["context"][7] = rows["question"][6], rows["context"][6]
    output = tmp_path / "out"
    secrets = {"spark.hadoop.fs.s3a.secret.key": "hunter2"}
    record = answer_files(write(tmp_path / "in.parquet", **rows), output, model=tiny, top_k=2, spark=secrets)
    assert answers(output) == expected(Reader(tiny, top_k=2), rows)
    assert counts(record) == (400, 398, 0)
    assert record["statuses"]["invalid"] == 1
    assert json.loads((output / "run.json").read_text()) == json.loads(json.dumps(record))
    assert "hunter2" not in (output / "run.json").read_text()
    assert (record["format_version"], record["settings"]["top_k"]) == (3, 2)
    table, stats = pd.read_parquet(output / "answers"), pd.read_parquet(output / "stats")
    assert record["latency_ms"]["p50"] == pytest.approx(table.qa_latency_ms.quantile(0.5, "lower"), rel=0.2)
    assert (len(stats), stats.rows.sum(), stats.windows.sum()) == (2, 399, 398)
    assert stats.model_loads.sum() == record["model_loads"]
    assert (stats[["tokens", "forward_seconds", "latency_p99_ms", "peak_memory_mb"]] > 0).all(axis=None)
    assert duckdb.read_parquet(str(output / "answers")).count("*").fetchall() == [(400,)]


def test_a_rerun_infers_only_what_changed(family, tiny, tmp_path):
    rows, source, output = corpus(20), tmp_path / "in.parquet", tmp_path / "out"
    answer_files(write(source, **rows), output, model=tiny, always_answer=True)
    moved = shutil.copytree(tiny, tmp_path / "renamed")
    again = answer_files(source, output, model=moved, always_answer=True)
    assert (counts(again), again["model_loads"], again["latency_ms"]["p50"]) == ((20, 0, 20), 0, None)
    assert pq.read_table(output / "stats").num_rows == 0

    rows = {name: values[1:] for name, values in rows.items()}
    rows["context"][0] += " and more"
    assert counts(answer_files(write(source, **rows), output, model=tiny, always_answer=True)) == (19, 1, 18)
    assert answers(output) == expected(Reader(tiny, always_answer=True), rows)
    assert counts(answer_files(source, output, model=tiny, top_k=2)) == (19, 19, 0)
    assert counts(answer_files(source, output, model=family("bert", 1))) == (19, 19, 0)


def test_a_new_question_is_the_only_one_inferred(tiny, tmp_path):
    rows, output = corpus(10), tmp_path / "out"
    source = write(tmp_path / "in.parquet", id=rows["id"], context=rows["context"])
    assert counts(answer_files(source, output, model=tiny, questions=["who", "when"])) == (20, 20, 0)
    named = {"a": "who", "b": "when", "c": "why"}
    assert counts(answer_files(source, output, model=tiny, questions=named, wide=True)) == (30, 10, 20)
    assert [row["qa_c"] for row in answers(output)] == Reader(tiny).answer(["why"] * 10, rows["context"])[
        "answer"
    ].to_pylist()


@pytest.mark.slow
def test_failed_rows_are_marked_retried_and_budgeted(fragile, tmp_path):
    rows, source, output = corpus(200), tmp_path / "in.parquet", tmp_path / "out"
    rows["context"][9] = "the poison"
    record = answer_files(write(source, **rows), output, model=fragile)
    assert record["statuses"]["failed"] == 1
    assert counts(answer_files(source, output, model=fragile)) == (200, 1, 199)
    before = answers(output)

    spoilt = corpus(6000, seed=1)
    spoilt["context"][::4] = [f"poison {text}" for text in spoilt["context"][::4]]
    with pytest.raises(SpanmillError, match="over the budget of 60"):
        answer_files(write(source, **spoilt), output, model=fragile)
    assert answers(output) == before
    failed = json.loads(max((output / "_spanmill/history").iterdir()).read_text())
    assert not failed["succeeded"]
    assert failed["inferred"] < 6000


def test_an_input_of_only_invalid_rows_publishes_nothing(tiny, tmp_path):
    with pytest.raises(SpanmillError, match=r"every row is invalid \(context is blank\)"):
        answer_files(
            write(tmp_path / "in.parquet", question=["a", "b"], context=["", ""]),
            tmp_path / "out",
            model=tiny,
        )
    assert not (tmp_path / "out/answers").exists()


@pytest.mark.slow
def test_a_row_keeps_its_model_in_an_ab_run(family, tmp_path):
    rows, source, output = corpus(400), tmp_path / "in.parquet", tmp_path / "out"
    rows["question"][:20], rows["context"][:20] = ["who"] * 20, [None] * 20  # one key, in both arms
    readers = [Reader(family("bert", seed)) for seed in (0, 1)]
    settings = {
        "models": [{"model": family("bert", 0), "share": 3}, {"model": family("bert", 1)}],
        "split_col": "id",
    }
    record = answer_files(write(source, **rows), output, **settings)
    table, each = (
        answers(output),
        {reader.model.prepared.label: expected(reader, rows) for reader in readers},
    )
    assert table == [each[row["qa_model"]][row["id"]] for row in table]
    assert 270 < sum(row["qa_model"] == readers[0].model.prepared.label for row in table) < 330
    assert pd.read_parquet(output / "stats").model_loads.max() == 1
    assert set(record["by_model"]) == set(evaluate_output(output, "question")["by_model"]) == set(each)
    answer_files(write(source, **corpus(100, seed=5)), output, allow_shrink=True, **settings)
    assert [row["qa_model"] for row in answers(output)] == [row["qa_model"] for row in table[:100]]


def test_long_documents_prompt_a_suggestion(tiny, tmp_path):
    source = write(tmp_path / "in.parquet", **corpus(2, words=(2000, 2100)))
    assert "spanmill teach" in answer_files(source, tmp_path / "out", model=tiny, read="all")["notes"][0]


def test_device_cuda_without_a_gpu_is_one_line(tiny, tmp_path, monkeypatch):
    import torch

    if torch.cuda.is_available():
        pytest.skip("needs a machine without a GPU")
    with pytest.raises(SpanmillError, match=r"^cannot use the GPU .*without it$"):
        answer_files(write(tmp_path / "in.parquet", **corpus(2)), tmp_path / "out", model=tiny, device="cuda")


def test_a_job_counts_only_its_own_work(spark, tiny, tmp_path):
    earlier = spark.read.parquet(str(write(tmp_path / "earlier.parquet", **corpus(50, seed=9))))
    answer_questions(earlier, tiny).collect()
    record = answer_files(write(tmp_path / "in.parquet", **corpus(3)), tmp_path / "out", model=tiny)
    assert counts(record) == (3, 3, 0)


def test_a_retried_stage_does_not_look_like_changed_input(spark, tiny, tmp_path, monkeypatch):
    scratch, lost, to_output = (
        spark.sparkContext.getConf().get("spark.local.dir"),
        tmp_path / "lost",
        answering.to_output,
    )

    @sql.udf("boolean")
    def lose_the_shuffle(_):
        if not lost.exists():
            lost.touch()
            for path in Path(scratch).rglob("shuffle_*"):
                path.unlink(missing_ok=True)
        return True

    def in_many_tasks(*arguments):
        return to_output(*arguments).repartition(8).where(lose_the_shuffle.asNondeterministic()("id"))

    monkeypatch.setattr(answering, "to_output", in_many_tasks)
    source = write(tmp_path / "in.parquet", id=range(40), context=corpus(40)["context"])
    record = answer_files(source, tmp_path / "out", model=tiny, questions=["a", "b"], wide=True)
    assert (record["rows"], len(answers(tmp_path / "out")), lost.exists()) == (80, 40, True)


@pytest.mark.slow
def test_a_dry_run_counts_the_work_and_writes_nothing(tiny, tmp_path):
    rows, output = corpus(300), tmp_path / "out"
    assert (
        answer_files(write(tmp_path / "in.parquet", **rows), output, model=tiny, dry_run=True)["to_infer"]
        == 300
    )
    assert not output.exists()
    assert counts(answer_files(tmp_path / "in.parquet", output, model=tiny, limit=100)) == (100, 100, 0)
    before = {path: path.stat().st_mtime_ns for path in output.rglob("*")}
    plan = answer_files(tmp_path / "in.parquet", output, model=tiny, dry_run=True)
    assert {path: path.stat().st_mtime_ns for path in output.rglob("*")} == before
    assert (
        (plan["rows"], plan["to_infer"], plan["reused"])
        == counts(answer_files(tmp_path / "in.parquet", output, model=tiny))
        == (300, 200, 100)
    )
    assert plan["tokens"] == pytest.approx(pd.read_parquet(output / "stats").tokens.sum(), rel=0.1)
    assert plan["estimated_seconds"] > 0
