"""From a table of rows to a staged table of answers: the part that the nightly job and the stream share."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError
from spanmill.jobs.cache.keys import KEY, document_key, fingerprint, of_arm, question_keys
from spanmill.jobs.cache.result_cache import ResultCache
from spanmill.jobs.cache.segment_cache import SegmentCache
from spanmill.jobs.cache.stored import decided_under
from spanmill.jobs.inputs.shards import NOTE, PROBLEM
from spanmill.jobs.inputs.source import Source
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import ANSWERS
from spanmill.jobs.outputs.table import StagedTable, write_table
from spanmill.jobs.pipeline.asking import with_replies
from spanmill.jobs.pipeline.planning import Survey, spread, survey, task_count
from spanmill.jobs.pipeline.progress import over_budget, watch
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.review.following import follow_reviews, stored_reviews
from spanmill.jobs.runtime.cluster import has_gpus, task_slots
from spanmill.reader.schema import ANSWERED, FAILED, STATUSES
from spanmill.udfs.columns import column
from spanmill.udfs.finishing import finished
from spanmill.udfs.layout import (
    CONTEXT,
    NAME,
    QUESTION,
    RESULT,
    mark_rows,
    to_output,
    to_pairs,
    udf_arguments,
)
from spanmill.udfs.udf import job_udf
from spanmill.udfs.worker_stats import WorkerStatsParam, total

_ARROW_BATCH_BYTES = 64 << 20


def keyed_pairs(frame: DataFrame, run: Run) -> DataFrame:
    rows = mark_rows(frame, run.settings)
    if PROBLEM in rows.columns:  # what was made of a malformed line cannot be trusted
        rows = rows.withColumn(CONTEXT, sql.when(sql.col(PROBLEM).isNull(), sql.col(CONTEXT)))
    rows = rows.select("*", document_key(of_arm([fingerprint(model, run.settings) for model in run.models])))
    asked = question_keys(run.settings, run.request, sql.col(QUESTION), sql.col(NAME))
    return to_pairs(rows, run.settings).select("*", asked)


def pending_pairs(pairs: DataFrame, known: DataFrame | None) -> DataFrame:
    return pairs.join(known.select(*KEY), KEY, "left_anti") if known else pairs


def planned_tasks(spark: SparkSession, run: Run, work: Survey) -> int:
    operations = max(model.manifest.operations for model in run.models)
    on_gpus = run.may_use_model and run.settings.may_use_gpu and has_gpus(spark)
    return task_count(work, task_slots(spark), operations, on_gpus)


def stage_answers(
    run: Run,
    source: Source,
    cache: ResultCache,
    replies: SegmentCache,
    output: Output,
    partition_by: Sequence[str] = (),
    budget_rows: int = 0,
) -> StagedTable:
    """Infer what the cache lacks, and write the table to the OUTPUT's staging folder.

    The error budget is a share of the rows, or of `budget_rows` if that is more.
    """
    run.notes, run.input_format, run.extracted = source.notes, source.format, source.extracted
    pairs = keyed_pairs(source.frame, run)
    known = cache.reuse(pairs)
    work = survey(pairs, known, run.settings, _all_values(source))
    run.reused = work.reused
    allowed = run.settings.max_failed_share * max(work.rows, budget_rows)
    if work.pending:
        _infer(run, pending_pairs(pairs, known), work, cache, allowed)

    pairs = _with_results(pairs, cache, run)
    reviews = stored_reviews(pairs.sparkSession, output, save=True)
    is_micro_batch = source.listing is not None and not source.listing.is_whole
    is_whole = not (run.settings.append or run.settings.limit or is_micro_batch)
    run.request, run.reviews = follow_reviews(reviews, pairs, run.settings, run.request, is_whole)
    if run.settings.llm_url:
        pairs = with_replies(pairs, run, replies, _allowed_llm_failures(run, work, allowed))
    table = to_output(finished(pairs, run.settings, run.request), run.settings)
    path = f"{output.staging}/{ANSWERS}"
    staged = write_table(table, output.store, path, run.settings, partition_by, empty=not work.rows)
    statuses = {name: staged.totals[name] for name in STATUSES}
    if not staged.totals.total() == sum(statuses.values()) == work.rows:
        raise SpanmillError("the input changed during the run: run again; finished rows are reused")
    run.statuses = statuses
    if statuses[FAILED] > allowed:
        raise over_budget(statuses[FAILED], allowed)
    return staged


def _allowed_llm_failures(run: Run, work: Survey, allowed: float) -> float:
    """What the model's failures have left of the budget."""
    if (
        "yes_no" in run.settings.variant_types
    ):  # such a row has no answer of ours to keep, so a stream waits too
        allowed = run.settings.max_failed_share * work.rows
    return max(0, allowed - total(run.workers.values()).counts[FAILED])


def _all_values(source: Source) -> list[Column]:
    """What the first pass must decode to find any damage. `hash` refuses a VARIANT, but not its text."""
    if source.format not in ("parquet", "orc"):
        return []
    return [
        column(field.name).cast("string") if '"variant"' in field.dataType.json() else column(field.name)
        for field in source.frame.schema
    ]


def _infer(run: Run, pending: DataFrame, work: Survey, cache: ResultCache, allowed: float) -> None:
    spark = pending.sparkSession
    workers = spark.sparkContext.accumulator({}, WorkerStatsParam())
    udf = job_udf(spark, run.models, run.settings, run.request, workers)
    if spark.version < "4":  # which closes a batch only at a number of rows
        rows = min(10_000, max(1, _ARROW_BATCH_BYTES // work.longest))
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", rows)
    placed = spread(pending, work, planned_tasks(spark, run, work))
    results = placed.select(*KEY, udf(*udf_arguments(run.settings)).alias(RESULT))
    try:
        watch(spark, lambda: cache.add(results), workers, work.pending, allowed)
    finally:
        run.workers = workers.value


def _with_results(pairs: DataFrame, cache: ResultCache, run: Run) -> DataFrame:
    """Adds each pair's stored RESULT, with what is known of its file."""
    result = sql.col(RESULT)
    joined = pairs.join(cache.own_rows(), KEY, "left").withColumn(RESULT, decided_under(cache.margin))
    note, sure = result["note"], result["sure"]
    if NOTE in pairs.columns:
        note = sql.coalesce(sql.concat(NOTE, sql.lit("; "), note), NOTE, note)
        # The answer may stand in what was not read.
        sure = sql.when(sure, sql.col(NOTE).isNull() | (result["status"] == ANSWERED)).otherwise(sure)
    if PROBLEM in pairs.columns:
        note = sql.coalesce(PROBLEM, note)
    # A model keeps its results when its folder is renamed, so the label is today's.
    model = of_arm([model.label for model in run.models])
    return joined.withColumn(
        RESULT, result.withField("note", note).withField("sure", sure).withField("model", model)
    )
