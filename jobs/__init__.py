"""The driver. Each command is also a function here, imported when first used to keep start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanmill.jobs.comparison import compare_outputs
    from spanmill.jobs.evaluation import evaluate_output
    from spanmill.jobs.markup import highlight
    from spanmill.jobs.nightly import answer_files
    from spanmill.jobs.reporting import write_report
    from spanmill.jobs.streaming import stream_files

__all__ = ["answer_files", "compare_outputs", "evaluate_output", "highlight", "stream_files", "write_report"]

_MODULES = dict(
    zip(__all__, ("nightly", "comparison", "evaluation", "markup", "streaming", "reporting"), strict=True)
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
