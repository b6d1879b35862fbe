"""The whole analysis of a study: which runs enter which test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import pandas as pd

from analysis.reading.labels import listing
from analysis.reading.measure import DECISIONS, VALUE, Measure, usual_measure
from analysis.reading.runs import Runs
from analysis.statistics import permutation
from analysis.statistics.comparisons import Comparisons
from analysis.statistics.describe import curve_table, learner_table, regret_table, with_regret
from analysis.statistics.levels import ROUND, after_departures, final_levels
from analysis.statistics.linear import DesignError, LinearModel
from analysis.statistics.sweeps import factorial_table, marginal_means, sweeps
from analysis.statistics.variance import anova, assumptions, mixed_anova, welch_anova
lazy from analysis.notebook import as_html

CONTROL = "handcrafted"
MARGIN = 0.1
TRIAL_BLOCKS = 10
MANY_TIME_OUTS = 0.2  # as a share of a learner's trials


@dataclass
class Analysis:
    """The results, as DataFrames. That of a test that could not be made is empty; `notes` say why.

    Attributes:
        runs: A row for each run, with its mean and its `final` level.
        learners: Each learner's mean, interval, interquartile mean and regret, in the measure's units.
        curves: Each learner's mean as the trials go by. `regret` is its running total beyond the control.
        equivalence: Each learner's final level, as a share beyond its control's, and the verdict on that.
        against_control: Differences over all trials, as are `pairs` and the planned contrast, `families`.
        final_pairs: Differences between final levels.
        marginal_means: The mean at each level of a swept factor, whose ANOVA is `factorial`.
        one_way: The ANOVA of the runs' means. `blocked`, `welch`, `mixed` and `whole_curves` are its kin, and
            `assumptions` checks them.
    """

    trials: int  # of each run
    last: int  # the trials that give the final level
    margin: float  # of equivalence, as a share
    control: str | None
    blocks: list[str]
    notes: list[str]
    runs: pd.DataFrame
    learners: pd.DataFrame
    curves: pd.DataFrame
    measure: Measure = DECISIONS
    controls: dict[str, str] = field(default_factory=dict)  # by learner: the control under its conditions
    paired: bool = False  # whether runs were compared within rounds
    departures: bool = False  # whether final levels were compared after first departures
    trial: str = "trial"  # what one is, such as a span of 1,000 steps
    regret: pd.DataFrame = field(default_factory=pd.DataFrame)
    one_way: pd.DataFrame = field(default_factory=pd.DataFrame)
    blocked: pd.DataFrame = field(default_factory=pd.DataFrame)
    welch: pd.DataFrame = field(default_factory=pd.DataFrame)
    factorial: pd.DataFrame = field(default_factory=pd.DataFrame)
    mixed: pd.DataFrame = field(default_factory=pd.DataFrame)
    whole_curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    assumptions: pd.DataFrame = field(default_factory=pd.DataFrame)
    families: pd.DataFrame = field(default_factory=pd.DataFrame)
    against_control: pd.DataFrame = field(default_factory=pd.DataFrame)
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame)
    final_pairs: pd.DataFrame = field(default_factory=pd.DataFrame)
    marginal_means: pd.DataFrame = field(default_factory=pd.DataFrame)
    equivalence: pd.DataFrame = field(default_factory=pd.DataFrame)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its field."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.type is pd.DataFrame}

    def _repr_html_(self) -> str:
        return as_html(self)


def analyze(
    trials: pd.DataFrame,
    *,
    measure: str | Measure | None = None,
    higher_is_better: bool | None = None,
    control: str | None = None,
    margin: float = MARGIN,
    blocks: Sequence[str] = (),
    families: Mapping[str, str] | None = None,
    horizon: int | None = None,
    last: int | None = None,
    departures: pd.DataFrame | None = None,
    textbook: bool = True,
) -> Analysis:
    """Compare the learners in a table with the columns `learner`, `run`, `trial` and that of the `measure`.

    That is by default `decisions`, or the only reward; `higher_is_better` is needed if its name does not
    tell. `control` is the learner to match, by default `handcrafted`; `margin` is the share of its level that
    counts as no difference, over the `last` trials of the first `horizon`. `blocks` are columns such as the
    day, by default the source and the robot. `families` maps learners to `model-based` or `model-free`.
    Without `textbook`, no ANOVA or curve is made.

    Runs with the same `round` met the same worlds or the same robot, and are compared in pairs. For those,
    `departures` may have a row for each `trial` that a `player` made in a `run`. That is the `learner` or its
    `control`, and the other followed, as it `stood` before a trial of its own. `expected` is the value
    foreseen where they first differed, or NaN if they never did.

    Raises ValueError for a missing column or value, an unknown name, or an option out of range.
    """
    if not 0 < margin < 1:
        raise ValueError(f"margin must be a share between 0 and 1, such as 0.1 for 10%, not {margin}")
    measure = measure or trials.attrs.get("measure") or usual_measure(map(str, trials)) or DECISIONS
    if isinstance(measure, str):
        measure = Measure.of(measure, higher_is_better)
    elif higher_is_better is not None:
        measure = Measure(measure.name, higher_is_better)
    runs = Runs(trials, blocks, horizon, last, measure)
    table = runs.table
    for name, family in (families or {}).items():
        table.loc[table["learner"].isin(_find(table, name)), "family"] = family
    control, controls = _controls(table, control)
    notes = [*trials.attrs.get("notes", []), *runs.notes, *_time_outs(runs)]
    if alike := [name for name in blocks if table[name].nunique() == 1]:
        notes.append(f"All runs have the same {listing(alike)}, so that block changes nothing.")
    described = (
        table,
        learner_table(runs, controls, margin),
        curve_table(runs) if textbook else pd.DataFrame(),
    )
    result = Analysis(
        runs.horizon, runs.last, margin, control, list(blocks), notes, *described, measure, controls
    )
    result.paired = _is_paired(table[table["complete"]])
    if textbook and controls:
        result.regret = regret_table(runs, controls, result.paired)
    _test(result, runs, departures, textbook)
    if "trial" in trials.attrs:  # each stands for several episodes, so that their sum is no run's total
        result.trial, result.regret = trials.attrs["trial"], pd.DataFrame()
        result.learners = result.learners.drop(columns=result.learners.filter(like="wasted_"))
    unused = [name for name in ("round", "condition", "robot", "release") if not table[name].any()]
    result.runs = table.drop(columns=[name for name in unused if name not in blocks])
    result.runs, result.learners, result.curves = map(
        measure.named, (result.runs, result.learners, result.curves)
    )
    return result


def _test(result: Analysis, runs: Runs, departures: pd.DataFrame | None, textbook: bool) -> None:
    complete = runs.table[runs.table["complete"]]
    repeated = complete[complete.duplicated("learner", keep=False)]
    if reason := _why_untested(complete, repeated):
        result.notes.append(reason)
    if repeated["learner"].nunique() < 2:
        return
    contenders = _contenders(repeated)
    compared = repeated if contenders.empty else contenders
    result.blocks = result.blocks or _usual_blocks(compared, result.notes)
    # A block adds the same to every learner, which is far from true of a policy that acts at random.
    table = compared if result.blocks and not result.paired else repeated
    comparisons = _compare(result, runs, table, departures)
    if textbook and not contenders.empty:
        result.one_way = anova(_contenders(complete), VALUE, "learner")
        _test_variance(result, contenders, runs)
        if found := list(sweeps(contenders, runs.settings, result.blocks, result.notes)):
            result.factorial = factorial_table(found)
            result.marginal_means = marginal_means(found, comparisons, runs)


def _contenders(table: pd.DataFrame) -> pd.DataFrame:
    """The runs without the random policy's, which would make any ANOVA significant; or none, if too few."""
    contenders = table[~_named(table, "random")]
    return contenders if contenders["learner"].nunique() > 1 else contenders.head(0)


