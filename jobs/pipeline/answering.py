"""From a table of rows to a staged table of answers: the part that the nightly job and the stream share."""

from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.shards import PROBLEM
from spanmill.jobs.inputs.source import Source
from spanmill.jobs.pipeline.planning import Survey, spread, survey, task_count
from spanmill.jobs.pipeline.progress import over_budget, watch
from spanmill.jobs.pipeline.result_cache import (
    KEY,
    ResultCache,
    document_key,
    fingerprint,
    of_arm,
    question_key,
)
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.runtime.cluster import has_gpus, task_slots
from spanmill.reader.schema import FAILED, STATUSES
from spanmill.udfs.columns import column
from spanmill.udfs.layout import CONTEXT, RESULT, mark_rows, to_output, to_pairs, udf_arguments
from spanmill.udfs.udf import build_udf
from spanmill.udfs.worker_stats import WorkerStatsParam

_ARROW_BATCH_BYTES = 64 << 20
# By default Parquet looks at a page's size only every 100 rows, and a row can be a whole book.
_WRITE_OPTIONS = {"parquet.page.size.row.check.min": "1", "parquet.page.size.row.check.max": "1000"}


def keyed_pairs(frame: DataFrame, run: Run) -> DataFrame:
    rows = mark_rows(frame, run.settings)
    if PROBLEM in rows.columns:  # what was made of a malformed line cannot be trusted
        rows = rows.withColumn(CONTEXT, sql.when(sql.col(PROBLEM).isNull(), sql.col(CONTEXT)))
    rows = rows.select("*", document_key(of_arm([fingerprint(model, run.settings) for model in run.models])))
    return to_pairs(rows, run.settings).select("*", question_key())


def stage_answers(
    spark: SparkSession, run: Run, source: Source, cache: ResultCache, path: str, budget_rows: int = 0
) -> DataFrame:
    """Infer what the cache lacks, and write the table to `path`. Returns the pairs with their results.

    The error budget is a share of the rows, or of `budget_rows` if that is more.
    """
    run.notes = source.notes
    pairs, known = keyed_pairs(source.frame, run), cache.earlier()
    work = survey(pairs, known, run.settings, [column(name) for name in source.frame.columns if source.files])
    run.reused = work.reused
    allowed = run.settings.max_failed_share * max(work.rows, budget_rows)
    if work.pending:
        pending = pairs.join(known.select(*KEY), KEY, "left_anti") if known else pairs
        _infer(spark, run, pending, work, cache, allowed)

    answered = _with_results(pairs, cache.everything(), run)
    counts, status = Observation(), sql.col(RESULT)["status"]
    tallies = (sql.count_if(status == name).alias(name) for name in STATUSES)
    observed = answered.observe(counts, sql.count("*").alias("rows"), *tallies)
    to_output(observed, run.settings).write.options(**_WRITE_OPTIONS).parquet(path)
    statuses = {name: counts.get.get(name, 0) for name in STATUSES}
    if not counts.get.get("rows", 0) == sum(statuses.values()) == work.rows:
        raise SpanmillError("the input changed during the run: run again; finished rows are reused")
    run.statuses = statuses
    if statuses[FAILED] > allowed:
        raise over_budget(statuses[FAILED], allowed)
    return answered


def _infer(
    spark: SparkSession, run: Run, pending: DataFrame, work: Survey, cache: ResultCache, allowed: float
) -> None:
    settings = run.settings
    workers = spark.sparkContext.accumulator({}, WorkerStatsParam())
    udf = build_udf(spark, run.models, settings, workers)
    operations = max(model.manifest.operations for model in run.models)
    tasks = task_count(work, task_slots(spark), operations, settings.may_use_gpu and has_gpus(spark))
    if spark.version < "4":  # which closes a batch only at a number of rows
        rows = min(10_000, max(1, _ARROW_BATCH_BYTES // work.longest))
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", rows)
    results = spread(pending, work, tasks).select(*KEY, udf(*udf_arguments(settings)).alias(RESULT))
    try:
        watch(spark, lambda: cache.add(results), workers, work.pending, allowed)
    finally:
        run.workers = workers.value


def _with_results(pairs: DataFrame, results: DataFrame, run: Run) -> DataFrame:
    # A model keeps its results when its folder is renamed, so the label is today's.
    result = sql.col(RESULT).withField("model", of_arm([model.label for model in run.models]))
    if PROBLEM in pairs.columns:
        result = result.withField("note", sql.coalesce(PROBLEM, sql.col(RESULT)["note"]))
    return pairs.join(results, KEY, "left").withColumn(RESULT, result)
