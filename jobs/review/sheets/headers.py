"""The names of a sheet's columns, which export writes and teach looks for."""

DOCUMENT, QUESTION, TO_CHECK, DOCUMENT_ID = FIXED = "Document", "Question", "To check", "Document id"
LINK = "Document link"
EVIDENCE, SCORE, NOTE, RIGHT, CORRECTION, PLACE = "evidence", "score", "note", "right?", "correction", "place"

ANSWER = "Answer"  # in place of a question's name, where each row has a question of its own


def header(name: str, part: str | None = None) -> str:
    """Of a question's value, or of another part of its cell."""
    name = name.strip()
    if part is None and name not in (*FIXED, LINK):
        return name
    return f"{name}: {part or 'value'}"


def as_exported(text: str) -> str:
    """A header whose letter case someone has changed. A question's name stays as it is."""
    name, colon, part = text.strip().rpartition(": ")
    known: tuple[str, ...] = (EVIDENCE, RIGHT, CORRECTION, PLACE, "value") if colon else FIXED
    return name + colon + next((each for each in known if each.casefold() == part.casefold()), part)
