import pytest
from forms import delivery_note
from pyspark.sql import functions as sql
from tables import corpus, expected, write

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.reader.schema import answer_schema
from spanmill.udfs import answer_questions, answer_udf


def collected(frame):
    return sorted(
        (row.asDict(True) for row in frame.drop("qa_latency_ms").collect()), key=lambda row: row["id"]
    )


def test_a_dataframe_gets_the_models_answers_and_keeps_its_columns(spark, tiny, tmp_path):
    rows = corpus(30) | {"big": [None, *range(2**62, 2**62 + 29)], "a.b`c": ["x"] * 30}
    rows["context"][3], rows["question"][4] = None, " "
    frame = spark.read.parquet(str(write(tmp_path / "in.parquet", **rows)))
    result = answer_questions(frame, model=tiny, top_k=3)
    assert result.columns == [*rows, *(f"qa_{name}" for name in answer_schema(False).names)]
    assert collected(result) == expected(Reader(tiny, top_k=3), rows)
    assert result.select(sql.spark_partition_id()).distinct().count() >= 2
    assert [row.id for row in answer_questions(frame, tiny, partitions=0).select(frame.id).collect()] == rows[
        "id"
    ]


def test_a_documents_taught_questions_stay_together_and_others_are_shared_out(spark, tiny, notes_guide):
    guide, questions = notes_guide
    taught = [(each["text"], delivery_note(at)[0]) for each in questions.values() for at in range(50, 58)]
    others = [(f"who {at}", "the monks") for at in range(12)]
    frame = spark.createDataFrame(taught + others, "question string, context string")
    result = answer_questions(frame, tiny, guide=guide, partitions=3)
    assert result.columns == [*frame.columns, *(f"qa_{name}" for name in answer_schema(False).names)]
    tasks = result.withColumn("task", sql.spark_partition_id()).groupBy("context", "qa_source")
    counts = [(row.qa_source, row[2]) for row in tasks.agg(sql.count_distinct("task")).collect()]
    assert sorted(counts) == 8 * [("guide", 1)] + [("model", 3)]


def test_the_udf_works_from_sql_with_the_default_model(spark):
    spark.udf.register("answer", answer_udf())
    query = (
        "select answer(q, c) r from values ('Who won?', 'Ada Quill won the race.'), ('Who?', null) t(q, c)"
    )
    found = spark.sql(f"select r.* from ({query})").collect()
    assert [(row.status, row.answer, row.start) for row in found] == [
        ("answered", "Ada Quill", 0),
        ("invalid", None, None),
    ]


def test_a_filter_on_the_result_infers_each_row_once(spark, tiny, tmp_path):
    frame = spark.read.parquet(str(write(tmp_path / "in.parquet", **corpus(4))))
    filtered = answer_questions(frame, tiny).where("qa_score > 0 and qa_status = 'answered'")
    plan = filtered._jdf.queryExecution().optimizedPlan().toString()
    assert (plan.count("ArrowEvalPython"), plan.count("[answer(")) == (1, 1)


def test_a_worker_loads_once_for_any_request_with_the_tasks_threads(spark, family):
    model = family("bert", 7)
    for top_k in (1, 7):
        udf = answer_udf(model, top_k=top_k)
        spark.range(0, 8, 1, 8).select(udf(sql.lit("who"), sql.lit("the monks"))).collect()

    def inspect(batches):
        import pandas as pd

        from spanmill.udfs.worker_models import _models

        list(batches)
        held = [each for each in _models.values() if each.prepared.name == model]
        yield pd.DataFrame([(len(held), each.settings.threads) for each in held], columns=["held", "threads"])

    seen = spark.range(0, 16, 1, 16).mapInPandas(inspect, "held int, threads int").collect()
    assert set(map(tuple, seen)) == {(1, 1)}


def test_bytes_that_are_not_utf8_make_the_row_invalid(spark, tiny):
    frame = spark.sql("select 'who' question, cast(X'636166E9' as string) context")
    [row] = answer_questions(frame, tiny).select("qa_status", "qa_note").collect()
    assert tuple(row) == ("invalid", "context is not valid UTF-8")
    assert frame.select(answer_udf(tiny)("question", frame.context)).first()[0].note == row.qa_note


def test_questions_over_a_corpus_long_and_wide(spark, tiny):
    contexts = ["the monks began", "the monks began", None, "salt from the coast"]
    frame = spark.createDataFrame(list(enumerate(contexts)), "id int, context string")
    questions = {"who": "who began", "from.where": "where from"}
    long = answer_questions(frame, tiny, questions=questions, always_answer=True).collect()
    assert sorted((row.id, row.qa_question_name, row.qa_question) for row in long) == sorted(
        (index, *item) for index in range(4) for item in questions.items()
    )
    wide = answer_questions(frame, tiny, questions=questions, wide=True, always_answer=True)
    assert wide.columns == ["id", "context", "qa_who", "qa_from.where", "qa_details"]
    by_id = {row.id: row for row in wide.collect()}
    assert [by_id[index].context for index in range(4)] == contexts
    for row in long:
        assert by_id[row.id][f"qa_{row.qa_question_name}"] == row.qa_answer
        assert by_id[row.id].qa_details[row.qa_question_name].score == row.qa_score


def test_columns_are_found_loosely_and_a_literal_name_wins(spark, tiny):
    frame = spark.sql(
        "select 'who' as ` QUESTION`, named_struct('Body', 'nested', 'x', 'inner') doc, 'literal' as `doc.x`"
    )
    for name, answer in (("doc.body", "nested"), ("doc.x", "literal")):
        assert answer_questions(frame, tiny, context_col=name, always_answer=True).first().qa_answer == answer


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("'a' question, 'b' contxt", "no column 'context' .did you mean 'contxt'.*--context-col"),
        ("'a' question, 1 context", "holds int"),
        ("'a' question, 'b' Context, 'c' CONTEXT", "could mean 'Context' and 'CONTEXT'"),
        ("'a' question, 'b' context, 1 QA_score", "--prefix"),
    ],
)
def test_column_trouble_is_named_before_any_work(spark, tiny, columns, message):
    with pytest.raises(SpanmillError, match=message):
        answer_questions(spark.sql(f"select {columns}"), tiny)
