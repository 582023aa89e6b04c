"""What all parts of a guide's file have in common."""

import hashlib
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:32]

    # Arrays that are cached beside the fields cannot be compared, and are too large to send to executors.
    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._fields() == other._fields()

    def __getstate__(self) -> dict[Any, Any]:
        return super().__getstate__() | {"__dict__": self._fields()}
