"""The one settings model, and the error that every layer raises for a user to read."""

from spanmill.configs.errors import SpanmillError
from spanmill.configs.settings import DEFAULT_MODEL, ModelShare, Settings, load_settings

__all__ = ["DEFAULT_MODEL", "ModelShare", "Settings", "SpanmillError", "load_settings"]
