"""What `export` and `teach` did, as text for a terminal."""

from spanmill.jobs.analysis.published import Figures


def teaching_text(result: Figures) -> str:
    def figures(accuracy: Figures) -> str:
        return ", ".join(
            f"{name} {'-' if accuracy[name] is None else format(accuracy[name], '.2f')}"
            for name in ("precision", "recall")
        )

    lines = []
    for report in result["questions"]:
        lines.append(
            f"{report['question']!r}: answered in {report['with_answer']} of {report['documents']} documents"
        )
        lines += [
            f"  {name + ':':9} {figures(report[name])}" for name in ("taught", "untaught") if report[name]
        ]
        if report["not_found"]:
            lines.append(f"  {report['not_found']} more left out: copy their gold from their text")
        lines += [f"  {report['advice']}"] if report["advice"] else []
    if review := result.get("review"):
        lines.append(f"{review['confirmed']} cell(s) confirmed and {review['corrected']} corrected")
        lines += [
            f"not taken: {each['document']!r}, {each['question']!r}: {each['reason']}"
            for each in review["problems"]
        ]
    if result["unusable_rows"]:
        lines.append(f"{result['unusable_rows']} row(s) left out, as they have no question or no context")
    learned = sum(report["learned"] for report in result["questions"])
    lines.append(f"{result['guide']} has {learned} of {len(result['questions'])} questions (cross-validated)")
    return "\n".join(lines)


def export_text(result: Figures) -> str:
    summary = "{file}: {rows:,} row(s), {unsure:,} of {cells:,} cells to check".format(**result)
    if result["unchecked"]:
        summary += f", and {result['unchecked']:,} more unchecked"
    return "\n".join([summary, *(f"note: {note}" for note in result["notes"])])
