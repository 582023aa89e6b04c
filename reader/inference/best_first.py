"""Reading a long text window by window, the likeliest first, until one answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from spanmill.configs import RequestSettings
from spanmill.reader.result import Result, results_of
from spanmill.reader.schema import NO_ANSWER, joined_notes
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.ranking import Window, ranked_windows
from spanmill.reader.text.windows import Read, WindowPlan

# Added to the margin. The first window is far likelier to hold the answer, and each later one is one more
# chance to find a wrong one.
FIRST_BONUS, LATER_BONUS = 4.0, -2.0
# Of the windows read so far. It fills batches, and what it finds past an answer is dropped.
_READ_AHEAD = 0.25
_MOST_AT_ONCE = 64


def skipped_note(read: int, windows: int) -> str | None:
    return f"text skipped: read {read} of {windows} windows" if read < windows else None


@dataclass
class _Search:
    """One pair's progress."""

    pair: int
    windows: list[Window]
    limit: int  # on how many are read
    results: list[Result] = field(default_factory=list)  # of those read so far
    forced: Result | None = None  # of the closest window, read again with no choice but to answer

    @property
    def has_ended(self) -> bool:
        return bool(self.results) and (
            self.results[-1].status != NO_ANSWER or len(self.results) == self.limit
        )

    @property
    def closest(self) -> int:
        """The window that came nearest to answering."""
        return min(range(len(self.results)), key=lambda at: self.results[at].gap or 0)

    def next_windows(self) -> list[Window]:
        read = len(self.results)
        count = min(_MOST_AT_ONCE, max(1, int(read * _READ_AHEAD)), self.limit - read)
        return [] if self.has_ended else self.windows[read : read + count]

    def result(self) -> Result:
        if not (last := self.forced or self.results[-1]).is_valid:
            return last
        scores = (each.no_answer_score or 0 for each in ([self.forced] if self.forced else self.results))
        return replace(
            last if last.best else self.results[self.closest],
            no_answer_score=min(scores),
            note=joined_notes(last.note, skipped_note(len(self.results), len(self.windows))),
            latency_ms=sum(each.latency_ms or 0 for each in (*self.results, self.forced) if each),
            gap=self.results[self.closest].gap,
            doubt=None,  # under another margin, other windows would be read
        )


def read_best_first(
    tokens: TokenisedPairs, request: RequestSettings, pairs: Sequence[int], read: Read
) -> list[Result]:
    def results(wanted: list[tuple[_Search, Window]], **changes: object) -> list[tuple[_Search, Result]]:
        rows = [(search.pair, [window]) for search, window in wanted]
        table = read(WindowPlan.chosen(tokens, request.model_copy(update=changes), rows))
        return [(search, result) for (search, _), result in zip(wanted, results_of(table), strict=True)]

    searches = []
    for pair in pairs:
        windows = ranked_windows(tokens, pair)
        searches.append(_Search(pair, windows, min(len(windows), request.max_windows or len(windows))))

    bonus = FIRST_BONUS
    while wanted := [(search, window) for search in searches for window in search.next_windows()]:
        margin = request.no_answer_margin + bonus
        for search, result in results(wanted, always_answer=False, no_answer_margin=margin):
            if not search.has_ended:  # its gap is kept in terms of the margin that the user set
                search.results.append(replace(result, gap=None if result.gap is None else result.gap - bonus))
        bonus = LATER_BONUS

    unanswered = [search for search in searches if search.results[-1].status == NO_ANSWER]
    if request.always_answer and unanswered:
        for search, result in results([(search, search.windows[search.closest]) for search in unanswered]):
            search.forced = result
    return [search.result() for search in searches]
