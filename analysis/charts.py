"""What each figure shows, as plain data. Matplotlib draws it for a paper, and Plotly in the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, cycle, product

import numpy as np
import pandas as pd

from analysis.reading.labels import listing
from analysis.reading.log import SETTING, settings_in
from analysis.reading.measure import VALUE
from analysis.statistics.sweeps import sweeps
from analysis.study import Analysis
from analysis.verdicts import control_in_words

# From Okabe and Ito's palette for colour-blind readers, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
CONTROL_COLOURS = ("#000000", "#555555", "#999999")
DASHES = ("solid", "dash", "dashdot")
POINTS = ["x", "y", "low", "high"]
MAX_DOTS = 200  # a learner
MAX_INTERACTIONS = 6
BAND_ROOM = 2  # bands that would stretch the axis more than this would flatten the curves


@dataclass(frozen=True)
class Line:
    """One curve. `low` and `high` bound its intervals, and are NaN where there is none."""

    name: str
    colour: str
    dash: str
    x: list[float]
    y: list[float]
    low: list[float]
    high: list[float]
    control: str | None = None  # the name of the line to draw beside it
    is_aside: bool = False  # it would squeeze the others together, and is drawn only on request


@dataclass(frozen=True)
class Curves:
    """Lines over trials, or over the `levels` of a factor, which stand at x = 0, 1, …"""

    caption: str
    x_label: str
    y_label: str
    lines: list[Line]
    levels: list[str] = field(default_factory=list)

    @property
    def has_intervals(self) -> bool:
        """Whether any point has one."""
        return not all(np.isnan(line.low).all() for line in self.lines)

    @property
    def has_room_for_intervals(self) -> bool:
        """Whether the axis can hold every interval whole, and still show the curves' shapes."""
        means, ends = (
            np.array([v for line in self.lines if not line.is_aside for p in parts for v in getattr(line, p)])
            for parts in (["y"], ["y", "low", "high"])
        )
        return bool(np.ptp(ends[~np.isnan(ends)]) <= BAND_ROOM * np.ptp(means[~np.isnan(means)]))


@dataclass(frozen=True)
class Rows:
    """An estimate and its interval on each row. One that leaves the axis's `span` ends in an arrow."""

    caption: str
    x_label: str
    labels: list[str]
    values: list[float]
    low: list[float]
    high: list[float]
    span: tuple[float, float]
    dots: list[tuple[float, float, str]] = field(default_factory=list)  # value, row and colour
    margin: float | None = None  # shaded either side of zero; the values are then shares


@dataclass(frozen=True)
class HeatMap:
    """A mean for each pair of levels: `cells[row][column]`, NaN where there is none."""

    caption: str
    x_label: str
    y_label: str
    columns: list[str]
    rows: list[str]
    cells: list[list[float]]
    label: str
    higher_is_better: bool


Chart = Curves | Rows | HeatMap


def charts(analysis: Analysis) -> dict[str, Chart]:
    """The charts that the analysis has data for, by name."""
    found: dict[str, Chart] = {}
    if len(analysis.regret):
        found["regret"] = _regret(analysis)
    if len(analysis.curves):
        found["curves"] = _learning_curves(analysis)
    if analysis.runs["complete"].any() and analysis.learners["runs"].max() > 1:
        found["runs"] = _runs(analysis)
    if len(analysis.equivalence):
        found["equivalence"] = _equivalence(analysis)
    if len(analysis.marginal_means):
        found["marginal_means"] = _marginal_means(analysis)
        for number, cells in zip(range(1, MAX_INTERACTIONS + 1), _pairs_of_factors(analysis), strict=False):
            suffix = f"_{number}" * (number > 1)
            found[f"interaction{suffix}"] = _interaction(analysis, *cells)
            found[f"heat_map{suffix}"] = _heat_map(analysis, *cells)
    return found


def _aside(analysis: Analysis) -> list[str]:
    """The random policy, where it is far from at least two others."""
    runs, means = analysis.runs, analysis.learners[analysis.measure.name]
    is_random = (runs["algorithm"].str.casefold() == "random") | (runs["learner"].str.casefold() == "random")
    names = [name for name in runs["learner"][is_random].unique() if name not in analysis.controls.values()]
    others = means.drop(names)
    reach = 2 * (others.max() - others.min())
    is_far = (means[names] > others.max() + reach) | (means[names] < others.min() - reach)
    return list(means[names].index[is_far]) if len(others) > 1 else []


