"""Each run's final level, with as much of its luck taken out as can be without bias."""

from collections.abc import Mapping

import pandas as pd
from scipy import special

from analysis.reading.measure import VALUE
from analysis.reading.runs import Runs

DRIFT_ALPHA = 0.15  # at 0.05, a drift that is just missed makes 8% of verdicts at the margin false
FEW_DEPARTURES = 4  # the sum of so many is taken to be as skewed as runs are, and that of more by 1/√n
ROUND = ["source", "round"]


def final_levels(
    runs: Runs,
    table: pd.DataFrame,
    controls: Mapping[str, str],
    paired: bool,
    gaps: pd.Series,
) -> pd.Series:
    """A value for each run of `table`, whose mean is its learner's mean over the last trials.

    A steady control gives the mean of all its trials. In rounds, a learner gives its control's value plus its
    own difference from that control: that among `gaps` if it has one, or else over the last trials.
    """
    steady = table["learner"].isin([name for name in set(controls.values()) if _is_steady(runs, table, name)])
    levels = table["final"].mask(steady, table[VALUE])
    if not paired or not controls:
        return levels
    places = pd.MultiIndex.from_frame(table[[*ROUND, "learner"]])
    partners = pd.MultiIndex.from_frame(table[ROUND].assign(learner=table["learner"].map(controls)))

    def of_control(values: pd.Series) -> pd.Series:
        return values.set_axis(places).reindex(partners).set_axis(table.index)

    same_worlds = table["robot"].isin(["", "simulator"])  # on a robot, its last trials are no closer a match
    differences = table["final"] - of_control(table["final"].where(same_worlds, levels))
    return (of_control(levels) + gaps.reindex(table.index).fillna(differences)).fillna(levels)


def _is_steady(runs: Runs, table: pd.DataFrame, control: str) -> bool:
    """It does not learn, and its last trials are like the others, as they are not if the arena wears."""
    own = table[table["learner"] == control]
    if not ((own["family"] == "fixed") | (own["algorithm"].str.casefold() == "handcrafted")).all():
        return False
    trials = runs.trials[runs.trials["unit"].isin(own.index)]
    deviations = trials[VALUE] - trials["unit"].map(own[VALUE])
    parts = deviations.groupby(trials["position"] > runs.horizon - runs.last).agg(["mean", "count"])
    if len(parts) < 2:
        return False
    df = len(trials) - len(own)
    error = ((deviations**2).sum() / df * (1 / parts["count"]).sum()) ** 0.5
    return bool(abs(parts["mean"].diff().iloc[1]) <= special.stdtrit(df, 1 - DRIFT_ALPHA / 2) * error)


def after_departures(runs: Runs, departures: pd.DataFrame) -> pd.DataFrame:
    """By run, the `gap`: how much more followed the first departure in its own trials than in the control's.

    Up to there the two are the same experiment, so whatever is reckoned from that part alone, as `expected`
    is, has the same mean in both and may be subtracted. A trial with no departure is all such a part.

    `noise` is the part of the gap's variance that is the luck of many trials, and so has no long tail.
    """
    keys = ["source", "learner", "run"]
    units = runs.table[keys].assign(unit=runs.table.index)
    rows = departures.assign(source=departures.get("source", "")).astype(
        dict.fromkeys([*keys, "player"], str)
    )
    rows = rows.merge(units, on=keys).merge(
        units.rename(columns={"learner": "player", "unit": "played"}), on=["source", "player", "run"]
    )
    trials = pd.concat([part[["unit", "trial", VALUE]] for part in (runs.trials, runs.repeats)])
    rows = rows.merge(trials.rename(columns={"unit": "played"}), on=["played", "trial"])
    first = runs.horizon - runs.last + 1
    covered = rows.groupby("unit")["stood"].transform("min") <= first
    rows = rows[covered & rows["stood"].between(first, runs.horizon)]
    surprises, is_own = (rows[VALUE] - rows["expected"]).fillna(0), rows["unit"] == rows["played"]
    means = surprises.groupby([rows["unit"], rows["stood"], is_own]).mean().unstack()
    means = means.reindex(columns=[False, True])
    variances = (surprises.groupby([rows["unit"], is_own]).sem() ** 2).groupby(level="unit").sum()
    skewed = (FEW_DEPARTURES / rows.groupby("unit")["expected"].count()).clip(upper=1) ** 0.5
    gaps = (means[True] - means[False]).groupby(level="unit").mean()
    return pd.DataFrame({"gap": gaps, "noise": variances * (1 - skewed)}).dropna()
