"""Request settings with their guide loaded, so that a run keeps to one guide and executors need no file."""

from typing import Any, Self

from spanmill.configs import RequestSettings
from spanmill.configs.loading import override_request
from spanmill.reader.guide.guide import Guide, Lesson, load_guide, question_key


class Request(RequestSettings):
    taught: Guide | None = None

    @classmethod
    def load(cls, settings: RequestSettings) -> Self:
        taught = load_guide(settings.guide) if settings.guide else None
        return cls(**RequestSettings.of(settings).model_dump(), taught=taught)

    def overridden(self, overrides: dict[str, Any]) -> Self:
        if not overrides:
            return self
        settings = override_request(RequestSettings.of(self), overrides)
        return self.load(settings) if "guide" in overrides else self.model_copy(update=settings.model_dump())

    def lesson_for(self, question: str) -> Lesson | None:
        return self.taught.by_question.get(question_key(question)) if self.taught else None
