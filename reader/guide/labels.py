"""From examples to each question's labelled documents: where the values stand, and how they are written."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from spanmill.configs import RequestSettings
from spanmill.reader.guide.document import is_prose
from spanmill.reader.guide.matching import find_value, meanings, nearest_match, nearest_place, value_key
from spanmill.reader.guide.options import Option
from spanmill.reader.guide.report import NotFound
from spanmill.reader.guide.words import SYLLABLE, Words, plain_letters
from spanmill.reader.text.quotes import Place, find_places
from spanmill.reader.values.excerpt import Span
from spanmill.reader.values.parsing import PARSED_TYPES

# A name this like its label is a misprint of it. It teaches where values stand, though it is not right.
_MISPRINT_LIKENESS, _MISPRINT_LETTERS = 88, 8
_SHORTEST_CLAUSE, _SURELY_A_CLAUSE = 8, 25  # words
_SYLLABLES_IN_WORD = 2.5
_FEWEST_VOTES, _MOST_DISSENT = 2, 0.05  # for a way of writing dates or numbers

_FIGURES = re.compile(r"(\d\d?) ?[./-] ?(\d\d?) ?[./-] ?(\d{4}|\d\d?)")
_LAST_MARK = re.compile(r"\d([.,])(\d+)\D*\Z")


class Example(NamedTuple):
    """With neither gold nor places, the document has no answer."""

    question: str
    context: str
    gold: Sequence[str] = ()  # as people type them: a list's items, or else answers of which any is right
    places: Sequence[Place] = ()  # of answers that need not be looked for; gold may then say what they mean
    document: str | None = None  # its name, for the report


@dataclass
class Cell:
    """One question's labels in one document."""

    text: str
    items: list[list[Span]] = field(default_factory=list)  # for each value, wherever it stands
    keys: set[str] = field(default_factory=set)  # of the right values, whether they were found or not
    written: list[tuple[str, str]] = field(
        default_factory=list
    )  # a date's or a number's words, and its value
    not_found: list[NotFound] = field(default_factory=list)

    @property
    def has_answer(self) -> bool:
        return bool(self.items or self.not_found)

    @property
    def teaches(self) -> bool:
        """Not if it has an answer, and there is no telling where."""
        return bool(self.items) or not self.not_found

    def add(self, example: Example, settings: RequestSettings) -> None:
        gold = [value.strip() for value in example.gold if value.strip()]
        for span in map(Span._make, example.places):
            self._add_found([span], gold[0] if gold and settings.type in PARSED_TYPES else None, settings)
        for value in [] if example.places else gold:
            if spans := [match.span for match in find_value(value, self.text, settings)] or self._quoted(
                value
            ):
                self._add_found(spans, value, settings)
            else:
                self._add_missing(value, example.document, settings)

    def _quoted(self, value: str) -> list[Span]:
        """A clause that was copied may start or end inside a word."""
        found = find_places([value], self.text) if len(value.split()) >= _SHORTEST_CLAUSE else []
        return [Span(*place) for places in found for place in places]

    def _add_found(self, spans: list[Span], value: str | None, settings: RequestSettings) -> None:
        words = self.text[slice(*spans[0])]
        if spans not in self.items:
            self.items.append(spans)
        self.keys.add(value_key(value or words, settings))
        if value and settings.type in PARSED_TYPES and len(meant := meanings(value, settings)) == 1:
            self.written.append((words, meant.pop()))

    def _add_missing(self, value: str, document: str | None, settings: RequestSettings) -> None:
        self.keys.add(value_key(value, settings))
        self.not_found.append(
            NotFound(document=document, value=value, nearest=nearest_match(value, self.text, settings))
        )
        if (
            settings.type not in PARSED_TYPES
            and sum(map(str.isalpha, plain_letters(value))) >= _MISPRINT_LETTERS
        ):
            span, likeness = nearest_place(value, self.text, settings)
            if likeness >= _MISPRINT_LIKENESS:
                self.items.append([span])

    def overlaps(self, option: Option) -> bool:
        return any(option.span.overlaps(span) for spans in self.items for span in spans)

    def has_value(self, option: Option, settings: RequestSettings) -> bool:
        if settings.type in PARSED_TYPES:
            # A place with no value of its own, such as "April 2025", is right where it was marked.
            return option.value in self.keys or (not self.written and self.overlaps(option))
        return value_key(self.text[slice(*option.span)], settings) in self.keys


def are_passages(cells: Iterable[Cell], settings: RequestSettings) -> bool:
    """Whether the labels say where the answer is, and not what it is."""
    if settings.type != "text":
        return settings.type in ("passage", "yes_no")
    clauses = [_is_clause(cell.text[slice(*spans[0])]) for cell in cells for spans in cell.items]
    return 2 * sum(clauses) > len(clauses)


def _is_clause(label: str) -> bool:
    words = Words(label)
    syllables = int((words.kinds[words.starts] == SYLLABLE).sum())
    size = len(words) - syllables + syllables / _SYLLABLES_IN_WORD
    is_sentence = size >= _SHORTEST_CLAUSE and label.endswith(tuple(".;!?。।"))
    return is_prose(words) and (is_sentence or size >= _SURELY_A_CLAUSE)


def settled(cells: Iterable[Cell], settings: RequestSettings) -> RequestSettings:
    """With the date order or the decimal mark that the labels agree on, if none is set."""
    name, shown_by = (
        ("date_order", _order_shown) if settings.type == "date" else ("decimal_mark", _mark_shown)
    )
    votes = Counter(filter(None, (shown_by(*each) for cell in cells for each in cell.written)))
    for winner, count in votes.most_common(1):
        if not getattr(settings, name) and count >= max(_FEWEST_VOTES, (1 - _MOST_DISSENT) * votes.total()):
            return settings.model_copy(update={name: winner})
    return settings


def _order_shown(words: str, value: str) -> str | None:
    if not (figures := _FIGURES.fullmatch(words)):
        return None
    parts = dict(zip("ymd", map(int, value.split("-")), strict=True))
    written = [int(figure) % 100 for figure in figures.groups()]
    fitting = [order for order in ("dmy", "mdy", "ymd") if [parts[part] % 100 for part in order] == written]
    return fitting[0] if len(fitting) == 1 else None


def _mark_shown(words: str, value: str) -> str | None:
    if not (last := _LAST_MARK.search(words)):
        return None
    mark, other = last[1], "," if last[1] == "." else "."
    digits = "".join(filter(str.isdigit, words))
    return other if len(last[2]) == 3 and digits == value.lstrip("-") else mark
