"""`spanmill stream`: Structured Streaming finds new files, and each micro-batch is a small nightly run."""

import logging
import os
from collections import Counter
from typing import Any

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.cache.result_cache import ResultCache
from spanmill.jobs.cache.segment_cache import CacheHome, SegmentCache
from spanmill.jobs.inputs.files import Listing, for_each_file
from spanmill.jobs.inputs.formats import DOCUMENTS, data_files
from spanmill.jobs.inputs.source import FileReader, check_unchanged
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import ANSWERS, STATS
from spanmill.jobs.outputs.publishing import batch_name
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.reviews import stored_verdicts
from spanmill.jobs.outputs.table import table_columns, with_more_columns
from spanmill.jobs.outputs.worker_table import stats_file
from spanmill.jobs.pipeline.answering import stage_answers
from spanmill.jobs.pipeline.arrivals import Arrivals
from spanmill.jobs.pipeline.asking import reply_contents
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.runtime.failures import one_line_errors
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.session import JobSession, job_session
from spanmill.jobs.runtime.store import FileInfo, Location, Store, literal
from spanmill.reader.live_settings import PROBE_PAIR, LiveSettings, Setup, check_probe
from spanmill.reader.request import Request
from spanmill.udfs.layout import same_columns
from spanmill.udfs.udf import job_udf
from spanmill.udfs.worker_stats import WorkerStatsParam

_LISTING = "path string, modificationTime timestamp, length long, content binary"
_OPTIONS = {
    "recursiveFileLookup": "true",
    "maxFilesPerTrigger": "1000",
    "maxFileAge": "36500d",  # or a file that arrives with an old date is passed over in silence
}
_NOT_FOR_STREAMS = ("partition_by", "append", "table", "cache", "limit", "dry_run")
_BUDGET_ROWS = 1000  # one bad row in a small file must not stop a stream

log = logging.getLogger("spanmill")


def stream_files(
    input: Location, output: Location, drain: bool = False, **settings: Any
) -> dict[str, Any] | None:
    """What `spanmill stream` does. With `drain` it returns run.json's content once no file is waiting."""
    first = load_settings(**settings)
    if path := surely_absent(input, first):
        raise _no_folder(f"file:{path}")
    with job_session(first, *((input, output) if drain else ())) as session:
        store, folder = session.store(input), Output(session.store(output))
        if not (store.exists(store.root) and store.entry(store.root).folder):
            raise _no_folder(store.root)
        folder.refuse_overlap([store.root])
        with folder.locked("stream", replacing=False):
            run = Run(folder.run_id, os.fspath(input), first, Request.load(first))
            with run.recording_failure(folder):
                _Stream(session, store, folder, settings, run).follow(drain)
            record = folder.record()
            return record.as_dict() if record else None


def _no_folder(path: str) -> SpanmillError:
    return SpanmillError(f"no folder at {path}: a stream watches a folder")


