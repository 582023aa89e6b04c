"""The guide that the review page teaches. It is fitted in a process of its own, so that no click waits."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from spanmill.configs import ModelSettings, Settings, SpanmillError
from spanmill.jobs.inputs.documents.child_process import ChildEndedError, ChildProcess
from spanmill.jobs.review.examples.teaching_set import TeachingSet, example_of
from spanmill.jobs.review.local_files import replacing
from spanmill.reader.causes import reporting_bugs
from spanmill.reader.finishing.finish import finish
from spanmill.reader.guide.guide import Guide
from spanmill.reader.guide.lesson import Lesson
from spanmill.reader.guide.verdicts import Verdict, question_key
from spanmill.reader.local_model import LocalModel
from spanmill.reader.model_cache import open_model
from spanmill.reader.result import Result, results_of
from spanmill.reader.rows import Row
from spanmill.reader.teaching import QuestionReport, teach
from spanmill.service.review.learning import Fitted
from spanmill.service.review.sample import SampledDocument, Suggestion

_CANDIDATES = 6
_WINDOWS = 4  # that the model reads of an untaught question's document, for its runners-up
_USUAL_DOCUMENTS = 25  # that are taken to have taught a lesson that does not say

_Result = TypeVar("_Result")


class GuideFitter:
    def __init__(
        self, model: ModelSettings, asked: Settings, start: Guide, path: Path | None, sure_precision: float
    ) -> None:
        """A lesson of `start` stays until as many documents have been reviewed as taught it."""
        self._model, self._start, self._path, self._sure_precision = model, start, path, sure_precision
        self._guide, self._child = Guide(lessons=start.lessons), ChildProcess()
        self._asked, self._has_written = asked, False

    def close(self) -> None:
        self._child.close()

    def fit(self, documents: Sequence[SampledDocument]) -> Fitted:
        cells = [(each, cell, cell.decision) for each in documents for cell in each.cells if cell.decision]
        reviewed, labels = Counter(cell.key for _, cell, _ in cells), TeachingSet(self._asked)
        for document, cell, review in cells:
            if reviewed[cell.key] >= self._documents_behind(cell.key):
                labels.add(cell.request.name, example_of(review, document.text, document.label))
        learned, reports = self._in_child(_teach, self._model, labels, self._sure_precision)
        self._guide = Guide(lessons=list((self._start.by_question | learned.by_question).values()))
        if self._path and (cells or self._has_written):
            verdicts = _latest([*self._start.verdicts, *(review.verdict for _, _, review in cells)])
            whole = Guide(lessons=self._guide.lessons, verdicts=verdicts)
            with replacing(self._path) as partial:
                partial.write_text(whole.model_dump_json(), "utf-8")
            self._has_written = True
        advice = {question_key(report.question): report.advice for report in reports if report.advice}
        return Fitted(self._guide.by_question, advice)

    def read(self, rows: Sequence[Row]) -> list[Suggestion]:
        requests = {
            id(row.request): row.request.model_copy(
                update={"taught": self._guide, "top_k": _CANDIDATES, "max_windows": _WINDOWS}
            )
            for row in rows
        }
        return self._in_child(
            _read, self._model, [row._replace(request=requests[id(row.request)]) for row in rows]
        )

    def _documents_behind(self, key: str) -> int:
        """How many taught the question's lesson at the start."""
        lesson = self._start.by_question.get(key)
        return lesson.documents if isinstance(lesson, Lesson) else _USUAL_DOCUMENTS if lesson else 0

    def _in_child(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        try:
            return self._child.call(function, *arguments)
        except ChildEndedError:
            raise SpanmillError("the process that learns has ended, perhaps for lack of memory") from None


def _latest(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """One for each cell."""
    return list({(each.document, each.question_name or each.question): each for each in verdicts}.values())


@cache
def _model(settings: ModelSettings) -> LocalModel:
    return LocalModel(open_model(settings.model), settings)


def _teach(
    settings: ModelSettings, labels: TeachingSet, sure_precision: float
) -> tuple[Guide, list[QuestionReport]]:
    with reporting_bugs(settings.verbose):
        return teach(_model(settings), labels.examples, labels.request, labels.requests, sure_precision)


def _read(settings: ModelSettings, rows: list[Row]) -> list[Suggestion]:
    with reporting_bugs(settings.verbose):
        return list(map(_suggestion, rows, results_of(_model(settings).read(rows))))


def _suggestion(row: Row, stored: Result) -> Suggestion:
    """Each runner-up is finished as if it had won, so that it is a whole date, passage or item."""
    alone = (finish(row, replace(stored, value=None).answering([each])) for each in stored.candidates)
    runners_up = tuple(each for result in alone for each in result.answers)
    return Suggestion(finish(row, stored), runners_up)
