"""What the commands find, as text for a terminal."""

import textwrap
from typing import Any

import pandas as pd

from spanmill.jobs.analysis.evaluation import MARKS
from spanmill.jobs.analysis.published import Figures
from spanmill.reader.values.excerpt import tidy

_LISTED = 10
_COUNTS = {
    "unlabelled": "row(s) have no label, and are left out",
    "unmatched_labels": "label(s) match no row",
    "reviewed": "row(s) were settled in review, and are left out",
}


def _table(rows: dict[str, Any]) -> str:
    return str(pd.DataFrame(rows).T.infer_objects().to_string(float_format="{:,.2f}".format, na_rep="-"))


def _accuracy(result: Figures) -> str:
    parts = {"all": result, "answerable": result["answerable"], "unanswerable": result["unanswerable"]}
    if result["unchecked"]["rows"] < result["rows"]:
        parts |= {mark: result[mark] for mark in MARKS}
    rows = {
        name: pd.Series({key: part[key] for key in ("rows", "exact_match", "f1")}, dtype=object)
        for name, part in parts.items()
        if part["rows"]
    }
    lines = [_table(rows) if rows else "no rows"]
    if (sure := result["sure"])["rows"]:
        lines.append(
            f"{sure['share']:.1f}% of the cells are sure, and {sure['exact_match']:.1f}% of those are right"
        )
    if best := result["best_margin"]:
        lines.append(f"best --no-answer-margin: {best['no_answer_margin']} (F1 {best['f1']:.2f})")
        if (cost := best["answerable"])["f1"] is not None:
            lines.append(
                f"  it answers {cost['answered']:,} of the {result['answerable']['rows']:,} answerable rows, "
                f"where now {cost['answered_now']:,} are; their F1 would be {cost['f1']:.2f}"
            )
    return "\n".join(lines)


def _group(result: Figures) -> "pd.Series[Any]":
    figures = {key: result[key] for key in ("rows", "exact_match", "f1")}
    margin = (result["best_margin"] or {}).get("no_answer_margin")
    figures |= {"answerable_f1": result["answerable"]["f1"], "best_margin": margin}
    figures |= {"sure": result["sure"]["share"], "sure_right": result["sure"]["exact_match"]}
    return pd.Series(figures, dtype=object)


def not_found_lines(documents: list[Figures]) -> list[str]:
    return listed([f"left out: {each['document']!r}: {each['reason']}" for each in documents])


def listed(lines: list[str]) -> list[str]:
    """The first few, for a terminal."""
    indent = lines[0][: -len(lines[0].lstrip())] if lines else ""
    more = [f"{indent}and {len(lines) - _LISTED:,} more, which --json lists"] if lines[_LISTED:] else []
    return lines[:_LISTED] + more


def evaluation_text(result: Figures) -> str:
    sections = [_accuracy(result)]
    for key, meaning in _COUNTS.items():
        sections[0] += f"\n{result[key]:,} {meaning}" if result[key] else ""
    sections[0] = "\n".join([sections[0], *not_found_lines(result["documents_not_found"])])
    if result.get("by"):
        sections.append(
            _table({repr(value)[:60]: _group(figures) for value, figures in result["by"].items()})
        )
    if len(result["by_model"]) > 1:
        sections += [f"{model}\n{_accuracy(figures)}" for model, figures in result["by_model"].items()]
    if result["thresholds"]:
        rows = {
            f"score >= {row['score']}": {key: row[key] for key in ("coverage", "precision", "f1")}
            for row in result["thresholds"]
        }
        sections.append(_table(rows))
    return "\n\n".join(sections)


def comparison_text(result: Figures) -> str:
    lines = [f"{side.upper()}: {', '.join(result[side]['models'])}" for side in "ab"]
    lines.append(
        f"{result['shared']:,} pairs in both, {result['only_a']:,} only in A, {result['only_b']:,} only in B"
    )
    if left_out := result["only_a"] + result["only_b"]:
        lines[-1] += f": {left_out / (left_out + result['shared']):.1%} could not be compared"
    if result["changed_text"]:
        lines.append(f"{result['changed_text']:,} of those in both are of documents whose text has changed")
    if result["shared"]:
        lines.append(f"same answer {result['agreement']:.2f}%, same status {result['status_agreement']:.2f}%")
    if f1 := result.get("f1"):
        interval = " (95%: {:+.2f} to {:+.2f})".format(*f1["interval_95"]) if f1["interval_95"] else ""
        lines.append(f"F1: A {f1['a']:.2f}, B {f1['b']:.2f}, difference {f1['difference']:+.2f}{interval}")
    speeds = {
        side.upper(): {
            "rows/s": result[side]["rows_per_second"],
            "inferred/s": result[side]["inferred_per_second"],
        }
        | {f"{rank} ms": value for rank, value in result[side]["latency_ms"].items()}
        for side in "ab"
    }
    lines += ["", _table(speeds)]
    for row in result["disagreements"]:
        # repr() keeps a row's control characters away from the terminal.
        lines += ["", ": ".join(repr(row[key]) for key in ("document", "question") if row[key])]
        for side in "ab":
            status, answer, own = row[side]["status"], row[side]["answer"], row[side]
            score = own["no_answer_score"] if answer is None else own["score"]
            lines.append(f"  {side.upper()}: {status if answer is None else repr(answer)} ({score or 0:.2f})")
    return "\n".join(lines)


def search_text(found: list[Figures]) -> str:
    """`tidy` keeps a document's control characters away from the terminal."""
    sections = []
    for rank, each in enumerate(found, 1):
        page = f", page {each['page']}" if each["page"] else ""
        lines = [f"{rank}. {tidy(each['document'])}{page} (score {each['score']:.2f})"]
        if each["answer"]:
            lines.append(f"   Answer: {tidy(each['answer'])}")
        lines += textwrap.wrap(tidy(each["text"]), 100, initial_indent="   ", subsequent_indent="   ")
        sections.append("\n".join(lines))
    return "\n\n".join(sections) or "no document has any word of the question"