def _is_paired(table: pd.DataFrame) -> bool:
    """Every run has a round of its learner's own, and every source has all the learners."""
    sources = table.groupby("source")["learner"].nunique()
    return bool(
        table["round"].all()
        and not table.duplicated([*ROUND, "learner"]).any()
        and table.duplicated(ROUND).any()
        and (sources == table["learner"].nunique()).all()
    )


def _test_variance(result: Analysis, table: pd.DataFrame, runs: Runs) -> None:
    blocks = result.blocks
    if blocks:
        result.blocked = anova(table, VALUE, "learner", blocks=blocks)
    result.assumptions = assumptions(table, VALUE, "learner", blocks=blocks)

    learners = pd.factorize(table["learner"])[0]
    strata = table.groupby(blocks or "complete").ngroup().to_numpy()
    p = permutation.welch_p(table[VALUE].to_numpy(), learners, strata)
    result.welch = welch_anova(table, VALUE, "learner").rename(columns={"p": "p_from_f"}).assign(p=p)

    # Where aborted trials empty a whole block of a run, its neighbour stands in.
    curves = runs.binned(TRIAL_BLOCKS).unstack().loc[table.index].ffill(axis=1).bfill(axis=1)
    p = permutation.curves_p(curves.to_numpy(), learners, strata)
    result.whole_curves = pd.DataFrame({"p": p}, pd.Index(["learner"], name="term"))
    if curves.shape[1] > 1:
        long = curves.stack().rename_axis(["unit", "trials"]).rename(VALUE).reset_index()
        long = long.join(table[["learner", *blocks]].astype("category"), on="unit")
        result.mixed = mixed_anova(long, VALUE, "learner", "trials", "unit", blocks=blocks)


