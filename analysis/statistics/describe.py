"""What the learners did: their levels, their curves, and what learning cost. No verdict rests on these."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from analysis.reading.measure import VALUE
from analysis.reading.runs import Runs
from analysis.statistics.estimates import ASSUMED_SKEWNESS, Estimate, widened
from analysis.statistics.variance import ALPHA

CURVE_POINTS = (8, 20)  # the least and the most
REGRET_POINTS = 100
TRIALS_A_POINT = 20  # of all runs together; fewer give a curve that is mostly noise
LEVEL_WINDOW = 10  # trials


def learner_table(runs: Runs, controls: Mapping[str, str], margin: float) -> pd.DataFrame:
    """A row for each learner, from its complete runs; or from its short ones, if it has no other."""
    table, sign = runs.table, runs.measure.cost_sign
    table = table[table["complete"] | ~table.groupby("learner")["complete"].transform("any")]
    by_learner = table.assign(trials=table["trials"].clip(upper=runs.horizon)).groupby("learner", sort=False)
    learners = by_learner.agg(runs=("run", "size"), trials=("trials", "max"), **{VALUE: (VALUE, "mean")})
    ends = [Estimate.of_mean(values.to_numpy(), {sign: 1}).interval() for _, values in by_learner[VALUE]]
    learners[["low", "high"]] = possible(
        pd.DataFrame(ends, learners.index).replace([-np.inf, np.inf], np.nan), runs
    )
    learners["final"] = by_learner["final"].mean()
    finals = {name: values.dropna().to_numpy() for name, values in by_learner["final"]}
    learners[["iqm", "iqm_low", "iqm_high"]] = [interquartile_mean(values) for values in finals.values()]
    learners[["iqm_low", "iqm_high"]] = possible(learners[["iqm_low", "iqm_high"]], runs)
    measures = ["seconds", "success", "true_success"]
    learners[measures] = by_learner[measures].mean()
    learners["timeouts"] = by_learner["timeouts"].sum().where(learners["success"].notna())
    if controls:
        learners[["improvement", "improvement_low", "improvement_high"]] = [
            improvement(sign * costs, sign * finals[controls[name]]) if name in controls else [np.nan] * 3
            for name, costs in finals.items()
        ]
        partners = learners.loc[[controls.get(name, name) for name in learners.index]].set_axis(
            learners.index
        )
        beyond = learners[[VALUE, "seconds"]] - partners[[VALUE, "seconds"]]
        learners = with_regret(learners, beyond, runs)
        levels = (sign * partners[VALUE] + margin * partners[VALUE].abs())[list(controls)]
        learners["trials_to_level"] = _trials_to_level(runs, table.index, levels)
    return learners


def with_regret(learners: pd.DataFrame, beyond: pd.DataFrame, runs: Runs) -> pd.DataFrame:
    """The table with what a run loses to the control, from a trial's `value` and `seconds` beyond it."""
    totals = beyond.mul(learners["trials"], axis=0)
    regret = {runs.measure.name: runs.measure.cost_sign * totals[VALUE], "minutes": totals["seconds"] / 60}
    return learners.assign(**{f"wasted_{name}": amounts for name, amounts in regret.items()})


def interquartile_mean(values: np.ndarray) -> tuple[float, float, float]:
    """The mean of the middle half, with Tukey and McLaughlin's 95% interval for a fixed number of runs."""
    if len(values) < 2:
        return values[0] if len(values) else np.nan, np.nan, np.nan
    return stats.trim_mean(values, 0.25), *stats.mstats.trimmed_mean_ci(values, (0.25, 0.25), alpha=ALPHA)


def improvement(costs: np.ndarray, rivals: np.ndarray) -> tuple[float, float, float]:
    """The chance that a run costs less than a rival's, with ties halved, and its 95% interval.

    That is a score interval on Hanley and McNeil's variance, so it does not close up when every run wins.
    """
    m, n = len(costs), len(rivals)
    if not m * n:
        return np.nan, np.nan, np.nan
    seen = (stats.rankdata(np.concatenate([rivals, costs]))[:n].sum() - n * (n + 1) / 2) / (m * n)

    def outside(p: float) -> float:
        variance = p * (1 - p) * (1 + ((m + n) / 2 - 1) * ((1 - p) / (2 - p) + p / (1 + p))) / (m * n)
        return (p - seen) ** 2 - special.ndtri(ALPHA / 2) ** 2 * variance

    inside = np.clip(seen, 1e-9, 1 - 1e-9)
    return seen, optimize.brentq(outside, 0, inside), optimize.brentq(outside, inside, 1)


