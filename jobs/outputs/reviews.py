"""Reviewers' verdicts, kept in OUTPUT so that every later run applies them. Each sheet adds a file."""

from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from spanmill.configs import SpanmillError
from spanmill.jobs.outputs.folder import Output
from spanmill.reader.guide.verdicts import Verdict

_FOLDER = "reviews"
_VERDICTS = TypeAdapter(list[Verdict])


def stored_verdicts(output: Output) -> list[Verdict]:
    """The oldest first."""
    verdicts = []
    for file in output.store.children(output.private(_FOLDER)):
        try:
            verdicts += _VERDICTS.validate_json(output.store.read(file.path))
        except ValidationError:
            raise SpanmillError(
                f"{file.path} is damaged: remove it, and teach from its sheet again"
            ) from None
    return verdicts


def store_verdicts(output: Output, verdicts: Sequence[Verdict]) -> None:
    if verdicts:
        output.write(output.private(_FOLDER, f"{output.run_id}.json"), _VERDICTS.dump_json(list(verdicts)))
