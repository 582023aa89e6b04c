"""From labelled rows to a guide, with each question's cross-validated precision and recall."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from spanmill.reader.guide.features import Features
from spanmill.reader.guide.guide import Guide, question_key
from spanmill.reader.guide.learning import HeldOut, Labelled, choose_thresholds, fit_lesson
from spanmill.reader.local_model import LocalModel
from spanmill.reader.request import Request
from spanmill.reader.result import Result, results_of
from spanmill.reader.rows import Row
from spanmill.reader.text.pairs import Document
from spanmill.reader.text.quotes import Place, find_places

_FOLDS = 5
_FEWEST_ANSWERS = 2  # documents: one to learn from, and one to check with
_ANSWERS_TO_JUDGE = 5  # with fewer, finding none of them may be chance
_ENOUGH_ANSWERS = 8
_HOPELESS = 0.2  # the share of held-out answers that a lesson must find, whatever its threshold
_GOOD = 0.7  # precision and recall


class Example(NamedTuple):
    question: str
    context: str
    gold: Sequence[str]  # empty where the document has no answer
    places: Sequence[Place] = ()  # of answers that need not be looked for


class Accuracy(BaseModel):
    """An answer is right when it overlaps a gold one. None where there is nothing to divide by."""

    precision: float | None
    recall: float | None
    f: float | None

    @classmethod
    def of(cls, cells: Iterable[tuple[bool, bool, bool]]) -> "Accuracy":
        """From whether each cell was answered, whether that answer would be right, and whether it has one."""
        answered, right, answerable = np.array(list(cells), bool).reshape(-1, 3).T
        hits, given, wanted = int((answered & right).sum()), int(answered.sum()), int(answerable.sum())
        return cls(
            precision=hits / given if given else None,
            recall=hits / wanted if wanted else None,
            f=2 * hits / (given + wanted) if given + wanted else None,
        )


class QuestionReport(BaseModel):
    question: str
    documents: int
    with_answer: int
    not_found: int  # documents left out, because none of their gold answers is in their text
    learned: bool = False
    taught: Accuracy | None = None
    untaught: Accuracy | None = None
    advice: str | None = None


class _Cell(NamedTuple):
    context: str
    places: list[list[Place]]  # of each gold answer, in the text as given


def is_right(row: Result, places: list[list[Place]]) -> bool:
    spans = (place for found in places for place in found)
    return row.best is not None and any(start < row.best.end and row.best.start < end for start, end in spans)


class Teacher:
    def __init__(self, model: LocalModel, request: Request, examples: Iterable[Example]) -> None:
        self._model = model
        self._request = request.model_copy(update={"taught": None, "top_k": 1, "type": "text"})
        gold: dict[str, dict[str, list[str]]] = {}  # by question and context
        spelling: dict[str, str] = {}
        placed: dict[tuple[str, str], list[list[Place]]] = {}
        for question, context, answers, places in examples:
            question = spelling.setdefault(question_key(question), question.strip())
            gold.setdefault(question, {}).setdefault(context, []).extend(filter(str.strip, answers))
            placed.setdefault((question, context), []).extend([place] for place in places)

        self._documents = self._index(sorted({context for own in gold.values() for context in own}))
        self._cells: dict[str, list[_Cell]] = {}
        self._reports: dict[str, QuestionReport] = {}
        for question, own in sorted(gold.items()):
            cells = [
                _Cell(text, find_places(own[text], text) + placed[question, text])
                for text in self._documents
                if text in own
            ]
            self._cells[question] = usable = [cell for cell in cells if cell.places or not own[cell.context]]
            self._reports[question] = QuestionReport(
                question=question,
                documents=len(usable),
                with_answer=sum(bool(cell.places) for cell in usable),
                not_found=len(cells) - len(usable),
            )

    def _index(self, contexts: list[str]) -> dict[str, tuple[Document, Features]]:
        documents = {}
        for context in contexts:
            tokens = self._model.loaded.tokenise([("?", context)], self._request)
            if tokens.readable[0]:
                documents[context] = tokens.document(0), Features.of(tokens.document(0))
        return documents

    def teach(self, compare: bool = False) -> tuple[Guide, list[QuestionReport]]:
        """With `compare`, every cell is also read without the guide, which is slow."""
        results = self._cross_validate(
            [q for q, report in self._reports.items() if report.with_answer >= _FEWEST_ANSWERS]
        )
        lessons = []
        for (question, own), threshold in zip(
            results.items(), choose_thresholds(list(results.values())), strict=True
        ):
            report = self._reports[question]
            report.taught = Accuracy.of(
                (each.logit >= threshold, each.right, each.answerable) for each in own
            )
            found = sum(each.right for each in own)
            report.learned = report.with_answer < _ANSWERS_TO_JUDGE or found >= _HOPELESS * report.with_answer
            if report.learned:
                lesson = fit_lesson(question, list(map(self._labelled, self._cells[question])))
                lessons.append(lesson.model_copy(update={"threshold": threshold}))
        for report in self._reports.values():
            report.advice = _advice(report)
        if compare:
            self._read_untaught()
        return Guide(lessons=lessons), list(self._reports.values())

    def _labelled(self, cell: _Cell) -> Labelled:
        document, features = self._documents[cell.context]
        places = [document.cleaned.current(np.array(found, np.int32)).tolist() for found in cell.places]
        return Labelled(document.passages, features, places)

    def _cross_validate(self, questions: list[str]) -> dict[str, list[HeldOut]]:
        results: dict[str, list[HeldOut]] = {question: [] for question in questions}
        # Documents with an answer are dealt out first, so that every fold leaves some to learn from.
        dealt = {q: sorted(self._cells[q], key=lambda cell: not cell.places) for q in questions}
        for fold in range(_FOLDS):
            lessons = [
                fit_lesson(
                    question, [self._labelled(cell) for at, cell in enumerate(cells) if at % _FOLDS != fold]
                )
                for question, cells in dealt.items()
            ]
            request = self._request.model_copy(
                update={"taught": Guide(lessons=lessons), "always_answer": True}
            )
            held_out = [(question, cell) for question, cells in dealt.items() for cell in cells[fold::_FOLDS]]
            for question, cell, row in self._read(held_out, request):
                logit = -np.inf if row.gap is None else -row.gap
                results[question].append(HeldOut(logit, is_right(row, cell.places), bool(cell.places)))
        return results

    def _read_untaught(self) -> None:
        read = self._read(
            [(question, cell) for question, cells in self._cells.items() for cell in cells], self._request
        )
        for report in self._reports.values():
            report.untaught = Accuracy.of(
                (row.best is not None, is_right(row, cell.places), bool(cell.places))
                for question, cell, row in read
                if question == report.question
            )

    def _read(self, cells: list[tuple[str, _Cell]], request: Request) -> list[tuple[str, _Cell, Result]]:
        rows = results_of(
            self._model.read([Row(question, cell.context, request) for question, cell in cells])
        )
        return [(question, cell, row) for (question, cell), row in zip(cells, rows, strict=True)]


def _advice(report: QuestionReport) -> str | None:
    more = f"label {_ENOUGH_ANSWERS - report.with_answer} more documents that answer it"
    if report.taught is None:
        return f"left out: {more}"
    if not report.learned:
        return "left out: its answers have too little in common; check the labels, or add more"
    if report.with_answer < _ENOUGH_ANSWERS:
        return more
    if (report.taught.recall or 0) < _GOOD:
        return "it misses answers: label more documents that answer it"
    if (report.taught.precision or 0) < _GOOD:
        return "it picks wrong passages: label more documents, with and without an answer"
    return None
