"""BM25 with a corpus's own statistics, and widening a query with the words that its best passages share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from spanmill.reader.search.index import PassageBatch
from spanmill.reader.text.terms import Terms, damping, pairs_of, rarity, stems_of, words_of

FEEDBACK_PASSAGES = 20  # the best of as many documents
_FEEDBACK_TERMS = 30
_FEEDBACK_WEIGHT = 0.75  # beside the query's own words
_PAIR_WEIGHT = 0.25
_SCORES_AT_ONCE = 1 << 22

Weights = dict[int, float]  # by term


def terms_of(stems: Terms) -> Weights:
    """Each stem, and each pair of neighbours, with what a match of it is worth."""
    return dict.fromkeys(pairs_of(stems).tolist(), _PAIR_WEIGHT) | dict.fromkeys(stems.tolist(), 1.0)


def query_terms(query: str) -> Weights:
    return terms_of(stems_of(words_of(query)))


class Statistics(NamedTuple):
    """Of a corpus."""

    passages: int
    words: int
    holders: Counter[int]  # how many passages have each term that was looked for

    @property
    def usual_length(self) -> float:
        return self.words / max(1, self.passages)

    def weighted(self, terms: Weights) -> Weights:
        """By their rarity. Those that the corpus lacks are left out."""
        held = [term for term in terms if self.holders[term]]
        rarities = rarity([self.holders[term] for term in held], self.passages).tolist()
        return {term: terms[term] * own for term, own in zip(held, rarities, strict=True)}


def widened(query: Weights, best: Sequence[Terms], statistics: Statistics) -> Weights:
    """The query's weighted terms, and those that its `best` passages share, which find other wordings.

    The weights are scaled so that those passages score about 1 on the query's own terms.
    """
    usual: Counter[int] = Counter()  # each term's mean strength in the passages
    holders: Counter[int] = Counter()
    worth: Weights = {}
    for stems in best:
        counts = Counter([*stems.tolist(), *pairs_of(stems).tolist()])
        own_damping = float(damping(len(stems), statistics.usual_length))
        usual.update({term: count / (count + own_damping) / len(best) for term, count in counts.items()})
        holders.update(counts.keys())
        worth |= terms_of(stems)
    shared = statistics.weighted({term: usual[term] * worth[term] for term in worth if holders[term] > 1})
    feedback = dict(Counter(shared).most_common(_FEEDBACK_TERMS))

    weights: Counter[int] = Counter()
    for terms, share in ((query, 1.0), (feedback, _FEEDBACK_WEIGHT)):
        score = sum(weight * usual[term] for term, weight in terms.items())
        weights.update({term: share * weight / score for term, weight in terms.items()})
    return dict(weights)


class Hit(NamedTuple):
    query: int
    document: int  # in its batch
    passage: int  # in its batch
    score: float


@dataclass(frozen=True)
class Scorer:
    terms: Terms  # sorted
    weights: sparse.csc_matrix  # [term, query]
    usual_length: float  # of a passage

    @classmethod
    def of(cls, queries: Sequence[Weights], statistics: Statistics) -> Self:
        terms, rows = np.unique(
            np.array([term for own in queries for term in own], np.uint32), return_inverse=True
        )
        columns = np.repeat(np.arange(len(queries)), list(map(len, queries)))
        values = [weight for own in queries for weight in own.values()]
        weights = sparse.csc_matrix((values, (rows, columns)), (len(terms), len(queries)))
        return cls(terms, weights, statistics.usual_length)

    def best(self, batch: PassageBatch, documents: int, per_document: int) -> Iterator[Hit]:
        """For each query, the best passages of the best documents. Ties go to the earlier."""
        strengths = batch.counts(self.terms)
        dampings = np.repeat(damping(batch.lengths, self.usual_length), np.diff(strengths.indptr))
        strengths.data = strengths.data / (strengths.data + dampings)
        edges = batch.first_passages
        if not len(filled := np.flatnonzero(np.diff(edges))):
            return
        step = max(1, _SCORES_AT_ONCE // len(batch.lengths))
        for first in range(0, self.weights.shape[1], step):
            chunk = (strengths @ self.weights[:, first : first + step]).T.toarray()  # [query, passage]
            for query, scores in enumerate(chunk, first):
                peaks = np.maximum.reduceat(scores, edges[filled])
                for document in filled[np.argsort(-peaks, kind="stable")[:documents]].tolist():
                    own = scores[edges[document] : edges[document + 1]]
                    for at in np.argsort(-own, kind="stable")[:per_document].tolist():
                        if own[at] > 0:
                            yield Hit(query, document, int(edges[document]) + at, float(own[at]))
