"""A bad night's input must not replace a good table."""

from collections.abc import Mapping

from spanmill.configs import JobSettings, SpanmillError
from spanmill.jobs.outputs.record import RunRecord, valid_rows
from spanmill.jobs.outputs.table import StagedTable


class ShrinkError(SpanmillError):
    def __init__(self, loss: str) -> None:
        super().__init__(
            f"{loss}, so nothing was published: check INPUT and the settings, "
            "or pass --allow-shrink if that is meant"
        )


def check_limited_run(previous: RunRecord | None, settings: JobSettings) -> None:
    if settings.limit and previous and previous.rows and not (previous.trial or settings.allow_shrink):
        raise ShrinkError("a trial with --limit would replace rows of a whole table (use another OUTPUT)")


def check_shrink(previous: RunRecord | None, staged: StagedTable, settings: JobSettings) -> None:
    if previous is None or previous.trial or settings.allow_shrink:
        return
    if settings.append:
        # Each on its own: three late rows must not replace their whole day behind a new day's thousands.
        before = {name: valid_rows(part.statuses) for name, part in (previous.partitions or {}).items()}
        refuse_halving(before, {name: valid_rows(counts) for name, counts in staged.statuses.items()})
        return
    refuse_halving({"the table": valid_rows(previous.statuses)}, {"the table": valid_rows(staged.totals)})
    dropped = (previous.partitions or {}).keys() - staged.statuses.keys()
    if previous.settings.get("append") and dropped:
        raise ShrinkError(f"without --append, {len(dropped)} partition(s) such as {min(dropped)} would go")


def refuse_halving(before: Mapping[str, int], after: Mapping[str, int]) -> None:
    for name, rows in after.items():
        if 2 * rows < before.get(name, 0):
            raise ShrinkError(f"{name} would go from {before[name]:,} valid rows to {rows:,}")
