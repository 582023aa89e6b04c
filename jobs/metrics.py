"""A run's figures for Prometheus."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest, push_to_gateway
from py4j.protocol import Py4JError

from spanmill.configs import SpanmillError
from spanmill.jobs.output import METRICS, Output, Record
from spanmill.jobs.record import Run, without_credentials, worker_rows
from spanmill.reader.schema import FAILED

_PUSH_SECONDS = 5

log = logging.getLogger("spanmill")


def _registry(record: Record, workers: list[Record], last_success: Record | None) -> CollectorRegistry:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="spanmill", registry=registry)

    def moment(of: Record | None) -> float:
        return datetime.fromisoformat(of["finished_at"]).timestamp() if of else 0

    for name, meaning, value in (
        ("run_success", "1 if the last run published its table", record["succeeded"]),
        ("run_duration_seconds", "Length of the last run", record["seconds"]),
        ("last_run_timestamp_seconds", "When the last run ended", moment(record)),
        (
            "last_success_timestamp_seconds",
            "When a table was last published; 0 if never",
            moment(last_success),
        ),
        ("rows_per_second", "Output rows over the length of the run", record["rows_per_second"]),
        ("inferred_pairs", "Distinct pairs computed", record["inferred"]),
        ("reused_pairs", "Distinct pairs taken from earlier runs", record["reused"]),
        ("error_rate", "Share of rows that failed", record["statuses"][FAILED] / max(1, record["rows"])),
        ("model_loads", "Times that a worker loaded a model", record["model_loads"]),
        ("fallbacks", "Times that a worker gave up a device or a fast path", record["fallbacks"]),
    ):
        gauge(name, meaning).set(value)
    rows = gauge("rows", "Rows by status", "status")
    for status, count in record["statuses"].items():
        rows.labels(status).set(count)
    latency = gauge("latency_seconds", "Latency of the rows inferred", "quantile")
    for rank, milliseconds in record["latency_ms"].items():
        if milliseconds is not None:
            latency.labels(str(int(rank[1:]) / 100)).set(milliseconds / 1000)
    for name, meaning, column, scale in (
        ("gpu_utilisation_ratio", "Mean share of time that the card was busy", "gpu_utilisation", 0.01),
        ("gpu_memory_bytes", "Peak memory in use on the card", "gpu_memory_mb", 2**20),
        ("gpu_temperature_celsius", "Peak temperature of the card", "gpu_temperature_c", 1),
    ):
        readings = gauge(name, meaning, "host", "device", "name")
        for worker in (worker for worker in workers if worker[column] is not None):
            readings.labels(worker["host"], worker["device"], worker["gpu_name"]).set(worker[column] * scale)
    return registry


def leave_metrics(output: Output, run: Run, record: Record) -> None:
    """Add the run to OUTPUT's history, write its metrics, and push them if asked."""
    registry = _registry(record, worker_rows(run.tally), output.record())
    if gateway := run.settings.pushgateway:
        try:
            group = {"output": without_credentials(output.root)}
            push_to_gateway(gateway, "spanmill", registry, group, timeout=_PUSH_SECONDS)
        except Exception as error:  # monitoring must not cost the night
            log.warning("metrics were not pushed (%s)", type(error).__name__)
    output.write(output.path(METRICS), generate_latest(registry))
    output.remember({key: value for key, value in record.items() if key not in ("settings", "by_model")})


@contextmanager
def recording_failure(output: Output, run: Run) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(Py4JError, OSError, SpanmillError):  # the disk may be full, or Spark gone
            output.check_claim()
            leave_metrics(output, run, run.record(succeeded=False))
        raise
