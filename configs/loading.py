"""From a TOML file and keywords to checked settings, with one line for each mistake."""

import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from spanmill.configs.errors import SpanmillError, first_line, suggest
from spanmill.configs.settings import Group, ModelShare, RequestSettings, Settings

_Group = TypeVar("_Group", bound=Group)


def load_settings(
    config: str | os.PathLike[str] | None = None, *, model: Any = None, **overrides: Any
) -> Settings:
    """The settings in a TOML file, if one is given, under the overrides."""
    try:
        stored = tomllib.loads(Path(config).read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise SpanmillError(f"cannot read {config} as UTF-8 TOML: {first_line(error)}") from None
    if model is not None:
        overrides["model"] = model
        stored.pop("models", None)
    if isinstance(stored.get("spark"), dict):
        overrides["spark"] = _dotted(stored["spark"]) | overrides.get("spark", {})
    return _checked(Settings, stored | overrides)


def override_request(request: RequestSettings, overrides: dict[str, Any]) -> RequestSettings:
    for key in overrides.keys() - RequestSettings.model_fields.keys():
        if key in Settings.model_fields:
            raise SpanmillError(f"{key} cannot change from call to call: give it to Reader()")
    return _checked(RequestSettings, request.model_dump() | overrides)


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `spark.task.cpus` as nested tables."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _checked(group: type[_Group], values: dict[str, Any]) -> _Group:
    try:
        return group(**values)
    except ValidationError as error:
        problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = ModelShare.model_fields if len(problem["loc"]) > 1 else group.model_fields
        raise SpanmillError(f"unknown setting {key!r}{suggest(str(problem['loc'][-1]), known)}")
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "string_pattern_mismatch":
        reason = "must be one character" if key in ("delimiter", "escape") else "must not be blank"
    raise SpanmillError(f"bad setting {key}: {reason}" if key else f"bad settings: {reason}")
