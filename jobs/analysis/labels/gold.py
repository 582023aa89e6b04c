"""Each pair's gold answers: from a column of the table, or from a separate file of labels."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.analysis.published import Figures, Published
from spanmill.jobs.inputs.shards import NoContextError
from spanmill.jobs.inputs.source import Input
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.udfs.columns import INTERNAL, find, has_column
from spanmill.udfs.layout import NAME, QUESTION

GOLD = INTERNAL + "gold"  # an array of accepted answers, empty where there is no answer

NullGold = Literal["unanswerable", "unlabelled"]

_EACH_NAME = "{name}"  # in --gold-col, it stands for each question's name
_MATCH, _ASKED = INTERNAL + "match", INTERNAL + "labelled_question"


class GoldPairs(NamedTuple):
    pairs: DataFrame
    unlabelled: int  # pairs that are left out
    unmatched: int = 0  # labels for which the table has no row
    not_found: Sequence[Figures] = ()  # the documents of a table of values that it lacks, and why


def labelled_pairs(source: Published, gold_col: str, null_gold: NullGold | None) -> GoldPairs:
    pairs, layout = source.pairs(), source.record.layout
    if own := _gold_by_question(source.table.schema, gold_col, list(layout.questions)):
        labelled = pairs.where(sql.col(NAME).isin(*own))
        gold = sql.coalesce(*(sql.when(sql.col(NAME) == name, texts) for name, texts in own.items()))
    elif layout.wide and len(layout.questions) > 1:
        raise SpanmillError(
            f"a wide table needs gold for each question: pass --gold-col 'gold_{_EACH_NAME}', "
            "a struct with a field for each, or --labels"
        )
    else:
        labelled, gold = pairs, gold_texts(source.table.schema, gold_col)
    labelled = without_nulls(labelled.withColumn(GOLD, gold), null_gold)
    return GoldPairs(labelled, pairs.count() - labelled.count() if own or null_gold == "unlabelled" else 0)


def pairs_with_labels(
    session: JobSession,
    source: Published,
    location: Location,
    gold_col: str,
    null_gold: NullGold | None,
    name_col: str | None,
    settings: Settings,
) -> GoldPairs:
    """Labels find their rows by the document's name, or else its text, and by the question's name or text."""
    layout, pairs = source.record.layout, source.pairs()
    known = [*source.name_columns(name_col), *([] if name_col else [layout.context_col])]
    rows = read_labels(session, location, known, settings)
    keys = [name for name in known if rows and has_column(rows.schema, name)]
    if not (rows and keys):
        raise SpanmillError(
            f"the labels need a column that the table has too: {' or '.join(known)}, or --name-col"
        )
    keys = [name for name in keys if name != layout.context_col] or keys

    def match(frame: DataFrame) -> Column:
        values = (find(frame.schema, name, "--name-col")[0].cast("string") for name in keys)
        return sql.sha2(sql.to_json(sql.array(*values)), 256).alias(_MATCH)

    asked = [
        layout.prefix + "question_name",
        "question_name",
        layout.prefix + "question",
        layout.question_col,
    ]
    asked = [name for name in asked if has_column(rows.schema, name)]
    if own := _gold_by_question(rows.schema, gold_col, list(layout.questions)):
        each = [sql.struct(sql.lit(name).alias(_ASKED), texts.alias(GOLD)) for name, texts in own.items()]
        labels = rows.select(match(rows), sql.inline(sql.array(*each)))
    elif asked or len(layout.questions) < 2:
        question = sql.trim(find(rows.schema, asked[0], "")[0].cast("string")) if asked else sql.lit("")
        labels = rows.select(
            match(rows), question.alias(_ASKED), gold_texts(rows.schema, gold_col).alias(GOLD)
        )
    else:
        raise SpanmillError(
            f"the labels do not say which question they answer: add a column {layout.question_col!r}, "
            f"or pass --gold-col '{_EACH_NAME}' for a column per question"
        )
    labels = (
        without_nulls(labels, null_gold)
        .groupBy(_MATCH, _ASKED)
        .agg(sql.flatten(sql.collect_list(GOLD)).alias(GOLD))
    )

    spellings = [sql.col(NAME), sql.col(QUESTION).cast("string")] if own or asked else [sql.lit("")]
    askable = pairs.select("*", match(pairs)).withColumn(
        _ASKED, sql.explode(sql.array_distinct(sql.array(*map(sql.trim, spellings))))
    )
    joined = session.read_once(askable.join(labels, [_MATCH, _ASKED]))
    if not (count := joined.count()):
        raise SpanmillError(
            f"no label has the {' and '.join(keys)} and the question of any row: "
            "check --labels and --name-col"
        )
    unmatched = labels.join(joined, [_MATCH, _ASKED], "left_anti").count()
    return GoldPairs(joined, max(0, pairs.count() - count), unmatched)


def read_labels(
    session: JobSession, location: Location, headers: Sequence[str], settings: Settings
) -> DataFrame | None:
    """The header of a CSV file or a sheet is found by a column that it must have: any of these."""
    for header in headers:
        with suppress(NoContextError):
            return Input(session, location, settings.model_copy(update={"context_col": header})).read().frame
    return None


def without_nulls(rows: DataFrame, null_gold: NullGold | None) -> DataFrame:
    is_null = sql.col(GOLD).isNull()
    nulls = 0 if null_gold else rows.where(is_null).count()
    check_null_gold(null_gold, f"gold is null in {nulls:,} row(s)" if nulls else None)
    if null_gold == "unanswerable":
        return rows.withColumn(GOLD, sql.when(is_null, sql.array()).otherwise(sql.col(GOLD)))
    return rows.where(~is_null)


def check_null_gold(null_gold: NullGold | None, nulls: str | None) -> None:
    """`nulls` says where there are any."""
    if null_gold not in (None, *get_args(NullGold)):
        raise SpanmillError("--null-gold is unanswerable or unlabelled")
    if nulls and not null_gold:
        raise SpanmillError(
            f"{nulls}: pass --null-gold unanswerable if they have no answer, "
            "or --null-gold unlabelled to leave them out"
        )


def _gold_by_question(schema: StructType, gold_col: str, names: Sequence[str]) -> dict[str, Column]:
    """Where gold has a column, a field or a key for each named question."""
    if _EACH_NAME in gold_col:
        columns = {name: gold_col.replace(_EACH_NAME, name) for name in names}
        found = {name: gold_texts(schema, own) for name, own in columns.items() if has_column(schema, own)}
        if not found:
            raise SpanmillError(f"--gold-col {gold_col!r} names no column for any question's name")
        return found
    gold, kind = find(schema, gold_col, "--gold-col")
    if isinstance(kind, MapType):
        return {name: _texts(gold[name], kind.valueType) for name in names}
    if isinstance(kind, StructType):
        return {name: _texts(gold[name], kind[name].dataType) for name in names if name in kind.names}
    return {}


def gold_texts(schema: StructType, name: str) -> Column:
    """An array, or null."""
    return _texts(*find(schema, name, "--gold-col"))


def _texts(gold: Column, kind: DataType) -> Column:
    element = kind.elementType if isinstance(kind, ArrayType) else kind
    if isinstance(element, StructType) and "text" in element.names:
        inner = element["text"].dataType
        return _texts(gold["text"], ArrayType(inner) if isinstance(kind, ArrayType) else inner)
    if isinstance(element, StructType | ArrayType | MapType):
        raise SpanmillError("--gold-col must hold text, a list of texts, or a struct with a `text` field")
    if isinstance(kind, ArrayType):
        return gold.cast("array<string>")
    return sql.when(gold.isNotNull(), sql.array(gold.cast("string")))
