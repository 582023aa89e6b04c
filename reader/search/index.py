"""Documents as passages of terms. With no tokenizer, a corpus is cut up far faster than it is read."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from spanmill.reader.guide.words import Words
from spanmill.reader.text.offsets import EditedText
from spanmill.reader.text.passages import Indices, cut
from spanmill.reader.text.terms import Terms, pairs_of, stems_of, words_of

_LONGEST_PASSAGE = 170  # words, so that it fits one of the model's windows

# Each is an array of 32-bit integers, as bytes, which Spark moves many times faster than a list.
INDEX_SCHEMA = pa.schema([(name, pa.binary()) for name in ("starts", "ends", "lengths", "stems")])


def indexed(texts: Iterable[bytes | None]) -> pa.Table:
    """A text that is missing, or is not UTF-8, gets nulls."""
    return pa.Table.from_pylist([{} if text is None else _indexed(text) for text in texts], INDEX_SCHEMA)


def _indexed(content: bytes) -> dict[str, bytes]:
    try:
        text = content.decode()
    except UnicodeError:
        return {}
    starts, ends, lengths, words = [], [], [], []
    if len(word_starts := Words(text).starts.astype(np.int32)):
        passages = cut(text, EditedText(text), word_starts, _LONGEST_PASSAGE)
        edges = [
            _with_opening_marks(text, at) for at in passages.sentence_chars[passages.first_sentences].tolist()
        ]
        for start, end in pairwise(edges):
            passage = text[start:end]
            starts.append(end - len(passage.lstrip()))
            ends.append(start + len(passage.rstrip()))
            lengths.append(len(own := words_of(passage)))
            words += own
    arrays = (*(np.array(each, np.int32) for each in (starts, ends, lengths)), stems_of(words))
    return {name: array.tobytes() for name, array in zip(INDEX_SCHEMA.names, arrays, strict=True)}


def _with_opening_marks(text: str, place: int) -> int:
    """Passages are cut before a word, but a bracket or a quotation mark belongs with it."""
    while 0 < place < len(text) and text[place - 1] in "([\"'“‘«§$€£":
        place -= 1
    return place


@dataclass(frozen=True)
class PassageBatch:
    """The passages of some documents, end to end."""

    first_passages: Indices  # [document + 1]
    starts: Indices  # [passage], in its document's text
    ends: Indices
    lengths: Indices  # [passage], in words
    stems: Terms  # [word]

    @classmethod
    def of(cls, index: pa.RecordBatch | pa.Table) -> Self:
        own: dict[str, list[bytes]] = {name: index[name].to_pylist() for name in INDEX_SCHEMA.names}

        def joined(name: str) -> Any:
            return np.frombuffer(b"".join(own[name]), np.uint32)

        first_passages = np.cumsum([0, *(len(each) // 4 for each in own["starts"])])
        starts, ends, lengths = (joined(name).astype(np.int64) for name in ("starts", "ends", "lengths"))
        return cls(first_passages, starts, ends, lengths, joined("stems"))

    def stems_of(self, passages: Iterable[int]) -> list[Terms]:
        edges = np.concatenate(([0], np.cumsum(self.lengths)))
        return [self.stems[edges[at] : edges[at + 1]] for at in passages]

    def counts(self, terms: Terms) -> sparse.csr_matrix:
        """[passage, term]: how often each of these sorted terms stands in each passage."""
        passage_of = np.repeat(np.arange(len(self.lengths)), self.lengths)
        within = passage_of[:-1] == passage_of[1:]
        found = np.concatenate((self.stems, pairs_of(self.stems)[within]))
        rows = np.concatenate((passage_of, passage_of[:-1][within]))
        wanted = np.flatnonzero(np.isin(found, terms))
        entries = np.ones(len(wanted), np.float32), (rows[wanted], terms.searchsorted(found[wanted]))
        return sparse.csr_matrix(entries, (len(self.lengths), len(terms)))
