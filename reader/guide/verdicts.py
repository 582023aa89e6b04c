"""What people have confirmed or corrected. It holds places in documents, and none of their text."""

import hashlib

from pydantic import BaseModel, ConfigDict

CONFIRMED, CORRECTED = "confirmed in review", "corrected in review"


class Verdict(BaseModel):
    """The right answer of one cell."""

    model_config = ConfigDict(frozen=True)

    question: str
    document: str  # its digest, so that a verdict lapses when the text changes
    spans: list[tuple[int, int]]  # none where there is no answer, and several for a list
    corrected: bool
    value: str | None = None  # where the reviewer settled what the text leaves open


DIGEST_LENGTH = 32


def document_digest(context: str) -> str:
    return hashlib.sha256(context.encode()).hexdigest()[:DIGEST_LENGTH]
