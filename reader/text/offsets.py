"""Changing a text while remembering where each of its characters came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.int32]
Edit = tuple[int, int, str]  # text[start:end] is to be replaced by this


@dataclass(frozen=True)
class OffsetMap:
    """One round of edits, in order. An empty one comes first, so that every place follows an edit."""

    old_starts: Places
    old_ends: Places
    new_starts: Places
    new_ends: Places

    def starts(self, places: Places) -> Places:
        """Where spans that start at these places started before: past whatever was deleted there."""
        edit = self.new_starts.searchsorted(places, "right") - 1
        beyond = places - self.new_ends[edit]
        return np.where(beyond < 0, self.old_starts[edit], self.old_ends[edit] + beyond)

    def ends(self, places: Places) -> Places:
        """Where spans that end at these places ended before: short of whatever was deleted there."""
        edit = self.new_starts.searchsorted(places, "left") - 1
        return np.asarray(self.old_ends[edit] + np.maximum(places - self.new_ends[edit], 0))


@dataclass(frozen=True)
class EditedText:
    text: str
    maps: tuple[OffsetMap, ...] = ()

    def edited(self, edits: Iterable[Edit]) -> "EditedText":
        """With these edits, which are in order and do not overlap."""
        pieces: list[str] = []
        places, done = [(-1, -1, 0)], 0
        for start, end, replacement in edits:
            pieces += (self.text[done:start], replacement)
            done = end
            if not end - start == len(replacement) == 1:  # which moves nothing
                places.append((start, end, len(replacement)))
        text = "".join(pieces) + self.text[done:]
        if len(places) == 1:
            return EditedText(text, self.maps)
        old_starts, old_ends, lengths = np.array(places, np.int32).T
        new_ends = old_ends + np.cumsum(lengths - (old_ends - old_starts), dtype=np.int32)
        return EditedText(text, (*self.maps, OffsetMap(old_starts, old_ends, new_ends - lengths, new_ends)))

    def replaced(self, pattern: re.Pattern[str], replacement: str) -> "EditedText":
        return self.edited((*found.span(), replacement) for found in pattern.finditer(self.text))

    def current(self, starts: Places) -> Places:
        """Where in `text` these places of the text as given have come to be."""
        for each in self.maps:
            starts = OffsetMap(each.new_starts, each.new_ends, each.old_starts, each.old_ends).starts(starts)
        return starts

    def original(self, starts: Places, ends: Places) -> tuple[Places, Places]:
        """The spans of the text as given that these spans of `text` were made from."""
        for offsets in reversed(self.maps):
            starts, ends = offsets.starts(starts), offsets.ends(ends)
        return starts, ends
