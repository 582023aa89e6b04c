"""The main job: read, infer what the cache lacks, and publish."""

import logging
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.cache.result_cache import ResultCache
from spanmill.jobs.cache.segment_cache import CacheHome, SegmentCache
from spanmill.jobs.inputs.documents.texts import text_contents
from spanmill.jobs.inputs.files import refuse_absent
from spanmill.jobs.inputs.formats import DOCUMENTS
from spanmill.jobs.inputs.source import Input, check_unchanged
from spanmill.jobs.outputs.catalog import CatalogTable, in_partitions_of
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import ANSWERS
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.reviews import stored_verdicts
from spanmill.jobs.outputs.shrink import check_limited_run, check_shrink
from spanmill.jobs.outputs.table import (
    StagedTable,
    partition_columns,
    read_table,
    table_columns,
    with_more_columns,
)
from spanmill.jobs.outputs.worker_table import stats_file
from spanmill.jobs.pipeline.answering import stage_answers
from spanmill.jobs.pipeline.asking import reply_contents
from spanmill.jobs.pipeline.estimate import estimate
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.runtime.failures import explain
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.session import JobSession, job_session
from spanmill.jobs.runtime.store import Location, overlaps
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.reader.schema import INVALID, STATUSES
from spanmill.reader.tables.layout import fold
from spanmill.udfs.layout import result_column, same_columns

log = logging.getLogger("spanmill")


def answer_files(input: Location, output: Location, **settings: Any) -> dict[str, Any]:
    """What `spanmill answer` does. Keywords are settings, and the result is the content of run.json.

    With `dry_run` it is an estimate instead.
    """
    resolved = load_settings(**settings)
    run = Run("", os.fspath(input), resolved, Request.load(resolved))
    # Where there have been nights before, a missing input is a failed night, which the metrics must show.
    is_first_night = bool(surely_absent(output, resolved))
    if not resolved.pushgateway and (resolved.dry_run or is_first_night):
        refuse_absent(input, resolved)
    with ThreadPoolExecutor(1) as pool:
        models = pool.submit(open_models, run.settings)  # while the JVM starts
        with job_session(
            run.settings,
            input,
            output,
            *filter(None, [resolved.cache]),
            will_infer=is_first_night and not resolved.cache,
        ) as session:
            source, folder = Input(session, input, run.settings), Output(session.store(output))
            run.run_id = folder.run_id
            folder.refuse_overlap(source.places)
            home = _cache_home(session, run, source, folder)
            texts, replies = (
                SegmentCache(home, text_contents(run.settings)),
                SegmentCache(home, reply_contents()),
            )
            if run.settings.dry_run:
                run.models = models.result()
                return estimate(
                    run, source.read(None, texts), ResultCache(home, run.models, run.request)
                ).model_dump()
            with folder.locked("answer", replacing=not run.settings.append):
                with run.recording_failure(folder):
                    run.models, run.request = (
                        models.result(),
                        run.request.with_verdicts(stored_verdicts(folder)),
                    )
                    results = ResultCache(home, run.models, run.request)
                    record = _answer(session, run, source, texts, results, replies, folder)
                run.leave_metrics(folder, run.record())
                _tidy(results, texts, replies)
                return record.as_dict()


def _cache_home(session: JobSession, run: Run, source: Input, output: Output) -> CacheHome:
    shared = session.store(run.settings.cache) if run.settings.cache else None
    if shared and any(overlaps(place, shared.root) for place in [*source.places, output.root]):
        raise SpanmillError(
            f"--cache {shared.root} overlaps INPUT or OUTPUT: choose a folder apart from them"
        )
    run.cache = shared.root if shared else None
    return CacheHome(session.spark, output, run.settings, output.private(), shared)


def _tidy(*caches: SegmentCache) -> None:
    try:
        for cache in caches:
            cache.tidy()
    except (Py4JError, PySparkException, SpanmillError) as error:  # the table is out already
        log.warning("old results were not deleted; the next run tries again: %s", explain(error))


