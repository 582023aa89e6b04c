"""Opening a finished OUTPUT, whatever its prefix and layout."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.cache.keys import KEY, asked_key, document_key
from spanmill.jobs.cache.result_cache import RESULTS, best_spans
from spanmill.jobs.cache.segments import list_segments
from spanmill.jobs.inputs.files import refuse_absent
from spanmill.jobs.inputs.formats import DOCUMENTS
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import ANSWERS
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.table import read_table, table_columns
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.session import JobSession, job_session
from spanmill.jobs.runtime.store import Location, Store
from spanmill.reader.schema import ANSWERED, answer_schema
from spanmill.reader.tables.layout import DETAILS, NAMING_FIELDS, fold
from spanmill.udfs.columns import INTERNAL, find, find_text
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT, VARIANT, result_column

REJECTED = INTERNAL + "rejected"

MOST_QUESTIONS = 60  # that are told apart, unless they are named
_DOCUMENT_NAMES = ("path", "document", "doc", "filename", "file", "title", "name", "url", "doc_id", "id")
_OPENING = 60  # characters

Figures = dict[str, Any]  # as `--json` prints them


@dataclass(frozen=True)
class Published:
    output: Output
    record: RunRecord
    table: DataFrame
    cache: Store | None  # the shared one, if the run had one

    def pairs(self) -> DataFrame:
        """The table with a row per pair, and the columns that a run has for one beside the users' own.

        A question that has no name has its text for a NAME.
        """
        layout, schema, result = self.record.layout, self.table.schema, sql.col(RESULT)
        pairs = self.table.select("*", result_column(layout, self._fields()).alias(RESULT))
        if layout.questions:
            question, name = result["question"], result["question_name"]
            places = chain(*((own, at) for at, own in enumerate(layout.questions)))
            variant = sql.create_map(*map(sql.lit, places))[name]
        else:
            question = find_text(schema, layout.question_col, "")
            name, variant = question.cast("string"), sql.lit(0)
        added = {
            QUESTION: question.cast("binary"),
            CONTEXT: find_text(schema, layout.context_col, "").cast("binary"),
            NAME: name,
            # An earlier night's partition may hold a question that is no longer asked.
            VARIANT: sql.coalesce(variant, sql.lit(0)).cast("int"),
        }
        pairs = pairs.select("*", *(value.alias(name) for name, value in added.items()))
        return pairs.withColumn(RESULT, self._with_todays_scores(result))

    def _fields(self) -> list[str]:
        layout, schema = self.record.layout, self.table.schema
        if layout.wide:
            return list(schema[layout.prefix + DETAILS].dataType[0].dataType.names)  # type: ignore[index]
        ours = [*(NAMING_FIELDS if layout.questions else ()), *answer_schema(layout.typed).names]
        ours += ["page"] * (self.record.input_format == DOCUMENTS)
        return [name for name in ours if layout.prefix + name in schema.names]

    def _with_todays_scores(self, result: Column) -> Column:
        """In rows that an earlier release wrote, `score` is no-answer's where there is no answer."""
        answered = result["status"] == ANSWERED
        stored = [result["no_answer_score"]] if "no_answer_score" in self._fields() else []
        no_answer_score = sql.coalesce(*stored, sql.when(~answered, result["score"]))
        return result.withField("no_answer_score", no_answer_score).withField(
            "score", sql.when(answered, result["score"])
        )

    def shared_questions(self) -> dict[str, str]:
        """Each one's text by its name, where the same few are asked of many documents. Otherwise none."""
        if named := self.record.layout.questions:
            return {name: question.text for name, question in named.items()}
        asked = self.pairs().select(NAME).dropna().distinct().take(MOST_QUESTIONS + 1)
        if len(asked) > MOST_QUESTIONS or self.record.rows < 2 * len(asked):
            return {}
        return {text: text for text in sorted(text for (text,) in asked)}

    def name_columns(self, name_col: str | None) -> list[str]:
        """The columns that tell which document a row is from, the best first."""
        if name_col:
            find(self.table.schema, name_col, "--name-col")
            return [name_col]
        known = {
            fold(field.name): field.name
            for field in self.table.schema
            if isinstance(field.dataType, AtomicType)
        }
        return [known[name] for name in _DOCUMENT_NAMES if name in known]

    def document_name(self, name_col: str | None) -> Column:
        """For `pairs`. A document with no name goes by its opening words."""
        names = [find(self.table.schema, name, "")[0].cast("string") for name in self.name_columns(name_col)]
        opening = sql.regexp_replace(sql.substring(sql.col(CONTEXT).cast("string"), 1, _OPENING), r"\s+", " ")
        return sql.coalesce(*names, sql.concat(opening, sql.lit("…")), sql.lit(""))

    def with_rejected(self, pairs: DataFrame) -> DataFrame:
        """Adds REJECTED: the best span, shown or not, and its gap to no-answer. A stream keeps none."""
        spark, places = pairs.sparkSession, [(self.output.store, self.output.private(RESULTS))]
        places += [(self.cache, f"{self.cache.root}/{RESULTS}")] if self.cache else []
        segments, record = [segment for place in places for segment in list_segments(*place)], self.record
        fingerprints = sql.create_map(*map(sql.lit, chain(*self.record.models.items())))
        keyed = pairs.select(
            "*",
            document_key(fingerprints[sql.col(RESULT)["model"]]),
            asked_key(
                sql.col(QUESTION),
                sql.col(NAME),
                record.layout.questions,
                record.lessons,
                record.question_digests,
            ),
        )
        return keyed.join(best_spans(spark, segments, record.format_version, REJECTED), KEY, "left")


def analysis_session(
    settings: Settings, *outputs: Location, labels: Location | None = None
) -> AbstractContextManager[JobSession]:
    """A mistyped local path is refused before Spark starts."""
    for path in filter(None, (surely_absent(output, settings) for output in outputs)):
        raise _no_run(f"file:{path}")
    if labels is not None:
        refuse_absent(labels, settings)
    return job_session(settings, *outputs, *filter(None, [labels]))


def _no_run(root: str) -> SpanmillError:
    return SpanmillError(f"{root} holds no finished run: pass the OUTPUT of `spanmill answer`")


def published(session: JobSession, location: Location) -> Published:
    output = Output(session.store(location))
    record = output.record()
    if record is None and output.store.children(output.private("staging")):
        raise SpanmillError(
            f"a run into {output.root} is under way, or was cut short: wait for it, or run it again"
        )
    if record is None:
        raise _no_run(output.root)
    path = output.path(ANSWERS)
    table = read_table(session.spark, path, table_columns(session.spark, path, record))
    return Published(output, record, table, session.store(record.cache) if record.cache else None)
