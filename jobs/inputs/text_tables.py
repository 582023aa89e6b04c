"""CSV, TSV and JSON Lines. A line that is not a row becomes an invalid row that quotes it."""

import codecs
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, StringType, StructField, StructType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.inputs.csv_check import Dialect, check_csv, refuse_wide_encoding
from spanmill.jobs.inputs.shards import PATH, PROBLEM, Shard, path_column
from spanmill.jobs.runtime.store import Entry, Store, literal
from spanmill.udfs.columns import INTERNAL, column

_LINE, _PLACE = INTERNAL + "line", INTERNAL + "place"
_BAD_BYTES = "line is not valid UTF-8 (for another encoding, pass --encoding)"


def read_csv(
    spark: SparkSession, store: Store, files: Sequence[Entry], settings: Settings, tabs: bool
) -> list[Shard]:
    encoding = _java_encoding(spark, settings)
    groups: dict[Dialect, list[str]] = {}
    for file in files:
        with store.open(file.path) as content:
            if dialect := check_csv(content, file.path, settings, "\t" if tabs else ","):
                groups.setdefault(dialect, []).append(file.path)
    return [
        Shard(_csv(spark, paths, dialect, encoding, settings), paths) for dialect, paths in groups.items()
    ]


def _csv(
    spark: SparkSession, paths: list[str], dialect: Dialect, encoding: str, settings: Settings
) -> DataFrame:
    names: list[str] = []
    for place, name in enumerate(dialect.header):
        names.append(f"{name}_c{place}" if not name or name in names else name)
    if names.count(settings.context_col) < dialect.header.count(settings.context_col):
        raise SpanmillError(f"{paths[0]} has two columns called {settings.context_col!r}: rename one")
    frame = (
        spark.read.option("recursiveFileLookup", "true")
        .csv(
            [literal(path) for path in paths],
            schema=StructType([StructField(name, StringType()) for name in [*names, _LINE]]),
            sep=dialect.delimiter,
            encoding=encoding,
            quote="" if settings.no_quotes else '"',
            escape='"',
            header=not dialect.leading_rows,
            multiLine=True,
            ignoreLeadingWhiteSpace=dialect.spaced,
            columnNameOfCorruptRecord=_LINE,
        )
        .select("*", path_column())
    )
    if dialect.leading_rows:  # a file of multi-line records is read by one task, in order
        frame = frame.select("*", sql.monotonically_increasing_id().alias(_PLACE))
        number = sql.row_number().over(Window.partitionBy(PATH).orderBy(_PLACE))
        frame = (
            frame.withColumn(_PLACE, number).where(sql.col(_PLACE) > dialect.leading_rows + 1).drop(_PLACE)
        )
    text = sql.concat_ws("", *map(column, names), sql.translate(_LINE, dialect.delimiter + '"', ""))
    problem = sql.when(text.contains("\ufffd") & sql.lit(dialect.bad_bytes), _BAD_BYTES).otherwise(
        _malformed(_LINE)
    )
    return frame.where(text.rlike(r"\S")).select("*", problem.alias(PROBLEM)).drop(_LINE)


def read_json_lines(
    spark: SparkSession, store: Store, files: Sequence[Entry], settings: Settings
) -> list[Shard]:
    for file in files:
        refuse_wide_encoding(store.read(file.path, 0, 2), file.path, settings)
    paths, encoding = [file.path for file in files], _java_encoding(spark, settings)
    reader, patterns = spark.read.option("recursiveFileLookup", "true"), [literal(path) for path in paths]
    if encoding == "utf-8":
        lines = reader.text(patterns)
    else:  # only the CSV reader decodes; JSON never has a raw control character
        lines = reader.csv(patterns, "value string", sep="\x01", quote="", encoding=encoding, multiLine=True)
    line = sql.col("value")
    lines = lines.where(line.rlike(r"\S"))

    jvm: Any = spark._jvm
    strings = getattr(lines._jdf, "as")(jvm.org.apache.spark.sql.Encoders.STRING())
    inferred = DataFrame(
        spark._jsparkSession.read().option("columnNameOfCorruptRecord", _LINE).json(strings), spark
    )
    schema = StructType([field for field in inferred.schema if field.name != _LINE])
    if not schema.names:
        raise SpanmillError(f"{paths[0]} is not JSON Lines: it needs one JSON object on each line")
    # As a list, because a parser of single objects ignores whatever follows the first.
    objects = sql.from_json(sql.concat(sql.lit("["), line, sql.lit("]")), ArrayType(schema))
    parsed = lines.select(
        sql.when(sql.size(objects) == 1, sql.get(objects, 0)).alias("row"), line, path_column()
    )
    problem = sql.when(~_is_utf8(line), _BAD_BYTES).when(sql.col("row").isNull(), _malformed("value"))
    return [Shard(parsed.select("row.*", problem.alias(PROBLEM), PATH), paths)]


def _malformed(line: str) -> Column:
    return sql.concat(sql.lit("malformed line: "), sql.col(line))


def _is_utf8(text: Column) -> Column:
    if hasattr(sql, "is_valid_utf8"):
        return sql.is_valid_utf8(text)
    return sql.decode(text.cast("binary"), "UTF-8") == text  # Spark 3.5 replaces bad bytes


def _java_encoding(spark: SparkSession, settings: Settings) -> str:
    jvm: Any = spark._jvm
    try:
        name = codecs.lookup(settings.encoding or "utf-8").name
    except LookupError:
        name = "unknown"
    name = name.removesuffix("-sig").replace("-le", "le").replace("-be", "be").replace("mac-", "mac")
    if not jvm.java.nio.charset.Charset.isSupported(name):
        raise SpanmillError(
            f"unknown encoding {settings.encoding!r}: use one such as utf-8, utf-16 or cp1252"
        )
    return name
