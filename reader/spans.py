"""Decoded spans on the host: joining a long row's parts, scores, and which results are close calls."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spanmill.configs import Settings

Floats = NDArray[np.float64]

_HEAD = 4  # the no-answer start and end logits, then log-sum-exp of the context's start and end logits
START, END, LOGIT, RIVAL = range(4)  # then these, per candidate
# Margins in units of a path's measured error. docs/speed.md says how they were chosen.
_SPAN_MARGIN, _GAP_MARGIN = 2, 7
_SCORE_DRIFT = 0.0105


@dataclass(frozen=True)
class Spans:
    matrix: Floats  # [row or part, column]; NaN where the model gave nothing usable

    @classmethod
    def unknown(cls, count: int, top_k: int) -> Self:
        return cls(np.full((count, _HEAD + 4 * top_k), np.nan))

    @property
    def candidates(self) -> Floats:
        """[row, rank, field]. A rank with no span left has a logit of minus infinity."""
        return self.matrix[:, _HEAD:].reshape(len(self.matrix), self.matrix.shape[1] // 4 - 1, 4)

    @property
    def usable(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.matrix[:, 0]))

    @property
    def null(self) -> Floats:
        return np.asarray(self.matrix[:, :2].sum(axis=1))

    @property
    def gap(self) -> Floats:
        """How far no-answer is ahead of the best span."""
        return self.null - self.candidates[:, 0, LOGIT]

    def answered(self, settings: Settings) -> NDArray[np.bool_]:
        return self.gap < np.inf if settings.always_answer else self.gap <= settings.no_answer_margin

    def scores(self) -> Floats:
        """[row, 1 + rank]: of no answer, then each candidate: sqrt(P(start) * P(end))."""
        logits = np.column_stack((self.null, self.candidates[:, :, LOGIT]))
        with np.errstate(invalid="ignore"):
            total = np.logaddexp(self.matrix[:, :2], self.matrix[:, 2:_HEAD]).sum(axis=1, keepdims=True)
            return np.asarray(np.exp(np.minimum(logits - total, 0) / 2))

    def settled(self, settings: Settings, error: float) -> NDArray[np.bool_]:
        """[row, rank]: this candidate and all before it stand, for a path with this measured error."""
        logits, rivals = self.candidates[:, :, LOGIT], self.candidates[:, :, RIVAL]
        answered, scores = self.answered(settings), self.scores()
        clear = (logits - _SPAN_MARGIN * error >= rivals) | ~answered[:, None]
        # A model that is torn over whether to answer amplifies errors, just where its score is steepest.
        steepness = scores[:, 0] * np.where(answered, scores[:, 1], 1 - scores[:, 0])
        clear[:, 0] &= self.usable & (steepness * error <= _SCORE_DRIFT)
        if not settings.always_answer:
            clear[:, 0] &= np.abs(self.gap - settings.no_answer_margin) >= _GAP_MARGIN * error
        return np.logical_and.accumulate(clear, axis=1)

    def by_row(self, rows: NDArray[np.int64], count: int) -> "Spans":
        """From a result per part, given each part's row in ascending order, to a result per row."""
        joined = Spans.unknown(count, self.candidates.shape[1])
        joined.matrix[rows] = self.matrix
        for row in np.unique(rows[1:][rows[1:] == rows[:-1]]):
            joined.matrix[row] = Spans(self.matrix[rows == row])._join()
        return joined

    def _join(self) -> Floats | float:
        if not self.usable.all():
            return np.nan
        columns = [self.matrix[self.null.argmin(), :2], np.logaddexp.reduce(self.matrix[:, 2:_HEAD])]
        pool = self.candidates.reshape(-1, 4).copy()
        for _ in range(self.candidates.shape[1]):
            best = pool[pool[:, LOGIT].argmax()].copy()
            same = (pool[:, :LOGIT] == best[:LOGIT]).all(axis=1)
            best[RIVAL] = np.where(same, pool[:, RIVAL], pool[:, LOGIT]).max()
            columns.append(best)
            pool[(pool[:, END] > best[START]) & (pool[:, START] < best[END]), LOGIT:] = -np.inf
        return np.concatenate(columns)
