"""A run's figures for Prometheus."""

import logging
from itertools import product

from prometheus_client import CollectorRegistry, Gauge, generate_latest, push_to_gateway

from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import METRICS
from spanmill.jobs.outputs.question_figures import SHARES
from spanmill.jobs.outputs.record import RunRecord, valid_rows
from spanmill.jobs.outputs.worker_table import worker_table
from spanmill.jobs.runtime.redaction import without_credentials
from spanmill.reader.schema import FAILED, INVALID
from spanmill.udfs.worker_stats import WorkerStats

_PUSH_SECONDS = 5

log = logging.getLogger("spanmill")


def _registry(record: RunRecord, workers: WorkerStats, last_success: RunRecord | None) -> CollectorRegistry:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="spanmill", registry=registry)

    def moment(of: RunRecord | None) -> float:
        return of.finished_at.timestamp() if of else 0

    for name, meaning, value in (
        ("run_success", "1 if the last run published its table", record.succeeded),
        ("run_duration_seconds", "Length of the last run", record.seconds),
        ("last_run_timestamp_seconds", "When the last run ended", moment(record)),
        (
            "last_success_timestamp_seconds",
            "When a table was last published; 0 if never",
            moment(last_success),
        ),
        ("rows_per_second", "Output rows over the length of the run", record.rows_per_second),
        ("inferred_pairs", "Distinct pairs computed", record.inferred),
        ("reused_pairs", "Distinct pairs taken from earlier runs", record.reused),
        ("error_rate", "Share of rows that failed", record.statuses[FAILED] / max(1, record.rows)),
        ("invalid_share", "Share of rows that are invalid", record.statuses[INVALID] / max(1, record.rows)),
        ("valid_rows", "Rows of the last run that were read", valid_rows(record.statuses)),
        (
            "table_valid_rows",
            "The same, of the published table",
            valid_rows(last_success.statuses if last_success else {}),
        ),
        (
            "shrink_refused",
            "1 if the last run would have lost too many rows to publish",
            record.shrink_refused,
        ),
        ("model_loads", "Times that a worker loaded a model", record.model_loads),
        ("fallbacks", "Times that a worker gave up a device or a backend", record.fallbacks),
    ):
        gauge(name, meaning).set(value)
    rows = gauge("rows", "Rows by status", "status")
    for status, count in record.statuses.items():
        rows.labels(status).set(count)
    llm = gauge("llm", "Rows sent to the LLM, what came of them, and their tokens", "count")
    for name, count in (record.llm or {}).items():
        llm.labels(name).set(count)
    shares = gauge("question_share", "Share of a question's cells", "question", "share", "documents")
    for question, figures in (record.questions or {}).items():
        for (documents, counts), share in product((("all", figures.table), ("new", figures.new)), SHARES):
            if counts.rows:
                shares.labels(question, share, documents).set(counts.share(share))
    fell = gauge("share_fell", "1 for a share that fell by more than chance", "question", "share")
    for fall in record.falls or []:
        fell.labels(fall.question, fall.share).set(1)
    changes = gauge("changed_values", "Values that differ from the table that was replaced", "change")
    for kind, count in (record.changes.model_dump(exclude={"write_id"}) if record.changes else {}).items():
        changes.labels(kind).set(count)
    latency = gauge("latency_seconds", "Latency of the rows inferred", "quantile")
    for rank, milliseconds in record.latency_ms.items():
        if milliseconds is not None:
            latency.labels(str(int(rank[1:]) / 100)).set(milliseconds / 1000)
    # Several workers may share a GPU, and each reads the whole of it.
    labels = {"host": "host", "device": "device", "name": "gpu_name", "uuid": "gpu_uuid"}
    gpus = worker_table(workers).group_by(list(labels.values()))
    for name, meaning, column, summary, scale in (
        (
            "gpu_utilisation_ratio",
            "Mean share of time that the GPU was busy",
            "gpu_utilisation",
            "mean",
            0.01,
        ),
        ("gpu_memory_bytes", "Peak memory in use on the GPU", "gpu_memory_mb", "max", 2**20),
        ("gpu_temperature_celsius", "Peak temperature of the GPU", "gpu_temperature_c", "max", 1),
    ):
        readings = gauge(name, meaning, *labels)
        for gpu in gpus.aggregate([(column, summary)]).to_pylist():
            if (reading := gpu[f"{column}_{summary}"]) is not None:
                readings.labels(*(gpu[key] for key in labels.values())).set(reading * scale)
    return registry


def leave_metrics(output: Output, record: RunRecord, workers: WorkerStats, gateway: str | None) -> None:
    """Add the run to OUTPUT's history, write its metrics, and push them if asked."""
    registry = _registry(record, workers, output.record())
    if gateway:
        try:
            group = {"output": without_credentials(output.root)}
            push_to_gateway(gateway, "spanmill", registry, group, timeout=_PUSH_SECONDS)
        except Exception as error:  # monitoring must not cost the night
            log.warning("metrics were not pushed (%s)", type(error).__name__)
    output.write(output.path(METRICS), generate_latest(registry))
    output.remember(record)
