"""From examples to a guide: for each question, the method that does best on held-out documents."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from spanmill.configs import RequestSettings
from spanmill.reader.finishing.finish import finish
from spanmill.reader.guide.document import Document, remembered_documents
from spanmill.reader.guide.guide import Guide
from spanmill.reader.guide.labels import Cell, Example, are_passages, settled
from spanmill.reader.guide.lesson import Lesson
from spanmill.reader.guide.options import Option
from spanmill.reader.guide.report import (
    ENOUGH_ANSWERS,
    FEWEST_ANSWERS,
    GOOD,
    Accuracy,
    QuestionReport,
    Tally,
    advice_for,
)
from spanmill.reader.guide.sure import Calibration, Curve, Familiarity, Outcome
from spanmill.reader.guide.validation import CrossValidation, Method, Trial
from spanmill.reader.guide.verdicts import question_key
from spanmill.reader.guide.words import plain_letters
from spanmill.reader.inference.taught import Draft, consult_model
from spanmill.reader.local_model import LocalModel
from spanmill.reader.request import Request
from spanmill.reader.rows import Row

__all__ = ["Accuracy", "Example", "QuestionReport", "teach"]

_ANSWERS_TO_JUDGE = 5  # with fewer, finding none of them may be chance
_HOPELESS = 0.2  # the share of held-out answers that a lesson must find, whatever its threshold

_SPANS, _SENTENCES = Method(spans=True), Method(spans=False, ranker_weight=1)
_SENTENCE_WEIGHT, _ITEM_SENTENCE_WEIGHT, _SERIES_WEIGHT = 2.5, 1.0, 8.0
_VOTE, _SAY_IN_SENTENCES = 4.0, 0.08  # the model's weights
_GOOD_ENOUGH = 0.9  # an F-score above which no other method is tried
_POOR = 0.4  # and one below which the model is, however many the examples
_CLEAR_LEAD = 1.5  # right values, by which a method must beat the usual one
_MOST_WITH_MODEL = 100  # documents; with more, the model is slow to try and has nothing to add
_MOST_READ_WHOLE = 60_000  # characters of all the documents, for the model to be tried untaught


def teach(
    model: LocalModel,
    examples: Iterable[Example],
    request: Request,
    requests: Mapping[str, Request] | None = None,
    sure_precision: float = 0.95,
    own_answers: bool = False,
    compare: bool = False,
) -> tuple[Guide, list[QuestionReport]]:
    """`requests` has the settings of any question that has its own, by its text.

    With `own_answers`, the labels are only what a run answered, so nothing is sure. With `compare`, every
    cell is also read without the guide, which is slow.
    """
    own_requests = {question_key(question): own for question, own in (requests or {}).items()}
    teachers: dict[str, _Teacher] = {}
    document_of = remembered_documents()
    # In order, so that a document's questions are matched together, and the same labels give one guide.
    for example in sorted(examples, key=lambda each: (each.context, each.question, tuple(each.gold))):
        if (key := question_key(example.question)) not in teachers:
            teachers[key] = _Teacher(
                example.question.strip(), own_requests.get(key, request), model, document_of
            )
        teachers[key].add(example)
    lessons, reports = [], []
    for key in sorted(teachers):
        lesson, report = teachers.pop(key).teach(None if own_answers else sure_precision, compare)
        lessons += [lesson] if lesson else []
        reports.append(report)
    return Guide(lessons=[*lessons]), reports


class _Teacher:
    """Of one question."""

    def __init__(
        self, question: str, request: Request, model: LocalModel, document_of: Callable[[str], Document]
    ) -> None:
        self._question, self._model, self._document_of = question, model, document_of
        self._request = request.model_copy(
            update={"taught": None, "always_answer": False, "no_answer_margin": 0}
        )
        self._settings = RequestSettings.of(request)
        self._cells: dict[str, Cell] = {}

    def add(self, example: Example) -> None:
        if plain_letters(example.context[:10_000]):
            self._cells.setdefault(example.context, Cell(example.context)).add(example, self._settings)

    @cached_property
    def _validation(self) -> CrossValidation:
        cells = list(self._cells.values())
        by_overlap = are_passages(cells, self._settings)
        # A value that was not found makes any answer wrong. Of a passage, nothing can be said.
        judged = [cell for cell in cells if cell.teaches or not by_overlap]
        return CrossValidation(
            self._question, settled(cells, self._settings), judged, by_overlap, self._document_of
        )

    @property
    def _answers(self) -> int:
        return sum(bool(cell.items) for cell in self._cells.values())

    def teach(self, sure_precision: float | None, compare: bool) -> tuple[Lesson | None, QuestionReport]:
        validation, lesson = self._validation, None
        report = QuestionReport(
            question=self._question,
            type=self._settings.type,
            documents=len(validation.cells),
            with_answer=self._answers,
            not_found=[each for cell in self._cells.values() for each in cell.not_found],
            measure="overlap" if validation.by_overlap else "exact",
            agreement=sure_precision is None,
            date_order=None if self._settings.date_order else validation.settings.date_order,
            decimal_mark=None if self._settings.decimal_mark else validation.settings.decimal_mark,
        )
        if self._answers >= FEWEST_ANSWERS:
            trial = self._best_trial()
            report.taught = trial.accuracy
            if self._model_does_better(trial):
                report.method, report.untaught = "the model", self._untaught
            elif not self._is_hopeless(trial):
                lesson = self._calibrated(trial, sure_precision, report)
                report.learned, report.method = True, lesson.method
        if compare:
            report.untaught = self._untaught
        report.advice = advice_for(report)
        return lesson, report

    def _best_trial(self) -> Trial:
        """The method that usually does best on such documents, unless another clearly beats it."""
        validation = self._validation
        if validation.by_overlap:
            return validation.trial(_SENTENCES)
        sample = validation.cells[:_MOST_WITH_MODEL]
        is_prose = 2 * sum(self._document_of(cell.text).is_prose for cell in sample) > len(sample)
        usual = Method(spans=True, ranker_weight=_SENTENCE_WEIGHT * is_prose)
        if self._settings.type == "list":
            usual = Method(
                spans=True, ranker_weight=_ITEM_SENTENCE_WEIGHT * is_prose, series_weight=_SERIES_WEIGHT
            )
        best = validation.trial(usual)
        if usual != _SPANS and _f_score(best) < _GOOD_ENOUGH:
            best = _better(best, validation.trial(_SPANS))
        if is_prose and self._answers < _ANSWERS_TO_JUDGE:  # too few to show that the model is not needed
            best = _better(self._with_model(best, _VOTE), best)
        elif self._needs_model(best):
            best = _better(best, self._with_model(best, _VOTE))
        if is_prose and self._needs_model(best):
            best = _better(best, self._with_model(validation.trial(_SENTENCES), _SAY_IN_SENTENCES))
        return best

    def _needs_model(self, trial: Trial) -> bool:
        if len(self._validation.cells) > _MOST_WITH_MODEL:
            return False
        return _f_score(trial) < (GOOD if self._answers < ENOUGH_ANSWERS else _POOR)

    def _with_model(self, trial: Trial, weight: float) -> Trial:
        validation, method = self._validation, trial.method._replace(model_weight=weight)
        # Sentences are all read, since their threshold is not known until then.
        thresholds = trial.thresholds if method.spans else [-100.0]
        drafts = [
            Draft(
                validation.lesson(method, thresholds, at),
                self._document_of(cell.text),
                self._request,
                options,
            )
            for at, (cell, options) in enumerate(zip(validation.cells, trial.options, strict=True))
        ]
        consult_model(drafts, self._model.ask)
        return validation.judged(method, [draft.options for draft in drafts])

    def _is_hopeless(self, trial: Trial) -> bool:
        validation = self._validation
        found = sum(
            validation.is_right(cell, options[0])
            for cell, options in zip(validation.cells, trial.options, strict=True)
            if options
        )
        if self._answers < _ANSWERS_TO_JUDGE:
            return not (found or validation.by_overlap)
        return found < _HOPELESS * self._answers

    def _model_does_better(self, trial: Trial) -> bool:
        is_quick = sum(len(cell.text) for cell in self._validation.cells) <= _MOST_READ_WHOLE
        if self._validation.by_overlap or not (is_quick and self._needs_model(trial)):
            return False
        lead = _CLEAR_LEAD if self._answers >= _ANSWERS_TO_JUDGE else 1  # of so few, one is a large share
        return _worth(self._untaught_tallies) >= _worth(trial.tallies) + lead

    @cached_property
    def _untaught_tallies(self) -> list[Tally]:
        cells = self._validation.cells
        rows = [Row(self._question, cell.text, self._request) for cell in cells]
        results = self._model.ask([row[:2] for row in rows], [self._request.for_model()] * len(rows))
        tallies = []
        for cell, result in zip(cells, map(finish, rows, results), strict=True):
            spans = [each.span for each in result.items or filter(None, [result.best])]
            tallies.append(
                self._validation.tally(cell, [Option(span, 0, "", result.value) for span in spans])
            )
        return tallies

    @property
    def _untaught(self) -> Accuracy:
        return Accuracy.of(self._untaught_tallies)

    def _calibrated(self, trial: Trial, precision: float | None, report: QuestionReport) -> Lesson:
        validation = self._validation
        lesson = validation.lesson(trial.method, trial.thresholds)
        decisions = map(lesson.decide, trial.options)
        # A cell whose value is left open is never sure, so it says nothing of those that may be.
        outcomes = [
            Outcome(decision, tally.is_right)
            for decision, tally in zip(decisions, trial.tallies, strict=True)
            if all(map(validation.has_value, decision.chosen))
        ]
        if lesson.type == "yes_no":  # only its evidence was measured
            precision = None
        # An empty cell means little from a lesson that has seen few answers, or that misses them.
        finds_answers = self._answers >= ENOUGH_ANSWERS and (trial.accuracy.recall or 0) >= GOOD
        sketches = np.array([self._document_of(cell.text).sketch for cell in validation.cells])
        calibration = Calibration(
            is_measured=precision is not None,
            answers=Curve.of([each for each in outcomes if each.decision.chosen], precision),
            blanks=Curve.of(
                [each for each in outcomes if not each.decision.chosen], precision if finds_answers else None
            ),
            familiarity=Familiarity.of(sketches),
        )
        if calibration.is_measured:
            sure = [
                right for decision, right in outcomes if calibration.curve_for(decision).is_sure(decision)
            ]
            report.sure_share = len(sure) / len(trial.tallies)
            report.sure_right = sum(sure) / len(sure) if sure else None
        return lesson.model_copy(update={"calibration": calibration})


def _f_score(trial: Trial) -> float:
    return trial.accuracy.f or 0


def _better(holder: Trial, challenger: Trial) -> Trial:
    return challenger if _worth(challenger.tallies) >= _worth(holder.tallies) + _CLEAR_LEAD else holder


def _worth(tallies: Sequence[Tally]) -> float:
    """The F-score, on a scale where one more right value adds about one."""
    return (Accuracy.of(tallies).f or 0) * sum(each.wanted for each in tallies)
