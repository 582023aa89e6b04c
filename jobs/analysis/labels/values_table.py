"""VALUES: a table from people's own records, with a row for each document and a column for each question."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Question, RequestSettings, Settings, SpanmillError
from spanmill.configs.errors import suggest
from spanmill.jobs.analysis.document_names import NAME_COLUMNS, as_text, name_columns
from spanmill.jobs.analysis.labels.gold import GOLD, GoldPairs, NullGold, check_null_gold, read_labels
from spanmill.jobs.analysis.labels.name_matching import NameMatches, match_in_table
from spanmill.jobs.analysis.labels.typed_in import is_missing, items_in, means_no_answer, with_serial_as_date
from spanmill.jobs.analysis.published import Figures, Published
from spanmill.jobs.inputs.shards import PROBLEM
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.reader.guide.matching import meanings
from spanmill.reader.request import Request
from spanmill.udfs.columns import INTERNAL, has_column
from spanmill.udfs.layout import NAME
from spanmill.udfs.sessions import frame_of

_MOST_ROWS = 100_000

# For each type: the setting that says how it is written, and what shows each of that setting's choices.
_FORMS = {
    "date": (
        "date_order",
        {
            "dmy": r"(?:1[3-9]|[23]\d)[-/.]\d\d?[-/.]\d{2,4}\b",
            "mdy": r"\d\d?[-/.](?:1[3-9]|[23]\d)[-/.]\d{2,4}\b",
        },
    ),
    "number": ("decimal_mark", {".": r".*\d\.\d\d?\D*$", ",": r".*\d,\d\d?\D*$"}),
}


class KnownValue(NamedTuple):
    document: str  # its own name, and not the typed one
    question_name: str
    gold: list[str]  # a list's items, or else one value; empty for no answer


class NamedRows(NamedTuple):
    """Which document each row of VALUES is about."""

    column: str  # of VALUES
    matches: NameMatches
    table_column: str | None = None  # where the documents are a table


@dataclass(frozen=True)
class ValuesTable:
    rows: list[dict[str, Any]]
    columns: dict[str, str]  # by the question's name
    questions: dict[str, Question]
    name_columns: list[str]  # that may name the documents, the likeliest first

    def names_in(self, column: str) -> list[str]:
        return [_text(row[column]) for row in self.rows]

    def named_by(self, match: Callable[[list[str]], NameMatches]) -> NamedRows:
        """By the column whose names fit best."""
        tried = (NamedRows(column, match(self.names_in(column))) for column in self.name_columns)
        return self._best(tried)

    def named_in(self, table: DataFrame, name_col: str | None) -> NamedRows:
        """The same for a table of documents, in which a column of the same name is tried first."""
        own = name_columns(
            table.schema, name_col if name_col and has_column(table.schema, name_col) else None
        )
        shared = [(column, column) for column in self.name_columns if has_column(table.schema, column)]
        pairs = dict.fromkeys([*shared, *((ours, theirs) for ours in self.name_columns for theirs in own)])
        return self._best(
            NamedRows(ours, match_in_table(self.names_in(ours), table, as_text(table.schema, theirs)), theirs)
            for ours, theirs in pairs
        )

    def _best(self, tried: Iterator[NamedRows]) -> NamedRows:
        best = None
        for named in tried:
            if best is None or named.matches.closeness > best.matches.closeness:
                best = named
            if 2 * best.matches.closeness > len(set(self.names_in(best.column))):
                break
        if best is None or not best.matches.found:
            column = self.name_columns[0]
            raise SpanmillError(
                f"no document has any name in the labels' column {column!r}, such as "
                f"{self.names_in(column)[0][:80]!r}: check the documents, or set --name-col"
            )
        return best

    def unmatched(self, named: NamedRows) -> list[Figures]:
        """The rows that are left out, and why."""
        reasons = dict(named.matches.problems)
        for row in (row for row in self.rows if row.get(PROBLEM)):
            reasons[_text(row[named.column])] = "its row has too many or too few columns, or bad bytes"
        return [{"document": name, "reason": reason} for name, reason in reasons.items()]

    def values(
        self, named: NamedRows, requests: Mapping[str, RequestSettings], null_gold: NullGold | None
    ) -> list[KnownValue]:
        found = named.matches.found
        rows = [row for row in self.rows if _text(row[named.column]) in found and not row.get(PROBLEM)]
        values, blank = [], []
        for name, column in self.columns.items():
            golds = _in_plain_form([_gold(row[column], requests[name].type) for row in rows], requests[name])
            for row, gold in zip(rows, golds, strict=True):
                document = found[_text(row[named.column])]
                if gold is None:
                    blank.append(f"{column!r} of {document!r}")
                if gold is not None or null_gold == "unanswerable":
                    values.append(KnownValue(document, name, gold or []))
        check_null_gold(null_gold, f"{len(blank):,} cell(s) are blank, such as {blank[0]}" if blank else None)
        return values


def read_values(
    session: JobSession, location: Location, layout: Settings, name_col: str | None, settings: Settings
) -> ValuesTable:
    """`layout` has the questions. If it has none, each column's header is one."""
    headers = [*filter(None, [name_col]), *list(layout.questions)[:1], *NAME_COLUMNS, *layout.questions]
    frame = read_labels(session, location, list(dict.fromkeys(headers)), settings)
    if frame is None:
        raise SpanmillError(
            f"{location} has no header with a question's name, or with {NAME_COLUMNS[0]!r}: "
            "check --config, or set --name-col"
        )
    rows = [row.asDict() for row in frame.take(_MOST_ROWS + 1)]
    if not 0 < len(rows) <= _MOST_ROWS:
        raise SpanmillError(f"{location} must have from 1 to {_MOST_ROWS:,} rows under its header")

    theirs = {_key(name): name for name in frame.columns if not name.startswith(INTERNAL)}
    columns = {
        name: theirs[key]
        for name, question in layout.questions.items()
        for key in map(_key, (question.text, layout.prefix + name, name))  # the last that it has counts
        if key in theirs
    }
    others = {key: name for key, name in theirs.items() if name not in columns.values()}
    known = [others[key] for key in map(_key, [name_col] if name_col else NAME_COLUMNS) if key in others]
    naming = known if name_col and known else list(dict.fromkeys([*known, *others.values()]))
    if not naming:
        raise SpanmillError(f"{location} has no column that names the documents: add one called 'path'")
    if not layout.questions:
        columns, naming = {name: name for name in others.values() if name != naming[0]}, naming[:1]
    if not columns:
        first = next(iter(layout.questions), "")
        raise SpanmillError(
            f"{location} has no column for any question, such as {first!r}{suggest(first, theirs.values())}: "
            "name its columns as the questions are named"
        )
    return ValuesTable(
        rows, columns, layout.questions or {name: Question(text=name) for name in columns}, naming
    )


