"""The column types of JSON rows. Whatever a type would change, or would be huge for, is kept as JSON text.

Spark's own inference rounds a large integer that stands beside a decimal, and takes time that grows with the
square of the number of keys.
"""

from typing import Any

from pydantic import BaseModel
from pyspark.sql import types as spark

_DEEPEST = 20  # levels of nesting; Spark's own stack overflows at a few hundred
_MANY_KEYS = 100  # in a nested object. Past this, keys that mostly differ from row to row are data
MANY_COLUMNS = 1000  # the same for the rows themselves

_TEXT, _BOOLEAN, _FLOAT, _OBJECT, _ARRAY = "text", "boolean", "float", "object", "array"
# Integers that a double holds, that a long holds, and that a decimal holds.
_INTEGERS = {"exact": 2**53, "long": 2**63 - 1, "decimal": 10**38 - 1}
_KINDS = {str: _TEXT, bool: _BOOLEAN, float: _FLOAT, dict: _OBJECT, list: _ARRAY}


class Shape(BaseModel):
    """What has been seen at one place in the rows."""

    kinds: set[str] = set()
    fields: dict[str, "Shape"] = {}
    most_keys: int = 0  # in any one object
    element: "Shape | None" = None

    def add(self, value: Any, depth: int = 0) -> None:
        if value is None or _TEXT in self.kinds:
            return
        kind = _KINDS.get(type(value)) or next(
            (name for name, most in _INTEGERS.items() if abs(value) <= most), _TEXT
        )
        self.kinds.add(_TEXT if depth > _DEEPEST else kind)
        if depth > _DEEPEST:
            return
        if kind == _OBJECT:
            for key, item in value.items():
                (self.fields.get(key) or self.fields.setdefault(key, Shape())).add(item, depth + 1)
            self._note_keys(len(value), depth)
        elif kind == _ARRAY:
            self.element = element = self.element or Shape()
            for item in value:
                element.add(item, depth + 1)

    def merge(self, other: "Shape", depth: int = 0) -> None:
        self.kinds |= other.kinds
        for key, shape in other.fields.items():
            self.fields.setdefault(key, Shape()).merge(shape, depth + 1)
        self._note_keys(other.most_keys, depth)
        if other.element:
            self.element = self.element or Shape()
            self.element.merge(other.element, depth + 1)

    def _note_keys(self, count: int, depth: int) -> None:
        if count > self.most_keys:
            self.most_keys = count
        if len(self.fields) > max(_MANY_KEYS if depth else MANY_COLUMNS, 2 * self.most_keys):
            self.kinds, self.fields = {_TEXT, _OBJECT}, {}

    @property
    def is_mixed(self) -> bool:
        """Whether it holds something other than text, and is kept as text all the same."""
        return self.spark_type() == spark.StringType() and bool(self.kinds - {_TEXT})

    def spark_type(self) -> spark.DataType:
        kinds = self.kinds
        if kinds == {_OBJECT} and self.fields:
            return spark.StructType(
                [spark.StructField(key, shape.spark_type()) for key, shape in self.fields.items()]
            )
        if kinds == {_ARRAY} and self.element:
            return spark.ArrayType(self.element.spark_type())
        for allowed, kind in (
            ({_BOOLEAN}, spark.BooleanType()),
            ({"exact", "long"}, spark.LongType()),
            ({"exact", _FLOAT}, spark.DoubleType()),
            (set(_INTEGERS), spark.DecimalType(38)),
        ):
            if kinds and kinds <= allowed:
                return kind
        return spark.StringType()  # which Spark's parser fills with any value's JSON
