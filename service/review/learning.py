"""Learning in the background: fitting the guide to the decisions, and reading the sample again with it."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from spanmill.configs import SpanmillError
from spanmill.reader.causes import reporting_bugs
from spanmill.reader.rows import Row
from spanmill.reader.schema import LLM, REVIEW
from spanmill.service.review.sample import SampledCell, SampledDocument, Suggestion
from spanmill.service.review.worklist import Worklist

_AHEAD = 3  # documents that are about to be shown
_STEP_DOCUMENTS, _STEP_CHARACTERS = 12, 200_000  # that are read between two looks for new decisions
_IDLE_SECONDS = 0.25

log = logging.getLogger("spanmill")


class Fitted(NamedTuple):
    """Both are by questions' keys."""

    taught: Collection[str] = ()
    advice: Mapping[str, str] = {}


class Learner(Protocol):
    def fit(self, documents: Sequence[SampledDocument]) -> Fitted:
        """Learn from their decided cells, and write the guide."""

    def read(self, rows: Sequence[Row]) -> list[Suggestion]:
        """With the guide of the last fit."""


class Learning:
    def __init__(self, worklist: Worklist, learner: Learner) -> None:
        self._worklist, self._learner = worklist, learner
        self.fitted, self.taught_from = Fitted(), 0
        self.problem: str | None = None
        self.is_reading = False
        self._wanted, self._done = 0, -1  # numbers of fits
        self._woken, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="spanmill-learning", daemon=True)

    @property
    def is_behind(self) -> bool:
        return self._done != self._wanted

    def start(self) -> None:
        self._thread.start()

    def fit_again(self) -> None:
        self._wanted += 1
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self._woken.set()

    def finish(self) -> None:
        """Returns once the guide has every decision, or else there is a `problem`."""
        self.fit_again()
        self.stop()
        self._thread.join()

    def _run(self) -> None:
        while self.is_behind or not self._stopping:
            self._woken.clear()
            wanted = self._wanted
            try:
                with reporting_bugs(verbose=False):
                    if self.is_behind:
                        self._fit(wanted)
                    self.is_reading = not self._stopping and self._read_some()
            except SpanmillError as error:  # reviewing goes on, and the next decision brings another try
                if str(error) != self.problem and not self._stopping:
                    log.warning("nothing was learned: %s", error)
                self.problem, self._done, self.is_reading = str(error), wanted, False
            if not (self.is_reading or self._stopping):
                self._woken.wait(None if self.problem else _IDLE_SECONDS)

    def _fit(self, number: int) -> None:
        examples = [document for document in self._worklist.documents if document.is_begun]
        fitted = self._learner.fit(examples)
        for document in self._worklist.documents:
            for cell in document.cells:
                if self._is_taught(cell) and cell.key not in fitted.taught:  # its lesson has gone
                    cell.reread, document.version = None, document.version + 1
        self.fitted, self.taught_from = fitted, len(examples)
        self.is_reading, self.problem, self._done = True, None, number

    def _read_some(self) -> bool:
        """Whether any needed it. Those that would come first are read first.

        So a document that seemed worth most under an older guide is judged again before it is shown.
        """
        waiting = [document for document, _ in self._worklist.in_order(self._worklist.mode)]
        near = [*self._worklist.open_documents(), *waiting[:_AHEAD]]
        cells: dict[SampledDocument, list[SampledCell]] = {}
        room = _STEP_CHARACTERS
        for document in (*near, *waiting, *self._worklist.waiting("teach")):
            if document not in cells and (own := self._stale_cells(document, document in near)):
                cells[document], room = own, room - len(document.text)
                # The model is slow, so what it reads for the open document is shown at once.
                if room < 0 or len(cells) == _STEP_DOCUMENTS or not all(map(self._is_taught, own)):
                    break
        if not cells:
            return False
        read = iter(self._learner.read([cell.row(each.text) for each, own in cells.items() for cell in own]))
        for document, own in cells.items():
            for cell in own:
                cell.reread = self._beside_table(cell, next(read))
            document.fit = self._done
            document.version += 1
        return True

    def _beside_table(self, cell: SampledCell, read: Suggestion) -> Suggestion:
        """The table's answer stays, unless a guide has read the cell and is the better judge."""
        source = cell.published.source
        if self._is_taught(cell) and source != REVIEW and (source != LLM or read.result.sure):
            return read
        return Suggestion(
            cell.published, (*cell.published.candidates, *read.result.answers, *read.runners_up)
        )

    def _stale_cells(self, document: SampledDocument, is_near: bool) -> list[SampledCell]:
        """An untaught question is read once, for its runners-up, and only just before they are shown."""
        return [
            cell
            for cell in document.open_cells("teach")
            if (document.fit != self._done if self._is_taught(cell) else is_near and cell.reread is None)
        ]

    def _is_taught(self, cell: SampledCell) -> bool:
        return cell.key in self.fitted.taught
