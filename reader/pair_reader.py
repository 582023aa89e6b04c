"""What a `Reader` needs from whatever answers for it, which need not have logits or run here."""

from collections.abc import Sequence
from typing import Protocol

import pyarrow as pa

from spanmill.configs import RequestSettings
from spanmill.reader.stats import Stats

Pairs = Sequence[tuple[str, str]]  # question, context


class PairReader(Protocol):
    label: str  # for the `model` column
    stats: Stats

    def load(self) -> None: ...

    def close(self) -> None: ...

    def answer(self, pairs: Pairs, request: RequestSettings) -> pa.Table:
        """A row of `SCHEMA` or `DETAILED_SCHEMA` per pair, in order.

        The pairs are valid and distinct, and those of one context are neighbours.
        """
