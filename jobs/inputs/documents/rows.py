"""A folder of documents as a row per file. Texts are cached by a hash of the file's content."""

import hashlib
from collections.abc import Sequence
from urllib.parse import quote

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.cache.segment_cache import SegmentCache
from spanmill.jobs.inputs import limits
from spanmill.jobs.inputs.documents.document import PAGED_EXTENSIONS
from spanmill.jobs.inputs.documents.ocr_sample import OCR_WORK, with_stand_ins
from spanmill.jobs.inputs.documents.texts import SCHEMA, blank_file, extracted, text_key
from spanmill.jobs.inputs.files import Listing, fixed_root, for_each_file
from spanmill.jobs.inputs.shards import NOTE, PATH, PROBLEM, Shard
from spanmill.jobs.runtime.cluster import task_slots
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo
from spanmill.udfs.pages import PAGE_STARTS, WORD_BOXES
from spanmill.udfs.sessions import frame_of

_TASKS_PER_SLOT, _FILES_IN_A_TASK = 8, 128
# The usual local file system cannot open "Re: offer.eml", as it takes the colon for the end of a scheme.
_READ_OPTIONS = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}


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
    digests, blank = _digests(session, listing, readable), blank_file(settings)
    keys = {file.path: text_key(digests[file.path], file.extension, blank) for file in readable}

    folder = fixed_root(listing.store)
    folder = folder.rpartition("/")[0] if files[0].path == folder else folder
    described = [
        (quote(file.path), file.path.removeprefix(f"{folder}/"), keys.get(file.path), _refusal(file))
        for file in files
    ]
    index = frame_of(session.spark, described, f"{PATH} string, path string, key string, refusal string")
    texts, count = _texts(
        session, listing, {keys[file.path]: file for file in readable}, index, settings, cache
    )
    rows = texts.join(index.where("key is not null"), "key").unionByName(index.where("key is null"), True)
    columns = {
        settings.context_col: sql.col("text"),
        PAGE_STARTS: sql.col("page_starts"),
        NOTE: sql.col("note"),
        PROBLEM: sql.coalesce("refusal", "problem"),
    }
    if any(file.extension in PAGED_EXTENSIONS for file in readable):
        columns[WORD_BOXES] = sql.col("word_boxes")
    if OCR_WORK in rows.columns:
        columns[OCR_WORK] = sql.col(OCR_WORK)
    frame = rows.select("path", *(value.alias(name) for name, value in columns.items()), PATH)
    return Shard(frame, [file.path for file in files]), count


def _refusal(file: FileInfo) -> str | None:
    """What is wrong with a file, as far as its listing shows."""
    if file.extension not in limits.DOCUMENT_EXTENSIONS:
        return f"the file's format is not read: save the .{file.extension} as .docx or as a PDF with text"
    if file.hidden:
        return "the file's name starts with an underscore, which Spark hides: rename it"
    if file.size > limits.MAX_FILE_BYTES:
        return limits.too_large()
    return None if file.size else "the file is empty"


def _contents(session: JobSession, listing: Listing, files: Sequence[FileInfo]) -> DataFrame:
    loaded = listing.load(session.spark.read.format("binaryFile").options(**_READ_OPTIONS), files)
    # Spark would put 32 files in a task at most, and each task starts a writer and leaves a file.
    tasks = max(_TASKS_PER_SLOT * task_slots(session.spark), len(files) // _FILES_IN_A_TASK)
    return loaded.select("path", "content").coalesce(tasks)


def _digests(session: JobSession, listing: Listing, files: Sequence[FileInfo]) -> dict[str, str]:
    """Each file's SHA-256, by its path."""
    if not listing.store.is_on_one_machine and files:
        hashed = _contents(session, listing, files).select("path", sql.sha2("content", 256))
        return dict(map(tuple, hashed.collect()))

    def digest(file: FileInfo) -> tuple[str, str]:
        with listing.store.open_local(file.path) as content:
            return file.path, hashlib.file_digest(content, "sha256").hexdigest()

    return dict(for_each_file(digest, files))  # ten times as fast as a JVM that has just started


def _texts(
    session: JobSession,
    listing: Listing,
    by_key: dict[str, FileInfo],
    index: DataFrame,
    settings: Settings,
    cache: SegmentCache | None,
) -> tuple[DataFrame, int]:
    writable = cache is not None and not settings.dry_run
    known = None if cache is None else cache.reuse(index) if writable else cache.look_up(index)
    found = {row.key for row in known.select("key").collect()} if known else set()
    texts = known or frame_of(session.spark, [], SCHEMA)
    pending = [key for key in by_key if key not in found]
    if not pending:
        return texts, 0

    def contents_of(keys: Sequence[str]) -> DataFrame:
        return _contents(session, listing, [by_key[key] for key in keys])

    fresh = extracted(contents_of(pending), settings)
    if cache and writable:
        cache.add(fresh)
        return cache.own_rows(), len(pending)
    fresh = session.read_once(fresh)
    if settings.dry_run and settings.ocr != "off":
        fresh = with_stand_ins(fresh, contents_of, settings)
    return texts.unionByName(fresh, allowMissingColumns=True) if known else fresh, len(pending)
