"""What a result is filed under: a hash of its context, model and settings, and a hash of its question."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as sql

from spanmill.configs import RequestSettings, Settings
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.layout import ARM, CONTEXT, QUESTION

DOCUMENT, ASKED = KEY = [INTERNAL + "document", INTERNAL + "asked"]

_ANSWER_VERSION = 2  # raise when the same input and settings should give a different answer
_APPLIED_LATER = {"always_answer", "no_answer_margin"}  # to stored logits


def fingerprint(model: PreparedModel, settings: Settings) -> str:
    chosen = RequestSettings.of(settings).model_dump(exclude={*_APPLIED_LATER, "guide"})
    return hash_of(_ANSWER_VERSION, model.digest, chosen | {"precision": settings.precision})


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


def question_key(lessons: Mapping[str, str] | None = None) -> Column:
    """A taught question's key has its own lesson, so a change to one leaves the others' results."""
    asked = sql.col(QUESTION)
    if lessons:
        # As the guide itself matches questions.
        spaced = sql.regexp_replace(asked.cast("string"), r"(?U)[\s\x1c-\x1f]+", " ")
        lesson = sql.create_map(*map(sql.lit, chain(*lessons.items())))[sql.lower(sql.trim(spaced))]
        asked = sql.concat(asked, sql.coalesce(lesson, sql.lit("")).cast("binary"))
    return _digest(asked).alias(ASKED)


def _digest(content: Column) -> Column:
    """128 bits of SHA-256. Null has a key too, so that its row joins like any other."""
    return sql.unhex(sql.coalesce(sql.substring(sql.sha2(content, 256), 1, 32), sql.lit("00")))
