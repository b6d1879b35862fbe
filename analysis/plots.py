"""Figures for a paper. They need no display, and tell learners apart by more than colour."""

import io
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.charts import COLOURS, Chart, Curves, HeatMap, Line, Rows, charts
from analysis.study import Analysis

DASHES = {"solid": "-", "dash": (0, (5, 1.5)), "dashdot": (0, (5, 1.5, 1, 1.5)), "dot": ":"}
MAX_PANELS = 40
MAX_NUMBERED_CELLS = 150
WIDTH_INCHES = 7.16  # both columns of an IEEE paper
FONT = "DejaVu Sans"  # which comes with Matplotlib
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 9,
    "font.size": 9,
    "pdf.fonttype": 42,  # TrueType: IEEE refuses the default, Type 3
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "khepera-lab",
    "text.parse_math": False,  # a learner's name may hold a $
}


class PaperFigure(Figure):
    """A figure that is saved without Type 3 fonts, whatever Matplotlib's settings are by then."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """As Matplotlib's, with TrueType fonts."""
        with matplotlib.rc_context(STYLE):
            super().savefig(*arguments, **options)


def figures(analysis: Analysis) -> dict[str, Figure]:
    """The Matplotlib figures that the analysis has data for, by name.

    The names are `regret`, `curves`, `runs` and `equivalence`; a sweep adds `marginal_means`, `interaction`
    and `heat_map`, and `interaction_2` and so on for further pairs of factors.
    """
    return {name: draw(chart) for name, chart in charts(analysis).items()}


def draw(chart: Chart) -> Figure:
    """One chart as a figure. Letters of other scripts come from the fonts installed on the computer."""
    with matplotlib.rc_context(STYLE | {"font.family": _families(frozenset(repr(chart)))}):
        match chart:
            case Curves():
                return _curves(chart)
            case Rows():
                return _rows(chart)
            case HeatMap():
                return _heat_map(chart)


def caption(chart: Chart) -> str:
    """The chart's caption, with what `draw` adds or leaves out."""
    if not isinstance(chart, Curves):
        return chart.caption
    sentences = [chart.caption]
    if (count := len(_subjects(chart))) > MAX_PANELS:
        sentences.append(f"Only the first {MAX_PANELS} of the {count} curves are drawn.")
    if chart.has_intervals:
        meaning = f"{'Bars' if chart.levels else 'Bands'} are 95% intervals, for each point on its own."
        sentences.append(meaning if chart.has_room_for_intervals else "The intervals are too wide to draw.")
    return " ".join(sentences)


def render(figure: Figure, suffix: str) -> bytes:
    """The figure as an `svg` or `pdf` file, the same bytes every time."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `draw` has said once which font is missing
        figure.savefig(file, format=suffix, metadata={"Date" if suffix == "svg" else "CreationDate": None})
    return file.getvalue()


def _families(letters: Iterable[str]) -> list[str]:
    usual = FT2Font(font_manager.findfont(FONT))
    return [FONT, *_fonts_for(frozenset(c for c in letters if not usual.get_char_index(ord(c))))]


@cache
def _fonts_for(letters: frozenset[str]) -> list[str]:
    """Installed fonts that have these letters. Matplotlib's own list misses any that are newer than it."""
    families, missing = [], set(letters)
    paths = font_manager.findSystemFonts() if letters else []
    for path in sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path, path)):
        with suppress(OSError, RuntimeError):  # a font that FreeType cannot read
            font = FT2Font(path)
            if font.scalable and (found := {c for c in missing if font.get_char_index(ord(c))}):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= found
        if not missing:
            return families
    if missing:
        shown = "".join(sorted(missing))[:20]
        print(f"No installed font has {shown}: install one, such as Noto, for PDF figures.", file=sys.stderr)
    return families


def _figure(height_inches: float) -> Figure:
    return PaperFigure((WIDTH_INCHES, height_inches), layout="constrained")


def _subjects(chart: Curves) -> list[Line]:
    controls = {line.control for line in chart.lines}
    return [line for line in chart.lines if line.name not in controls and not line.is_aside]


