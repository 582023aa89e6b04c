"""One question's weights, and the values that they find in a document."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from spanmill.configs import RequestSettings
from spanmill.reader.guide.options import Option
from spanmill.reader.guide.spans.candidates import Candidates, Page, Weights
from spanmill.reader.guide.spans.features import SLOT_BITS
from spanmill.reader.guide.stored import Stored
from spanmill.reader.guide.words import plain_letters
from spanmill.reader.text.passages import Indices
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.parsing import PARSED_TYPES

_SHORTLIST = 150  # runs of words that are scored as wholes
_CUTS, _OTHERS = 4, 5  # options: first those that may be other cuts of the same words, and then others
# An item is judged partly by itself, and partly beside the rest of its document.
_SHARE_OF_RIVALS = 0.5
_BRACKETS = (("(", ")"), ("[", "]"), ("（", "）"), ("“", "”"), ("「", "」"))


class SpanScorer(Stored):
    slots: list[Annotated[int, Field(ge=0, lt=1 << SLOT_BITS)]]
    weights: list[float]
    none: float  # the score of having no answer
    longest: Annotated[int, Field(ge=1, le=1000)]  # words in a value
    most_items: Annotated[int, Field(ge=1)] = 1
    # Punctuation that belongs to a value, as code points.
    opening_marks: list[int]
    closing_marks: list[int]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.slots) != len(self.weights):
            raise ValueError("slots and weights differ in length")
        return self

    @cached_property
    def _table(self) -> Weights:
        table = np.zeros(1 << SLOT_BITS, np.float32)
        table[self.slots] = self.weights
        return table

    def scored(
        self, page: Page, settings: RequestSettings, count: int = 0, among: Indices | None = None
    ) -> tuple[Candidates, NDArray[np.float64]]:
        """With their logits against having no answer. Runs are looked for only `among` those words."""
        if settings.type in PARSED_TYPES:
            candidates, scores = page.values(settings), page.value_scores(self._table, settings)
        else:
            candidates, scores = page.best_runs(
                self._table, self.longest, count or _SHORTLIST + 20 * self.most_items, among
            )
        return candidates, scores.astype(np.float64) - self.none

    def options(
        self, page: Page, settings: RequestSettings, candidates: Candidates, logits: NDArray[np.float64]
    ) -> list[Option]:
        """The likeliest values, each at its likeliest place. A value's logit counts all its mentions."""
        if not len(logits):
            return []
        # Dates that have no value are not mentions of one date.
        keys = np.where(candidates.keys, candidates.keys, np.arange(len(logits), dtype=np.uint64))
        _, value_of = np.unique(keys, return_inverse=True)
        is_list, highest = settings.type == "list", logits.max()
        masses = np.exp(logits - highest)
        offset = highest - is_list * _SHARE_OF_RIVALS * (highest + np.log(masses.sum()))
        options: list[Option] = []
        while len(options) < _CUTS + _OTHERS + self.most_items and masses.any():
            own = value_of == np.bincount(value_of, masses).argmax()
            mass, at = masses[own].sum(), int(np.argmax(masses * own))
            span = Span(int(candidates.starts[at]), int(candidates.ends[at]))
            taken = own
            if settings.type not in PARSED_TYPES and (is_list or len(options) >= _CUTS):
                taken = candidates.overlapping(own)
            logit, share = float(np.log(mass) + offset), float(mass / masses[taken].sum())
            options.append(self.option_at(page, settings, span)._replace(logit=logit, share=share))
            masses[taken] = 0
        return options

    def option_at(self, page: Page, settings: RequestSettings, span: Span) -> Option:
        if settings.type in PARSED_TYPES:
            return page.value_at(span, settings)
        return Option(
            self._with_marks(page.words.text, span), 0, plain_letters(page.words.text[slice(*span)])
        )

    def _with_marks(self, text: str, span: Span) -> Span:
        start, end = span
        for opening, closing in _BRACKETS:
            unclosed = text.count(opening, start, end) - text.count(closing, start, end)
            if unclosed > 0 and closing in text[end : end + 2]:
                end = text.index(closing, end) + 1
            elif unclosed < 0 and text[start - 1 : start] == opening:
                start -= 1
        start -= start > 0 and ord(text[start - 1]) in self.opening_marks
        end += end < len(text) and ord(text[end]) in self.closing_marks
        return Span(start, end)
