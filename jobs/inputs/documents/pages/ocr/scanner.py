"""One file's use of OCR: whether a page gets it, and what the file's note then says."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spanmill.jobs.inputs.documents.document import DocumentFile, DocumentText
from spanmill.jobs.inputs.documents.pages.glyphs import Glyphs
from spanmill.jobs.inputs.documents.pages.layout.lines import PageLines
from spanmill.jobs.inputs.documents.pages.layout.text import laid_out

MOST_PIXELS = 16_000_000  # of a picture that is read; an A4 page at 400 dpi


class Scanner:
    def __init__(self, file: DocumentFile) -> None:
        self._most_pages = 0 if file.ocr == "off" else file.max_ocr_pages
        self._scanned = self._unread = self._illegible_lines = 0

    def takes_page(self) -> bool:
        """Counts a page that needs OCR, and says whether it is to get it."""
        is_taken = self._most_pages is None or self._scanned < self._most_pages
        self._scanned += 1
        self._unread += not is_taken
        return is_taken

    def read(self, picture: NDArray[np.uint8]) -> Glyphs:
        from spanmill.jobs.inputs.documents.pages.ocr.recognition import recognise  # most files need none

        glyphs, illegible_lines = recognise(picture)
        self._illegible_lines += illegible_lines
        return glyphs

    def refusal(self, problem: str) -> DocumentText:
        return DocumentText(problem=problem, scanned_pages=self._scanned)

    def text_of(self, pages: Sequence[PageLines], notes: Sequence[str] = ()) -> DocumentText:
        found, notes = laid_out(pages), list(notes)
        if self._unread and not found.text:
            return self.refusal("the file is a scan with no text, and OCR is off: pass --ocr auto")
        if self._unread:
            notes.append(f"scanned pages were not read: {self._unread} of {len(pages)}")
        if self._illegible_lines:
            notes.append(f"scanned lines were not legible: {self._illegible_lines}")
        return found._replace(note="; ".join(notes) or None, scanned_pages=self._scanned)
