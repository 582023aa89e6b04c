"""The driver. Each command is also a function here, imported when first used to keep start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanmill.jobs.analysis.comparison import compare_outputs
    from spanmill.jobs.analysis.evaluation import evaluate_output
    from spanmill.jobs.analysis.markup import highlight
    from spanmill.jobs.analysis.reporting import write_report
    from spanmill.jobs.analysis.search.searching import search_documents, search_questions
    from spanmill.jobs.pipeline.nightly import answer_files
    from spanmill.jobs.pipeline.streaming import stream_files
    from spanmill.jobs.review.browser.command import review_output
    from spanmill.jobs.review.sheets.export import export_sheet
    from spanmill.jobs.review.teach import teach_guide
    from spanmill.service import serve

__all__ = [
    "answer_files",
    "compare_outputs",
    "evaluate_output",
    "export_sheet",
    "highlight",
    "review_output",
    "search_documents",
    "search_questions",
    "serve",
    "stream_files",
    "teach_guide",
    "write_report",
]

_MODULES = {
    "answer_files": "pipeline.nightly",
    "stream_files": "pipeline.streaming",
    "compare_outputs": "analysis.comparison",
    "evaluate_output": "analysis.evaluation",
    "export_sheet": "review.sheets.export",
    "highlight": "analysis.markup",
    "search_documents": "analysis.search.searching",
    "search_questions": "analysis.search.searching",
    "review_output": "review.browser.command",
    "teach_guide": "review.teach",
    "write_report": "analysis.reporting",
}


def __getattr__(name: str) -> Any:
    if name == "serve":
        return import_module("spanmill.service").serve
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
