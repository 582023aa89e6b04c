"""Every setting, in five groups. The command's flags and their help are generated from these models.

Users give the keys side by side. Code takes the narrowest group that it needs.
"""

import os
import re
import sys
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_serializer, model_validator

DEFAULT_MODEL = "deepset/tinyroberta-squad2"

_SPECIAL_TOKENS = 4  # the most that a supported model adds to a window
_CANDIDATES_TO_PARSE = 5  # the best span may be no date or number, where one close behind it is

AnswerType = Literal["text", "date", "number", "list", "passage", "yes_no"]
Text = Annotated[str, Field(pattern=r"\S")]


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def of(cls, settings: "Group") -> Self:
        """This group alone, out of settings that hold it and more."""
        return cls(**settings.model_dump(include=set(cls.model_fields)))

    @field_validator("model", "cache", "guide", mode="before", check_fields=False)
    @classmethod
    def _accept_path(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value


class ModelSettings(Group):
    """How a model is loaded. Changing one of these means loading it again."""

    model: Text = Field(DEFAULT_MODEL, description="Hub name, NAME@REVISION, or a folder.")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="auto falls back to the CPU.")
    precision: Literal["auto", "fp32", "bf16", "fp16", "int8"] = Field(
        "auto", description="auto is the fastest that gives fp32's answers; fp32 takes no shortcut."
    )
    threads: int | None = Field(None, ge=1, description="Threads per worker [the task's CPUs].")
    batch_tokens: int | None = Field(None, ge=16, description="Tokens per batch [set by the device].")
    verbose: bool = Field(False, description="Show Spark's log, and errors' messages, which can quote rows.")

    @model_validator(mode="after")
    def _check_precision(self) -> Self:
        if self.device == "cuda" and self.precision == "int8":
            raise ValueError("int8 runs only on a CPU: with device cuda, use precision auto or fp16")
        return self

    @property
    def may_use_gpu(self) -> bool:
        return self.device != "cpu" and self.precision != "int8"


class RequestSettings(Group):
    """How text is read and an answer chosen. One loaded model serves any of these."""

    type: AnswerType = Field("text", description="What the answer is, and so how its value is read.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="How to read 05/03/2025: dmy, mdy or ymd [it gets no value]."
    )
    decimal_mark: Literal[".", ","] | None = Field(
        None, description="Which of . and , starts a number's decimals [as the text shows]."
    )
    top_k: int = Field(1, ge=1, le=100, description="Candidate spans per row.")
    always_answer: bool = Field(False, description="Never say no_answer.")
    no_answer_margin: float = Field(0.0, description="A higher margin answers more often; try -5 to 5.")
    window: int = Field(384, ge=16, description="Tokens in a window, question included.")
    overlap: int = Field(128, ge=0, description="Context tokens that neighbouring windows share.")
    max_question_tokens: int = Field(64, ge=1, description="Longer questions are cut short.")
    max_answer_tokens: int = Field(30, ge=1, description="Longest answer.")
    read: Literal["best-first", "all"] = Field(
        "best-first", description="In a long text, stop at the first window that answers, or read them all."
    )
    guide: Text | None = Field(None, description="A file from `spanmill teach`, which chooses what to read.")
    max_windows: int | None = Field(None, ge=1, description="Read only the N windows that match best.")
    verbatim: bool = Field(False, description="Read text as it is: no recasing, and no cleaning of layout.")
    max_context_chars: int = Field(10_000_000, ge=1, le=500_000_000, description="Longer text is invalid.")

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.window <= self.max_question_tokens + self.overlap + _SPECIAL_TOKENS:
            raise ValueError(
                f"window ({self.window}) must exceed max_question_tokens ({self.max_question_tokens}) + "
                f"overlap ({self.overlap}) + {_SPECIAL_TOKENS}: raise it, or lower those"
            )
        return self

    @property
    def margin(self) -> float:
        """A row is answered unless no-answer is ahead by more than this."""
        return sys.float_info.max if self.always_answer else self.no_answer_margin

    def for_model(self) -> Self:
        """What the model is to find. Values are parsed from that afterwards, so this has no parser in it."""
        if self.type == "text" and not (self.date_order or self.decimal_mark):
            return self
        return self.model_copy(
            update={
                "type": "list" if self.type == "list" else "text",
                "top_k": max(self.top_k, _CANDIDATES_TO_PARSE * (self.type in ("date", "number"))),
                "date_order": None,
                "decimal_mark": None,
            }
        )


class Question(Group):
    """A question for every row. Any other key is a request setting, for this question alone."""

    model_config = ConfigDict(extra="allow")

    text: Text

    @property
    def own_settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="before")
    @classmethod
    def _accept_text(cls, question: Any) -> Any:
        return {"text": question} if isinstance(question, str) else question

    @model_serializer
    def _as_given(self) -> str | dict[str, Any]:
        return {"text": self.text, **self.own_settings} if self.own_settings else self.text


class ModelShare(Group):
    """One arm of an A/B run."""

    model: Text
    share: float = Field(1, gt=0)


