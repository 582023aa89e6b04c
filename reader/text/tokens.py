"""Texts as flat arrays of token ids and character ranges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from tokenizers import Tokenizer

from spanmill.reader.causes import describe
from spanmill.reader.text.cleaning import Cleaner
from spanmill.reader.text.words import answer_bounds

# The tokenizer holds over 100 bytes a character, so long texts reach it in pieces.
_PIECE_CHARS = 50_000
_CALL_CHARS = 500_000
# Every supported tokenizer starts afresh at a lone space, so a cut there changes no token.
_CUTS = regex.compile(r"(?r)(?<=\w) (?=\w)"), regex.compile(r"(?r)(?<=\S)\s"), regex.compile(r"(?r)\p{P}")


@dataclass(frozen=True)
class Tokenised:
    ids: NDArray[np.int32]  # [token]
    bounds: NDArray[np.int32]  # [2, token]: the characters that an answer made of this token covers
    counts: NDArray[np.int64]  # [text]
    errors: dict[int, str]  # what the tokenizer raised on a text


class Tokeniser:
    def __init__(self, definition: bytes, threads: int, verbose: bool = False) -> None:
        self._tokenizer = Tokenizer.from_buffer(definition)
        self._tokenizer.encode_special_tokens = True  # a literal [SEP] is text
        self._threads, self._verbose = threads, verbose
        self.clean = Cleaner(self._word_ids)

    def _word_ids(self, word: str) -> list[int]:
        return list(self._tokenizer.encode(f" {word}", add_special_tokens=False).ids)

    def __call__(self, texts: Sequence[str], with_bounds: bool) -> Tokenised:
        ids, bounds = [np.empty(0, np.int32)], [np.empty((2, 0), np.int32)]
        counts = np.zeros(len(texts), np.int64)
        errors: dict[int, str] = {}
        for owners, shifts, pieces in _calls(texts):
            encodings = self._encode(pieces, owners, errors)
            sizes = np.array([len(encoding or ()) for encoding in encodings])
            np.add.at(counts, owners, sizes)
            encodings = list(filter(None, encodings))
            ids.append(np.fromiter(chain.from_iterable(e.ids for e in encodings), np.int32, sizes.sum()))
            if with_bounds:
                bounds.append(_bounds(pieces, encodings, sizes) + np.repeat(np.int32(shifts), sizes))
        return Tokenised(np.concatenate(ids), np.concatenate(bounds, axis=1), counts, errors)

    def _encode(self, pieces: list[str], owners: list[int], errors: dict[int, str]) -> list[Any]:
        """A piece that fails gives None, and its text gets an entry in `errors`."""
        try:
            if self._threads == 1:  # encode_batch would start a thread per core
                return [self._tokenizer.encode(piece, add_special_tokens=False) for piece in pieces]
            return list(self._tokenizer.encode_batch(pieces, add_special_tokens=False))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in the tokenizer is not an Exception
            if len(pieces) == 1:
                errors[owners[0]] = describe(error, self._verbose)
                return [None]
        return [
            self._encode([piece], [owner], errors)[0] for piece, owner in zip(pieces, owners, strict=True)
        ]


def _calls(texts: Sequence[str]) -> Iterator[tuple[list[int], Any, list[str]]]:
    """Groups of pieces, with the text that each piece is from and where in it the piece starts."""
    owners: list[int] = []
    shifts: list[int] = []
    pieces: list[str] = []
    size = 0
    for owner, text in enumerate(texts):
        start = 0
        while start < len(text):
            end = start + _PIECE_CHARS
            if end < len(text):
                cuts = (cut.search(text, start + _PIECE_CHARS // 2, end) for cut in _CUTS)
                end = next((found.start() for found in cuts if found), end)
            owners.append(owner)
            shifts.append(start)
            pieces.append(text[start:end])
            size, start = size + len(pieces[-1]), end
            if size >= _CALL_CHARS:
                yield owners, shifts, pieces
                owners, shifts, pieces, size = [], [], [], 0
    if pieces:
        yield owners, shifts, pieces


def _bounds(pieces: list[str], encodings: list[Any], sizes: NDArray[np.int64]) -> NDArray[np.int32]:
    flat = chain.from_iterable(chain.from_iterable(encoding.offsets for encoding in encodings))
    offsets = np.fromiter(flat, np.int32, 2 * sizes.sum()).reshape(-1, 2).T
    lengths = np.array([len(piece) + 1 for piece in pieces], np.int32)
    origins = np.repeat(lengths.cumsum(dtype=np.int32) - lengths, sizes)
    bounds: NDArray[np.int32] = np.stack(answer_bounds(" ".join(pieces), *(offsets + origins))) - origins
    return np.maximum(bounds, 0)
