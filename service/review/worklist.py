"""The sample as a list of work: who has which document open, and which comes next."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from spanmill.configs import SpanmillError
from spanmill.reader.causes import reporting_bugs
from spanmill.service.review.choosing import ranked
from spanmill.service.review.sample import Mode, SampledDocument
from spanmill.service.review.shapes import Leaving, Reason, Visit

_AT_RANDOM = 3  # one document in so many
_FEW_LEFT = 40  # then more are drawn
_RETRY_SECONDS = 30
_GONE_SECONDS = 90  # a tab in the background reports only once a minute

Draw = Callable[[Collection[str]], list[SampledDocument]]  # some documents other than those with these ids

log = logging.getLogger("spanmill")


class _Tab(NamedTuple):
    document: str | None
    seen: float


class Worklist:
    def __init__(self, documents: Iterable[SampledDocument], draw: Draw | None, mode: Mode) -> None:
        """`draw` is None if these are all that OUTPUT has."""
        self.by_id = {document.id: document for document in documents}  # replaced, and never changed
        self.mode = mode  # of the latest visit
        self.came_at_random: set[SampledDocument] = set()
        self.is_drawing = False
        self.problem: str | None = None
        self._draw, self._lock = draw, threading.RLock()
        self._tabs: dict[str, _Tab] = {}
        self._skipped: dict[SampledDocument, None] = {}  # the earliest first
        self._turn, self._next_draw = 0, 0.0
        self._drawn_out: set[Mode] = set()

    @property
    def documents(self) -> list[SampledDocument]:
        return list(self.by_id.values())

    def visit(self, visit: Visit) -> None:
        with self._lock:
            now = time.monotonic()
            self._tabs = {name: tab for name, tab in self._tabs.items() if now - tab.seen < _GONE_SECONDS}
            self._tabs[visit.tab] = _Tab(visit.document, now)
            self.mode = visit.mode
            is_short = len(self.waiting(visit.mode)) < _FEW_LEFT and visit.mode not in self._drawn_out
            if is_short and self._draw and not self.is_drawing and now >= self._next_draw:
                self.is_drawing = True
                threading.Thread(target=self._draw_more, args=[self._draw, visit.mode], daemon=True).start()

    def open_documents(self) -> list[SampledDocument]:
        return [self.by_id[tab.document] for tab in list(self._tabs.values()) if tab.document in self.by_id]

    def waiting(self, mode: Mode) -> list[SampledDocument]:
        return [document for document in self.documents if document.open_cells(mode)]

    def in_order(self, mode: Mode) -> list[tuple[SampledDocument, Reason]]:
        """Those that nobody has open, as they would come."""
        with self._lock:
            taken, skipped, turn = set(self.open_documents()), list(self._skipped), self._turn
        free = [document for document in self.waiting(mode) if document not in taken]
        fresh = [document for document in free if document not in skipped]
        usual: Reason = "instructive" if mode == "teach" else "unsure"
        best_first = ranked(fresh, self.documents, mode)
        order = [(each, "begun" if each.is_half_done else usual) for each in best_first]
        # The sample is in random order, so its first untouched document is a random one.
        lot = next((each for each in fresh if each.drawn_at_random and not each.is_begun), None)
        if mode == "teach" and lot:
            order.insert(-turn % _AT_RANDOM + sum(each.is_half_done for each in fresh), (lot, "random"))
        return [*order, *((each, usual) for each in skipped if each in free)]

    def take_next(self, leaving: Leaving) -> tuple[SampledDocument, Reason] | None:
        with self._lock:
            self.visit(leaving)  # the tab's own document is still taken, though it may have open cells
            if leaving.skip and (skipped := self.by_id.get(leaving.document or "")):
                self._skipped.pop(skipped, None)
                self._skipped[skipped] = None
            found = next(iter(self.in_order(leaving.mode)), None)
            self.visit(leaving.model_copy(update={"document": found[0].id if found else None}))
            if found and found[1] != "begun":
                self._turn += 1
            if found and found[1] == "random":
                self.came_at_random.add(found[0])
            return found

    def _draw_more(self, draw: Draw, mode: Mode) -> None:
        try:
            with reporting_bugs(verbose=False):
                drawn = draw(self.by_id.keys())
            self.by_id, self.problem = self.by_id | {document.id: document for document in drawn}, None
            if not any(document.open_cells(mode) for document in drawn):
                self._drawn_out.add(mode)
        except SpanmillError as error:  # a run may be replacing the table
            log.warning("no more documents could be drawn: %s", error)
            self.problem = f"No more documents could be drawn: {error}"
            self._next_draw = time.monotonic() + _RETRY_SECONDS
        finally:
            self.is_drawing = False
