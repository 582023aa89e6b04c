"""The service's figures for Prometheus."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from spanmill.reader.backends.cuda import nvml
from spanmill.reader.finishing.llm.replies import COUNTS
from spanmill.reader.local_model import LocalModel

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_ROWS = tuple(2**power for power in range(11))


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"spanmill_{name}", meaning, labels, registry=registry)

        self.requests = Counter(
            "spanmill_requests", "Requests to /answer, by HTTP status", ["code"], registry=registry
        )
        self.rows = Counter(
            "spanmill_served_rows", "Rows by status and model", ["status", "model"], registry=registry
        )
        self.seconds = Histogram(
            "spanmill_request_seconds", "Latency of those answered", buckets=_SECONDS, registry=registry
        )
        self.batch_rows = Histogram(
            "spanmill_batch_rows", "Rows read together", buckets=_ROWS, registry=registry
        )
        self.queue = gauge("queue_rows", "Rows that wait", "lane")
        self.ready = gauge("ready", "1 while /health is 200")
        self.rejected_settings = gauge("rejected_settings", "Changes to the settings that were not taken up")
        self._fallbacks = gauge(
            "fallbacks", "Times that a serving model gave up a device or a backend", "model"
        )
        self._llm = gauge("llm", "Rows sent to the LLM, what came of them, and their tokens", "count")
        self._gpu = [
            (gauge(name, meaning, "uuid"), reading, scale)
            for name, meaning, reading, scale in (
                ("gpu_utilisation_ratio", "Share of time that the GPU is busy", "gpu_utilisation", 0.01),
                ("gpu_memory_bytes", "Memory in use on the GPU", "gpu_memory_mb", 2**20),
                ("gpu_temperature_celsius", "Temperature of the GPU", "gpu_temperature_c", 1),
            )
        ]

    def page(self, models: Sequence[LocalModel]) -> bytes:
        self._fallbacks.clear()
        for model in models:
            self._fallbacks.labels(model.label).set(model.stats.counts["fallbacks"])
        if any(model.stats.counts["llm_sent"] for model in models):
            for name in COUNTS:
                self._llm.labels(name).set(sum(model.stats.counts[f"llm_{name}"] for model in models))
        for uuid in filter(None, {model.stats.facts.get("gpu_uuid") for model in models}):
            readings = nvml.readings(uuid)
            for gauge, reading, scale in self._gpu:
                if reading in readings:
                    gauge.labels(uuid).set(readings[reading] * scale)
        return generate_latest(self._registry)
