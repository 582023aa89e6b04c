"""The way from a sheet's row to its document's file."""

import re
from itertools import takewhile
from pathlib import Path

from spanmill.jobs.inputs.formats import DOCUMENTS
from spanmill.jobs.inputs.limits import DOCUMENT_EXTENSIONS
from spanmill.jobs.outputs.record import RunRecord

_LINKED = set(DOCUMENT_EXTENSIONS) - {"docm"}  # which is made to run macros


def documents_folder(record: RunRecord) -> Path | None:
    """The folder that a run's `path` column starts from, if it read documents from this machine's disk."""
    if record.input_format != DOCUMENTS or re.match(r"(?!file:)\w+://", record.input):
        return None
    path = Path(re.sub(r"^file:(//)?", "", record.input)).expanduser().absolute()
    if path.exists():
        return path if path.is_dir() else path.parent
    before_pattern = Path(*takewhile(lambda part: not re.search(r"[*?\[{]", part), path.parts))
    return before_pattern if before_pattern.is_dir() else None


def link_to(folder: Path | None, name: str | None) -> str | None:
    """Only ever a document that is there, so that a click runs nothing."""
    if folder and name and name.rpartition(".")[2].lower() in _LINKED and (folder / name).is_file():
        return (folder / name).as_uri()
    return None
