"""From users' rows to question and context pairs, and from answered pairs back to users' rows."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import ArrayType

from spanmill.configs import Settings
from spanmill.configs.shares import POINTS, share_edges
from spanmill.reader.finishing.layout import DETAILS, WideColumn, check_names, output_names, wide_columns
from spanmill.reader.schema import answer_schema
from spanmill.udfs.columns import INTERNAL, column, find, find_text
from spanmill.udfs.pages import PAGE_STARTS, with_places

# ARM picks a pair's model, and VARIANT its named question.
QUESTION, CONTEXT, ARM, VARIANT, RESULT, REPLY, NAME, _ROW = (
    INTERNAL + name for name in ("question", "context", "arm", "variant", "result", "reply", "name", "row")
)


def same_columns(first: Settings, second: Settings) -> bool:
    """Whether tables written under these two settings can be read as one."""

    def columns(settings: Settings) -> tuple[object, ...]:
        types = wide_columns(settings)
        return output_names(settings), types, settings.typed, settings.question_col, settings.context_col

    return columns(first) == columns(second)


def result_column(layout: Settings, fields: Sequence[str] = ("status", "note")) -> Column:
    """From a finished table back to a struct of some of each pair's fields. It gives a row per pair."""
    if not layout.wide:
        return sql.struct(*(column(layout.prefix + field).alias(field) for field in fields))
    details = (column(layout.prefix + DETAILS, name) for name in layout.questions)
    return sql.explode(
        sql.array(*(sql.struct(*(own[field].alias(field) for field in fields)) for own in details))
    )


def mark_rows(frame: DataFrame, settings: Settings) -> DataFrame:
    """Adds the context and the row's model. Texts travel as bytes, so that Python sees bad ones."""
    check_names(frame.columns, settings)
    context = find_text(frame.schema, settings.context_col, "--context-col")
    added = {CONTEXT: _as_bytes(context, settings), ARM: _arm(frame, context, settings)}
    if not settings.questions:
        question = find_text(frame.schema, settings.question_col, "--question, or --question-col")
        added[QUESTION] = _as_bytes(question, settings)
        added[VARIANT] = sql.lit(0)
    if settings.wide:
        added[_ROW] = sql.monotonically_increasing_id()
    return frame.select("*", *(value.alias(name) for name, value in added.items()))


def to_pairs(marked: DataFrame, settings: Settings) -> DataFrame:
    if not settings.questions:
        return marked
    asked = [
        sql.struct(
            sql.lit(name).alias(NAME),
            sql.lit(question.text).cast("binary").alias(QUESTION),
            sql.lit(at).alias(VARIANT),
        )
        for at, (name, question) in enumerate(settings.questions.items())
    ]
    return marked.select("*", sql.inline(sql.array(*asked)))


def to_output(answered: DataFrame, settings: Settings) -> DataFrame:
    """From pairs with a RESULT column to the users' columns and ours."""
    internal = [name for name in answered.columns if name.startswith(INTERNAL)]
    fields = {name: sql.col(RESULT)[name] for name in answer_schema(settings.typed).names}
    if settings.questions:
        fields = {"question_name": sql.col(NAME), "question": sql.col(QUESTION).cast("string")} | fields
    if PAGE_STARTS in answered.columns:
        answered = with_places(answered, RESULT)
        fields |= {name: sql.col(RESULT)[name] for name in ("page", "boxes")}
    if not settings.wide:
        return answered.select("*", *(v.alias(settings.prefix + k) for k, v in fields.items())).drop(
            *internal
        )

    theirs = sql.struct(*(column(name) for name in answered.columns if name not in internal))
    result = sql.struct(*(value.alias(name) for name, value in fields.items()))

    def of_question(name: str, value: Column) -> Column:
        return sql.first(sql.when(sql.col(NAME) == name, value), ignorenulls=True)

    rows = answered.groupBy(_ROW).agg(
        of_question(next(iter(settings.questions)), theirs).alias("theirs"),
        sql.struct(*(of_question(name, result).alias(name) for name in settings.questions)).alias(DETAILS),
    )
    answers = (_filled(wide).alias(settings.prefix + wide.name) for wide in wide_columns(settings))
    return rows.select("theirs.*", *answers, sql.col(DETAILS).alias(settings.prefix + DETAILS))


def _filled(wide: WideColumn) -> Column:
    text, wanted = column(DETAILS, wide.name, wide.field), from_arrow_type(wide.type)
    return sql.from_json(text, wanted) if isinstance(wanted, ArrayType) else text.cast(wanted)


def _as_bytes(text: Column, settings: Settings) -> Column:
    """Cut just past the most that a valid text can take: the reader refuses it without the rest."""
    return sql.substring(text.cast("binary"), 1, 4 * settings.max_context_chars + 1)


def _arm(frame: DataFrame, context: Column, settings: Settings) -> Column:
    if len(settings.arms) == 1:
        return sql.lit(0)
    key = find(frame.schema, settings.split_col, "--split-col")[0] if settings.split_col else context
    # As text, so that an id keeps its model if its column changes type.
    point = sql.pmod(sql.xxhash64(key.cast("string")), sql.lit(POINTS)) / POINTS
    return sum(((point >= edge).cast("int") for edge in share_edges(settings.arms)), sql.lit(0))


def udf_arguments(settings: Settings) -> list[str]:
    has_choices = len(settings.arms) > 1 or settings.questions
    return [QUESTION, CONTEXT, ARM, VARIANT] if has_choices else [QUESTION, CONTEXT]
