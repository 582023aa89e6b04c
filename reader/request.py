"""Request settings with their guide loaded, so that a run keeps to one guide and executors need no file."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from spanmill.configs import Question, RequestSettings
from spanmill.configs.loading import override_request
from spanmill.reader.guide.guide import Guide, load_guide
from spanmill.reader.guide.lesson import Lesson
from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.guide.verdicts import Verdict, question_key


class Request(RequestSettings):
    taught: Guide | None = None
    name: str | None = None  # of its question, where that has one

    @classmethod
    def load(cls, settings: RequestSettings) -> Self:
        taught = load_guide(settings.guide) if settings.guide else None
        return cls(**RequestSettings.of(settings).model_dump(), taught=taught)

    def overridden(self, overrides: dict[str, Any]) -> Self:
        if not overrides:
            return self
        settings = override_request(RequestSettings.of(self), overrides)
        return self.load(settings) if "guide" in overrides else self.model_copy(update=settings.model_dump())

    def for_each(self, questions: Mapping[str, Question]) -> list[Self]:
        """Each named question's own request. Without any, this one serves every row."""
        own = {name: self.overridden(question.own_settings) for name, question in questions.items()}
        return [request.model_copy(update={"name": name}) for name, request in own.items()] or [self]

    def for_model(self) -> Self:
        return super().for_model().model_copy(update={"name": None})

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> Self:
        """These overrule the guide's own."""
        if not verdicts:
            return self
        guide = self.taught or Guide(lessons=[])
        return self.model_copy(
            update={"taught": Guide(lessons=guide.lessons, verdicts=[*guide.verdicts, *verdicts])}
        )

    @property
    def verdicts(self) -> Sequence[Verdict]:
        return self.taught.verdicts if self.taught else ()

    def verdict_for(self, question: str, context: str) -> Verdict | None:
        return self.taught.reviewed.find(question, context, self.name, self.type) if self.taught else None

    def may_use_model(self, questions: Mapping[str, Question]) -> bool:
        """Not if the questions are named, and the guide answers each of them by itself."""
        lessons = [self.lesson_for(question.text) for question in questions.values()]
        return not lessons or any(not isinstance(each, Lesson) or each.uses_model for each in lessons)

    def lesson_for(self, question: str) -> Lesson | SentenceRanker | None:
        return self.taught.by_question.get(question_key(question)) if self.taught else None
