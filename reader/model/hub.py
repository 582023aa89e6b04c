"""A model's files from the Hugging Face hub. With a cached copy, a bad night at the hub costs seconds."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from huggingface_hub import HfApi, constants, snapshot_download
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

from spanmill.configs import SpanmillError

_ASK_SECONDS = 10
_FIRST_ASK_SECONDS = 60  # with no copy to fall back on
_UPDATE_SECONDS = 300

_Result = TypeVar("_Result")

log = logging.getLogger("spanmill")


def fetch(name: str, revision: str | None, always: Sequence[str], one_of: Sequence[str]) -> Path:
    """A folder, named after its commit, with the files that match `always` and the first of `one_of`."""

    def download(revision: str | None, offline: bool = False) -> Path:
        for weights in one_of:
            options = {"allow_patterns": [*always, weights], "ignore_patterns": "*/*"}
            folder = Path(snapshot_download(name, revision=revision, local_files_only=offline, **options))  # type: ignore[call-overload]
            if any(folder.glob(weights)):
                break
        return folder

    cached = None
    with _no_progress_bars():
        with suppress(OSError, ValueError):
            folder = download(revision, offline=True)
            cached = folder if any(any(folder.glob(weights)) for weights in one_of) else None
        if cached and (constants.HF_HUB_OFFLINE or cached.name == revision):
            return cached
        try:
            ask = partial(HfApi().model_info, name, revision=revision)
            commit = _within(_ASK_SECONDS if cached else _FIRST_ASK_SECONDS, ask).sha
            if not cached:
                return download(revision)
            # By commit first, so that the cache's branch moves only to a whole copy.
            newest = _within(
                _ASK_SECONDS if commit == cached.name else _UPDATE_SECONDS, partial(download, commit)
            )
            return newest if newest == cached else _within(_ASK_SECONDS, partial(download, revision))
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            cause = type(error).__name__
    if not cached:
        raise SpanmillError(
            f"cannot get model {name!r} from the Hugging Face hub ({cause}): check its name "
            "and revision, set HF_TOKEN if it is private, or pass a local folder"
        )
    log.warning("the hub did not answer (%s): using the cached %s@%s", cause, name, cached.name)
    return cached


def _within(seconds: float, call: Callable[[], _Result]) -> _Result:
    """The client's own time-outs apply to each read, and some of its calls have none."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # a pool's thread would hold up the exit
    return outcome.result(seconds)


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    """The client draws one even when everything is cached."""
    shown = not are_progress_bars_disabled()
    if shown:
        disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            enable_progress_bars()
