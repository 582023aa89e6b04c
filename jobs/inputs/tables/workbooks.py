"""Excel workbooks. Every visible sheet whose header has the context column is read."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import islice
from typing import Any

import pyarrow as pa

from spanmill.configs import JobSettings, SpanmillError
from spanmill.jobs.inputs.files import Listing
from spanmill.jobs.inputs.limits import MAX_FILE_BYTES, UnreadableError, check_archive, too_large
from spanmill.jobs.inputs.shards import PATH, NoContextError, Shard, distinct_names, path_column
from spanmill.jobs.inputs.tables.file_streams import Parsed, entry_path, or_refusal
from spanmill.jobs.inputs.tables.json_files import typed_rows
from spanmill.jobs.inputs.tables.json_parser import as_row
from spanmill.jobs.inputs.tables.json_shapes import Shape
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import FileInfo
from spanmill.reader.finishing.layout import fold

_SEARCHED_ROWS = 20  # for the header, which may stand under a title


def read_workbooks(
    session: JobSession, listing: Listing, files: Sequence[FileInfo], settings: JobSettings, notes: list[str]
) -> list[Shard]:
    for file in files:
        if not 0 < file.size <= MAX_FILE_BYTES:
            reason = too_large() if file.size else "the file is empty"
            raise SpanmillError(f"cannot read {file.path}: {reason}")

    def parser(batches: Iterable[pa.RecordBatch]) -> Iterator[Parsed]:
        shape = Shape()
        for batch in batches:
            for uri, content in zip(batch[PATH].to_pylist(), batch["content"], strict=True):
                rows = _rows(content.as_py(), entry_path(uri), settings)
                parsed = (as_row(uri, row, json.dumps(row, ensure_ascii=False), shape) for row in rows)
                yield from or_refusal(uri, parsed)
        yield Parsed("", about=shape.model_dump_json())

    contents = listing.load(session.spark.read.format("binaryFile"), files).select(path_column(), "content")
    return [typed_rows(session, [(contents, parser)], files, notes)]


def _rows(content: bytes, path: str, settings: JobSettings) -> Iterator[dict[str, Any]]:
    from openpyxl import load_workbook  # it takes a while to import

    try:
        check_archive(content)
        with warnings.catch_warnings(action="ignore"):  # about features that hold no values
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        tables = []
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs record a wrong size
            rows = sheet.iter_rows(values_only=True)
            for cells in islice(rows, settings.skip_lines + _SEARCHED_ROWS):
                header = ["" if cell is None else str(cell) for cell in cells]
                if fold(settings.context_col) in map(fold, header):
                    tables.append((sheet.title, header, rows))
                    break
        if not tables:
            raise NoContextError(
                f"{path} has no header with {settings.context_col!r}: add one, or set --context-col"
            )
        for title, header, rows in tables:
            named = {"sheet": title} if len(tables) > 1 else {}
            for cells in (cells for cells in rows if any(cell not in (None, "") for cell in cells)):
                padding = len(cells) - len(header)
                names = distinct_names(header + [""] * padding, settings.context_col, path)
                values = zip(names, header + [""] * padding, [*cells, *[None] * -padding], strict=True)
                yield named | {
                    name: _plain(cell) for name, given, cell in values if given or cell is not None
                }
    except SpanmillError:
        raise
    except Exception as error:  # a damaged archive can raise anything
        reason = (
            error if isinstance(error, UnreadableError) else f"the file is corrupt ({type(error).__name__})"
        )
        raise SpanmillError(f"cannot read {path}: {reason}") from None


def _plain(cell: Any) -> Any:
    """Dates and times become ISO text. Excel keeps a date as its midnight."""
    if isinstance(cell, datetime):
        return (cell.date() if cell.time() == time() else cell).isoformat()
    return cell if cell is None or isinstance(cell, str | int | float) else str(cell)
