"""`spanmill stream`: Structured Streaming finds new files, and each micro-batch is a small nightly run."""

import json
import logging
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.answering import stage_answers
from spanmill.jobs.arrivals import batch_paths, settled_files
from spanmill.jobs.failures import one_line_errors
from spanmill.jobs.ledger import Ledger
from spanmill.jobs.metrics import leave_metrics, recording_failure
from spanmill.jobs.output import ANSWERS, RUN, STATS, Output, Record
from spanmill.jobs.published import layout_of
from spanmill.jobs.record import Run, stats_file, summary
from spanmill.jobs.session import spark_session
from spanmill.jobs.source import check_unchanged, read_files
from spanmill.jobs.store import Location, Store, literal
from spanmill.reader.bundle import Bundle
from spanmill.reader.probes import PROBES
from spanmill.reader.schema import FAILED
from spanmill.udfs.layout import output_names
from spanmill.udfs.tally import TallyParam
from spanmill.udfs.udf import build_udf, open_bundles

_LISTING = "path string, modificationTime timestamp, length long, content binary"
_OPTIONS = {
    "recursiveFileLookup": "true",
    "maxFilesPerTrigger": "1000",
    "maxFileAge": "36500d",  # or a file that arrives with an old date is passed over in silence
}
_BUDGET_ROWS = 1000  # one bad row in a small file must not stop a stream

log = logging.getLogger("spanmill")


def stream_files(input: Location, output: Location, drain: bool = False, **settings: Any) -> Record | None:
    """What `spanmill stream` does. With `drain` it returns run.json's content once no file is waiting."""
    first = load_settings(**settings)
    with (
        one_line_errors(),
        spark_session(first) as spark,
        closing(Store(spark, input)) as store,
        closing(Store(spark, output)) as target,
    ):
        if not (store.exists(store.root) and store.entry(store.root).folder):
            raise SpanmillError(f"no folder at {store.root}: a stream watches a folder")
        folder = Output(target)
        folder.refuse_overlap([store.root])
        with folder.claimed("stream"):
            run = Run(folder.run_id, os.fspath(input), first)
            with recording_failure(folder, run):
                _Stream(spark, store, folder, settings, run).follow(drain)
            return folder.record()


class _Stream:
    def __init__(
        self, spark: SparkSession, store: Store, output: Output, given: dict[str, Any], run: Run
    ) -> None:
        self._spark, self._store, self._output, self._given, self._location = (
            spark,
            store,
            output,
            given,
            run.location,
        )
        self._error: Exception | None = None
        self._settings = run.settings
        self._check_layout(run.settings)
        self._bundles: Sequence[Bundle] = open_bundles(run.settings)

    def follow(self, drain: bool) -> None:
        listing = self._spark.readStream.load(literal(self._store.root), "binaryFile", _LISTING, **_OPTIONS)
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
            self._micro_batch(batch)
        except Exception as error:  # Spark would hand it back as text
            self._error = error
            raise

    def _micro_batch(self, batch: int) -> None:
        before, output = self._output.record(), self._output
        if before and before["batch"] >= batch:  # published, but killed before Spark noted it
            return
        name = f"batch-{batch:09d}"
        for entry in output.store.matching(f"{literal(output.path(ANSWERS))}/{name}-*"):
            output.store.delete(entry.path)  # of an attempt that was cut short
        self._reload()
        paths = batch_paths(output.store, output.private("checkpoint"), batch)
        files = settled_files(self._store, paths, self._settings)
        if not files:
            return
        staging = f"{output.staging}/{name}"
        run = Run(f"{output.run_id}-{name}", self._location, self._settings, bundles=self._bundles)
        source = read_files(self._spark, self._store, files, self._settings)
        ledger = Ledger(self._spark, output.store, f"{staging}/results", name)
        stage_answers(self._spark, run, source, ledger, f"{staging}/{ANSWERS}", _BUDGET_ROWS)
        check_unchanged(source, [self._store.entry(file.path) for file in files])

        # Spark replays a batch with the same files until it is noted as done, and run.json marks it here.
        output.check_claim()
        for part in output.store.children(f"{staging}/{ANSWERS}"):
            if part.name.startswith("part-"):
                output.store.move(part.path, output.path(ANSWERS, f"{name}-{part.name}"))
        output.write(output.path(STATS, f"{name}-workers.parquet"), stats_file(run.tally))
        record, totals = run.record(), Counter(before["statuses"] if before else {})
        totals.update(record["statuses"])
        whole = record | {"batch": batch, "rows": totals.total(), "statuses": totals}
        output.write(output.path(RUN), json.dumps(whole, indent=2).encode())
        leave_metrics(output, run, record)
        output.store.delete(staging)
        log.info(summary(record))

    def _check_layout(self, settings: Settings) -> None:
        record = self._output.record()
        earlier = layout_of(record) if record else self._settings
        if (
            len({(*output_names(each), each.question_col, each.context_col) for each in (earlier, settings)})
            > 1
        ):
            raise SpanmillError(
                "these settings would change the columns of a stream's table: use another OUTPUT"
            )

    def _reload(self) -> None:
        """Take up changed settings, once their model has answered on an executor."""
        try:
            with one_line_errors():
                settings = load_settings(**self._given)
                if settings == self._settings:
                    return
                self._check_layout(settings)
                bundles = open_bundles(settings)
                tally = self._spark.sparkContext.accumulator({}, TallyParam())
                udf = build_udf(self._spark, bundles, settings, tally)
                results = self._spark.range(0, len(bundles), 1, 1).select(udf(*map(sql.lit, PROBES[0]), "id"))
                if any(result.status == FAILED for (result,) in results.collect()):
                    raise SpanmillError("the model fails on the built-in text")
        except SpanmillError as error:
            log.warning("new settings rejected, and the old ones go on: %s", error)
        else:
            self._settings, self._bundles = settings, bundles
            log.info("now answering with %s", ", ".join(bundle.label for bundle in bundles))
