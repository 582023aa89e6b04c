"""The report's charts, as SVG images that need no script and no font."""

import base64
import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    EngFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
    StrMethodFormatter,
)

from spanmill.jobs.outputs.question_figures import SHARES
from spanmill.jobs.outputs.record import RunRecord
from spanmill.reader.stats import STAGES

COLOURS = ("#2f6fb3", "#e08a1e", "#3d9970", "#8e5ea2", "#777777")  # one per model, in turn
SCORE_BINS = 20
_REUSED, _FAILED = "#b9c6d6", "#c8392f"
_RUNS = 30


def _axes(x: str, y: str = "") -> Axes:
    axes = Figure(figsize=(5.4, 2.7), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    if y:
        axes.grid(axis="y", color="#e6e9ed")
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    return axes


def _image(axes: Axes) -> str:
    content = io.BytesIO()
    axes.figure.savefig(content, format="svg")  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def _histogram(axes: Axes, counts: Sequence[float], edges: Sequence[float], index: int) -> None:
    colour = COLOURS[index % len(COLOURS)]
    axes.stairs(counts, edges, fill=True, color=colour, alpha=0.45)
    axes.stairs(counts, edges, color=colour)


def latency(record: RunRecord, models: Sequence[str]) -> str | None:
    bins = {model: np.array(figures.latency_histogram) for model, figures in record.by_model.items()}
    bins = {model: rows for model, rows in bins.items() if len(rows) and model in models}
    if not bins:
        return None
    axes, seen = _axes("milliseconds", "rows"), np.concatenate(list(bins.values()))[:, 0]
    # Edges fall between the stored bins, which lie 5% apart.
    width = np.log(1.005) * 10 * max(1, round(np.log(seen.max() / seen.min())))
    edges = np.exp(
        np.arange(np.log(seen.min()) - 3 * width - np.log(1.005) * 5, np.log(seen.max()) + 4 * width, width)
    )
    for model, rows in bins.items():
        _histogram(
            axes,
            np.histogram(rows[:, 0], edges, weights=rows[:, 1])[0].tolist(),
            edges.tolist(),
            models.index(model),
        )
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if edges[-1] < 300 * edges[0] else (1,)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    return _image(axes)


def stages(workers: pd.DataFrame) -> str | None:
    if workers.empty:
        return None
    axes = _axes("seconds, all workers together")
    seconds = [workers[f"{stage}_seconds"].sum() for stage in STAGES]
    axes.bar_label(axes.barh(STAGES, seconds, color="#5b6b7d"), fmt="{:,.2f}", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    return _image(axes)


def scores(groups: pd.DataFrame, models: Sequence[str]) -> str | None:
    answered = groups.dropna(subset="score_bin")
    if answered.empty:
        return None
    axes, edges = _axes("score", "answered rows"), np.linspace(0, 1, SCORE_BINS + 1)
    for model, rows in answered.groupby("model"):
        counts = np.bincount(rows["score_bin"].astype(int), rows["rows"], SCORE_BINS)
        _histogram(axes, counts.tolist(), edges.tolist(), models.index(str(model)))
    return _image(axes)


def _runs(history: Sequence[RunRecord], label: str) -> tuple[Axes, Sequence[RunRecord]]:
    axes, runs = _axes("run (UTC)", label), history[-_RUNS:]
    ticks = range(len(runs) - 1, -1, -(len(runs) // 6 + 1))
    axes.set_xticks(ticks, [runs[at].finished_at.strftime("%d %b\n%H:%M") for at in ticks])
    axes.set_xlim(-1, max(len(runs), 4))
    for at, run in enumerate(runs):
        if not run.succeeded:
            axes.annotate(
                "failed", (at, 0), (0, 4), textcoords="offset points", ha="center", rotation=90, color=_FAILED
            )
    return axes, runs


def work_trend(history: Sequence[RunRecord]) -> str:
    axes, runs = _runs(history, "pairs")
    inferred = [run.inferred if run.succeeded else 0 for run in runs]
    reused = [run.reused if run.succeeded else 0 for run in runs]
    axes.bar(range(len(runs)), inferred, 0.6, color="#5b6b7d", label="inferred")
    axes.bar(range(len(runs)), reused, 0.6, bottom=inferred, color=_REUSED, label="reused")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
    return _image(axes)


def speed_trend(history: Sequence[RunRecord]) -> str:
    axes, runs = _runs(history, "inferred per second")
    rates = [run.inferred_per_second if run.succeeded and run.inferred else np.nan for run in runs]
    axes.plot(rates, "o-", color="#5b6b7d")
    axes.set_ylim(0, 1.15 * np.nanmax([*rates, 1]))
    return _image(axes)


def share_trend(history: Sequence[RunRecord], question: str) -> str:
    """A line is the table's share, and a ring is that of the run's new documents."""
    axes, runs = _runs([run for run in history if not run.trial] or history, "of documents")
    figures = [(run.questions or {}).get(question) if run.succeeded else None for run in runs]
    for colour, (share, label) in zip(COLOURS, SHARES.items(), strict=False):
        table = [own.table.share(share) if own and own.table.rows else np.nan for own in figures]
        new = [own.new.share(share) if own and own.new.rows else np.nan for own in figures]
        if share != "sure" or any(own and own.table.sure for own in figures):  # unless none was ever measured
            axes.plot(table, ".-", color=colour, label=label)
            axes.plot(new, "o", color=colour, markerfacecolor="none")
    axes.plot([], "o", color="#5b6b7d", markerfacecolor="none", label="new documents")
    for at, run in enumerate(runs):
        if any(fall.question == question for fall in run.falls or ()):
            axes.axvspan(at - 0.4, at + 0.4, color=_FAILED, alpha=0.15, linewidth=0)
    axes.set(ylim=(-0.04, 1.04), yticks=np.linspace(0, 1, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, borderaxespad=0, fontsize=8)
    return _image(axes)
