"""Fitting weights so that, among a document's candidates and "none", those with the labelled value win."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from spanmill.reader.guide.sentences.features import Floats
from spanmill.reader.guide.spans.candidates import Candidates, Page, Weights
from spanmill.reader.guide.spans.features import (
    ABSENT,
    SLOT_BITS,
    Features,
    end_features,
    inside_features,
    join_features,
    start_features,
)
from spanmill.reader.text.passages import Indices

_L2 = 0.5
_MARGIN = 3.0  # logits by which a right candidate should lead, before it stops teaching
_TOLERANCE = 1e-4
# A weight is held less tightly the more its feature's rate differs between right and wrong candidates.
_LEAST_FREEDOM, _FREEDOM_PER_LOG_RATIO, _PRIOR_CHOICES = 0.8, 0.5, 3
_FREEDOM_OF_NONE = 3.0
_FREEDOM_OF_GROUPS = 2.0


class Sample(NamedTuple):
    """Some of one document's candidates. Overlapping ones share parts: a start, an end, a word or a join."""

    parts: sparse.csr_array  # [part, slot]
    uses: sparse.csr_array  # [candidate, part]
    items: Indices  # [candidate]: which of the labelled values it has, or -1

    @classmethod
    def of(cls, page: Page, candidates: Candidates, items: Indices, with_inside: bool) -> Self:
        each, sizes = np.arange(len(items)), candidates.last - candidates.first + 1
        kinds = [(start_features, each, candidates.first), (end_features, each, candidates.last)]
        if with_inside:
            owners = np.repeat(each, sizes)
            words = np.arange(len(owners)) - (np.cumsum(sizes) - sizes - candidates.first)[owners]
            later = words > candidates.first[owners]
            kinds += [(inside_features, owners, words), (join_features, owners[later], words[later])]
        blocks, rows, columns = [candidates.own], [each], [each]
        for features, owners, words in kinds:
            distinct, which = np.unique(words, return_inverse=True)
            rows.append(owners)
            columns.append(which + sum(block.shape[1] for block in blocks))
            blocks.append(page.features_at(features, distinct))
        parts = _matrix(blocks)
        places = np.concatenate(rows).astype(np.int32), np.concatenate(columns).astype(np.int32)
        uses = sparse.csr_array((np.ones(len(places[0]), np.float32), places), (len(items), parts.shape[0]))
        return cls(parts, uses, items)

    @property
    def right_slots(self) -> Indices:
        right_parts = np.flatnonzero((self.items >= 0) @ self.uses)
        return np.asarray(self.parts[right_parts].indices)


def _matrix(blocks: Sequence[Features]) -> sparse.csr_array:
    slots = np.concatenate([block.T.ravel() for block in blocks], dtype=np.int32)
    widths = np.concatenate([[0], *(np.full(block.shape[1], len(block)) for block in blocks)])
    rows = np.cumsum(widths, dtype=np.int32)
    return sparse.csr_array((np.ones(len(slots), np.bool_), slots, rows), (len(rows) - 1, 1 << SLOT_BITS))


class Group(NamedTuple):
    """Features that are alike, and share a part of their weight."""

    slots: Indices
    prior: float = 0


class Fit(NamedTuple):
    slots: Indices
    weights: Weights
    none: float


