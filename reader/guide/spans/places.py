"""Where a text names a country, a state or a province. A few examples cannot teach that these are alike."""

from functools import cache

import numpy as np
import pycountry
from numpy.typing import NDArray

from spanmill.reader.guide.words import UPPER, Hashes, Words
from spanmill.reader.text.passages import Indices

_LONGEST = 6  # words
_SHIFT = np.uint64(47)
_SHORTEST = 4  # letters; shorter names are mostly other words too


@cache
def _known() -> Hashes:
    """The names of ISO 3166, sorted. It adds "England [Lloegr]" and "Korea, Republic of" to a plain name."""
    names = [each.name for each in pycountry.subdivisions]
    for country in pycountry.countries:
        names += [getattr(country, kind, "") for kind in ("name", "official_name", "common_name")]
    names = [name.split(",")[0].split("[")[0].split("(")[0] for name in names]
    words, ends = Words("\n".join(names)), np.cumsum([len(name) + 1 for name in names])
    first, last = words.covering(np.append(0, ends[:-1]), ends)
    is_long = words.edges[last + 1] - words.edges[first] >= _SHORTEST
    return np.unique(words.hash_of_run(first[is_long], last[is_long]))


@cache
def _may_be_known() -> NDArray[np.bool_]:
    """By a hash's first bits. It spares most words the search."""
    return np.bincount((_known() >> _SHIFT).astype(np.int64), minlength=1 << (64 - int(_SHIFT))) > 0


def places_in(words: Words) -> tuple[Indices, Indices]:
    """The first and the last word of each. Of names that overlap, the earlier and then the longer is kept."""
    known, first = _known(), np.flatnonzero(words.kinds[words.starts] == UPPER)
    ends = np.minimum(first + np.arange(_LONGEST)[:, None], len(words) - 1)
    hashes = words.hash_of_run(first, ends)
    is_known = _may_be_known()[hashes >> _SHIFT]
    is_known[is_known] = known.take(known.searchsorted(hashes[is_known]), mode="clip") == hashes[is_known]
    last = np.where(is_known, ends, -1).max(axis=0)
    is_new = first > np.append(-1, np.maximum.accumulate(last))[:-1]
    return first[is_new & (last >= 0)], last[is_new & (last >= 0)]
