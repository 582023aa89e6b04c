"""What `export` and `teach` did, as text for a terminal."""

from spanmill.jobs.analysis.published import Figures
from spanmill.jobs.analysis.terminal import listed, not_found_lines

_SHOWN = 150  # characters of a value


def teaching_text(result: Figures) -> str:
    reports = result["questions"]
    lines = [line for report in reports for line in _question_lines(report)]
    lines += not_found_lines(result.get("documents_not_found", []))
    if review := result.get("review"):
        lines.append(f"{review['confirmed']} cell(s) confirmed and {review['corrected']} corrected")
        lines += [
            "not taken: {document!r}, {question!r}: {reason}".format(**each) for each in review["problems"]
        ]
    if result["unusable_rows"]:
        lines.append(f"{result['unusable_rows']} row(s) left out, as they have no question or no context")
    lines += [f"note: {note}" for note in result["notes"]]
    questions = max(result["lessons"], len(reports))
    lines.append(f"{result['guide']} has {result['lessons']} of {questions} questions (cross-validated)")
    if any(report["agreement"] for report in reports):
        lines.append(
            "The figures are agreement with the run's own answers, and not accuracy, so no cell will be "
            "marked sure. To measure that, teach from checked values."
        )
    elif any(report["learned"] for report in reports):
        cells = sum(report["documents"] for report in reports)
        sure = sum((report["sure_share"] or 0) * report["documents"] for report in reports)
        lines.append(
            f"{sure / cells:.0%} of the cells of such documents will need no checking, "
            f"at {result['sure_precision'] * 100:g}% right"
        )
    return "\n".join(lines)


def _question_lines(report: Figures) -> list[str]:
    title = report["name"] or report["question"]
    lines = [f"{title!r}: answered in {report['with_answer']} of {report['documents']} documents"]
    lines += [
        f"  {name + ':':9} {_accuracy(report, report[name])}"
        for name in ("taught", "untaught")
        if report[name]
    ]
    if report["learned"] and not report["agreement"]:
        share, right = report["sure_share"], report["sure_right"]
        lines.append(
            f"  sure:     {share:.0%} of cells, of which {right:.0%} were right"
            if share and right is not None
            else "  sure:     no cell yet"
        )
    lines += [f"  learned:  {key} = {report[key]!r}" for key in ("date_order", "decimal_mark") if report[key]]
    lines += listed(list(map(_not_found_line, report["not_found"])))
    if report["advice"]:
        lines.append(f"  {report['advice']}")
    return lines


def _accuracy(report: Figures, accuracy: Figures) -> str:
    precision, recall = (
        "-" if accuracy[name] is None else f"{accuracy[name]:.2f}" for name in ("precision", "recall")
    )
    if report["measure"] == "exact":
        verdict = "agree exactly with the run" if report["agreement"] else "are exactly right"
    else:
        verdict = "overlap the run's passage" if report["agreement"] else "overlap the right passage"
        verdict += " or lack one alike" if report["agreement"] else " or are rightly empty"
    return f"{accuracy['right'] or 0:.0%} of cells {verdict} (precision {precision}, recall {recall})"


def _not_found_line(missing: Figures) -> str:
    where = f" in {missing['document']!r}" if missing["document"] else ""
    nearest = f"; the nearest is {missing['nearest'][:_SHOWN]!r}" if missing["nearest"] else ""
    return f"  not found{where}: {missing['value'][:_SHOWN]!r}{nearest}"


def export_text(result: Figures) -> str:
    summary = "{file}: {rows:,} row(s), {unsure:,} of {cells:,} cells to check".format(**result)
    if result["unchecked"]:
        summary += f", and {result['unchecked']:,} more unchecked"
    return "\n".join([summary, *(f"note: {note}" for note in result["notes"])])
