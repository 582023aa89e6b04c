"""The steps from INPUT's rows to a published table: once for a nightly run, and for each micro-batch."""

from collections import Counter
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.cache.result_cache import ResultCache
from spanmill.jobs.cache.segment_cache import CacheHome, SegmentCache
from spanmill.jobs.inputs.formats import DOCUMENTS
from spanmill.jobs.inputs.source import Source, check_unchanged
from spanmill.jobs.outputs.catalog.partitions import with_other_partitions
from spanmill.jobs.outputs.catalog.table import CatalogTable
from spanmill.jobs.outputs.guards.losses import Answers
from spanmill.jobs.outputs.guards.shrink import check_shrink
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.stored import StoredTable
from spanmill.jobs.outputs.table import StagedTable, partition_columns, with_more_columns
from spanmill.jobs.outputs.worker_table import stats_file
from spanmill.jobs.pipeline.answering import stage_answers
from spanmill.jobs.pipeline.asking import reply_contents
from spanmill.jobs.pipeline.changes.measuring import measure_changes
from spanmill.jobs.pipeline.run import Run
from spanmill.reader.schema import INVALID
from spanmill.udfs.layout import result_column

_STREAM_BUDGET_ROWS = 1000  # one bad row in a small file must not stop a stream


class Target(NamedTuple):
    """Where a run's rows go."""

    stored: StoredTable | None  # what OUTPUT holds now
    kept: StoredTable | None  # the same, if the rows join it instead of replacing it
    catalog: CatalogTable | None = None


def answer_and_publish(
    run: Run, source: Source, home: CacheHome, target: Target
) -> tuple[RunRecord, list[SegmentCache]]:
    """Gives the table's record, and the caches that the run has used."""
    spark, output, settings = home.spark, home.output, run.settings
    run.skipped, run.documents_folder = source.skipped, source.documents_folder
    partition_by = partition_columns(source.frame, settings, output.store)
    if target.catalog:
        target.catalog.check_input(source.frame, partition_by)

    results, replies = ResultCache(home, run.models, run.request), SegmentCache(home, reply_contents())
    budget_rows = 0 if run.batch is None else _STREAM_BUDGET_ROWS
    staged = stage_answers(run, source, results, replies, output, partition_by, budget_rows)
    check_unchanged(source)
    tonight, replaced = Answers(staged.read(spark), settings), None
    if run.batch is None:  # a micro-batch replaces nothing
        _refuse_all_invalid(tonight.rows, staged, settings, source.format == DOCUMENTS)
        replaced = target.kept.in_partitions(staged.partitions) if target.kept else target.stored
        check_shrink(replaced, staged, tonight)
    if settings.questions:
        measure_changes(run, output, tonight, replaced, target.kept)

    record = _describe_table(spark, run, staged, target)
    if target.catalog:
        output.check_replaceable(record)
        _commit(target.catalog, staged, target.kept)
    output.publish(record, stats_file(run.workers))
    run.leave_metrics(output, run.record())
    return record, [results, replies]


def _refuse_all_invalid(rows: DataFrame, staged: StagedTable, settings: Settings, documents: bool) -> None:
    if staged.totals[INVALID] == staged.totals.total() > 0:
        [(result,)] = rows.select(result_column(settings)).head(1)
        reason, _, advice = result.note.partition(": ")  # after a malformed line's reason comes its text
        advice = (advice or "check INPUT") if documents else "check --question-col and --context-col"
        raise SpanmillError(f"every row is invalid ({reason}), so nothing was published: {advice}")


def _describe_table(spark: SparkSession, run: Run, staged: StagedTable, target: Target) -> RunRecord:
    """From the record of this run's work to that of the table, which may keep earlier rows."""
    record, settings, kept = run.record(), run.settings, target.kept
    record.batch, record.table_id, record.files = run.batch, staged.table_id, staged.files
    record.table = settings.table if target.catalog else None
    record.columns = with_more_columns(spark, kept.columns if kept else None, staged.columns).json()
    record.trial &= kept is None or kept.record.trial
    record.partitions = staged.partitions if settings.partition_by else None
    if kept is None:
        return record
    if run.batch is not None:
        record.files = len(kept.files) + staged.files
        record.set_statuses(Counter(kept.record.statuses) + staged.totals)
        return record
    record.appended = list(staged.partitions)
    record.partitions = dict(sorted(((kept.record.partitions or {}) | staged.partitions).items()))
    record.files = len(kept.files)
    if staged.partitions:
        record.files += staged.files - len(kept.in_partitions(staged.partitions).files)
    record.set_statuses(sum((Counter(part.statuses) for part in record.partitions.values()), Counter()))
    record.models = kept.record.models | record.models
    return record


def _commit(catalog: CatalogTable, staged: StagedTable, kept: StoredTable | None) -> None:
    rows = staged.read(catalog.spark)
    if kept and not catalog.is_up_to_date:  # it lacks the earlier nights too
        earlier = kept.read(catalog.spark, skip_damaged=False)
        rows = with_other_partitions(rows, earlier, staged.partition_by)
    catalog.check_shrink(rows, staged.partition_by)
    catalog.commit(rows, staged.partition_by)
