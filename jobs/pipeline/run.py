"""What is known of a run so far. A run that fails is recorded from this too."""

import platform
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import pyspark
from py4j.protocol import Py4JError

from spanmill.configs import ServiceSettings, Settings, SpanmillError
from spanmill.jobs.cache.keys import fingerprint, lesson_digests, question_digests
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.guards.shrink import ShrinkError
from spanmill.jobs.outputs.metrics import leave_metrics
from spanmill.jobs.outputs.question_figures import ChangeCounts, Fall, QuestionFigures
from spanmill.jobs.outputs.record import FORMAT_VERSION, ModelFigures, RunRecord
from spanmill.jobs.outputs.review_counts import ReviewCounts
from spanmill.jobs.runtime.redaction import public_address, public_property, without_credentials
from spanmill.reader.finishing.llm.replies import COUNTS
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.schema import INVALID, STATUSES
from spanmill.reader.stats import Stats
from spanmill.udfs.worker_stats import WorkerStats, total

_LIBRARIES = ("spanmill", "torch", "transformers", "tokenizers", "numba", "pandas", "pyarrow", "onnxruntime")
_LONG_DOCUMENT = 8  # windows per row


@dataclass
class Run:
    run_id: str
    location: str
    settings: Settings
    request: Request
    started: float = field(default_factory=time.time)
    models: Sequence[PreparedModel] = ()
    batch: int | None = None  # the number of a stream's micro-batch
    workers: WorkerStats = field(default_factory=dict)
    statuses: dict[str, int] | None = None  # of the table, once there is one
    reused: int = 0
    llm: Counter[str] = field(default_factory=Counter)
    reviews: ReviewCounts | None = None
    questions: dict[str, QuestionFigures] | None = None
    changes: ChangeCounts | None = None
    falls: list[Fall] | None = None
    cache: str | None = None
    input_format: str | None = None
    documents_folder: str | None = None
    skipped: dict[str, list[str]] = field(default_factory=dict)
    extracted: int | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def may_use_model(self) -> bool:
        return self.request.may_use_model(self.settings.questions)

    def record(self, succeeded: bool = True) -> RunRecord:
        work, now = total(self.workers.values()), time.time()
        statuses = self.statuses or {status: work.counts[status] for status in STATUSES}
        rows, inferred, seconds = sum(statuses.values()), _inferred(work), now - self.started
        notes = [*self.notes, *(f"fell back: {reason}" for reason in work.fallbacks)]
        if not self.settings.guide and work.counts["windows"] > _LONG_DOCUMENT * inferred:
            notes.append(
                f"documents are long ({work.counts['windows'] / inferred:.0f} windows read for each answer): "
                "`spanmill teach` learns from a few labelled ones to read far less, and to answer better"
            )
        return RunRecord(
            format_version=FORMAT_VERSION,
            run_id=self.run_id,
            succeeded=succeeded,
            started_at=datetime.fromtimestamp(self.started, UTC),
            finished_at=datetime.fromtimestamp(now, UTC),
            seconds=round(seconds, 3),
            input=without_credentials(self.location),
            input_format=self.input_format,
            documents_folder=self.documents_folder and without_credentials(self.documents_folder),
            skipped=self.skipped or None,
            extracted=self.extracted,
            rows=rows,
            inferred=inferred,
            reused=self.reused,
            statuses=statuses,
            model_loads=work.counts["model_loads"],
            fallbacks=work.counts["fallbacks"],
            latency_ms=work.percentiles(),
            rows_per_second=round(rows / seconds, 2),
            inferred_per_second=round(inferred / seconds, 2),
            models={model.label: fingerprint(model, self.settings) for model in self.models},
            lessons=lesson_digests(self.request) or None,
            question_digests=question_digests(self.settings, self.request) or None,
            llm={name: self.llm[f"llm_{name}"] for name in (*COUNTS, "reused")}
            if self.settings.llm_url
            else None,
            reviews=self.reviews,
            questions=self.questions,
            changes=self.changes,
            falls=self.falls,
            by_model=_by_model(self.workers),
            notes=[without_credentials(note) for note in notes],
            settings=_public(self.settings),
            versions=_versions(),
            trial=bool(self.settings.limit),
            cache=self.cache and without_credentials(self.cache),
        )

    def leave_metrics(self, output: Output, record: RunRecord) -> None:
        leave_metrics(output, record, self.workers, self.settings.pushgateway)

    @contextmanager
    def recording_failure(self, output: Output) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            with suppress(Py4JError, OSError, SpanmillError):  # the disk may be full, or Spark gone
                output.lock.check()
                record = self.record(succeeded=False)
                record.shrink_refused = isinstance(error, ShrinkError)
                self.leave_metrics(output, record)
            raise


def _inferred(work: Stats) -> int:
    return work.counts["rows"] - work.counts[INVALID]


def _public(settings: Settings) -> dict[str, Any]:
    values = settings.model_dump(mode="json", exclude=set(ServiceSettings.model_fields))
    values["spark"] = {key: public_property(key, value) for key, value in values["spark"].items()}
    values["cache"] = values["cache"] and without_credentials(values["cache"])
    return values | {
        key: values[key] and public_address(values[key]) for key in ("master", "pushgateway", "llm_url")
    }


def _by_model(workers: WorkerStats) -> dict[str, ModelFigures]:
    figures = {}
    for model in sorted({worker.model for worker in workers}):
        work = total(stats for worker, stats in workers.items() if worker.model == model)
        figures[model] = ModelFigures(
            inferred=_inferred(work), latency_ms=work.percentiles(), latency_histogram=work.histogram()
        )
    return figures


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "pyspark": pyspark.__version__}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
