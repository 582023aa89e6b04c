"""The main job: read, infer what the cache lacks, and publish."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from spanmill.configs import Settings, SpanmillError, load_settings
from spanmill.jobs.cache.result_cache import ResultCache
from spanmill.jobs.cache.segment_cache import CacheHome, SegmentCache
from spanmill.jobs.inputs.documents.texts import text_contents
from spanmill.jobs.inputs.files import refuse_absent
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.outputs.catalog.table import CatalogTable
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.guards.shrink import check_limited_run
from spanmill.jobs.outputs.stored import stored_table
from spanmill.jobs.pipeline.estimate import estimate
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.pipeline.steps import Target, answer_and_publish
from spanmill.jobs.runtime.daemon import Preload
from spanmill.jobs.runtime.failures import explain
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.session import JobSession, job_session
from spanmill.jobs.runtime.store import Location, overlaps
from spanmill.reader.finishing.layout import fold
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.udfs.layout import same_columns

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
    preload = _preload(run, will_infer=is_first_night and not resolved.cache)
    # Spark runs only as many tasks as a GPU has room for, and a guide alone would leave the other cores idle.
    for_spark = resolved if run.may_use_model else resolved.model_copy(update={"device": "cpu"})
    with ThreadPoolExecutor(1) as pool:
        models = pool.submit(open_models, run.settings)  # while the JVM starts
        with job_session(
            for_spark,
            input,
            output,
            *filter(None, [resolved.cache]),
            preload=preload,
        ) as session:
            source, folder = Input(session, input, run.settings), Output(session.store(output))
            run.run_id = folder.run_id
            folder.refuse_overlap(source.places)
            home = _cache_home(session, run, source, folder)
            texts = SegmentCache(home, text_contents(run.settings))
            if run.settings.dry_run:
                run.models = models.result()
                return estimate(
                    run, source.read(None, texts), ResultCache(home, run.models, run.request)
                ).model_dump()
            with folder.locked("answer", replacing=not run.settings.append):
                with run.recording_failure(folder):
                    run.models = models.result()
                    target = _target(session, run, folder)
                    rows = source.read(target.kept.columns if target.kept else None, texts)
                    if run.settings.table and run.settings.limit:
                        rows.notes.append(f"a trial leaves table {run.settings.table} as it is")
                    record, caches = answer_and_publish(run, rows, home, target)
                _tidy(texts, *caches)
                return record.as_dict()


def _preload(run: Run, will_infer: bool) -> Preload | None:
    """A later night may find all its results in the cache, but their values are parsed in Python still."""
    if will_infer and run.may_use_model:
        return "model"
    return "reader" if will_infer or run.settings.typed else None


def _cache_home(session: JobSession, run: Run, source: Input, output: Output) -> CacheHome:
    shared = session.store(run.settings.cache) if run.settings.cache else None
    if shared and any(overlaps(place, shared.root) for place in [*source.places, output.root]):
        raise SpanmillError(
            f"--cache {shared.root} overlaps INPUT or OUTPUT: choose a folder apart from them"
        )
    if shared:
        shared.refuse_unspellable([shared.root])
    run.cache = shared.root if shared else None
    return CacheHome(session.spark, output, run.settings, output.private(), shared)


def _tidy(*caches: SegmentCache) -> None:
    try:
        for cache in caches:
            cache.tidy()
    except (Py4JError, PySparkException, SpanmillError) as error:  # the table is out already
        log.warning("old results were not deleted; the next run tries again: %s", explain(error))


def _target(session: JobSession, run: Run, output: Output) -> Target:
    """Refuses, before INPUT is read, a table that this run may not replace or join."""
    settings = run.settings
    stored = stored_table(session.spark, output, may_drop=settings.allow_shrink and not settings.append)
    check_limited_run(stored, settings)
    kept = stored if settings.append and stored and stored.record.rows else None
    if kept:
        _check_appendable(kept.record.layout, settings)
    if not settings.table or settings.limit:
        return Target(stored, kept)
    written_before = stored is not None and stored.record.table == settings.table
    return Target(stored, kept, CatalogTable(session.shared, settings.table, settings, written_before))


def _check_appendable(layout: Settings, settings: Settings) -> None:
    if list(map(fold, layout.partition_by)) != list(map(fold, settings.partition_by)):
        raise SpanmillError(
            f"cannot append: the table is not partitioned by {', '.join(settings.partition_by)}: "
            "run once over all the input without --append, or use another OUTPUT"
        )
    if not same_columns(layout, settings):
        raise SpanmillError(
            "cannot append: these settings would change the table's columns: use another OUTPUT"
        )