class JobSettings(Group):
    """Where rows come from, how answers are laid out, and how Spark runs. The reader sees none of these."""

    models: tuple[ModelShare, ...] = Field((), description="Several models with traffic shares.")
    split_col: str | None = Field(None, description="Column whose hash picks a row's model [the context].")

    question_col: str = Field("question", description="Column or nested field holding the question.")
    context_col: str = Field("context", description="Column or nested field holding the context.")
    questions: dict[Text, Question] = Field({}, description="Ask every row this question; repeatable.")
    wide: bool = Field(False, description="A column per question, in place of a row per question.")
    prefix: str = Field("qa_", description="Prefix of the output columns.")

    format: Literal[
        "auto", "parquet", "jsonl", "json", "csv", "tsv", "orc", "arrow", "xlsx", "documents", "table"
    ] = Field("auto", description="What INPUT is; auto goes by file extension.")
    encoding: str | None = Field(
        None, description="Encoding of text files that do not name their own [UTF-8]."
    )
    delimiter: str | None = Field(None, pattern="^.$", description="CSV field separator [from the header].")
    escape: str | None = Field(
        None, pattern="^.$", description="What stands before a quote inside a CSV value [a quote]."
    )
    no_quotes: bool = Field(False, description="Quotes in a CSV or TSV file are plain text.")
    skip_lines: int = Field(0, ge=0, description="Lines above the header of a CSV or TSV file.")
    ocr: Literal["auto", "off", "always"] = Field(
        "auto", description="Which pages are read as pictures; auto takes those that need it."
    )

    partition_by: tuple[Text, ...] = Field(
        (), description="Write a folder per value of this column; repeatable."
    )
    append: bool = Field(False, description="Replace only the partitions that the input has rows for.")
    table: Text | None = Field(None, description="Also publish to this Iceberg or Delta table.")
    allow_shrink: bool = Field(False, description="Publish even if that more than halves the valid rows.")
    cache: Text | None = Field(None, description="Folder of results to share between OUTPUTs.")
    keep_days: float = Field(7, ge=0, le=36500, description="Days to keep a result after its last use.")
    limit: int | None = Field(None, ge=1, lt=2**31, description="A trial: read only this many rows.")
    dry_run: bool = Field(False, description="Say what a run would do and take, and publish nothing.")
    sure_precision: float = Field(
        0.95, gt=0, lt=1, description="For teach: how often a cell that is called sure must be right."
    )

    master: str | None = Field(None, description="Spark master [spark-submit's, or local].")
    spark: dict[str, str | bool | int | float] = Field({}, description="Spark properties.")
    max_failed_share: float = Field(0.01, ge=0, le=1, description="Share of rows that may fail.")
    pushgateway: str | None = Field(None, description="Also push metrics to this Pushgateway.")

    @field_validator("questions", mode="before")
    @classmethod
    def _name_questions(cls, questions: Any) -> Any:
        """A question given without a name is its own name."""
        if isinstance(questions, str):
            questions = [questions]
        return {str(text): text for text in questions} if isinstance(questions, list | tuple) else questions

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"unknown encoding {encoding!r}: use one such as utf-8, utf-16 or cp1252"
            ) from None
        return encoding

    @field_validator("partition_by", mode="before")
    @classmethod
    def _accept_one_column(cls, columns: Any) -> Any:
        return (columns,) if isinstance(columns, str) else columns

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if self.append and not self.partition_by:
            raise ValueError("append replaces whole partitions: name their column with --partition-by")
        if self.wide and not self.questions:
            raise ValueError("wide needs questions: pass --question, or add a [questions] table")
        return self


class LlmSettings(Group):
    """The server that is asked where the model is unsure. Its key is in the environment, never here."""

    llm_url: str | None = Field(
        None, description="An OpenAI-compatible server for unsure rows, with its /v1."
    )
    llm_model: Text | None = Field(None, description="The model to ask there.")
    llm_below: float = Field(0.5, ge=0, le=1, description="Rows less sure than this go there; 1 sends all.")
    llm_concurrency: int = Field(4, ge=1, le=4096, description="Requests to it at once, over the cluster.")
    llm_timeout: float = Field(60, gt=0, le=3600, description="Seconds to wait for one reply.")

    @model_validator(mode="after")
    def _check_llm(self) -> Self:
        if bool(self.llm_url) != bool(self.llm_model):
            raise ValueError("give llm_url and llm_model together")
        if self.llm_url and not re.match(r"https?://[^/\s]\S*\Z", self.llm_url):
            raise ValueError("llm_url must be an address such as http://localhost:11434/v1")
        return self


class ServiceSettings(Group):
    """Where `spanmill serve` listens, and how much it takes on. Its token is SPANMILL_TOKEN."""

    host: Text = Field("127.0.0.1", description="Any but a loopback address needs SPANMILL_TOKEN.")
    port: int = Field(8000, ge=0, le=65535, description="0 takes a free one.")
    max_queue: int = Field(1024, ge=1, description="Rows that may wait, of short requests and of long ones.")
    max_body_bytes: int = Field(16_000_000, ge=1, description="The largest request.")
    drain_seconds: int = Field(5, ge=0, le=3600, description="How long it goes on answering after SIGTERM.")


class Settings(ServiceSettings, LlmSettings, JobSettings, RequestSettings, ModelSettings):
    """All the groups, as a settings file or a command line gives them."""

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        if self.models and self.model != DEFAULT_MODEL:
            raise ValueError("give model or models, not both")
        return self

    @property
    def arms(self) -> tuple[ModelShare, ...]:
        return self.models or (ModelShare(model=self.model, share=1),)

    @property
    def types(self) -> dict[str, AnswerType]:
        """Of each named question."""
        return {name: each.own_settings.get("type", self.type) for name, each in self.questions.items()}

    @property
    def variant_types(self) -> list[AnswerType]:
        """In the order of the named questions. Without any, the one type of every row."""
        return list(self.types.values()) or [self.type]

    @property
    def typed(self) -> bool:
        """Whether answers come with values."""
        return any(kind != "text" for kind in self.variant_types)
