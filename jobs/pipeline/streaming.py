"""`spanmill stream`: each micro-batch of a folder's new files is a small run that adds to one table."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.cache.segment_cache import CacheHome
from spanmill.jobs.inputs.files import Listing
from spanmill.jobs.inputs.formats import DOCUMENTS, data_files, documents_among
from spanmill.jobs.inputs.shards import NoContextError
from spanmill.jobs.inputs.source import FileReader, Source
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.publishing import batch_name
from spanmill.jobs.outputs.stored import StoredTable, stored_table
from spanmill.jobs.pipeline.arrivals import Arrivals
from spanmill.jobs.pipeline.ledger import Ledger
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.pipeline.steps import Target, answer_and_publish
from spanmill.jobs.runtime.failures import one_line_errors
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.session import JobSession, job_session
from spanmill.jobs.runtime.store import FileInfo, Location, Store
from spanmill.reader.live_settings import PROBE_PAIR, LiveSettings, Setup, check_probe
from spanmill.reader.request import Request
from spanmill.udfs.columns import has_column
from spanmill.udfs.layout import same_columns
from spanmill.udfs.udf import job_udf
from spanmill.udfs.worker_stats import WorkerStatsParam

_NOT_FOR_STREAMS = ("partition_by", "append", "table", "cache", "limit", "dry_run")
_ROW_EXTENSIONS = re.compile(r"(?i)\.(parquet|jsonl|ndjson|csv|tsv)\b")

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
                stream = _Stream(session, store, folder, settings, run)
                if drain:
                    stream.drain()
                else:
                    stream.follow()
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
        self._ledger = Ledger(output)
        self._arrivals = Arrivals(store, self._ledger)

    def drain(self) -> None:
        while waiting := self._arrivals.waiting():
            if waiting.files:
                self._micro_batch(waiting)

    def follow(self) -> None:
        """A query in the shared session keeps the time, so a caller can see the stream and stop it.

        Spark's own file source cannot be the ledger: it passes for good over a file that is still empty, or
        whose name its locale cannot spell, and it follows links in circles.
        """
        ticks = self._session.shared.readStream.format("rate").option("numPartitions", 1).load()
        query = ticks.writeStream.foreachBatch(self._on_tick).trigger(processingTime="1 second").start()
        try:
            while not query.awaitTermination(1):
                pass
        except StreamingQueryException:
            if self._error:
                raise self._error from None
            raise
        finally:
            query.stop()

    def _on_tick(self, *_: object) -> None:
        try:
            if (waiting := self._arrivals.waiting()) and waiting.files:
                self._micro_batch(waiting)
        except Exception as error:  # Spark would hand it back as text
            self._error = error
            raise

    def _micro_batch(self, waiting: Listing) -> None:
        """It takes the waiting files of one format. Those of another go into the next."""
        output, batch = self._output, self._ledger.next_batch
        stored = stored_table(self._spark, output)
        self._live.refresh(self._try_out)
        setup = self._live.current
        with self._session.scope() as session:
            source = self._read(session, waiting, stored)
            if source is None or source.listing is None:
                return
            run_id = f"{output.run_id}-{batch_name(batch)}"
            run = Run(run_id, self._location, setup.settings, setup.request, models=setup.models, batch=batch)
            home = CacheHome(self._spark, output, setup.settings, output.staging)
            self._ledger.begin(source.listing.files)
            answer_and_publish(run, source, home, Target(stored, stored))
        self._ledger.commit()
        log.info(run.record().summary().replace("\n", "; "))

    def _read(self, session: JobSession, waiting: Listing, stored: StoredTable | None) -> Source | None:
        """A stream holds documents or rows of tables, as it began. Other files are passed over."""
        settings = self._live.current.settings
        if stored and stored.record.input_format == DOCUMENTS:
            settings = settings.model_copy(update={"format": DOCUMENTS})
        kind, files = data_files(waiting, settings)
        if settings.format == "auto" and settings.questions and not stored:
            # The first files settle it, as a folder's do for a run.
            files = [*files, *documents_among(waiting.files)] if files and kind != DOCUMENTS else files
        elif settings.format == "auto" and kind == DOCUMENTS:
            files = []
        if not files:
            self._arrivals.pass_over(waiting.files, "not data")
            return None

        def read(files: Sequence[FileInfo]) -> Source | None:
            listing = replace(waiting, files=sorted(files, key=lambda file: file.path))
            reader = FileReader(session, listing, settings, stored.columns if stored else None)
            if not stored or kind == DOCUMENTS or all(_ROW_EXTENSIONS.search(file.name) for file in files):
                return reader.read()
            # Such a file may only describe the data, as the JSON beside a saved data set does.
            with suppress(NoContextError):
                if has_column((source := reader.read()).frame.schema, settings.context_col):
                    return source
            if len(files) > 1:
                return read(files[: len(files) // 2]) or read(files[len(files) // 2 :])
            self._arrivals.pass_over(files, f"without a column {settings.context_col!r}")
            return None

        return read(files)

    def _check_settings(self, settings: Settings) -> None:
        if given := [key for key in _NOT_FOR_STREAMS if getattr(settings, key)]:
            raise SpanmillError(f"{given[0]} is for `spanmill answer`: a stream adds every row to one table")
        record = self._output.record()
        if not same_columns(record.layout if record else self._first_settings, settings):
            raise SpanmillError(
                "these settings would change the columns of a stream's table: use another OUTPUT"
            )

    def _try_out(self, setup: Setup) -> None:
        """On an executor, with each model."""
        self._check_settings(setup.settings)
        with one_line_errors():
            workers = self._spark.sparkContext.accumulator({}, WorkerStatsParam())
            udf = job_udf(self._spark, setup.models, setup.settings, setup.request, workers)
            arms = self._spark.range(0, len(setup.models), 1, 1)
            results = arms.select(udf(*map(sql.lit, PROBE_PAIR), "id", sql.lit(0))).collect()
        check_probe([result.status for (result,) in results])
