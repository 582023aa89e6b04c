"""What a run leaves beside its answers: the stats table, run.json and the summary."""

import io
import platform
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark

from spanmill.configs import Settings
from spanmill.jobs.ledger import fingerprint
from spanmill.jobs.output import FORMAT_VERSION, Record
from spanmill.reader.bundle import Bundle
from spanmill.reader.schema import INVALID, STATUSES
from spanmill.reader.stats import STAGES
from spanmill.udfs.tally import Tally, total

_COUNTS = ("rows", "windows", "tokens", "redone", "model_loads", "out_of_memory")
_PEAKS = ("peak_memory_mb", "gpu_memory_mb", "gpu_temperature_c")
_FACTS = ("device", "precision", "path", "gpu_name")
_STATS_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("worker", "host", "model", *_FACTS)),
        *((name, pa.int64()) for name in _COUNTS),
        *((f"{stage}_seconds", pa.float64()) for stage in STAGES),
        *((f"latency_p{rank}_ms", pa.float64()) for rank in (50, 95, 99)),
        *((name, pa.float64()) for name in (*_PEAKS, "gpu_utilisation")),
        ("finished_at", pa.timestamp("ms", "UTC")),
        ("fallbacks", pa.list_(pa.string())),
    ]
)
_LIBRARIES = ("spanmill", "torch", "transformers", "tokenizers", "numba", "pandas", "pyarrow", "onnxruntime")
_SECRET_KEY = re.compile(r"secret|password|token|key|credential|sas", re.IGNORECASE)
_LONG_DOCUMENT = 8  # windows per row


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@", "***@", text)


def worker_rows(tally: Tally) -> list[Record]:
    rows = []
    for source, stats in sorted(tally.items()):
        readings = stats.sums["gpu_readings"]
        rows.append(
            {"worker": f"{source.host}:{source.pid}", "host": source.host, "model": source.model}
            | {name: stats.facts.get(name) for name in _FACTS}
            | {name: stats.sums[name] for name in _COUNTS}
            | {f"{stage}_seconds": stats.seconds[stage] for stage in STAGES}
            | {f"latency_{rank}_ms": value for rank, value in stats.percentiles().items()}
            | {name: stats.peaks.get(name) for name in _PEAKS}
            | {
                "gpu_utilisation": stats.sums["gpu_percent"] / readings if readings else None,
                "finished_at": int(1000 * stats.peaks["finished"]),
                "fallbacks": stats.fallbacks,
            }
        )
    return rows


def stats_file(tally: Tally) -> bytes:
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(worker_rows(tally), _STATS_SCHEMA), content)
    return content.getvalue()


@dataclass
class Run:
    """What is known of a run so far. A run that fails is recorded from this too."""

    run_id: str
    location: str
    settings: Settings
    started: float = field(default_factory=time.time)
    bundles: Sequence[Bundle] = ()
    tally: Tally = field(default_factory=dict)
    statuses: dict[str, int] | None = None  # of the table, once there is one
    reused: int = 0
    notes: list[str] = field(default_factory=list)

    def record(self, succeeded: bool = True) -> Record:
        work, now = total(list(self.tally.values())), time.time()
        statuses = self.statuses or {status: work.sums[status] for status in STATUSES}
        rows, inferred = sum(statuses.values()), work.sums["rows"] - work.sums[INVALID]
        notes = [*self.notes, *(f"fell back: {reason}" for reason in work.fallbacks)]
        if not self.settings.max_windows and work.sums["windows"] > _LONG_DOCUMENT * inferred:
            notes.append(
                f"documents are long ({work.sums['windows'] / inferred:.0f} windows each): "
                "--max-windows 4 reads only those that match the question best, several times faster"
            )
        return {
            "format_version": FORMAT_VERSION,
            "run_id": self.run_id,
            "succeeded": succeeded,
            "started_at": datetime.fromtimestamp(self.started, UTC).isoformat(),
            "finished_at": datetime.fromtimestamp(now, UTC).isoformat(timespec="microseconds"),
            "seconds": round(now - self.started, 3),
            "input": without_credentials(self.location),
            "rows": rows,
            "inferred": inferred,
            "reused": self.reused,
            "statuses": statuses,
            "model_loads": work.sums["model_loads"],
            "fallbacks": work.sums["fallbacks"],
            "latency_ms": work.percentiles(),
            "rows_per_second": round(rows / (now - self.started), 2),
            "inferred_per_second": round(inferred / (now - self.started), 2),
            "models": {bundle.label: fingerprint(bundle, self.settings) for bundle in self.bundles},
            "by_model": _by_model(self.tally),
            "notes": notes,
            "settings": self._public_settings(),
            "versions": _versions(),
        }

    def _public_settings(self) -> Record:
        settings = self.settings.model_dump(mode="json")
        for key, value in settings["spark"].items():
            secret = _SECRET_KEY.search(f"{key} {value}")
            settings["spark"][key] = "***" if secret else without_credentials(str(value))
        return settings | {
            key: settings[key] and without_credentials(settings[key]) for key in ("master", "pushgateway")
        }


def _by_model(tally: Tally) -> dict[str, Record]:
    figures = {}
    for model in sorted({source.model for source in tally}):
        work = total([stats for source, stats in tally.items() if source.model == model])
        figures[model] = {
            "inferred": work.sums["rows"] - work.sums[INVALID],
            "latency_ms": work.percentiles(),
            "latency_histogram": work.histogram(),
        }
    return figures


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "pyspark": pyspark.__version__}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def summary(record: Record) -> str:
    statuses = ", ".join(f"{count:,} {status}" for status, count in record["statuses"].items())
    lines = [
        "{rows:,} rows in {seconds:.1f} s ({rows_per_second:,.1f} rows/s): ".format(**record) + statuses,
        "{inferred:,} inferred, {reused:,} reused, {model_loads} model load(s)".format(**record),
    ]
    if record["latency_ms"]["p50"] is not None:
        lines.append(
            "latency " + ", ".join(f"{rank} {ms:,.0f} ms" for rank, ms in record["latency_ms"].items())
        )
    return "\n".join([*lines, *(f"note: {note}" for note in record["notes"])])
