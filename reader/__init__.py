"""Text in, answers out. Needs neither Spark nor Java."""

from spanmill.reader.reader import Reader

__all__ = ["Reader"]
