"""The main job: read, infer what the ledger lacks, and publish."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from spanmill.configs import SpanmillError, load_settings
from spanmill.jobs.answering import keyed_pairs, stage_answers
from spanmill.jobs.failures import one_line_errors
from spanmill.jobs.ledger import KEY, Ledger
from spanmill.jobs.metrics import leave_metrics, recording_failure
from spanmill.jobs.output import ANSWERS, Output, Record
from spanmill.jobs.record import Run, stats_file
from spanmill.jobs.session import spark_session
from spanmill.jobs.source import Source, check_unchanged, is_table, list_files, read_files
from spanmill.jobs.store import Location, Store
from spanmill.reader.schema import INVALID
from spanmill.udfs.layout import RESULT
from spanmill.udfs.udf import open_bundles


def answer_files(input: Location, output: Location, **settings: Any) -> Record:
    """What `spanmill answer` does. Keywords are settings, and the result is the content of run.json."""
    run = Run("", os.fspath(input), load_settings(**settings))
    with one_line_errors(), ThreadPoolExecutor(1) as pool:
        bundles = pool.submit(open_bundles, run.settings)  # while the JVM starts
        with (
            spark_session(run.settings) as spark,
            closing(Store(spark, run.location)) as store,
            closing(Store(spark, output)) as target,
        ):
            folder = Output(target)
            run.run_id = folder.run_id
            table = spark.table(run.location) if is_table(spark, store, run.location, run.settings) else None
            folder.refuse_overlap(_places(store, table))
            with folder.claimed("answer"):
                with recording_failure(folder, run):
                    run.bundles = bundles.result()
                    source = (
                        Source(table) if table else read_files(spark, store, list_files(store), run.settings)
                    )
                    record = _answer(spark, run, source, store, folder)
                leave_metrics(folder, run, record)
                return record


def _places(store: Store, table: DataFrame | None) -> list[str]:
    if table:
        return [unquote(path).replace(":///", ":/") for path in table.inputFiles()]
    return [store.root] if store.exists(store.root) else [entry.path for entry in store.matching(store.root)]


def _answer(spark: SparkSession, run: Run, source: Source, store: Store, output: Output) -> Record:
    ledger = Ledger(spark, output.store, output.private("results"), output.run_id)
    answered = stage_answers(spark, run, source, ledger, f"{output.staging}/{ANSWERS}")
    ledger.keep_only(keyed_pairs(source.frame, run).select(*KEY))
    if source.files:
        check_unchanged(source, list_files(store))
    record = run.record()
    if record["statuses"][INVALID] == record["rows"] > 0:
        reason = answered.select(answered[RESULT]["note"]).head(1)[0][0].partition(":")[0]
        raise SpanmillError(
            f"every row is invalid ({reason}), so nothing was published: "
            "check --question-col and --context-col"
        )
    output.publish(record, stats_file(run.tally))
    ledger.forget_the_rest()
    return record
