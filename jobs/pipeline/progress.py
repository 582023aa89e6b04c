"""Watching inference from the driver: progress for the user, and an early stop past the error budget."""

import logging
import sys
import threading
import time
import uuid
from collections.abc import Callable

from pyspark import Accumulator
from pyspark.sql import SparkSession
from tqdm import tqdm

from spanmill.configs import SpanmillError
from spanmill.reader.schema import FAILED
from spanmill.udfs.worker_stats import WorkerStats

_POLL_SECONDS = 0.25
_LOG_SECONDS = 30
_LINE = "{n_fmt} of {total_fmt} rows, {rate_noinv_fmt}, {remaining} left"

log = logging.getLogger("spanmill")


def over_budget(failed: int, allowed: float) -> SpanmillError:
    return SpanmillError(
        f"{failed:,} rows failed, over the budget of {int(allowed):,}, so nothing was published: "
        "raise --max-failed-share to get the table, whose notes say why"
    )


def watch(
    spark: SparkSession,
    action: Callable[[], None],
    workers: "Accumulator[WorkerStats]",
    rows: int,
    allowed: float,
) -> None:
    """Run a Spark action that infers `rows` rows, of which `allowed` may fail."""
    context, tag, finished = spark.sparkContext, f"spanmill-{uuid.uuid4()}", threading.Event()

    def count(name: str) -> int:
        return sum(stats.counts[name] for stats in workers.value.values())

    def monitor() -> None:
        started = logged = time.monotonic()
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        with tqdm(total=rows, unit=" rows", disable=not shown, leave=False, smoothing=0, miniters=0) as bar:
            while not finished.wait(_POLL_SECONDS):
                done, now = min(rows, count("rows")), time.monotonic()
                bar.update(done - bar.n)
                if not shown and now - logged >= _LOG_SECONDS:
                    log.info(tqdm.format_meter(done, rows, now - started, unit=" rows", bar_format=_LINE))
                    logged = now
                if count(FAILED) > allowed:
                    context.cancelJobsWithTag(tag)

    thread = threading.Thread(target=monitor, daemon=True)
    context.addJobTag(tag)
    thread.start()
    try:
        action()
    except Exception:
        if count(FAILED) <= allowed:
            raise
    finally:
        finished.set()
        thread.join()
        context.removeJobTag(tag)
    if count(FAILED) > allowed:
        raise over_budget(count(FAILED), allowed)
