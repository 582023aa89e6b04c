"""`key=value` folders as columns. Spark's own discovery refuses mixed layouts, and turns 007 into 7."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StringType, StructType

from spanmill.jobs.inputs.shards import PATH, Shard
from spanmill.reader.finishing.layout import fold

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
# Only where the text can be written back from the value: 007 stays text.
_FOLDER_TYPES = {r"0|-?[1-9]\d{0,8}": "int", r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])": "date"}


class FolderColumns:
    def __init__(self, root: str, paths: Sequence[str], table_columns: StructType | None) -> None:
        # INPUT may itself be a partition, as in `in/dt=2027-01-01`, or a file in one.
        folder = root.rpartition("/")[0] if root in paths else root
        self._root = re.sub(r"(/[^/=]+=[^/]*)+$", "", folder)
        self._values: dict[str, set[str]] = {}
        for path in paths:
            for key, value in self._of(path).items():
                self._values.setdefault(key, set()).add(value)
        self._text = {fold(field.name) for field in table_columns or () if field.dataType == StringType()}

    def add_to(self, shard: Shard) -> DataFrame:
        keys = dict.fromkeys(key for path in shard.paths for key in self._of(path))
        own = {fold(name) for name in shard.frame.columns}
        added = [self._column(key) for key in keys if fold(unquote(key)) not in own]
        return shard.frame.select("*", *added).drop(PATH)

    def _of(self, path: str) -> dict[str, str]:
        """The `key=value` folders between the root and a file, as they are written."""
        folders = (name.partition("=") for name in path.removeprefix(self._root).split("/")[:-1])
        return {key: value for key, equals, value in folders if key and equals}

    def _column(self, key: str) -> Column:
        written = sql.regexp_extract(_unescape(sql.col(PATH)), f".*/\\Q{key}\\E=([^/]*)/", 1)
        value = sql.when(~written.isin("", _NULL_FOLDER), _unescape(written))
        return value.cast(self._type(key)).alias(unquote(key))

    def _type(self, key: str) -> str:
        values = self._values[key] - {_NULL_FOLDER}
        if fold(unquote(key)) not in self._text:  # a table that has seen shop=007 takes shop=12 as text too
            for pattern, kind in _FOLDER_TYPES.items():
                if all(re.fullmatch(pattern, value) for value in values):
                    return kind
        return "string"


def _unescape(text: Column) -> Column:
    """Undo %XX escapes. A plus, or a per cent sign that starts none, is itself."""
    return sql.url_decode(
        sql.regexp_replace(sql.regexp_replace(text, "%(?![0-9A-Fa-f]{2})", "%25"), r"\+", "%2B")
    )
