"""An answer in its context, as HTML in which users' text stays text."""

import pandas as pd
from markupsafe import Markup

REACH = 220  # characters shown on each side of an answer


class _Shown(Markup):
    def _repr_html_(self) -> str:
        return str(self)


def highlight(context: str, start: float | None = None, end: float | None = None) -> Markup:
    """The context around `start:end`, with that span marked. A notebook shows it inline."""
    if pd.isna(start) or pd.isna(end):
        return _Shown("{}{}").format(context[: 2 * REACH], "…" if len(context) > 2 * REACH else "")
    start, end = int(start), int(end)  # pandas holds them as floats beside nulls
    before = ("…" if start > REACH else "") + context[max(0, start - REACH) : start]
    after = context[end : end + REACH] + ("…" if len(context) > end + REACH else "")
    return _Shown("{}<mark>{}</mark>{}").format(before, context[start:end], after)