def _answer(
    session: JobSession,
    run: Run,
    input: Input,
    texts: SegmentCache,
    cache: ResultCache,
    replies: SegmentCache,
    output: Output,
) -> RunRecord:
    spark, settings, previous = session.spark, run.settings, output.record()
    check_limited_run(previous, settings)
    kept = _table_to_append_to(previous, settings)
    kept_columns = table_columns(spark, output.path(ANSWERS), kept) if kept else None
    catalog = None
    if settings.table and not settings.limit:
        written_before = previous is not None and previous.table == settings.table
        catalog = CatalogTable(session.shared, settings.table, settings, written_before)

    source = input.read(kept_columns, texts)
    staged = stage_answers(run, source, cache, replies, output, partition_columns(source.frame, settings))
    if source.files:
        check_unchanged(source, input.list_files())
    _refuse_all_invalid(spark, staged, settings, source.format == DOCUMENTS)
    check_shrink(previous, staged, settings)
    if settings.table and settings.limit:
        run.notes.append(f"a trial leaves table {settings.table} as it is")

    columns = with_more_columns(spark, kept_columns, staged.columns)
    record = _describe_table(run.record(), staged, columns, kept, settings)
    if catalog:
        record.table = settings.table
        output.check_replaceable(record)
        rows = staged.read(session.shared)
        catalog.check_shrink(rows, staged.partition_by)
        if kept_columns and not catalog.is_up_to_date:  # it lacks the earlier nights too
            earlier = read_table(session.shared, output.path(ANSWERS), kept_columns)
            untouched = ~sql.coalesce(in_partitions_of(rows, staged.partition_by), sql.lit(False))
            rows = rows.unionByName(earlier.where(untouched), allowMissingColumns=True)
        catalog.commit(rows, staged.partition_by)
    output.publish(record, stats_file(run.workers))
    return record


def _table_to_append_to(previous: RunRecord | None, settings: Settings) -> RunRecord | None:
    if not (settings.append and previous and previous.rows):
        return None
    if list(map(fold, previous.layout.partition_by)) != list(map(fold, settings.partition_by)):
        raise SpanmillError(
            f"cannot append: the table is not partitioned by {', '.join(settings.partition_by)}: "
            "run once over all the input without --append, or use another OUTPUT"
        )
    if not same_columns(previous.layout, settings):
        raise SpanmillError(
            "cannot append: these settings would change the table's columns: use another OUTPUT"
        )
    return previous


def _refuse_all_invalid(
    spark: SparkSession, staged: StagedTable, settings: Settings, documents: bool
) -> None:
    if staged.totals[INVALID] == staged.totals.total() > 0:
        [(result,)] = staged.read(spark).select(result_column(settings)).head(1)
        reason, _, advice = result.note.partition(": ")  # after a malformed line's reason comes its text
        advice = (advice or "check INPUT") if documents else "check --question-col and --context-col"
        raise SpanmillError(f"every row is invalid ({reason}), so nothing was published: {advice}")


def _describe_table(
    record: RunRecord, staged: StagedTable, columns: StructType, kept: RunRecord | None, settings: Settings
) -> RunRecord:
    """From the record of tonight's work to that of the table, which may keep earlier nights' partitions."""
    record.table_id, record.columns = staged.table_id, columns.json()
    record.trial = bool(settings.limit) and (kept is None or kept.trial)
    record.partitions = staged.partitions if settings.partition_by else None
    if kept:
        record.appended = list(staged.partitions)
        record.partitions = dict(sorted(((kept.partitions or {}) | staged.partitions).items()))
        totals = sum((Counter(part.statuses) for part in record.partitions.values()), Counter[str]())
        record.rows, record.statuses = totals.total(), {status: totals[status] for status in STATUSES}
        record.models = kept.models | record.models
    return record
