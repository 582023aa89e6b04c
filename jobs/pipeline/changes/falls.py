"""Whether a question's share of answers, of values or of sure cells has fallen by more than chance."""

from collections.abc import Mapping, Sequence

from spanmill.jobs.outputs.question_figures import SHARES, CellCounts, Fall, QuestionFigures

RECENT_RUNS = 14

_FALSE_ALARMS = 0.005  # at most, in one run, over all its questions and shares
# In a large table the ordinary drift from night to night is beyond chance too, so a fall must also matter.
_SHARE_LEFT = 0.8


def falls(
    tonight: Mapping[str, QuestionFigures],
    before: Mapping[str, CellCounts],
    recent: Sequence[Mapping[str, QuestionFigures]],
) -> list[Fall]:
    """New documents are held to those of recent runs, and the whole table to what it was `before`."""
    level = _FALSE_ALARMS / max(1, 2 * len(SHARES) * len(tonight))
    found = []
    for question, figures in tonight.items():
        table = before.get(question, CellCounts())
        usual = sum((run[question].new for run in recent if question in run), CellCounts())
        if usual.rows < min(figures.new.rows, table.rows):  # recent runs had too few to judge by
            usual = table
        for share in SHARES:
            if _has_fallen(share, figures.new, usual, level):
                found.append(Fall.of(question, share, "new", figures.new, usual))
            elif _has_fallen(share, figures.table, table, level):
                found.append(Fall.of(question, share, "all", figures.table, table))
    return found


def _has_fallen(share: str, now: CellCounts, usual: CellCounts, level: float) -> bool:
    """By Fisher's exact test, one-sided."""
    if not (now.rows and usual.rows) or now.share(share) >= _SHARE_LEFT * usual.share(share):
        return False
    from scipy.stats import hypergeom  # it takes a second to import, and few runs get this far

    both = now + usual
    return bool(hypergeom.cdf(now.count(share), both.rows, both.count(share), now.rows) < level)
