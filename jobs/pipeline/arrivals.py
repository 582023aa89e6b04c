"""Which of a watched folder's files are waiting to be read."""

import logging
import time
from collections.abc import Iterable

from spanmill.jobs.inputs.files import Listing, list_files
from spanmill.jobs.pipeline.ledger import Ledger
from spanmill.jobs.runtime.store import FileInfo, Store

MOST_FILES = 1000  # in one micro-batch

_SETTLE_SECONDS = 1.0
_EMPTY = "empty so far"
_CHANGED = "changed since they were read (give new rows a new name)"

log = logging.getLogger("spanmill")


class Arrivals:
    def __init__(self, store: Store, ledger: Ledger) -> None:
        self._store, self._ledger = store, ledger
        self._passed_over: dict[FileInfo, str] = {}  # they are looked at again if they change
        self._skipped: dict[str, str] = {}

    def waiting(self) -> Listing | None:
        """The oldest unread files. It leaves out those that are still being written, so it may have none."""
        files = self._unread()
        if not files:
            return None
        if any(abs(time.time() - file.modified / 1000) < 2 * _SETTLE_SECONDS for file in files):
            time.sleep(_SETTLE_SECONDS)
            unchanged = set(self._unread())
            files = [file for file in files if file in unchanged]
        return Listing(self._store, files, self._skipped, is_whole=False)

    def pass_over(self, files: Iterable[FileInfo], reason: str) -> None:
        self._passed_over |= dict.fromkeys(files, reason)

    def _unread(self) -> list[FileInfo]:
        listing, read = list_files(self._store), self._ledger.files
        unread, skipped = [], dict(listing.skipped)
        for file in listing.files:
            if file.path in read:
                if read[file.path] not in (None, (file.size, file.modified)):
                    skipped[file.path] = _CHANGED
            elif not file.size:
                skipped[file.path] = _EMPTY
            elif file in self._passed_over:
                skipped[file.path] = self._passed_over[file]
            else:
                unread.append(file)
        for path, reason in skipped.items() - self._skipped.items():
            log.warning("skipped, among files that are %s: %s", reason, path)
        self._skipped = skipped
        return sorted(unread, key=lambda file: file.modified)[:MOST_FILES]
