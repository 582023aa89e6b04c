"""run.json: the record of a run, and its summary for a terminal."""

import json
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, PlainSerializer

from spanmill.configs import Settings
from spanmill.jobs.outputs.question_figures import ChangeCounts, Fall, QuestionFigures
from spanmill.jobs.outputs.review_counts import ReviewCounts
from spanmill.reader.schema import STATUSES, VALID

FORMAT_VERSION = 3
_LAYOUT_KEYS = (
    "prefix",
    "question_col",
    "context_col",
    "questions",
    "wide",
    "partition_by",
    "type",
    "date_order",
    "decimal_mark",
)

Moment = Annotated[AwareDatetime, PlainSerializer(datetime.isoformat)]
Percentiles = dict[str, float | None]  # milliseconds at p50, p95 and p99


class ModelFigures(BaseModel):
    inferred: int
    latency_ms: Percentiles
    latency_histogram: list[tuple[float, int]]  # milliseconds, rows


class Partition(BaseModel):
    table_id: str
    statuses: dict[str, int]


def valid_rows(statuses: Mapping[str, int]) -> int:
    return sum(statuses.get(status, 0) for status in VALID)


class RunRecord(BaseModel):
    """docs/reference/output.md explains each field. One added later needs a default, for older files."""

    format_version: int
    run_id: str
    succeeded: bool
    started_at: Moment
    finished_at: Moment
    seconds: float
    input: str
    input_format: str | None = None
    documents_folder: str | None = None  # the URI that a document's `path` is within
    skipped: dict[str, list[str]] | None = None  # INPUT's files that were not read, by the reason
    extracted: int | None = None  # documents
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
    lessons: dict[str, str] | None = None  # each taught question, and a digest of what was taught
    question_digests: dict[str, str] | None = None  # by name, of the settings of those that have their own
    llm: dict[str, int] | None = None  # rows sent, what came of them, and tokens
    reviews: ReviewCounts | None = None
    questions: dict[str, QuestionFigures] | None = None  # by name, where they are named
    changes: ChangeCounts | None = None  # if there is a changes/
    falls: list[Fall] | None = None
    by_model: dict[str, ModelFigures] = {}
    notes: list[str]
    settings: dict[str, Any] = {}
    versions: dict[str, str]
    cache: str | None = None
    shrink_refused: bool = False

    # The rest describe the table.
    table_id: str | None = None  # in the name of each file that this run wrote
    files: int | None = None  # in answers/; where there are others, its rows are counted again
    columns: str | None = None  # Spark's schema, as JSON
    partitions: dict[str, Partition] | None = None  # by folder
    appended: list[str] | None = None  # the folders that this run replaced, if it kept the others
    table: str | None = None  # the catalog table that has the same rows
    trial: bool = False  # all its rows are from runs with a limit
    batch: int | None = None  # a stream's latest micro-batch

    @property
    def kind(self) -> str:
        return "answer" if self.batch is None else "stream"

    @property
    def layout(self) -> Settings:
        """The settings that shaped the table's columns."""
        return Settings(**{key: self.settings[key] for key in _LAYOUT_KEYS if key in self.settings})

    def set_statuses(self, counts: Counter[str]) -> None:
        self.rows, self.statuses = counts.total(), {status: counts[status] for status in STATUSES}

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
        if self.extracted is not None:
            lines[1] += f", {self.extracted:,} document(s) extracted"
        if self.appended is not None:
            lines[0] = f"{len(self.appended)} partition(s) written in {self.seconds:.1f} s"
            lines[0] += f"; the table has {self.rows:,} rows: {statuses}"
        if self.llm:
            lines.append(
                "LLM: {sent:,} row(s) sent, {reused:,} reused, {rejected:,} replies rejected, "
                "{failed:,} failed, {prompt_tokens:,} tokens in and {completion_tokens:,} out".format(
                    **self.llm
                )
            )
        if self.changes:
            lines.append(self.changes.summary())
        lines += [fall.summary() for fall in self.falls or []]
        if self.reviews:
            lines += self.reviews.summary()
        if self.latency_ms["p50"] is not None:
            lines.append(
                "latency " + ", ".join(f"{rank} {ms:,.0f} ms" for rank, ms in self.latency_ms.items())
            )
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])
