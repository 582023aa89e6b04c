"""The examples to learn from, with their questions' settings."""

from spanmill.configs import Settings
from spanmill.jobs.analysis.published import Figures
from spanmill.reader.guide.verdicts import Verdict, question_key
from spanmill.reader.request import Request
from spanmill.reader.teaching import Example


class TeachingSet:
    """A guide has one lesson for each wording, so of two questions that share one, the first is taught."""

    def __init__(self, settings: Settings, is_own: bool = False) -> None:
        self.request, self.is_own = Request.load(settings), is_own  # the labels are a run's own answers
        self.examples: list[Example] = []
        self.verdicts: list[Verdict] = []
        self.figures: Figures = {}
        self.notes: list[str] = []
        self.requests: dict[str, Request] = {}  # by the question's text
        self._untaught: set[str] = set()
        first: dict[str, str] = {}
        for (name, question), own in zip(
            settings.questions.items(), self.request.for_each(settings.questions), strict=False
        ):
            if (twin := first.setdefault(question_key(question.text), name)) == name:
                self.requests[question.text] = own
            else:
                self._untaught.add(name)
                self.notes.append(f"{name!r} has the words of {twin!r}: reword it, to teach it by itself")

    def add(self, name: str | None, example: Example) -> None:
        """`name` is its question's."""
        if name not in self._untaught:
            self.examples.append(example)


def example_of(verdict: Verdict, context: str, document: str | None = None) -> Example:
    """Of a verdict that settles its cell."""
    gold = [verdict.value] if verdict.value else []
    return Example(verdict.question, context, gold, verdict.spans_in(context), document)
