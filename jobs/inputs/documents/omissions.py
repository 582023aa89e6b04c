"""What a document holds that its text does not. The note names each kind, and quotes nothing."""

from collections import Counter
from enum import Enum


class Omission(Enum):
    """Each value is its wording in the note, with a place for the count where one means something."""

    ATTACHMENT = "attachments were not read whole: {}"
    INSERTED_FILE = "inserted files were not read whole: {}"
    PICTURE = "pictures were not read: {}"
    CHART = "charts were not read: {}"
    EQUATION = "equations were not read: {}"
    OBJECT = "embedded objects were not read: {}"
    COMMENT = "comments were left out: {}"
    HIDDEN_SLIDE = "hidden slides were left out: {}"
    EMPTY_FIELD = "prompts of empty fields were left out: {}"
    STRUCK = "struck-out or deleted text was left out"
    HIDDEN = "hidden text was left out"
    MISSING_END = "the file is cut short"
    CHARACTER = "some characters could not be decoded"


class Omissions(Counter[Omission]):
    def note(self) -> str | None:
        return "; ".join(kind.value.format(self[kind]) for kind in Omission if self[kind]) or None
