"""Every setting. The command's flags and their help are generated from this model."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from spanmill.configs.errors import SpanmillError, first_line, suggest

DEFAULT_MODEL = "deepset/tinyroberta-squad2"

# A change to any of these makes stored answers stale.
ANSWER_KEYS = {
    "always_answer",
    "max_answer_tokens",
    "max_context_chars",
    "max_question_tokens",
    "max_windows",
    "no_answer_margin",
    "overlap",
    "precision",
    "top_k",
    "window",
}
# A loaded model serves any settings that agree on these.
READER_KEYS = ANSWER_KEYS | {"batch_tokens", "device", "threads"}

_SPECIAL_TOKENS = 4  # the most that a supported model adds to a window

Text = Annotated[str, Field(pattern=r"\S")]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("model", mode="before", check_fields=False)
    @classmethod
    def _accept_path(cls, model: Any) -> Any:
        return os.fspath(model) if isinstance(model, os.PathLike) else model


class ModelShare(_Frozen):
    """One arm of an A/B run."""

    model: Text
    share: float = Field(1, gt=0)


class Settings(_Frozen):
    model: Text = Field(DEFAULT_MODEL, description="Hub name, NAME@REVISION, or a folder.")
    models: tuple[ModelShare, ...] = Field((), description="Several models with traffic shares.")
    split_col: str | None = Field(None, description="Column whose hash picks a row's model [the context].")

    question_col: str = Field("question", description="Column or nested field holding the question.")
    context_col: str = Field("context", description="Column or nested field holding the context.")
    questions: dict[Text, Text] = Field({}, description="Ask every row this question; repeatable.")
    wide: bool = Field(False, description="A column per question, in place of a row per question.")
    prefix: str = Field("qa_", description="Prefix of the output columns.")

    format: Literal["auto", "parquet", "jsonl", "csv", "tsv", "table"] = Field(
        "auto", description="What INPUT is; auto goes by file extension."
    )
    encoding: str | None = Field(None, description="Encoding of CSV, TSV or JSON Lines [UTF-8].")
    delimiter: str | None = Field(None, pattern="^.$", description="CSV field separator [from the header].")
    no_quotes: bool = Field(False, description="Quotes in a CSV or TSV file are plain text.")
    skip_lines: int = Field(0, ge=0, description="Lines above the header of a CSV or TSV file.")

    top_k: int = Field(1, ge=1, le=100, description="Candidate spans per row.")
    always_answer: bool = Field(False, description="Never say no_answer.")
    no_answer_margin: float = Field(0, description="Logits by which no-answer must beat the best span.")
    window: int = Field(384, ge=16, description="Tokens in a window, question included.")
    overlap: int = Field(128, ge=0, description="Context tokens that neighbouring windows share.")
    max_question_tokens: int = Field(64, ge=1, description="Longer questions are cut short.")
    max_answer_tokens: int = Field(30, ge=1, description="Longest answer.")
    max_windows: int | None = Field(None, ge=1, description="Read only the N windows that match best.")
    max_context_chars: int = Field(10_000_000, ge=1, le=500_000_000, description="Longer text is invalid.")

    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="auto falls back to the CPU.")
    precision: Literal["auto", "fp32", "bf16", "fp16", "int8"] = Field(
        "auto", description="auto is the fastest faithful one; fp32 takes no shortcut."
    )
    threads: int | None = Field(None, ge=1, description="Threads per worker [the task's CPUs].")
    batch_tokens: int | None = Field(None, ge=16, description="Tokens per batch [set by the device].")

    master: str | None = Field(None, description="Spark master [spark-submit's, or local].")
    spark: dict[str, str | bool | int | float] = Field({}, description="Spark properties.")
    max_failed_share: float = Field(0.01, ge=0, le=1, description="Share of rows that may fail.")
    pushgateway: str | None = Field(None, description="Also push metrics to this Pushgateway.")
    verbose: bool = Field(False, description="Show Spark's log.")

    @field_validator("questions", mode="before")
    @classmethod
    def _name_questions(cls, questions: Any) -> Any:
        """A question given without a name is its own name."""
        if isinstance(questions, str):
            questions = [questions]
        return {str(text): text for text in questions} if isinstance(questions, list | tuple) else questions

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.window <= self.max_question_tokens + self.overlap + _SPECIAL_TOKENS:
            raise ValueError(
                f"window ({self.window}) must exceed max_question_tokens ({self.max_question_tokens}) + "
                f"overlap ({self.overlap}) + {_SPECIAL_TOKENS}: raise it, or lower those"
            )
        if self.wide and not self.questions:
            raise ValueError("wide needs questions: pass --question, or add a [questions] table")
        if self.device == "cuda" and self.precision == "int8":
            raise ValueError("int8 runs only on a CPU: with device cuda, use precision auto or fp16")
        if self.models and self.model != DEFAULT_MODEL:
            raise ValueError("give model or models, not both")
        return self

    @property
    def arms(self) -> tuple[ModelShare, ...]:
        return self.models or (ModelShare(model=self.model, share=1),)


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `spark.task.cpus` as nested tables."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def load_settings(config: str | os.PathLike[str] | None = None, **overrides: Any) -> Settings:
    """The settings in a TOML file, if one is given, under the overrides."""
    try:
        stored = tomllib.loads(Path(config).read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise SpanmillError(f"cannot read {config} as UTF-8 TOML: {first_line(error)}") from None
    if "model" in overrides:
        stored.pop("models", None)
    if isinstance(stored.get("spark"), dict):
        overrides["spark"] = _dotted(stored["spark"]) | overrides.get("spark", {})
    try:
        return Settings(**stored | overrides)
    except ValidationError as error:
        problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = ModelShare.model_fields if len(problem["loc"]) > 1 else Settings.model_fields
        raise SpanmillError(f"unknown setting {key!r}{suggest(str(problem['loc'][-1]), known)}")
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "string_pattern_mismatch":
        reason = "must be one character" if key == "delimiter" else "must not be blank"
    raise SpanmillError(f"bad setting {key}: {reason}" if key else f"bad settings: {reason}")
