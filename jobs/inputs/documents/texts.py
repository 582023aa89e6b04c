"""Documents' texts as Spark rows: extracting them on the executors, and which stored ones still serve."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from spanmill.configs import Settings
from spanmill.jobs.cache.segment_cache import Contents
from spanmill.jobs.inputs.documents import extract
from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.isolation import IsolatedExtractor

TEXTS = "texts"  # the folder of the cache

_TEXTS = pa.schema(
    [
        ("key", pa.string()),
        ("text", pa.string()),
        ("page_starts", pa.list_(pa.int32())),
        ("note", pa.string()),
        ("problem", pa.string()),
        ("may_pass", pa.bool_()),
        ("word_boxes", pa.binary()),
        ("scanned_pages", pa.int32()),
        ("ocr", pa.string()),
    ]
)
SCHEMA = from_arrow_schema(_TEXTS)

extractor = IsolatedExtractor()  # it outlives tasks because this module does


def text_contents(settings: Settings) -> Contents:
    """A text with no scanned page is the same whatever the engine, and whether or not OCR is off."""
    lasting, same_ocr = ~sql.col("may_pass"), sql.col("ocr") == _ocr(settings)
    if settings.ocr != "always":
        same_ocr |= sql.col("scanned_pages") == 0
    return Contents(TEXTS, SCHEMA, ["key"], serves=lasting & same_ocr, worth_keeping=lasting)


def _ocr(settings: Settings) -> str:
    return "off" if settings.ocr == "off" else f"{settings.ocr} rapidocr {version('rapidocr')}"


def blank_file(settings: Settings) -> DocumentFile:
    """The settings for extraction, to be given each file's content and extension."""
    max_ocr_pages = 0 if settings.dry_run else None
    return DocumentFile(b"", "", settings.encoding, settings.max_context_chars, settings.ocr, max_ocr_pages)


def text_key(sha256: str, extension: str, blank: DocumentFile) -> str:
    """What a file's text is stored under."""
    return f"{sha256} {extension} {extract.VERSION} {blank.encoding} {blank.max_chars}"


def files_in(batches: Iterable[pa.RecordBatch], blank: DocumentFile) -> Iterator[DocumentFile]:
    for batch in batches:
        for path, content in zip(batch["path"], batch["content"], strict=True):
            yield blank._replace(content=content.as_py(), extension=path.as_py().rpartition(".")[2].lower())


def extracted(contents: DataFrame, settings: Settings) -> DataFrame:
    return contents.mapInArrow(partial(_extract_all, blank_file(settings), _ocr(settings)), SCHEMA)


def _extract_all(
    blank: DocumentFile, ocr: str, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for file in files_in(batches, blank):
        # From the bytes that are parsed, since the file may have changed since it was looked up.
        key = text_key(hashlib.sha256(file.content).hexdigest(), file.extension, blank)
        yield pa.RecordBatch.from_pylist([extractor(file)._asdict() | {"key": key, "ocr": ocr}], _TEXTS)
