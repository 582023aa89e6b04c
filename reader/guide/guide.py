"""A guide: a lesson for each question, and what reviewers have settled.

It is a JSON file of numbers. Words are there only as hashes.
"""

from functools import cached_property, lru_cache
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from spanmill.configs import SpanmillError
from spanmill.reader.guide.lesson import Lesson
from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.guide.stored import Stored
from spanmill.reader.guide.verdicts import Verdict, VerdictIndex, question_key

FORMAT_VERSION = 2  # raise when a file's numbers would be read differently, as after a change to the features


class Guide(Stored):
    format_version: int = FORMAT_VERSION
    lessons: list[Lesson | SentenceRanker]
    verdicts: list[Verdict] = Field(default_factory=list)  # of any two on one cell, the later holds

    @cached_property
    def by_question(self) -> dict[str, Lesson | SentenceRanker]:
        return {question_key(lesson.question): lesson for lesson in self.lessons}

    @cached_property
    def reviewed(self) -> VerdictIndex:
        return VerdictIndex(self.verdicts)


class _Header(BaseModel):
    format_version: int


def load_guide(path: str) -> Guide:
    try:
        return _parsed(Path(path).expanduser().read_bytes(), path)
    except OSError as error:
        raise SpanmillError(
            f"cannot read guide {path} ({error.strerror}): make it with `spanmill teach`"
        ) from None


@lru_cache(4)
def _parsed(content: bytes, path: str) -> Guide:
    try:
        if _Header.model_validate_json(content).format_version > FORMAT_VERSION:
            raise SpanmillError(f"guide {path} was made by a newer spanmill: upgrade, or teach it again")
        return Guide.model_validate_json(content)
    except ValidationError:
        raise SpanmillError(f"{path} is not a guide, or is damaged: make it with `spanmill teach`") from None
