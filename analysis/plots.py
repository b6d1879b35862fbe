"""Figures of an analysis. They need no display, and tell learners apart by more than colour."""

import io
from itertools import cycle
from textwrap import fill

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.study import Analysis

# From Okabe and Ito's palette for colour-blind readers, without its yellow. Black is the control's.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)))
MAX_PANELS = 40
MAX_DOTS = 200  # a learner
WIDTH_INCHES = 9.0
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "khepera-lab",
    "text.parse_math": False,  # a learner's name may hold a $
}


def figures(analysis: Analysis) -> dict[str, Figure]:
    """The figures that the analysis has data for, by name."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        drawn = {"curves": _curves(analysis)}
        if analysis.runs["complete"].any() and analysis.learners["runs"].max() > 1:
            drawn["runs"] = _runs(analysis)
        if len(analysis.equivalence):
            drawn["equivalence"] = _equivalence(analysis)
    return drawn


def render(figure: Figure, suffix: str) -> bytes:
    """The figure as an `svg` or `pdf` file, the same bytes every time."""
    file = io.BytesIO()
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure.savefig(file, format=suffix, metadata={"Date" if suffix == "svg" else "CreationDate": None})
    return file.getvalue()


def _colours(analysis: Analysis) -> dict[str, str]:
    others = [name for name in analysis.learners.index if name != analysis.control]
    return {str(analysis.control): "black"} | dict(zip(others, cycle(COLOURS)))


def _curves(analysis: Analysis) -> Figure:
    """All in one plot while the colours last; else a small plot for each learner, beside the control."""
    names = [name for name in analysis.learners.index if name != analysis.control][:MAX_PANELS]
    panels = [names] if len(names) <= len(COLOURS) else [[name] for name in names]
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = Figure((WIDTH_INCHES, 4.4 if rows == 1 else 1.7 * rows + 0.5), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, panel in zip(grid, panels, strict=False):
        _draw_curves(axes, analysis, panel)
        if len(panels) > 1:
            axes.set_title(fill(panel[0], 26), fontsize=9)
    for spare, above in zip(grid[len(panels) :], grid[len(panels) - columns :], strict=False):
        spare.remove()
        above.tick_params(labelbottom=True)
    if len(panels) == 1:
        lines = grid[0].lines
        figure.legend(
            lines,
            [fill(line.get_gid() or "", 28) for line in lines],
            loc="outside right upper",
            frameon=False,
        )
    # The bands of a few runs can be far taller than the curves, which would flatten them.
    grid[0].set_ylim(0, 1.2 * analysis.curves["decisions"].max() or 1)
    grid[0].xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    figure.supxlabel("trial", fontsize=10)
    figure.supylabel("decisions a trial", fontsize=10)
    return figure


def _draw_curves(axes: Axes, analysis: Analysis, names: list[str]) -> None:
    colours = _colours(analysis)
    lines = [*zip(names, cycle(DASHES)), *([(analysis.control, ":")] if analysis.control else [])]
    for name, dashes in lines:
        curve = analysis.curves.loc[name]
        marker = "o" if len(curve) < 4 else ""
        axes.plot(curve["decisions"], color=colours[name], linestyle=dashes, marker=marker, gid=name)
        axes.fill_between(
            curve.index, curve["low"], curve["high"], color=colours[name], alpha=0.13, linewidth=0
        )


def _runs(analysis: Analysis) -> Figure:
    learners = analysis.learners.sort_values("decisions")
    figure, axes = _row_for_each(learners.index)
    runs = analysis.runs[analysis.runs["complete"]].groupby("learner").head(MAX_DOTS)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(runs))
    rows = learners.index.get_indexer(runs["learner"]) + jitter
    axes.scatter(
        runs["decisions"], rows, 14, runs["learner"].map(_colours(analysis)), alpha=0.6, linewidths=0
    )
    axes.set(xlim=(0, 1.2 * runs["decisions"].max() or 1), xlabel="mean decisions a trial")
    _draw_intervals(axes, learners, "decisions")
    return figure


def _equivalence(analysis: Analysis) -> Figure:
    table = analysis.equivalence.sort_values("excess")
    figure, axes = _row_for_each(table.index + ": " + table["verdict"])
    axes.axvspan(-analysis.margin, analysis.margin, color=COLOURS[5], alpha=0.3, linewidth=0)
    axes.axvline(0, color="black", linestyle=":", linewidth=1)
    furthest = 3 * (1 + table["excess"].max())  # an interval may be endless
    _draw_intervals(axes, table.assign(high=table["high"].clip(upper=furthest)), "excess")
    # Linear near the margin and squeezed beyond it, so that a poor learner leaves the close ones readable.
    axes.set_xscale("asinh", linear_width=2 * analysis.margin)
    low, high = axes.get_xlim()
    axes.set_xlim(low, high := min(high, furthest))
    ticks = [-1, -0.5, -0.25, -0.1, 0, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 50]
    axes.set_xticks([tick for tick in ticks if low <= tick <= high])
    axes.minorticks_off()
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel(f"decisions beyond those of {analysis.control}, last {analysis.last} trials")
    return figure


def _row_for_each(labels: pd.Index) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH_INCHES, 0.9 + 0.3 * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(
        range(len(labels)), [label if len(label) < 60 else f"{label[:28]}…{label[-28:]}" for label in labels]
    )
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    return figure, axes


def _draw_intervals(axes: Axes, table: pd.DataFrame, column: str) -> None:
    rows = np.arange(len(table))
    axes.hlines(rows, table["low"], table["high"], color="black")
    axes.plot(table[column], rows, "D", color="black", markersize=4.5)
