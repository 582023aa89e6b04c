"""The bodies of requests and responses. page/shapes.d.ts has the same for the script.

Offsets count code points, in the whole text.
"""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from spanmill.reader.text.word_boxes import Box
from spanmill.service.review.sample import Mode

Name = Annotated[str, Field(max_length=200)]
Reason = Literal["begun", "random", "instructive", "unsure"]  # that a document came next


class Visit(BaseModel):
    """What a tab of the browser is doing."""

    tab: Name
    mode: Mode
    document: Name | None = None


class Leaving(Visit):
    skip: bool = False


class Decision(BaseModel):
    cell: Annotated[int, Field(ge=0)]
    spans: Annotated[list[tuple[int, int]], Field(max_length=1000)]  # none for no answer
    value: Name | None = None  # the one that is meant, where the words allow several
    corrected: bool
    was_sure: bool | None = None  # as the page showed it
    selected: bool = False  # the last span was drawn by hand, and may end inside a word


class Decisions(BaseModel):
    reviewer: Name = ""
    decisions: Annotated[list[Decision], Field(min_length=1)]


class Undoing(BaseModel):
    reviewer: Name = ""
    reviews: Annotated[list[Name], Field(min_length=1)]


class Search(BaseModel):
    words: Annotated[str, Field(max_length=500, pattern=r"\S")]


class Place(BaseModel):
    start: int
    end: int
    text: str
    lead_in: str  # the few words before it, by which a reviewer judges it at a glance
    part: int  # from 0
    boxes: list[Box]
    value: str | None = None
    meanings: list[str] = []  # every value that these words may have


class DecidedView(BaseModel):
    answer: list[Place]
    corrected: bool
    reviewer: str | None
    made_at: datetime | None


class CellView(BaseModel):
    label: str
    question: str
    type: str
    asked_in: list[Mode]
    suggested: list[Place]
    runners_up: list[Place]
    sure: bool | None
    source: str
    note: str | None
    decided: DecidedView | None


class DocumentView(BaseModel):
    id: str
    label: str
    version: int
    reason: Reason | None
    has_pages: bool  # then its parts are its pages
    has_columns: bool  # which only a fixed-width font keeps
    edges: list[int]  # where each part starts, and the last one ends
    cells: list[CellView]


class PartView(BaseModel):
    text: str
    words: list[tuple[int, int, float, float, float, float]]  # start, end, and then as in a box


class Stored(BaseModel):
    reviews: list[str]  # to undo them by
    cells: dict[int, CellView]


class Found(BaseModel):
    places: list[Place]
    has_more: bool


class Tally(BaseModel):
    right: int
    of: int


class QuestionFigures(BaseModel):
    label: str
    lately: Tally  # how often its suggestions were right
    at_random: Tally  # the same, in documents that came up at random
    sure_share: float | None
    advice: str | None


class Status(BaseModel):
    reviewer: str  # unless the page names another
    guide: str | None
    done: int  # documents
    left: int  # in the sample
    is_drawing: bool
    is_learning: bool  # the guide is behind the decisions
    is_reading: bool  # the sample's suggestions are behind the guide
    taught_from: int
    problem: str | None
    questions: list[QuestionFigures]
    version: int | None  # of the tab's document
    upcoming: tuple[str, int] | None  # a document and a page of it, which are worth drawing ahead
