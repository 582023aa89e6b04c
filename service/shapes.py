"""The bodies of requests and responses, as the OpenAPI page shows them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from spanmill.configs.settings import AnswerType

_TEXT = "Anything but text gets the status `invalid`."

PER_REQUEST = {"top_k", "no_answer_margin", "always_answer", "type", "date_order", "decimal_mark"}


class Ask(BaseModel):
    """One question about one text. What is left out is as the settings have it."""

    model_config = ConfigDict(
        extra="allow",  # such as an id, which may be the settings' split_col
        allow_inf_nan=False,
        strict=True,
        json_schema_extra={"examples": [{"question": "Who won?", "context": "Ada Quill won the race."}]},
    )

    question: Any = Field(
        None,
        description="Its text, or its name in the settings. Leave it out to ask all the settings' questions. "
        + _TEXT,
    )
    context: Any = Field(None, description=_TEXT)
    top_k: Annotated[int, Field(ge=1, le=100)] | None = None
    no_answer_margin: float | None = Field(None, description="A higher margin answers more often.")
    always_answer: bool | None = None
    type: AnswerType | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal[".", ","] | None = None


class Candidate(BaseModel):
    text: str
    start: int
    end: int
    score: float


class Answer(BaseModel):
    status: Literal["answered", "no_answer", "invalid", "failed"]
    answer: str | None = Field(description="Exactly the context from `start` to `end`.")
    start: int | None = Field(
        description="In Unicode code points, which are not Java's or JavaScript's units."
    )
    end: int | None
    score: float | None
    no_answer_score: float | None
    candidates: list[Candidate]
    note: str | None
    model: str
    latency_ms: float | None
    source: Literal["model", "guide", "llm", "review"] = Field(description="Who decided the row.")
    sure: bool | None = Field(description="Whether it needs no checking. Null if nothing has been measured.")
    value: str | None = Field(None, description="Where a question has a type.")
    items: list[Candidate] = Field([], description="Of a list.")


Answers = Answer | dict[str, Answer]  # by name, where the question was left out


class Problem(BaseModel):
    error: str


class Health(BaseModel):
    ready: bool
    models: list[str]


class RefusalError(Exception):
    """An HTTP status, and a message that quotes nothing from the request."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers
