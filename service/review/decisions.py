"""From what a reviewer did on the page to reviews, each of which is stored before it counts."""

import threading
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from spanmill.reader.guide.reviews import Review
from spanmill.reader.values.excerpt import Span
from spanmill.service.review.places import places_in
from spanmill.service.review.sample import SampledCell, SampledDocument
from spanmill.service.review.shapes import Decision, Decisions, Undoing
from spanmill.service.shapes import RefusalError


class DecisionLog:
    def __init__(self, store: Callable[[Sequence[Review]], None], reviewer: str) -> None:
        """`reviewer` signs for a page that gives no name."""
        self._store, self.reviewer = store, reviewer
        self._lock = threading.Lock()  # so that the store has reviews in the order that we have
        self._cells: dict[str, SampledCell] = {}  # by the id of each review that can be undone

    def decide(self, document: SampledDocument, given: Decisions) -> list[str]:
        """Returns the ids of their reviews."""
        reviewer = given.reviewer.strip() or self.reviewer
        reviews = [_review(document, decision, reviewer) for decision in given.decisions]
        with self._lock:
            self._store(reviews)
            for decision, review in zip(given.decisions, reviews, strict=True):
                cell = self._cells[str(review.id)] = document.cells[decision.cell]
                cell.reviews = [*cell.reviews, review]
        return [str(review.id) for review in reviews]

    def undo(self, given: Undoing) -> None:
        signed = {"reviewer": given.reviewer.strip() or self.reviewer, "made_at": datetime.now(UTC)}
        with self._lock:
            if not self._cells.keys() >= set(given.reviews):
                raise RefusalError(409, "that can no longer be undone: decide the cell again")
            cells = {key: self._cells[key] for key in given.reviews}
            undone = [review for key, cell in cells.items() for review in cell.reviews if review.id == key]
            self._store(
                [
                    Review(**review.verdict.model_dump(), **signed, id=uuid.uuid4().hex, undoes=review.id)
                    for review in undone
                ]
            )
            for key, cell in cells.items():
                cell.reviews = [review for review in cell.reviews if review.id != key]
                del self._cells[key]


def _review(document: SampledDocument, decision: Decision, reviewer: str) -> Review:
    if decision.cell >= len(document.cells):
        raise RefusalError(404, "the document has no such cell")
    cell, places = document.cells[decision.cell], places_in(document)
    spans = [Span(*span) for span in decision.spans]
    if not all(
        0 <= start < end <= len(document.text) and document.text[start:end].strip() for start, end in spans
    ):
        raise RefusalError(422, "select some words of the document")
    if len(spans) > 1 and cell.request.type != "list":
        raise RefusalError(422, "only a list has several answers")
    if decision.selected and spans:
        last = places.selected(spans[-1], cell.request)
        spans = [*(span for span in spans[:-1] if not span.overlaps(last)), last]
    return Review.of(
        document.text,
        sorted(set(spans)),
        question=cell.question,
        question_name=cell.request.name,
        type=cell.request.type,
        corrected=decision.corrected,
        value=places.with_value(spans[0], cell.request, decision.value).value if spans else None,
        was_sure=decision.was_sure,
        reviewer=reviewer,
        label=document.label,
        document_names=document.names,
    )
