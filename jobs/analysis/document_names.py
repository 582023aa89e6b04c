"""What a table calls its documents."""

from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType, StructType

from spanmill.reader.finishing.layout import fold
from spanmill.udfs.columns import find
from spanmill.udfs.layout import CONTEXT

NAME_COLUMNS = ("path", "document", "doc", "filename", "file", "title", "name", "url", "doc_id", "id")
_OPENING = 60  # characters


def name_columns(schema: StructType, name_col: str | None) -> list[str]:
    """The columns that tell which document a row is from, the best first."""
    if name_col:
        find(schema, name_col, "--name-col")
        return [name_col]
    known = {fold(field.name): field.name for field in schema if isinstance(field.dataType, AtomicType)}
    return [known[name] for name in NAME_COLUMNS if name in known]


def as_text(schema: StructType, column: str) -> Column:
    return find(schema, column, "--name-col")[0].cast("string")


def document_name(schema: StructType, name_col: str | None) -> Column:
    """A document with no name goes by its opening words."""
    names = [as_text(schema, column) for column in name_columns(schema, name_col)]
    opening = sql.regexp_replace(sql.substring(sql.col(CONTEXT).cast("string"), 1, _OPENING), r"\s+", " ")
    return sql.coalesce(*names, sql.concat(opening, sql.lit("…")), sql.lit(""))