def _curves(chart: Curves) -> Figure:
    """All in one plot while the colours last; else a small plot for each line, beside the control."""
    others = _subjects(chart)[:MAX_PANELS]
    panels = [others] if len(others) <= len(COLOURS) else [[line] for line in others]
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = _figure(3.4 if rows == 1 else 1.4 * rows + 0.5)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    with_intervals = chart.has_room_for_intervals
    for axes, panel in zip(grid, panels, strict=False):
        beside = [line for line in chart.lines if any(line.name == each.control for each in panel)]
        drawn = [_line(axes, line, bool(chart.levels), with_intervals) for line in [*panel, *beside]]
        if len(panels) > 1:
            axes.set_title(fill(panel[0].name, 26), fontsize=8)
        else:
            names = [fill(line.name, 28) for line in [*panel, *beside]]
            figure.legend(drawn, names, loc="outside right upper", frameon=False)
        if chart.levels:
            axes.set_xticks(range(len(chart.levels)), chart.levels)
        else:
            axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    for spare, above in zip(grid[len(panels) :], grid[len(panels) - columns :], strict=False):
        spare.remove()
        above.tick_params(labelbottom=True)
    if len(panels) > 1:
        figure.supxlabel(chart.x_label)
        figure.supylabel(chart.y_label)
    else:
        grid[0].set(xlabel=chart.x_label, ylabel=chart.y_label)
    return figure


def _line(axes: Axes, line: Line, at_levels: bool, with_intervals: bool) -> Any:
    if with_intervals and at_levels:
        axes.vlines(line.x, line.low, line.high, color=line.colour, alpha=0.4)
    elif with_intervals:
        axes.fill_between(line.x, line.low, line.high, color=line.colour, alpha=0.1, linewidth=0)
    marker = "o" if at_levels or len(line.x) == 1 else ""
    return axes.plot(line.x, line.y, color=line.colour, linestyle=DASHES[line.dash], marker=marker)[0]


def _rows(chart: Rows) -> Figure:
    labels, rows = [fill(name, 44) for name in chart.labels], np.arange(len(chart.labels))
    figure = _figure(0.8 + (0.26 + 0.12 * max(name.count("\n") for name in labels)) * len(labels))
    axes = figure.subplots()
    axes.set_yticks(rows, labels)
    axes.set(xlim=chart.span, ylim=(len(rows) - 0.5, -0.5), xlabel=chart.x_label, axisbelow=True)
    axes.grid(axis="x", color="0.9")
    if chart.margin:
        axes.axvspan(-chart.margin, chart.margin, color=COLOURS[5], alpha=0.3, linewidth=0)
        axes.axvline(0, color="black", linestyle=":", linewidth=1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    if chart.dots:
        x, y, colours = zip(*chart.dots, strict=True)
        axes.scatter(x, y, 12, list(colours), alpha=0.6, linewidths=0)
    low, high = np.clip([chart.low, chart.high], *chart.span)
    axes.hlines(rows, low, high, color="black", linewidth=1.2)
    for ends, edge, arrow in zip((low, high), chart.span, "<>", strict=True):
        axes.plot(ends[ends == edge], rows[ends == edge], arrow, color="black", markersize=5, clip_on=False)
    axes.plot(chart.values, rows, "D", color="black", markersize=4.5)
    return figure


def _heat_map(chart: HeatMap) -> Figure:
    figure, cells = _figure(1.2 + 0.4 * min(len(chart.rows), 18)), np.array(chart.cells)
    axes = figure.subplots()
    x, y = (np.arange(len(names)) for names in (chart.columns, chart.rows))
    mesh = axes.pcolormesh(x, y, cells, cmap="viridis" if chart.higher_is_better else "viridis_r")
    axes.set_xticks(x, chart.columns)
    axes.set_yticks(y, chart.rows)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, ylim=(len(y) - 0.5, -0.5))
    figure.colorbar(mesh, label=chart.label)
    for row, column in np.argwhere(np.isfinite(cells) & (cells.size <= MAX_NUMBERED_CELLS)):
        colour = "black" if mesh.to_rgba(cells[row, column])[1] > 0.6 else "white"
        axes.text(column, row, f"{cells[row, column]:.4g}", color=colour, ha="center", va="center")
    return figure