def _compare(
    result: Analysis, runs: Runs, table: pd.DataFrame, departures: pd.DataFrame | None
) -> Comparisons:
    present, late = set(table["learner"]), runs.late
    controls = {name: control for name, control in result.controls.items() if {name, control} <= present}
    references, gaps = controls, pd.DataFrame(columns=["gap", "noise"], dtype=float)
    if departures is not None and result.paired:
        references = controls or dict(zip(departures["learner"], departures["control"], strict=True))
        # Departures from one control tell nothing of another.
        gaps = after_departures(
            runs, departures[departures["control"] == departures["learner"].map(references)]
        )
    result.departures = not gaps.empty
    unfinished = late["outcome"].isin(["timeout", "failure"]) & runs.is_cut_off
    table = table.assign(
        level=final_levels(runs, table, references, result.paired, gaps["gap"]),
        noise=gaps["noise"].reindex(table.index, fill_value=0),
        hours=table["seconds"] * (runs.horizon - runs.last + late.groupby("unit").size()) / 3600,
        censored=unfinished.groupby(late["unit"]).mean(),
    )
    runs.table["level"] = table["level"]
    if result.departures:
        runs.table["noise"] = table["noise"]
    comparisons = Comparisons(table, runs.measure, result.blocks, _steps(runs) if result.paired else None)
    result.families, result.pairs = comparisons.families(), comparisons.pairs(comparisons.overall)
    result.final_pairs = comparisons.pairs(comparisons.final)
    if controls:
        result.against_control = comparisons.against(controls)
        result.equivalence = comparisons.equivalence(controls, result.margin)
        if len(result.equivalence) < len(controls):
            result.notes.append("Where the control's final level is zero, no share of it can be a margin.")
        if result.blocks or result.paired:
            beyond = pd.DataFrame({name: comparisons.regret(controls, name) for name in (VALUE, "seconds")})
            result.learners.update(with_regret(result.learners, beyond, runs))
    return comparisons


def _steps(runs: Runs) -> dict[str, float]:
    """How far one trial's luck moves a run's mean, and its final level, going by those that had any."""
    spreads = runs.trials.groupby("learner", observed=True)[VALUE].std()
    spread = min(spreads[spreads > 0], default=0.0)
    return {VALUE: spread / runs.horizon, "level": spread / runs.late.groupby("unit").size().max()}


def _named(table: pd.DataFrame, name: str) -> pd.Series:
    """By its label, with or without its condition, or by its algorithm."""
    name, labels = name.casefold(), table["learner"].str.casefold()
    under_condition = labels == name + " " + table["condition"].str.casefold()
    return (labels == name) | under_condition | (table["algorithm"].str.casefold() == name)


def _find(table: pd.DataFrame, name: str) -> list[str]:
    if not (found := list(table["learner"][_named(table, name)].unique())):
        raise ValueError(f"no learner is named {name!r}; there are {listing(table['learner'].unique())}")
    return found


def _controls(table: pd.DataFrame, asked: str | None) -> tuple[str | None, dict[str, str]]:
    """The control, and that of each other learner: where conditions are swept, the one that shares them."""
    if asked is None and not _named(table, CONTROL).any():
        return None, {}
    found = _find(table, name := asked or CONTROL)
    control = name if name in found else found[0]
    conditions = table.drop_duplicates("learner").set_index("learner")["condition"]
    local = {conditions[each]: each for each in [*reversed(found), control]}
    controls = {each: local.get(condition, control) for each, condition in conditions.items()}
    return control, {each: its for each, its in controls.items() if each != its}


def _usual_blocks(table: pd.DataFrame, notes: list[str]) -> list[str]:
    """Robots and simulators differ, and that must not pass for a difference between learners."""
    blocks: list[str] = []
    for name in ("source", "robot"):
        if table.groupby(blocks or "complete")[name].nunique().max() < 2:
            continue
        try:
            LinearModel(table[VALUE].to_numpy(), table, ["learner"], [*blocks, name])
        except DesignError:
            notes.append(
                f"The {name}s share too few learners to be blocks: a difference may be one between {name}s."
            )
        else:
            blocks.append(name)
    return blocks


def _time_outs(runs: Runs) -> list[str]:
    """Learners that always run into the limit would pass for equals."""
    table = runs.table[~_named(runs.table, "random")]
    totals = table.groupby("learner", sort=False)[["timeouts", "finished"]].sum()
    shares = totals["timeouts"] / totals["finished"]
    names = listing(
        f"{name} ({share:.0%} of trials)" for name, share in shares[shares > MANY_TIME_OUTS].items()
    )
    return [f"Time-outs count at their limit, which flatters {names}."] if names and runs.is_cut_off else []


def _why_untested(complete: pd.DataFrame, repeated: pd.DataFrame) -> str | None:
    if complete["learner"].nunique() < 2:
        return "There is only one learner with a complete run, so there is nothing to compare."
    if repeated["learner"].nunique() < 2:
        return (
            "No test is possible with one run a learner: the trials of a run share its luck, so only "
            "repeated runs show how much of a difference is chance. Three runs each are the least, and ten a "
            "good start."
        )
    if len(single := complete["learner"].drop(repeated.index)):
        return f"With only one run, {listing(single)} cannot be compared with any other learner."
    return None
