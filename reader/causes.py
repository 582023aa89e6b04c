"""Saying why something failed without quoting a row, and telling our own bugs from other failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb

from spanmill.configs.errors import SpanmillError, first_line

# What a missing kernel, a failing device or a token outside the vocabulary raises.
_MACHINE_OR_ROW_ERRORS = (RuntimeError, MemoryError, OSError, ImportError, IndexError)


def _places(error: BaseException) -> list[str]:
    """`module:line` of each frame, innermost last."""
    return [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in walk_tb(error.__traceback__)]


def describe(error: BaseException, verbose: bool) -> str:
    """The error's type, and our last frame. Its message can quote a row, so only `verbose` adds it."""
    ours = [place for place in _places(error) if place.startswith("spanmill.")]
    cause = f"{type(error).__name__} at {ours[-1]}" if ours else type(error).__name__
    return f"{cause}: {first_line(error)}" if verbose else cause


def is_our_bug(error: BaseException) -> bool:
    """A programming error, such as a TypeError, that was raised in our own code."""
    return not isinstance(error, _MACHINE_OR_ROW_ERRORS) and _places(error)[-1].startswith("spanmill.")


@contextmanager
def reporting_bugs(verbose: bool) -> Iterator[None]:
    """Whatever was not recovered from stops the run, in a line that survives the trip from an executor."""
    try:
        yield
    except SpanmillError:
        raise
    except Exception as error:
        raise SpanmillError(
            f"internal error ({describe(error, verbose)}): please report it, with what --verbose shows"
        ) from error
