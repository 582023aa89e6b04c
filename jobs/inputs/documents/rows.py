"""A folder of documents as a row per file. Texts are cached by a hash of the file's content."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from urllib.parse import quote

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.cache.segment_cache import Contents, SegmentCache
from spanmill.jobs.inputs import limits
from spanmill.jobs.inputs.documents import extract
from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.isolation import IsolatedExtractor
from spanmill.jobs.inputs.files import Listing, fixed_root
from spanmill.jobs.inputs.shards import NOTE, PATH, PROBLEM, Shard
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo
from spanmill.udfs.layout import PAGE_STARTS

_TEXTS = pa.schema(
    [
        ("key", pa.string()),
        ("text", pa.string()),
        ("page_starts", pa.list_(pa.int32())),
        ("note", pa.string()),
        ("problem", pa.string()),
        ("may_pass", pa.bool_()),
    ]
)
# The usual local file system cannot open "Re: offer.eml", as it takes the colon for the end of a scheme.
_READ_OPTIONS = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}

_extractor = IsolatedExtractor()  # it outlives tasks because this module does


def text_contents() -> Contents:
    lasting = ~sql.col("may_pass")
    return Contents("texts", from_arrow_schema(_TEXTS), ["key"], serves=lasting, worth_keeping=lasting)


def read_documents(
    session: JobSession,
    listing: Listing,
    files: Sequence[FileInfo],
    settings: Settings,
    cache: SegmentCache | None,
) -> tuple[Shard, int]:
    """The rows, and how many files had to be extracted for them."""
    if not settings.questions:
        raise SpanmillError(f"{listing.store.root} holds documents, which have no questions: pass --question")
    files = files[: settings.limit]
    readable = [file for file in files if not _refusal(file)]
    listed = (
        _contents(session, listing, readable, settings).select("path", "key").collect() if readable else []
    )
    keys = {row.path: row.key for row in listed}

    folder = fixed_root(listing.store)
    folder = folder.rpartition("/")[0] if files[0].path == folder else folder
    described = [
        (quote(file.path), file.path.removeprefix(f"{folder}/"), keys.get(file.path), _refusal(file))
        for file in files
    ]
    index = session.spark.createDataFrame(
        pd.DataFrame(described, dtype=object), f"{PATH} string, path string, key string, refusal string"
    )
    texts, extracted = _texts(
        session, listing, {keys[file.path]: file for file in readable}, index, settings, cache
    )
    rows = texts.join(index.where("key is not null"), "key").unionByName(index.where("key is null"), True)
    columns = {
        settings.context_col: sql.col("text"),
        PAGE_STARTS: sql.col("page_starts"),
        NOTE: sql.col("note"),
        PROBLEM: sql.coalesce("refusal", "problem"),
    }
    frame = rows.select("path", *(value.alias(name) for name, value in columns.items()), PATH)
    return Shard(frame, [file.path for file in files]), extracted


def _refusal(file: FileInfo) -> str | None:
    """What is wrong with a file, as far as its listing shows."""
    if file.extension not in limits.DOCUMENT_EXTENSIONS:
        return f"the file's format is not read: save the .{file.extension} as .docx or as a PDF with text"
    if file.hidden:
        return "the file's name starts with an underscore, which Spark hides: rename it"
    if file.size > limits.MAX_FILE_BYTES:
        return limits.too_large()
    return None if file.size else "the file is empty"


def _contents(
    session: JobSession, listing: Listing, files: Sequence[FileInfo], settings: Settings
) -> DataFrame:
    loaded = listing.load(session.spark.read.format("binaryFile").options(**_READ_OPTIONS), files)
    extension = sql.lower(sql.substring_index("path", ".", -1))
    how = sql.lit(f"{extract.VERSION} {settings.encoding} {settings.max_context_chars}")
    key = sql.concat_ws(" ", sql.sha2("content", 256), extension, how)
    return loaded.select("path", "content", extension.alias("extension"), key.alias("key"))


def _texts(
    session: JobSession,
    listing: Listing,
    by_key: dict[str, FileInfo],
    index: DataFrame,
    settings: Settings,
    cache: SegmentCache | None,
) -> tuple[DataFrame, int]:
    schema, writable = from_arrow_schema(_TEXTS), cache is not None and not settings.dry_run
    known = None if cache is None else cache.reuse(index) if writable else cache.look_up(index)
    found = {row.key for row in known.select("key").collect()} if known else set()
    texts = known or session.spark.createDataFrame([], schema)
    if pending := [file for key, file in by_key.items() if key not in found]:
        work = partial(_extract_all, settings.encoding, settings.max_context_chars)
        fresh = _contents(session, listing, pending, settings).mapInArrow(work, schema)
        if cache and writable:
            cache.add(fresh)
            texts = cache.own_rows()
        else:
            texts = known.union(session.read_once(fresh)) if known else session.read_once(fresh)
    return texts, len(pending)


def _extract_all(
    encoding: str | None, max_chars: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for key, content, extension in zip(batch["key"], batch["content"], batch["extension"], strict=True):
            found = _extractor(DocumentFile(content.as_py(), extension.as_py(), encoding, max_chars))
            yield pa.RecordBatch.from_pylist([found._asdict() | {"key": key.as_py()}], _TEXTS)