class Problem:
    """A softmax for each choice that a reader makes: one in a document, or one for each item of a list."""

    def __init__(
        self, samples: Sequence[Sample], is_list: bool, groups: Sequence[Group], lean: float
    ) -> None:
        """Each weight starts from `lean` times naive Bayes's, so that lesser clues count too."""
        self._lean = lean
        self._slots = _worth_a_weight(samples, groups)
        # "None" is one more candidate, with one feature of its own.
        none = np.ones((1, 1), np.float32)
        parts = sparse.vstack([sample.parts for sample in samples], "csr")[:, self._slots].astype(np.float32)
        parts.resize(parts.shape[0], parts.shape[1] + 1)
        self._parts = sparse.vstack(
            [parts, sparse.csr_array(([1], [len(self._slots)], [0, 1]), dtype=np.float32)], "csr"
        )
        self._uses = sparse.block_diag([*(sample.uses for sample in samples), none], "csr")
        self._members = np.zeros((self._parts.shape[1], len(groups)), np.float32)  # [feature, group]
        for at, group in enumerate(groups):
            self._members[self._slots.searchsorted(group.slots), at] = 1
        self._prior = self._members @ np.array([group.prior for group in groups], np.float32)

        # An entry is one candidate in one choice.
        entries, right, documents, first = [], [], [], 0
        for document, sample in enumerate(samples):
            items = sample.items if is_list else np.minimum(sample.items, 0)
            wanted = np.unique(items[items >= 0]).tolist()
            # A list ends when "none" beats all that is left.
            for item in [*wanted, None] if is_list or not wanted else wanted:
                rivals = np.flatnonzero((items < 0) | (items == item))
                entries.append(np.append(first + rivals, self._uses.shape[0] - 1))
                right.append(np.append(items[rivals] == item, item is None))
                documents.append(document)
            first += len(items)
        self._entries, self._right = np.concatenate(entries), np.concatenate(right)
        self._sizes, self._documents = np.array(list(map(len, entries))), np.array(documents)
        self._firsts = np.cumsum(self._sizes) - self._sizes

    def fit(self, taught: NDArray[np.bool_], iterations: int) -> Fit:
        """`taught` says which documents count."""
        counted = taught[self._documents]
        counted_entries = np.repeat(counted, self._sizes)
        ratios = self._log_ratios(counted_entries, int(counted.sum()))
        freedom = _LEAST_FREEDOM + _FREEDOM_PER_LOG_RATIO * np.abs(ratios)
        freedom[-1], ratios[-1] = _FREEDOM_OF_NONE, 0
        prior, margins = self._prior + self._lean * ratios, _MARGIN * ~self._right

        def weights_of(shifts: Floats) -> Weights:
            own, shared = np.split(shifts.astype(np.float32), [len(freedom)])
            return np.asarray(prior + freedom * own + self._members @ (_FREEDOM_OF_GROUPS * shared))

        def loss(shifts: Floats) -> tuple[float, Floats]:
            logits = (self._uses @ (self._parts @ weights_of(shifts)))[self._entries] + margins
            total, shares = self._softmax(logits)
            right_total, right_shares = self._softmax(np.where(self._right, logits, -np.inf))
            pull = self._by_feature((shares - right_shares) * counted_entries)
            gradient = np.concatenate((freedom * pull, _FREEDOM_OF_GROUPS * pull @ self._members))
            return (total - right_total) @ counted + _L2 / 2 * shifts @ shifts, gradient + _L2 * shifts

        start = np.zeros(sum(self._members.shape))
        options = {"maxiter": iterations, "maxcor": 5, "ftol": _TOLERANCE}
        weights = weights_of(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
        return Fit(self._slots, weights[:-1], float(weights[-1]))

    def _log_ratios(self, counted_entries: NDArray[np.bool_], choices: int) -> Weights:
        """Naive Bayes's weight for each feature."""
        _, evenly = self._softmax(np.where(self._right, 0, -np.inf))
        wrong = ~self._right & counted_entries
        usual = (self._by_feature(wrong.astype(np.float64)) + 1) / (wrong.sum() + 1)
        in_right = (self._by_feature(evenly * counted_entries) + _PRIOR_CHOICES * usual) / (
            choices + _PRIOR_CHOICES
        )
        return np.asarray(np.log(in_right / usual), np.float32)

    def _by_feature(self, of_entries: Floats) -> Weights:
        of_candidates = np.bincount(self._entries, of_entries, self._uses.shape[0]).astype(np.float32)
        return np.asarray(self._parts.T @ (self._uses.T @ of_candidates))

    def _softmax(self, logits: Floats) -> tuple[Floats, Floats]:
        """Each choice's log of its sum, and each entry's share."""
        highest = np.maximum.reduceat(logits, self._firsts)
        raised = np.exp(logits - np.repeat(highest, self._sizes))
        sums = np.add.reduceat(raised, self._firsts)
        return highest + np.log(sums), raised / np.repeat(sums, self._sizes)


def _worth_a_weight(samples: Sequence[Sample], groups: Sequence[Group]) -> Indices:
    """The slots of right candidates, and those that two documents have."""
    seen, kept = np.zeros((2, 1 << SLOT_BITS), np.bool_)
    for sample in samples:
        kept[sample.parts.indices] |= seen[sample.parts.indices]
        seen[sample.parts.indices] = kept[sample.right_slots] = True
    for group in groups:
        kept[group.slots] = True
    kept[ABSENT] = False
    return np.flatnonzero(kept)
