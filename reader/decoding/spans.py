"""Decoded spans on the host: joining a long row's parts, scores, and which results are close calls."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spanmill.configs import RequestSettings

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# A row of the matrix starts with start and end logits of no-answer, then of the context's log-sum-exp.
_NO_ANSWER, _TOTALS, _CANDIDATES = slice(0, 2), slice(2, 4), slice(4, None)
_START, _END, _LOGIT, _RIVAL = _FIELDS = range(4)  # then these, for each candidate

# Margins in units of a backend's measured error. docs/speed.md says how they were chosen.
_SPAN_MARGIN, _GAP_MARGIN = 1.5, 6
_SLIGHT = 0.01  # a lower candidate with less of a score is not worth a second reading


def gap_doubt(error: float) -> float:
    """How far from the margin a gap must be for a backend with this error to decide it."""
    return _GAP_MARGIN * error


@dataclass(frozen=True)
class Spans:
    """One matrix, since that is one copy from a GPU. The properties name its columns."""

    matrix: Floats  # [row or part, column]; NaN where the model gave nothing usable

    @classmethod
    def unknown(cls, count: int, top_k: int) -> Self:
        return cls(np.full((count, _CANDIDATES.start + len(_FIELDS) * top_k), np.nan))

    def copy(self) -> "Spans":
        return Spans(self.matrix.copy())

    @property
    def top_k(self) -> int:
        return int(self.matrix[:, _CANDIDATES].shape[1]) // len(_FIELDS)

    @property
    def candidates(self) -> Floats:
        """[row, rank, field]"""
        return self.matrix[:, _CANDIDATES].reshape(len(self.matrix), self.top_k, len(_FIELDS))

    @property
    def bounds(self) -> Floats:
        """[row, rank, start or end], in characters."""
        return self.candidates[..., _START : _END + 1]

    @property
    def logits(self) -> Floats:
        """[row, rank]: start plus end. A rank with no span left has minus infinity."""
        return self.candidates[..., _LOGIT]

    @property
    def rival_logits(self) -> Floats:
        """[row, rank]: of the best span that could take this rank and reads differently."""
        return self.candidates[..., _RIVAL]

    @property
    def no_answer_logits(self) -> Floats:
        return np.asarray(self.matrix[:, _NO_ANSWER].sum(axis=1))

    @property
    def usable(self) -> Flags:
        return np.asarray(np.isfinite(self.matrix[:, 0]))

    @property
    def gap(self) -> Floats:
        """How far no-answer is ahead of the best span."""
        return self.no_answer_logits - self.logits[:, 0]

    def answered(self, request: RequestSettings) -> Flags:
        return self.gap <= request.margin

    def scores(self) -> Floats:
        """[row, rank]"""
        return self._scores(self.logits)

    def no_answer_scores(self) -> Floats:
        return self._scores(self.no_answer_logits[:, None])[:, 0]

    def _scores(self, logits: Floats) -> Floats:
        """sqrt(P(start) * P(end))"""
        with np.errstate(invalid="ignore"):
            total = np.logaddexp(self.matrix[:, _NO_ANSWER], self.matrix[:, _TOTALS]).sum(
                axis=1, keepdims=True
            )
            return np.asarray(np.exp(np.minimum(logits - total, 0) / 2))

    def settled(self, request: RequestSettings, error: float) -> Flags:
        """[row, rank]: this candidate and all before it stand, for a backend with this measured error."""
        decided = np.abs(self.gap - request.margin) >= gap_doubt(error)
        return decided[:, None] & (self.clear(error) | ~self.answered(request)[:, None])

    def clear(self, error: float) -> Flags:
        """[row, rank]: no rival comes near this candidate, or any before it."""
        clear = self.logits - _SPAN_MARGIN * error >= self.rival_logits
        clear[:, 1:] |= self.scores()[:, 1:] < _SLIGHT
        return np.logical_and.accumulate(clear, axis=1)

    def by_row(self, rows: NDArray[np.int64], count: int) -> "Spans":
        """From a result per part, given each part's row in ascending order, to a result per row."""
        joined = Spans.unknown(count, self.top_k)
        joined.matrix[rows] = self.matrix
        for row in np.unique(rows[1:][rows[1:] == rows[:-1]]):
            joined.matrix[row] = Spans(self.matrix[rows == row])._join()
        return joined

    def _join(self) -> Floats | float:
        if not self.usable.all():
            return np.nan
        no_answer = self.matrix[self.no_answer_logits.argmin(), _NO_ANSWER]
        columns = [no_answer, np.logaddexp.reduce(self.matrix[:, _TOTALS])]
        pool = self.candidates.reshape(-1, len(_FIELDS)).copy()
        starts, ends, logits, rivals = pool.T
        for _ in range(self.top_k):
            best = pool[logits.argmax()].copy()
            same = (starts == best[_START]) & (ends == best[_END])
            best[_RIVAL] = np.where(same, rivals, logits).max()
            columns.append(best)
            overlapping = (ends > best[_START]) & (starts < best[_END])
            logits[overlapping] = rivals[overlapping] = -np.inf
        return np.concatenate(columns)


@dataclass(frozen=True)
class Reading:
    """What reading some rows gave."""

    spans: Spans
    scores: Floats  # [row, rank]
    no_answer_scores: Floats  # [row]
    seconds: Floats  # [row]
    errors: dict[int, str]  # what the model raised on a row

    @classmethod
    def of(cls, spans: Spans, seconds: Floats, errors: dict[int, str]) -> Self:
        return cls(spans, spans.scores(), spans.no_answer_scores(), seconds, errors)
