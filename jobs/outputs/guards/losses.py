"""Measuring a stored table against the rows that would replace it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType

from spanmill.configs import Settings
from spanmill.reader.finishing.layout import fold, output_names
from spanmill.reader.schema import ANSWERED, VALID
from spanmill.udfs.columns import column, find
from spanmill.udfs.layout import result_column

_EDGE = 60  # characters at each end of a text, by which it is known after an edit
_TEXT_CLUES = 4  # a row's question with its text, its text, and the two ends
# Row numbers that start again each night match in part by chance, so a column must match this share.
_NAMING_SHARE = 0.75


@dataclass(frozen=True)
class Answers:
    """A table of answers, and the settings that shaped its columns."""

    rows: DataFrame
    layout: Settings

    def find(self, name: str) -> Column:
        return find(self.rows.schema, name, "the column")[0].cast("string")

    def input_columns(self) -> dict[str, str]:
        """Those that might name a row, by their folded names."""
        layout = self.layout
        others = {*map(fold, output_names(layout)), fold(layout.prefix + "page"), fold(layout.question_col)}
        return {
            fold(field.name): field.name
            for field in self.rows.schema
            if isinstance(field.dataType, AtomicType) and fold(field.name) not in others
        }

    def valid_pairs(self, keys: Sequence[str], is_stored: bool, *more: Column) -> DataFrame:
        folders = (
            sql.concat(sql.lit(f"{key}="), sql.coalesce(self.find(key), sql.lit("null"))) for key in keys
        )
        fields = ["status", "question_name"] if self.layout.questions else ["status"]
        pairs = self.rows.select(
            sql.lit(is_stored).alias("is_stored"),
            sql.concat_ws("/", sql.lit(None).cast("string"), *folders).alias("partition"),
            sql.xxhash64(self.find(self.layout.context_col)).alias("text"),
            *more,
            result_column(self.layout, fields).alias("result"),
        )
        question = sql.col("result.question_name") if self.layout.questions else sql.lit("")
        pairs = pairs.select("*", "result.status", question.alias("question")).drop("result")
        return pairs.where(sql.col("status").isin(*VALID))


class Size(NamedTuple):
    pairs: int = 0
    rows: int = 0  # of the input, each of which makes a pair for each named question
    texts: int = 0
    answers: int = 0


def sizes_of(stored: Answers, tonight: Answers, keys: Sequence[str]) -> dict[tuple[bool, str], Size]:
    """By whether the rows are the stored ones, and by partition."""
    pairs = stored.valid_pairs(keys, True).union(tonight.valid_pairs(keys, False))
    counts = pairs.groupBy("is_stored", "partition").agg(
        sql.count("*"),
        sql.size(sql.collect_set("question")),
        sql.count_distinct("text"),
        sql.count_if(sql.col("status") == ANSWERED),
    )
    return {
        (is_stored, partition): Size(count, round(count / questions), texts, answers)
        for is_stored, partition, count, questions, texts, answers in counts.collect()
    }


def surviving_pairs(stored: Answers, tonight: Answers, keys: Sequence[str]) -> dict[str, int]:
    """How many of each partition's stored pairs are of rows that tonight's input still has.

    Nobody tells us which column names a row, so each is tried as a clue, as are the text and its two ends.
    A clue's value counts where it stands for one text on each side, which `language=en` does not.
    """
    names = sorted(stored.input_columns().keys() & tonight.input_columns().keys() - set(map(fold, keys)))

    def with_clues(side: Answers, is_stored: bool) -> DataFrame:
        layout, columns = side.layout, side.input_columns()
        text = side.find(layout.context_col)
        row = text if layout.questions else sql.concat(side.find(layout.question_col), text)
        clues = [row, text, sql.substring(text, 1, _EDGE), sql.substring(text, -_EDGE, _EDGE)]
        clues += [column(columns[name]).cast("string") for name in names]
        hashes = sql.array(*(sql.when(clue.isNotNull(), sql.xxhash64(clue)) for clue in clues))
        pairs = side.valid_pairs(keys, is_stored, hashes.alias("clues"))
        return pairs.select("is_stored", "partition", "text", sql.posexplode("clues").alias("clue", "value"))

    clue, is_stored, before, after = map(sql.col, ("clue", "is_stored", "before", "after"))
    by_side = (
        with_clues(stored, True)
        .union(with_clues(tonight, False))
        .where(sql.col("value").isNotNull())
        .groupBy("partition", "clue", "value", "is_stored")
        .agg(sql.count("*").alias("pairs"), (sql.min("text") == sql.max("text")).alias("has_one_text"))
    )
    by_value = by_side.groupBy("partition", "clue", "value").agg(
        sql.sum(sql.when(is_stored, sql.col("pairs"))).alias("before"),
        sql.sum(sql.when(~is_stored, sql.col("pairs"))).alias("after"),
        sql.bool_and("has_one_text").alias("has_one_text"),
    )
    survives = sql.col("has_one_text") & after.isNotNull()
    if not (stored.layout.questions or tonight.layout.questions):
        # Fewer rows on a text, and with other questions, are late rows and not reworded ones.
        survives &= (clue == 0) | (after >= before)
    by_clue = by_value.groupBy("partition", "clue").agg(
        sql.sum(sql.when(survives, before)).alias("kept"), sql.sum(before).alias("stored")
    )
    is_telling = (clue < _TEXT_CLUES) | (sql.col("kept") >= _NAMING_SHARE * sql.col("stored"))
    best = by_clue.where(is_telling).groupBy("partition").agg(sql.max("kept"))
    return {partition: kept or 0 for partition, kept in best.collect()}
