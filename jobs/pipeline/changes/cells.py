"""A table of named questions as cells, each beside the cell that it replaces."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from spanmill.jobs.analysis.document_names import document_name, name_columns
from spanmill.jobs.outputs.guards.losses import Answers
from spanmill.reader.finishing.layout import DETAILS, fold
from spanmill.reader.schema import VALID
from spanmill.udfs.layout import CONTEXT, result_column

OLD, NEW = "old", "new"  # the columns of a paired cell


def shared_name_columns(tables: Sequence[Answers]) -> set[str]:
    """Folded. A column that only one table has would make every document seem new."""
    return set.intersection(*({*map(fold, name_columns(table.rows.schema, None))} for table in tables))


def cells_of(table: Answers, naming: set[str]) -> DataFrame:
    """A row for each document and question."""
    layout, schema = table.layout, table.rows.schema
    if layout.wide:
        stored = schema[layout.prefix + DETAILS].dataType[0].dataType.names  # type: ignore[index]
    else:
        stored = [name.removeprefix(layout.prefix) for name in schema.names if name.startswith(layout.prefix)]
    value = "value" if layout.typed else "answer"
    has_sure = "sure" in stored  # formats 1 and 2 have not
    fields = ["question_name", "status", value, *(["sure"] if has_sure else [])]
    names = StructType([field for field in schema if fold(field.name) in naming])
    rows = table.rows.withColumn(CONTEXT, table.find(layout.context_col)).select(
        document_name(names, None).alias("document"),
        sql.xxhash64(CONTEXT).alias("text"),
        result_column(layout, fields).alias("result"),
    )
    result = sql.col("result")
    cell = sql.struct(
        "text",
        result["status"].alias("status"),
        result[value].alias("value"),
        (result["sure"] if has_sure else sql.lit(None).cast("boolean")).alias("sure"),
    )
    return rows.select("document", result["question_name"].alias("question"), cell.alias("cell"))


def paired(old: DataFrame, new: DataFrame) -> DataFrame:
    """Gives `document`, `question`, OLD and NEW, of which one may be null, and `is_new_text`.

    Of documents that share a name, those with the same text are paired first, and then the rest in order.
    Every window and the grouping are within a name, so it takes one shuffle.
    """
    is_new, text = sql.col("is_new"), sql.col("cell.text")
    cells = old.withColumn("is_new", sql.lit(False)).union(new.withColumn("is_new", sql.lit(True)))

    def place(*keys: Column | str) -> Column:
        return sql.row_number().over(
            Window.partitionBy("document", "question", is_new, *keys).orderBy("cell.value", text)
        )

    same_text = Window.partitionBy("document", "question", text)
    on_both_sides = sql.least(sql.count_if(is_new).over(same_text), sql.count_if(~is_new).over(same_text))
    cells = cells.repartition("document").select(
        "*",
        sql.when(place(text) <= on_both_sides, text).alias("shared_text"),
        sql.bool_and(is_new).over(Window.partitionBy("document", text)).alias("is_new_text"),
    )
    pairs = cells.withColumn("place", place("shared_text")).groupBy(
        "document", "question", "shared_text", "place"
    )
    return pairs.agg(
        sql.first(sql.when(~is_new, sql.col("cell")), ignorenulls=True).alias(OLD),
        sql.first(sql.when(is_new, sql.col("cell")), ignorenulls=True).alias(NEW),
        sql.bool_or("is_new_text").alias("is_new_text"),
    ).drop("shared_text", "place")


def all_new(cells: DataFrame) -> DataFrame:
    """As `paired` gives them where there was no table, but with no shuffle."""
    none = sql.lit(None).cast(cells.schema["cell"].dataType)
    return cells.select(
        "document",
        "question",
        none.alias(OLD),
        sql.col("cell").alias(NEW),
        sql.lit(True).alias("is_new_text"),
    )


def change_of_pair() -> Column:
    """Null where the value is as it was."""
    before, after = sql.col(OLD)["value"], sql.col(NEW)["value"]
    kind = sql.when(before.isNull(), "new").when(after.isNull(), "gone").otherwise("changed")
    return sql.when(~before.eqNullSafe(after), kind)


def changes_of(pairs: DataFrame, added: Sequence[str], dropped: Sequence[str]) -> DataFrame:
    """The rows of changes/, given the names of the questions that were added and dropped."""
    old, new, question = sql.col(OLD), sql.col(NEW), sql.col("question")
    cause = (
        sql.when(question.isin(list(added)), "question added")
        .when(question.isin(list(dropped)), "question dropped")
        .when(old.isNull(), "document added")
        .when(new.isNull(), "document removed")
        .when(~new["status"].isin(*VALID), "not read")
        .when(old["text"] != new["text"], "text changed")
        .otherwise("same text")
    )
    return pairs.select(
        "document",
        "question",
        old["value"].alias("before"),
        new["value"].alias("after"),
        change_of_pair().alias("change"),
        cause.alias("cause"),
    ).where(sql.col("change").isNotNull())
