"""What a result is filed under: a hash of its context, model and settings, and a hash of its question."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import pandas_udf

from spanmill.configs import Question, RequestSettings, Settings
from spanmill.reader.guide.verdicts import question_key
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.layout import ARM, CONTEXT

DOCUMENT, ASKED = KEY = [INTERNAL + "document", INTERNAL + "asked"]

_ANSWER_VERSION = 2  # raise when the same input and settings should give a different answer
# To stored results, or else by another part of the key.
_APPLIED_LATER = {"always_answer", "no_answer_margin", "guide", "type", "date_order", "decimal_mark"}


def fingerprint(model: PreparedModel, settings: Settings) -> str:
    return hash_of(_ANSWER_VERSION, model.digest, _reading(settings) | {"precision": settings.precision})


def _reading(request: RequestSettings) -> dict[str, Any]:
    """The settings that decide what is stored."""
    chosen = RequestSettings.of(request).for_model().model_dump(exclude=_APPLIED_LATER)
    return chosen | ({"list": True} if request.type == "list" else {})


def hash_of(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def of_arm(values: Sequence[str]) -> Column:
    return sql.array(*map(sql.lit, values))[sql.col(ARM)]


def document_key(fingerprints: Column) -> Column:
    return _digest(sql.concat(fingerprints.cast("binary"), sql.col(CONTEXT))).alias(DOCUMENT)


def lesson_digests(request: Request) -> dict[str, str]:
    return (
        {key: lesson.digest for key, lesson in request.taught.by_question.items()} if request.taught else {}
    )


def question_digests(settings: Settings, request: Request) -> dict[str, str]:
    """Of each named question that is read in a way of its own."""
    digests = {}
    first_margins: dict[str, float] = {}
    for (name, question), own in zip(
        settings.questions.items(), request.for_each(settings.questions), strict=False
    ):
        reading = _reading(own)
        # One key has one margin, so a question that is asked twice with two of them needs two keys.
        if first_margins.setdefault(hash_of(question.text, reading), own.margin) != own.margin:
            reading["margin"] = own.margin
        if reading != _reading(request):
            digests[name] = hash_of(reading)
    return digests


def asked_key(
    question: Column,
    name: Column,
    named: Mapping[str, Question],
    lessons: Mapping[str, str] | None,
    questions: Mapping[str, str] | None,
) -> Column:
    """A question's key has its own lesson and settings, so a change to those leaves the others' results.

    `lessons` and `questions` are digests, as `lesson_digests` and `question_digests` give them.
    """
    by_question = {question_key(text): digest for text, digest in (lessons or {}).items()}

    def lesson(text: str) -> str:
        return by_question.get(question_key(text), "")

    def lessons_of(texts: pd.Series) -> pd.Series:
        return texts.map({text: lesson((text or b"").decode(errors="replace")) for text in set(texts)})

    own = {key: lesson(each.text) + (questions or {}).get(key, "") for key, each in named.items()}
    if any(own.values()):
        suffix = sql.create_map(*map(sql.lit, chain(*own.items())))[name]
    elif by_question and not named:
        suffix = pandas_udf(lessons_of, "string")(question)  # type: ignore[call-overload]
    else:
        suffix = sql.lit("")
    return _digest(sql.concat(question, suffix.cast("binary"))).alias(ASKED)


def question_keys(settings: Settings, request: Request, question: Column, name: Column) -> Column:
    digests = lesson_digests(request), question_digests(settings, request)
    return asked_key(question, name, settings.questions, *digests)


def margins(settings: Settings, request: Request) -> Column:
    """The `no_answer_margin` and `always_answer` of each stored row's question."""

    def margin_of(own: Request) -> Column:
        return sql.struct(
            *(sql.lit(getattr(own, key)).alias(key) for key in ("no_answer_margin", "always_answer"))
        )

    margin = margin_of(request)
    for (name, question), own in zip(
        settings.questions.items(), request.for_each(settings.questions), strict=False
    ):
        if (own.no_answer_margin, own.always_answer) != (request.no_answer_margin, request.always_answer):
            key = question_keys(settings, request, sql.lit(question.text).cast("binary"), sql.lit(name))
            margin = sql.when(sql.col(ASKED) == key, margin_of(own)).otherwise(margin)
    return margin


def _digest(content: Column) -> Column:
    """128 bits of SHA-256. Null has a key too, so that its row joins like any other."""
    return sql.unhex(sql.coalesce(sql.substring(sql.sha2(content, 256), 1, 32), sql.lit("00")))