def _trials_to_level(runs: Runs, units: pd.Index, levels: pd.Series) -> pd.Series:
    """The last trial of the first window whose mean cost over all runs is down to the level; or NaN."""
    trials = runs.trials[runs.trials["unit"].isin(units)]
    curves = trials.groupby(["position", "learner"], observed=True)[VALUE].mean().unstack()
    costs = runs.measure.cost_sign * curves.rename(columns=str)[levels.index]
    reached = costs.rolling(min(LEVEL_WINDOW, len(curves))).mean() <= levels.to_numpy()
    return reached.idxmax().where(reached.any(), np.nan)


def curve_table(runs: Runs) -> pd.DataFrame:
    """Each learner's mean value as the trials go by, with a 95% interval for each point on its own."""
    bins = np.clip(len(runs.trials) // runs.table["learner"].nunique() // TRIALS_A_POINT, *CURVE_POINTS)
    points = runs.binned(bins).reset_index().join(runs.table["learner"].astype("category"), on="unit")
    groups = points.groupby(["learner", "trial"], observed=True)[VALUE]
    below, above = _reaches(groups.sem(), groups.count(), groups.skew(), runs.measure.cost_sign)
    ends = pd.DataFrame({"low": groups.mean() - below, "high": groups.mean() + above})
    return pd.concat([groups.mean(), possible(ends, runs)], axis=1)


def regret_table(runs: Runs, controls: Mapping[str, str], paired: bool) -> pd.DataFrame:
    """The cost that each learner has run up beyond its control, with a 95% interval for each point."""
    table = runs.table[runs.table["complete"]]
    means = runs.binned(REGRET_POINTS).unstack().reindex(table.index).ffill(axis=1).bfill(axis=1)
    middles = means.columns.to_numpy()
    ends = np.append(np.round((middles[:-1] + middles[1:]) / 2 - 0.5), runs.horizon)
    totals = (runs.measure.cost_sign * means * np.diff(ends, prepend=0)).cumsum(axis=1).set_axis(ends, axis=1)
    totals.index = pd.MultiIndex.from_frame(table[["learner", "source", "round"]])
    present, curves = set(table["learner"]), {}
    for name, control in controls.items():
        if {name, control} <= present:
            own, other = totals.loc[name], totals.loc[control]
            gaps = (own - other).dropna() if paired else own - other.mean()
            error = np.hypot(gaps.sem(), 0 if paired else other.sem())
            below, above = _reaches(error, len(gaps), gaps.skew(), 1)
            curves[name] = pd.DataFrame(
                {"regret": (mean := gaps.mean()), "low": mean - below, "high": mean + above}
            )
    return pd.concat(curves, names=["learner", "trial"]) if curves else pd.DataFrame()


def _reaches(errors: pd.Series, counts: Any, skews: pd.Series, bad_side: int) -> list[pd.Series]:
    """How far t intervals for a fixed number of runs reach down and up."""
    t = special.stdtrit(counts - 1, 1 - ALPHA / 2)
    least = {bad_side: 2 * ASSUMED_SKEWNESS, -bad_side: 0}  # doubled, as t has none of the boundary's slack
    return [errors * widened(t, (side * skews.fillna(0)).clip(least[side]) / counts**0.5) for side in (-1, 1)]


def possible(ends: pd.DataFrame, runs: Runs) -> pd.DataFrame:
    """An interval of a count or a time stops at zero, and that of a share of successes also at one."""
    if runs.trials[VALUE].isin([0, 1]).all() and not runs.is_a_cost:
        return ends.clip(0, 1)
    return ends.clip(lower=0) if runs.trials[VALUE].min() >= 0 and runs.is_a_cost else ends
