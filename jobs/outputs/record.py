"""run.json: the record of a run, and its summary for a terminal."""

import json
from datetime import datetime
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, PlainSerializer

from spanmill.configs import JobSettings

FORMAT_VERSION = 1
_LAYOUT_KEYS = ("prefix", "question_col", "context_col", "questions", "wide")

Moment = Annotated[AwareDatetime, PlainSerializer(datetime.isoformat)]
Percentiles = dict[str, float | None]  # milliseconds at p50, p95 and p99


class ModelFigures(BaseModel):
    inferred: int
    latency_ms: Percentiles
    latency_histogram: list[tuple[float, int]]  # milliseconds, rows


class RunRecord(BaseModel):
    """docs/answers.md says what each field means. A field added later needs a default, for older files."""

    format_version: int
    run_id: str
    succeeded: bool
    started_at: Moment
    finished_at: Moment
    seconds: float
    input: str
    rows: int
    inferred: int
    reused: int
    statuses: dict[str, int]
    model_loads: int
    fallbacks: int
    latency_ms: Percentiles
    rows_per_second: float
    inferred_per_second: float
    models: dict[str, str]  # label, fingerprint
    by_model: dict[str, ModelFigures] = {}
    notes: list[str]
    settings: dict[str, Any] = {}
    versions: dict[str, str]
    table_id: str | None = None  # in the name of each file of the table
    batch: int | None = None  # a stream's latest micro-batch

    @property
    def layout(self) -> JobSettings:
        """The settings that shaped the table's columns."""
        return JobSettings(**{key: self.settings[key] for key in _LAYOUT_KEYS})

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in self.model_dump(mode="json").items() if value is not None}

    def as_file(self) -> bytes:
        return json.dumps(self.as_dict(), indent=2).encode()

    def summary(self) -> str:
        statuses = ", ".join(f"{count:,} {status}" for status, count in self.statuses.items())
        lines = [
            f"{self.rows:,} rows in {self.seconds:.1f} s ({self.rows_per_second:,.1f} rows/s): {statuses}",
            f"{self.inferred:,} inferred, {self.reused:,} reused, {self.model_loads} model load(s)",
        ]
        if self.latency_ms["p50"] is not None:
            lines.append(
                "latency " + ", ".join(f"{rank} {ms:,.0f} ms" for rank, ms in self.latency_ms.items())
            )
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])