class _Stream:
    def __init__(
        self, session: JobSession, store: Store, output: Output, given: dict[str, Any], run: Run
    ) -> None:
        self._session, self._spark, self._store, self._output = session, session.spark, store, output
        self._first_settings, self._location = run.settings, run.location
        self._error: Exception | None = None
        self._check_settings(run.settings)
        self._live = LiveSettings(given, run.settings, run.request)
        self._arrivals = Arrivals(store, output)

    def follow(self, drain: bool) -> None:
        """The query runs in the shared session, where a caller can see it and stop it."""
        listing = self._session.shared.readStream.load(
            literal(self._store.root), "binaryFile", _LISTING, **_OPTIONS
        )
        writer = listing.select("path").writeStream.foreachBatch(self._guarded)
        writer = writer.trigger(availableNow=True) if drain else writer.trigger(processingTime="1 second")
        query = writer.option("checkpointLocation", self._output.private("checkpoint")).start()
        try:
            while not query.awaitTermination(1):
                pass
        except StreamingQueryException:
            if self._error:
                raise self._error from None
            raise
        finally:
            query.stop()

    def _guarded(self, listing: DataFrame, batch: int) -> None:
        try:
            self._micro_batch([row.path for row in listing.collect()], batch)
        except Exception as error:  # Spark would hand it back as text
            self._error = error
            raise

    def _micro_batch(self, paths: list[str], batch: int) -> None:
        before, output = self._output.record(), self._output
        if before and before.batch is not None and before.batch >= batch:
            return  # it was published, but killed before Spark noted that
        if before is None or before.format_version == 1:
            self._drop_unrecorded_files(batch)
        self._live.refresh(self._try_out)
        setup = self._live.current
        arrived = self._arrivals.take(paths)
        files, settings = self._data_among(arrived, before)
        for file in set(arrived) - set(files):
            log.warning("skipped, as it is not data: %s", file.path)
        self._arrivals.save(batch, has_rows=bool(files))
        if not files:
            return
        run = Run(
            f"{output.run_id}-{batch_name(batch)}",
            self._location,
            setup.settings,
            setup.request.with_verdicts(stored_verdicts(output)),
            models=setup.models,
        )
        columns = table_columns(self._spark, output.path(ANSWERS), before) if before else None
        with self._session.scope() as session:
            source = FileReader(session, Listing(self._store, files), settings, columns).read()
            home = CacheHome(self._spark, output, settings, output.staging)
            cache, replies = (
                ResultCache(home, setup.models, run.request),
                SegmentCache(home, reply_contents()),
            )
            staged = stage_answers(run, source, cache, replies, output, budget_rows=_BUDGET_ROWS)
        check_unchanged(source, for_each_file(lambda file: self._store.entry(file.path), files))

        # Spark replays a batch with the same files until it is noted as done, and run.json marks it here.
        record, totals = run.record(), Counter(before.statuses if before else {})
        totals.update(record.statuses)
        whole = record.model_copy(update={"batch": batch, "rows": totals.total(), "statuses": dict(totals)})
        whole.columns = with_more_columns(self._spark, columns, staged.columns).json()
        output.publish(whole, stats_file(run.workers))
        run.leave_metrics(output, record)
        log.info(record.summary().replace("\n", "; "))

    def _data_among(
        self, arrived: list[FileInfo], before: RunRecord | None
    ) -> tuple[list[FileInfo], Settings]:
        """The files to read, and with what. A stream holds documents or rows of tables, as it began."""
        settings = self._live.current.settings
        if before and before.input_format == DOCUMENTS:
            settings = settings.model_copy(update={"format": DOCUMENTS})
        listing = Listing(self._store, arrived)
        kind, files = data_files(listing, settings)
        if settings.format != "auto":
            return files, settings
        if before or not settings.questions:
            return ([] if kind == DOCUMENTS else files), settings
        return (arrived if files else []), settings  # the first files settle it, as a folder's do for a run

    def _check_settings(self, settings: Settings) -> None:
        for key in (key for key in _NOT_FOR_STREAMS if getattr(settings, key)):
            raise SpanmillError(f"{key} is for `spanmill answer`: a stream adds every row to one table")
        record = self._output.record()
        if not same_columns(record.layout if record else self._first_settings, settings):
            raise SpanmillError(
                "these settings would change the columns of a stream's table: use another OUTPUT"
            )

    def _drop_unrecorded_files(self, batch: int) -> None:
        """In format 1, a micro-batch that was cut short left files that run.json does not count."""
        for folder in (ANSWERS, STATS):
            for file in self._output.store.matching(
                f"{literal(self._output.path(folder))}/{batch_name(batch)}-*"
            ):
                self._output.store.delete(file.path)

    def _try_out(self, setup: Setup) -> None:
        """On an executor, with each model."""
        self._check_settings(setup.settings)
        with one_line_errors():
            workers = self._spark.sparkContext.accumulator({}, WorkerStatsParam())
            udf = job_udf(self._spark, setup.models, setup.settings, setup.request, workers)
            arms = self._spark.range(0, len(setup.models), 1, 1)
            results = arms.select(udf(*map(sql.lit, PROBE_PAIR), "id", sql.lit(0))).collect()
        check_probe([result.status for (result,) in results])
