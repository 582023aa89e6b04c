"""Reviews, kept in OUTPUT so that every later run applies them. A sheet, or one decision, adds a file."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.folder import STAMP, Output
from spanmill.reader.guide.reviews import Review

_FOLDER = "reviews"
_REVIEWS = TypeAdapter(list[Review])


def review_files(output: Output) -> dict[str, list[Review]]:
    """By the file's name, the oldest first."""
    files = {}
    for file in output.store.children(output.private(_FOLDER)):
        try:
            files[file.name] = _REVIEWS.validate_json(output.store.read(file.path))
        except ValidationError:
            raise SpanmillError(
                f"{file.path} is damaged: remove it, and teach from its sheet again"
            ) from None
    return files


def store_reviews(output: Output, reviews: Sequence[Review], name: str | None = None) -> None:
    name = name or f"{datetime.now(UTC):{STAMP}}-{uuid.uuid4().hex[:6]}.json"
    content, path = _REVIEWS.dump_json(list(reviews), exclude_defaults=True), output.private(_FOLDER, name)
    if output.store.is_object_store:
        output.write(path, content)
        return
    # Not by way of the staging folder, which a run at the same time would empty.
    partial = output.private(_FOLDER, f".{uuid.uuid4().hex}")
    output.store.overwrite(partial, content)
    output.store.replace(partial, path)


def upgrade_file(output: Output, name: str, reviews: Sequence[Review]) -> None:
    """The new file keeps the old one's place in the order, and is whole before that goes."""
    store_reviews(output, reviews, name.removesuffix(".json") + ".upgraded.json")
    output.store.delete(output.private(_FOLDER, name))