def _styles(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Seven colours and three dashes, turning together, make 21 styles."""
    return dict(zip(names, zip(cycle(COLOURS), cycle(DASHES)), strict=False))


def _learner_styles(analysis: Analysis) -> dict[str, tuple[str, str]]:
    aside, controls = _aside(analysis), dict.fromkeys(analysis.controls.values())
    names = sorted(analysis.learners.index.drop(list(controls)), key=lambda name: name in aside)
    return _styles(names) | dict(zip(controls, zip(cycle(CONTROL_COLOURS), cycle(["dot"])), strict=False))


def _lines(analysis: Analysis, table: pd.DataFrame, column: str) -> list[Line]:
    aside, styles = _aside(analysis), _learner_styles(analysis)
    curves = dict(iter(table.reset_index().groupby("learner", observed=True)))
    return [
        Line(
            name,
            *style,
            **curves[name][["trial", column, "low", "high"]].set_axis(POINTS, axis=1).to_dict("list"),
            control=analysis.controls.get(name),
            is_aside=name in aside and len(curves) > len(aside),
        )
        for name, style in styles.items()
        if name in curves
    ]


def _off_the_scale(analysis: Analysis) -> str:
    names = listing(aside := _aside(analysis))
    return f" Left off the scale: {names}." if aside else ""


def _control(analysis: Analysis) -> str:
    return control_in_words(analysis, "the control")


def _regret(analysis: Analysis) -> Curves:
    measure, control = analysis.measure, _control(analysis)
    lost = f"{measure.name} {'short of' if measure.higher_is_better else 'beyond'} {control}"
    lines = [replace(line, control=control) for line in _lines(analysis, analysis.regret, "regret")]
    zero = Line(control, CONTROL_COLOURS[0], "dot", [0, analysis.trials], [0, 0], [np.nan] * 2, [np.nan] * 2)
    caption = (
        f"Cumulative regret: the total {lost} so far, in the mean run. Lower is better, and a curve turns "
        f"flat once the learner does as well as {control}.{_off_the_scale(analysis)}"
    )
    return Curves(caption, analysis.trial, f"total {lost}", [*lines, zero])


def _learning_curves(analysis: Analysis) -> Curves:
    measure = analysis.measure
    caption = f"Learning curves: mean {measure.name} in blocks of trials; {measure.direction}."
    lines = _lines(analysis, analysis.curves, measure.name)
    return Curves(caption + _off_the_scale(analysis), analysis.trial, measure.name, lines)


def _rows(
    caption: str, x_label: str, table: pd.DataFrame, also: Sequence[float] = (), **more: object
) -> Rows:
    """`table` has the estimate, low and high. The axis holds the estimates, `also`, and all nearby ends."""
    values, low, high = table.to_numpy(float).T
    least, most = min([*values, *also]), max([*values, *also])
    room = 2 * (most - least) or abs(most) or 1.0
    ends = np.clip([*low, *high, least, most], least - room, most + room)
    ends = np.where(np.isinf([*low, *high, 0, 0]), least, ends)
    pad = 0.06 * (np.nanmax(ends) - np.nanmin(ends)) or room
    span = float(np.nanmin(ends) - pad), float(np.nanmax(ends) + pad)
    columns = list(table.index), values.tolist(), low.tolist(), high.tolist()
    return Rows(caption, x_label, *columns, span, **more)  # type: ignore[arg-type]


def _runs(analysis: Analysis) -> Rows:
    measure, styles = analysis.measure, _learner_styles(analysis)
    learners = analysis.learners.drop(_aside(analysis))
    learners = learners.sort_values(measure.name, ascending=not measure.higher_is_better)
    runs = analysis.runs[analysis.runs["complete"] & analysis.runs["learner"].isin(learners.index)]
    runs = runs.groupby("learner").head(MAX_DOTS)
    rows = learners.index.get_indexer(runs["learner"]) + np.random.default_rng(0).uniform(
        -0.3, 0.3, len(runs)
    )
    colours = [styles[name][0] for name in runs["learner"]]
    dots = list(zip(values := runs[measure.name].tolist(), rows.tolist(), colours, strict=True))
    caption = f"Each dot is a run, and diamonds are means with their 95% intervals.{_off_the_scale(analysis)}"
    x_label = f"mean {measure.name} a trial ({measure.direction})"
    return _rows(caption, x_label, learners[[measure.name, "low", "high"]], values, dots=dots)


def _equivalence(analysis: Analysis) -> Rows:
    measure, margin, table = analysis.measure, analysis.margin, analysis.equivalence
    aside = table.index.isin(_aside(analysis)) & (len(table) > len(_aside(analysis)))
    table = table[~aside].sort_values("excess", ascending=not measure.higher_is_better)
    caption = (
        f"The final level beside that of {_control(analysis)}, with its 95% interval; {measure.direction}. "
        f"The margin is shaded.{_off_the_scale(analysis) if aside.any() else ''}"
    )
    x_label = f"{measure.name} beyond {_control(analysis)}, last {analysis.last} trials"
    table = table[["excess", "low", "high"]].set_axis(table.index + ": " + table["verdict"])
    return _rows(caption, x_label, table, [-margin, margin], margin=margin)


def _in_order(levels: Sequence[str]) -> list[str]:
    """Numbers rise, and words keep their order."""
    numbers = pd.to_numeric(pd.Series(list(levels), dtype=object), errors="coerce")
    return [levels[i] for i in numbers.sort_values(kind="stable").index]


def _marginal_means(analysis: Analysis) -> Rows:
    table, measure = analysis.marginal_means, analysis.measure
    several = table.index.get_level_values("among").nunique() > 1
    keys = [
        (*key, level)
        for key, part in table.groupby(level=[0, 1], sort=False)
        for level in _in_order(part.index.get_level_values("level"))
    ]
    labels = [f"{among}: " * several + f"{factor} = {level}" for among, factor, level in keys]
    caption = "Marginal means: each level's mean over the other factors, with its 95% interval."
    x_label = f"mean {measure.name} a trial ({measure.direction})"
    return _rows(caption, x_label, table.loc[keys, ["mean", "low", "high"]].set_axis(labels))


def _pairs_of_factors(analysis: Analysis) -> Iterator[tuple[str, pd.DataFrame, list[str], list[str]]]:
    """Of each pair in a sweep: among whom, the cells' means, and the levels of lines and of the x axis.

    The factors with the clearest effects come first, and those of the control alone last.
    """
    name, runs = analysis.measure.name, analysis.runs
    runs = runs[runs["complete"] & (runs["algorithm"].str.casefold() != "random")]
    found = sweeps(runs.assign(**{VALUE: runs[name]}), settings_in(runs), analysis.blocks, [])
    for sweep in sorted(found, key=lambda each: each.runs["learner"].isin(analysis.controls.values()).all()):
        clearest = sorted(
            sweep.factors, key=lambda f: sweep.terms["p_robust"].get(f.removeprefix(SETTING), 1)
        )
        kinds = sweep.runs.drop_duplicates("learner")[["learner", *sweep.factors]]
        kinds = kinds.join(
            analysis.learners[[name, "low", "high"]].rename(columns={name: VALUE}), on="learner"
        )
        for pair in sorted(combinations(clearest, 2), key=lambda pair: "algorithm" in pair):
            factors = sorted(pair, key=lambda factor: (factor != "algorithm", kinds[factor].nunique()))
            by_cell = kinds.groupby(factors)
            cells = by_cell[[VALUE, "low", "high"]].mean()
            cells.loc[by_cell.size() > 1, ["low", "high"]] = np.nan  # a mean of intervals is no interval
            lines, levels = (_in_order(kinds[factor].unique()) for factor in factors)
            cells = cells.reindex(list(product(lines, levels)))
            yield sweep.among, cells.rename_axis([f.removeprefix(SETTING) for f in factors]), lines, levels


def _interaction(
    analysis: Analysis, among: str, cells: pd.DataFrame, names: list[str], levels: list[str]
) -> Curves:
    (factor, x_label), measure = cells.index.names, analysis.measure
    lines = [
        Line(
            name if factor == "algorithm" else f"{factor} = {name}",
            *style,
            **cells.loc[name].reset_index(drop=True).reset_index().set_axis(POINTS, axis=1).to_dict("list"),
        )
        for name, style in _styles(names).items()
    ]
    caption = (
        f"Interaction of {factor} and {x_label}, for {among}: mean {measure.name} a trial; "
        f"{measure.direction}. Parallel lines mean that the two act independently."
    )
    return Curves(caption, x_label, measure.name, lines, levels)


def _heat_map(
    analysis: Analysis, among: str, cells: pd.DataFrame, rows: list[str], columns: list[str]
) -> HeatMap:
    (y_label, x_label), measure = cells.index.names, analysis.measure
    means = cells[VALUE].to_numpy().reshape(len(rows), len(columns)).tolist()
    caption = f"Mean {measure.name} a trial by {y_label} and {x_label}, for {among}. Lighter is better."
    return HeatMap(caption, x_label, y_label, columns, rows, means, measure.name, measure.higher_is_better)
