"""Finding documents by their names as people write them, in any case and with or without an extension."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

import pandas as pd
from pyspark.sql import Column, DataFrame

_EXTENSIONS = re.compile(r"(?<=.)(?:\.[a-z][a-z0-9]{1,4})+$")
_NAMED = 3  # rivals for one name


@dataclass
class NameMatches:
    found: dict[str, str] = field(default_factory=dict)  # the document's own name, by the typed one
    problems: dict[str, str] = field(default_factory=dict)  # why a typed name finds none
    closeness: float = 0  # a point for each exact match, and less for a looser one


def match_names(typed: Iterable[str], names: Iterable[str]) -> NameMatches:
    """A name that fits several documents equally well finds none."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(_stem(name), []).append(name)
    matches = NameMatches()
    for own in dict.fromkeys(typed):
        distances = {name: _distance(own, name) for name in alike.get(_stem(own), [])}
        least = min(filter(None, distances.values()), default=0)
        nearest = sorted(name for name, distance in distances.items() if distance == least)
        if len(nearest) == 1:
            matches.found[own] = nearest[0]
            matches.closeness += 1 / least
        elif nearest:
            matches.problems[own] = f"it could be {' or '.join(map(repr, nearest[:_NAMED]))}"
        else:
            matches.problems[own] = "no document has this name"
    return matches


def match_in_table(typed: Iterable[str], table: DataFrame, names: Column) -> NameMatches:
    """Only the names that come near go to the driver."""
    stems = set(map(_stem, typed := list(typed)))

    def near(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (batch[batch["name"].map(_stem).isin(stems)] for batch in batches)

    rows = table.select(names.alias("name")).dropna().mapInPandas(near, "name string").distinct()
    return match_names(typed, (row.name for row in rows.toLocalIterator()))


def _path(name: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", unquote(name)).casefold().replace("\\", "/")
    return [" ".join(part.split()) for part in plain.split("/") if part.strip() not in ("", ".")] or [""]


def _stem(name: str) -> str:
    """All that two names must share. A spreadsheet drops the zeros that a number starts with."""
    stem = re.sub(r"[\W_]+", " ", _EXTENSIONS.sub("", _path(name)[-1])).strip()
    return number[1] if (number := re.fullmatch(r"0*(\d+)", stem)) else stem


def _distance(typed: str, name: str) -> int | None:
    """From 1 up, between two names with one stem. None if they are in different folders."""
    if typed == name:
        return 1
    (*typed_folders, typed_file), (*folders, file) = _path(typed), _path(name)
    if any(first != second for first, second in zip(typed_folders[::-1], folders[::-1], strict=False)):
        return None
    of_file = 0 if typed_file == file else 2 if typed_file == _EXTENSIONS.sub("", file) else 4
    return 2 + of_file + (bool(typed_folders) != bool(folders))
