"""The main job: read, infer what the cache lacks, and publish."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from spanmill.configs import SpanmillError, load_settings
from spanmill.jobs.inputs.source import Source, check_unchanged, is_table, list_files, read_files
from spanmill.jobs.outputs.folder import ANSWERS, Output
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.worker_table import stats_file
from spanmill.jobs.pipeline.answering import keyed_pairs, stage_answers
from spanmill.jobs.pipeline.result_cache import KEY, ResultCache
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.runtime.session import job_session
from spanmill.jobs.runtime.store import Location, Store
from spanmill.reader.schema import INVALID
from spanmill.udfs.layout import RESULT
from spanmill.udfs.udf import open_models


def answer_files(input: Location, output: Location, **settings: Any) -> dict[str, Any]:
    """What `spanmill answer` does. Keywords are settings, and the result is the content of run.json."""
    run = Run("", os.fspath(input), load_settings(**settings))
    with ThreadPoolExecutor(1) as pool:
        models = pool.submit(open_models, run.settings)  # while the JVM starts
        with job_session(run.settings) as session:
            spark, store, folder = session.spark, session.store(input), Output(session.store(output))
            run.run_id = folder.run_id
            named = is_table(session.shared, store, run.location, run.settings)
            table = session.table(run.location) if named else None
            folder.refuse_overlap(_places(store, table))
            with folder.locked("answer"):
                with run.recording_failure(folder):
                    run.models = models.result()
                    source = (
                        Source(table) if table else read_files(spark, store, list_files(store), run.settings)
                    )
                    record = _answer(spark, run, source, store, folder)
                run.leave_metrics(folder, record)
                return record.as_dict()


def _places(store: Store, table: DataFrame | None) -> list[str]:
    if table:
        return [unquote(path).replace(":///", ":/") for path in table.inputFiles()]
    return [store.root] if store.exists(store.root) else [entry.path for entry in store.matching(store.root)]


def _answer(spark: SparkSession, run: Run, source: Source, store: Store, output: Output) -> RunRecord:
    cache = ResultCache(spark, output.store, output.private("results"), output.run_id)
    answered = stage_answers(spark, run, source, cache, f"{output.staging}/{ANSWERS}")
    cache.keep_only(keyed_pairs(source.frame, run).select(*KEY))
    if source.files:
        check_unchanged(source, list_files(store))
    record = run.record()
    if record.statuses[INVALID] == record.rows > 0:
        reason = answered.select(answered[RESULT]["note"]).head(1)[0][0].partition(":")[0]
        raise SpanmillError(
            f"every row is invalid ({reason}), so nothing was published: "
            "check --question-col and --context-col"
        )
    output.publish(record, stats_file(run.workers))
    cache.forget_the_rest()
    return record
