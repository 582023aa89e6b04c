"""What a result is filed under: a hash of its context, model and settings, and a hash of its question."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as sql

from spanmill.configs import RequestSettings, Settings
from spanmill.reader.model.prepared import PreparedModel
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.layout import ARM, CONTEXT, QUESTION

DOCUMENT, ASKED = KEY = [INTERNAL + "document", INTERNAL + "asked"]

_ANSWER_VERSION = 2  # raise when the same input and settings should give a different answer
_APPLIED_LATER = {"always_answer", "no_answer_margin"}  # to stored logits


def fingerprint(model: PreparedModel, settings: Settings) -> str:
    chosen = RequestSettings.of(settings).model_dump(exclude=_APPLIED_LATER)
    return hash_of(_ANSWER_VERSION, model.digest, chosen | {"precision": settings.precision})


def hash_of(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def of_arm(values: Sequence[str]) -> Column:
    return sql.array(*map(sql.lit, values))[sql.col(ARM)]


def document_key(fingerprints: Column) -> Column:
    return _digest(sql.concat(fingerprints.cast("binary"), sql.col(CONTEXT))).alias(DOCUMENT)


def question_key() -> Column:
    return _digest(sql.col(QUESTION)).alias(ASKED)


def _digest(content: Column) -> Column:
    """128 bits of SHA-256. Null has a key too, so that its row joins like any other."""
    return sql.unhex(sql.coalesce(sql.substring(sql.sha2(content, 256), 1, 32), sql.lit("00")))
