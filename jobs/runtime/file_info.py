"""A file or folder, as a listing shows it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileInfo:
    path: str  # a full URI, as text
    folder: bool
    size: int
    modified: int  # milliseconds since 1970
    is_link: bool = False
    problem: str | None = None  # why it is not to be read, in words that follow "files that are"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def extension(self) -> str:
        return self.name.rpartition(".")[2].lower() if "." in self.name else ""

    @property
    def hidden(self) -> bool:
        return is_hidden(self.name)


def is_hidden(name: str) -> bool:
    """By Spark's rule."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")
