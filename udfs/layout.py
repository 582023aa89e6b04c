"""From users' rows to question and context pairs, and from answered pairs back to users' rows."""

from itertools import accumulate

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import JobSettings, Settings, SpanmillError
from spanmill.reader.schema import SCHEMA
from spanmill.udfs.columns import INTERNAL, column, find, find_text, fold

QUESTION, CONTEXT, ARM, RESULT, _NAME, _ROW = (
    INTERNAL + name for name in ("question", "context", "arm", "result", "name", "row")
)

PAGE_STARTS = INTERNAL + "page_starts"  # in the context; only rows of documents have it

DETAILS = "details"
_SPLIT_POINTS = 1_000_000


def output_names(settings: JobSettings) -> list[str]:
    if settings.wide:
        names = [*settings.questions, DETAILS]
    else:
        names = [*(["question_name", "question"] if settings.questions else []), *SCHEMA.names]
    return [settings.prefix + name for name in names]


def same_columns(first: JobSettings, second: JobSettings) -> bool:
    """Whether tables written under these two settings can be read as one."""
    return len({(*output_names(each), each.question_col, each.context_col) for each in (first, second)}) == 1


def result_column(layout: JobSettings) -> Column:
    """From a finished table back to a struct of each pair's fields. It gives a row per pair."""
    if layout.wide:
        return sql.explode(sql.array(*(column(layout.prefix + DETAILS, name) for name in layout.questions)))
    return sql.struct(*(column(layout.prefix + name).alias(name) for name in SCHEMA.names))


def check_names(frame: DataFrame, settings: JobSettings) -> None:
    taken = {fold(name) for name in frame.columns}
    ours = output_names(settings)
    for name in ours:
        if fold(name) in taken:
            raise SpanmillError(f"the input already has a column {name!r}: choose another --prefix")
    if len(set(map(fold, ours))) < len(ours):
        raise SpanmillError(f"question names must differ from each other and from {DETAILS!r}: rename one")


def mark_rows(frame: DataFrame, settings: Settings) -> DataFrame:
    """Adds the context and the row's model. Texts travel as bytes, so that Python sees bad ones."""
    check_names(frame, settings)
    context = find_text(frame.schema, settings.context_col, "--context-col")
    added = {CONTEXT: _as_bytes(context, settings), ARM: _arm(frame, context, settings)}
    if not settings.questions:
        question = find_text(frame.schema, settings.question_col, "--question, or --question-col")
        added[QUESTION] = _as_bytes(question, settings)
    if settings.wide:
        added[_ROW] = sql.monotonically_increasing_id()
    return frame.select("*", *(value.alias(name) for name, value in added.items()))


def to_pairs(marked: DataFrame, settings: JobSettings) -> DataFrame:
    if not settings.questions:
        return marked
    asked = [
        sql.struct(sql.lit(name).alias(_NAME), sql.lit(text).cast("binary").alias(QUESTION))
        for name, text in settings.questions.items()
    ]
    return marked.select("*", sql.inline(sql.array(*asked)))


def to_output(answered: DataFrame, settings: JobSettings) -> DataFrame:
    """From pairs with a RESULT column to the users' columns and ours."""
    internal = [name for name in answered.columns if name.startswith(INTERNAL)]
    fields = {name: sql.col(RESULT)[name] for name in SCHEMA.names}
    if settings.questions:
        fields = {"question_name": sql.col(_NAME), "question": sql.col(QUESTION).cast("string")} | fields
    if PAGE_STARTS in answered.columns:
        begun = sql.filter(PAGE_STARTS, lambda start: start <= fields["start"])
        fields["page"] = sql.when(fields["start"].isNotNull() & begun.isNotNull(), sql.size(begun))
    if not settings.wide:
        return answered.select("*", *(v.alias(settings.prefix + k) for k, v in fields.items())).drop(
            *internal
        )

    theirs = sql.struct(*(column(name) for name in answered.columns if name not in internal))
    result = sql.struct(*(value.alias(name) for name, value in fields.items()))

    def of_question(name: str, value: Column) -> Column:
        return sql.first(sql.when(sql.col(_NAME) == name, value), ignorenulls=True)

    rows = answered.groupBy(_ROW).agg(
        of_question(next(iter(settings.questions)), theirs).alias("theirs"),
        sql.struct(*(of_question(name, result).alias(name) for name in settings.questions)).alias(DETAILS),
    )
    answers = (column(DETAILS, name, "answer").alias(settings.prefix + name) for name in settings.questions)
    return rows.select("theirs.*", *answers, sql.col(DETAILS).alias(settings.prefix + DETAILS))


def _as_bytes(text: Column, settings: Settings) -> Column:
    """Cut just past the most that a valid text can take: the reader refuses it without the rest."""
    return sql.substring(text.cast("binary"), 1, 4 * settings.max_context_chars + 1)


def _arm(frame: DataFrame, context: Column, settings: Settings) -> Column:
    if len(settings.arms) == 1:
        return sql.lit(0)
    key = find(frame.schema, settings.split_col, "--split-col")[0] if settings.split_col else context
    # As text, so that an id keeps its model if its column changes type.
    point = sql.pmod(sql.xxhash64(key.cast("string")), sql.lit(_SPLIT_POINTS)) / _SPLIT_POINTS
    *edges, whole = accumulate(arm.share for arm in settings.arms)
    return sum(((point >= edge / whole).cast("int") for edge in edges), sql.lit(0))


def udf_arguments(settings: Settings) -> list[str]:
    return [QUESTION, CONTEXT, ARM] if len(settings.arms) > 1 else [QUESTION, CONTEXT]
