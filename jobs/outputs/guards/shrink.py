"""A bad night's input must not replace a good table. docs/reference/safeguards.md gives the rules."""

from collections.abc import Sequence
from functools import cache

from spanmill.configs import JobSettings, SpanmillError
from spanmill.jobs.outputs.guards.losses import Answers, Size, sizes_of, surviving_pairs
from spanmill.jobs.outputs.stored import StoredTable
from spanmill.jobs.outputs.table import StagedTable

_ANSWERS_LEFT = 0.1  # below this share of them, nearly all answers are gone
_FEW_ANSWERS = 5  # under this many, a night of other documents may have none by chance


class ShrinkError(SpanmillError):
    def __init__(self, loss: str) -> None:
        super().__init__(
            f"{loss}, so nothing was published: check INPUT and the settings, "
            "or pass --allow-shrink if that is meant"
        )


def check_limited_run(stored: StoredTable | None, settings: JobSettings) -> None:
    if (
        settings.limit
        and stored
        and stored.record.rows
        and not (stored.record.trial or settings.allow_shrink)
    ):
        raise ShrinkError("a trial with --limit would replace rows of a whole table (use another OUTPUT)")


def check_shrink(replaced: StoredTable | None, staged: StagedTable, tonight: Answers) -> None:
    settings = tonight.layout
    if replaced is None or replaced.record.trial or settings.allow_shrink:
        return
    record, spark = replaced.record, tonight.rows.sparkSession
    if replaced.files:
        # Each partition on its own: late rows must not replace their day behind a new day's thousands.
        keys = staged.partition_by if settings.append and record.partitions else []
        refuse_losses(Answers(replaced.read(spark), record.layout), tonight, keys, "the table")
    dropped = (record.partitions or {}).keys() - staged.statuses.keys()
    if dropped and record.settings.get("append") and not settings.append:
        raise ShrinkError(f"without --append, {len(dropped)} partition(s) such as {min(dropped)} would go")


def refuse_losses(stored: Answers, tonight: Answers, keys: Sequence[str], table: str) -> None:
    """With `keys`, each partition is judged, and must keep its own rows. A whole table may get others."""
    sizes = sizes_of(stored, tonight, keys)
    surviving = cache(lambda: surviving_pairs(stored, tonight, keys))
    for partition in sorted(partition for is_stored, partition in sizes if is_stored):
        before, after = sizes[True, partition], sizes.get((False, partition), Size())
        place = f"{table}'s partition {partition}" if keys else table
        if 2 * after.rows < before.rows:
            unit = "documents" if stored.layout.questions else "valid rows"
            raise ShrinkError(f"{place} would go from {before.rows:,} {unit} to {after.rows:,}")
        if 2 * after.texts < before.texts:
            raise ShrinkError(f"{place} would go from {before.texts:,} different texts to {after.texts:,}")
        if keys and 2 * (lost := before.pairs - surviving().get(partition, 0)) > before.pairs:
            raise ShrinkError(
                f"{place} would lose {lost:,} of its {before.pairs:,} valid rows, which INPUT lacks "
                "(--append replaces a partition whole)"
            )
        # Fewer questions give fewer answers, and that is no loss.
        expected = before.answers * min(1, after.pairs / before.pairs)
        if after.answers < _ANSWERS_LEFT * expected and (
            expected >= _FEW_ANSWERS or (expected > 1 and 2 * surviving().get(partition, 0) > before.pairs)
        ):
            raise ShrinkError(f"{place} would go from {before.answers:,} answers to {after.answers:,}")