def pairs_with_values(
    session: JobSession,
    source: Published,
    location: Location,
    null_gold: NullGold | None,
    name_col: str | None,
    settings: Settings,
) -> GoldPairs:
    layout, pairs = source.record.layout, source.pairs()
    asked = layout.questions or {text: Question(text=text) for text in source.shared_questions()}
    if not asked:
        raise SpanmillError(
            "these rows each have their own question: name the labels' column with --gold-col"
        )
    table = read_values(session, location, layout.model_copy(update={"questions": asked}), name_col, settings)
    named = table.named_in(source.table, name_col)
    requests = dict(zip(asked, Request.load(layout).for_each(asked), strict=True))
    keys = [INTERNAL + "labelled_document", NAME]
    labels = frame_of(
        session.spark,
        table.values(named, requests, null_gold),
        f"{keys[0]} string, {NAME} string, {GOLD} array<string>",
    )
    labels = labels.groupBy(keys).agg(sql.flatten(sql.collect_list(GOLD)).alias(GOLD))
    own = pairs.withColumn(keys[0], as_text(pairs.schema, str(named.table_column)))
    joined, not_found = session.read_once(own.join(sql.broadcast(labels), keys)), table.unmatched(named)
    return GoldPairs(joined, pairs.count() - joined.count(), len(not_found) * len(table.columns), not_found)


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return format(cell, ".15g") if cell == cell else ""  # pandas writes a missing number as NaN
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return "" if cell is None else str(cell).strip()


def _gold(cell: Any, kind: str) -> list[str] | None:
    """None for a blank cell."""
    if kind == "list" and isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, list):
        return list(filter(None, map(_text, cell)))
    if not (text := _text(cell)) or is_missing(text):
        return None
    if kind == "date":
        text = with_serial_as_date(text)
    return [] if means_no_answer(text) else items_in(text) if kind == "list" else [text]


def _in_plain_form(golds: Sequence[list[str] | None], request: RequestSettings) -> Sequence[list[str] | None]:
    """A spreadsheet saves a whole column in its own country's way, which need not be the documents'.

    Where some of its cells show which way that is, they all become ISO dates or plain numbers.
    """
    if request.type not in _FORMS:
        return golds
    (setting, signs), texts = _FORMS[request.type], {text for gold in golds for text in gold or ()}
    shown = [choice for choice, sign in signs.items() if any(re.match(sign, text) for text in texts)]
    if len(shown) != 1:
        return golds
    meant = {text: meanings(text, request.model_copy(update={setting: shown[0]})) for text in texts}
    return [gold and [min(meant[text]) if len(meant[text]) == 1 else text for text in gold] for gold in golds]
