"""Opening a finished OUTPUT, whatever its prefix and layout."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.analysis.document_names import document_name, name_columns
from spanmill.jobs.cache.keys import KEY, asked_key, document_key
from spanmill.jobs.cache.result_cache import RESULTS, best_spans
from spanmill.jobs.cache.segments import Segment, list_segments, read_segments
from spanmill.jobs.inputs.documents import texts
from spanmill.jobs.inputs.files import refuse_absent
from spanmill.jobs.inputs.formats import DOCUMENTS
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.names import ANSWERS, CHANGES
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.outputs.table import read_table, table_columns
from spanmill.jobs.runtime.daemon import Preload
from spanmill.jobs.runtime.local_paths import surely_absent
from spanmill.jobs.runtime.session import JobSession, job_session
from spanmill.jobs.runtime.store import Location, Store, literal
from spanmill.reader.finishing.layout import DETAILS, NAMING_FIELDS
from spanmill.reader.guide.verdicts import CONFIRMED, CORRECTED
from spanmill.reader.schema import ANSWERED, MODEL, REVIEW, answer_schema
from spanmill.udfs.columns import INTERNAL, find_text
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT, VARIANT, result_column

REJECTED, _CHANGED = INTERNAL + "rejected", INTERNAL + "changed"

MOST_QUESTIONS = 60  # that are told apart, unless they are named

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
        return pairs.withColumn(RESULT, self._with_todays_fields(result))

    def changed_pairs(self) -> DataFrame:
        """All the pairs of each document that changes/ names."""
        if self.record.changes is None:
            raise SpanmillError(
                f"{self.output.root} has no {CHANGES}/: it needs named questions and named documents"
            )
        changes = self.table.sparkSession.read.parquet(literal(self.output.path(CHANGES)))
        changed = changes.select(sql.col("document").alias(_CHANGED))
        return self.pairs().join(changed, self.document_name(None) == sql.col(_CHANGED), "left_semi")

    def _fields(self) -> list[str]:
        layout, schema = self.record.layout, self.table.schema
        if layout.wide:
            return list(schema[layout.prefix + DETAILS].dataType[0].dataType.names)  # type: ignore[index]
        ours = [*(NAMING_FIELDS if layout.questions else ()), *answer_schema(layout.typed).names]
        if self.record.input_format == DOCUMENTS:
            ours += ["page", "boxes"]
        return [name for name in ours if layout.prefix + name in schema.names]

    def _with_todays_fields(self, result: Column) -> Column:
        """Every table's results get the same fields, though an earlier release wrote fewer.

        In its rows `score` may be no-answer's, and only the note says who decided.
        """
        fields, answered = self._fields(), result["status"] == ANSWERED
        is_reviewed = result["note"].isin(CONFIRMED, CORRECTED)
        otherwise = {
            "no_answer_score": sql.when(~answered, result["score"]),
            "source": sql.when(is_reviewed, REVIEW).otherwise(MODEL),
            "sure": sql.when(is_reviewed, True),
        }
        todays = {
            name: sql.coalesce(result[name], value) if name in fields else value
            for name, value in otherwise.items()
        }
        absent = {"value": result["answer"], "page": sql.lit(None).cast("int")}
        todays |= {name: value for name, value in absent.items() if name not in fields}
        todays["score"] = sql.when(answered, result["score"])
        return sql.struct(
            *(todays.get(name, result[name]).alias(name) for name in dict.fromkeys([*fields, *todays]))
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
        return name_columns(self.table.schema, name_col)

    def document_name(self, name_col: str | None) -> Column:
        """For `pairs`."""
        return document_name(self.table.schema, name_col)

    def with_rejected(self, pairs: DataFrame) -> DataFrame:
        """Adds REJECTED: the best span, shown or not, and its gap to no-answer. A stream keeps none."""
        spark, segments, record = pairs.sparkSession, self._segments(RESULTS), self.record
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

    def stored_texts(self) -> DataFrame:
        """What was extracted from documents: the table has their texts too, but not their pages."""
        folders = [segment.path for segment in self._segments(texts.TEXTS) if segment.files]
        return read_segments(self.table.sparkSession, texts.SCHEMA, folders, may_vanish=True)

    def _segments(self, name: str) -> list[Segment]:
        places = [(self.output.store, self.output.private(name))]
        if self.cache:
            places.append((self.cache, f"{self.cache.root}/{name}"))
        return [segment for place in places for segment in list_segments(*place)]


def analysis_session(
    settings: Settings,
    *outputs: Location,
    labels: Location | None = None,
    documents: Location | None = None,
    preload: Preload | None = "reader",
) -> AbstractContextManager[JobSession]:
    """A mistyped local path is refused before Spark starts."""
    if absent := [path for output in outputs if (path := surely_absent(output, settings))]:
        raise _no_run(f"file:{absent[0]}")
    if labels is not None:
        refuse_absent(labels, settings)
    return job_session(settings, *outputs, *filter(None, [labels, documents]), preload=preload)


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
