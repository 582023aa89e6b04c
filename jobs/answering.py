"""From a table of rows to a staged table of answers: the part that the nightly job and the stream share."""

from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as sql

from spanmill.configs import SpanmillError
from spanmill.jobs.ledger import KEY, Ledger, document_key, fingerprint, of_arm, question_key
from spanmill.jobs.planning import Survey, spread, survey, task_count
from spanmill.jobs.progress import over_budget, watch
from spanmill.jobs.record import Run
from spanmill.jobs.session import has_cards, task_slots
from spanmill.jobs.shards import PROBLEM
from spanmill.jobs.source import Source
from spanmill.reader.schema import FAILED, STATUSES
from spanmill.udfs.columns import column
from spanmill.udfs.layout import CONTEXT, RESULT, mark_rows, to_output, to_pairs, udf_arguments
from spanmill.udfs.tally import TallyParam
from spanmill.udfs.udf import build_udf

_ARROW_BATCH_BYTES = 64 << 20
# By default Parquet looks at a page's size only every 100 rows, and a row can be a whole book.
_WRITE_OPTIONS = {"parquet.page.size.row.check.min": "1", "parquet.page.size.row.check.max": "1000"}


def keyed_pairs(frame: DataFrame, run: Run) -> DataFrame:
    rows = mark_rows(frame, run.settings)
    if PROBLEM in rows.columns:  # what was made of a malformed line cannot be trusted
        rows = rows.withColumn(CONTEXT, sql.when(sql.col(PROBLEM).isNull(), sql.col(CONTEXT)))
    rows = rows.select(
        "*", document_key(of_arm([fingerprint(bundle, run.settings) for bundle in run.bundles]))
    )
    return to_pairs(rows, run.settings).select("*", question_key())


def stage_answers(
    spark: SparkSession, run: Run, source: Source, ledger: Ledger, path: str, budget_rows: int = 0
) -> DataFrame:
    """Infer what the ledger lacks, and write the table to `path`. Returns the pairs with their results.

    The error budget is a share of the rows, or of `budget_rows` if that is more.
    """
    run.notes = source.notes
    pairs, known = keyed_pairs(source.frame, run), ledger.earlier()
    work = survey(pairs, known, run.settings, [column(name) for name in source.frame.columns if source.files])
    run.reused = work.reused
    allowed = run.settings.max_failed_share * max(work.rows, budget_rows)
    if work.pending:
        pending = pairs.join(known.select(*KEY), KEY, "left_anti") if known else pairs
        _infer(spark, run, pending, work, ledger, allowed)

    answered = _with_results(pairs, ledger.everything(), run)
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
    spark: SparkSession, run: Run, pending: DataFrame, work: Survey, ledger: Ledger, allowed: float
) -> None:
    settings = run.settings
    tally = spark.sparkContext.accumulator({}, TallyParam())
    udf = build_udf(spark, run.bundles, settings, tally)
    operations = max(bundle.manifest.operations for bundle in run.bundles)
    tasks = task_count(work, task_slots(spark), operations, settings.device != "cpu" and has_cards(spark))
    if spark.version < "4":  # which closes a batch only at a number of rows
        rows = min(10_000, max(1, _ARROW_BATCH_BYTES // work.longest))
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", rows)
    results = spread(pending, work, tasks).select(*KEY, udf(*udf_arguments(settings)).alias(RESULT))
    try:
        watch(spark, lambda: ledger.add(results), tally, work.pending, allowed)
    finally:
        run.tally = tally.value


def _with_results(pairs: DataFrame, results: DataFrame, run: Run) -> DataFrame:
    # A model keeps its results when its folder is renamed, so the label is today's.
    result = sql.col(RESULT).withField("model", of_arm([bundle.label for bundle in run.bundles]))
    if PROBLEM in pairs.columns:
        result = result.withField("note", sql.coalesce(PROBLEM, sql.col(RESULT)["note"]))
    return pairs.join(results, KEY, "left").withColumn(RESULT, result)
