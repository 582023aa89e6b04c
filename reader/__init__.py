"""Text in, answers out. Needs neither Spark nor Java."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanmill.reader.reader import Reader

__all__ = ["Reader"]


def __getattr__(name: str) -> Any:
    """Imported when first used: a document's parser needs one small module of this package, and no more."""
    if name != "Reader":
        raise AttributeError(name)
    return import_module(f"{__name__}.reader").Reader
