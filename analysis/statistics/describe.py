"""What the learners did, with no test: their levels, their curves, and what learning cost."""

import numpy as np
import pandas as pd

from analysis.reading.runs import Runs
from analysis.statistics.estimates import Estimate

CURVE_POINTS = (8, 20)  # the least and the most
TRIALS_A_POINT = 20  # of all runs together; fewer give a curve that is mostly noise
LEVEL_WINDOW = 10  # trials


def learner_table(runs: Runs, control: str | None, margin: float) -> pd.DataFrame:
    """A row for each learner, from its complete runs; or from its short ones, if it has no other."""
    table = runs.table
    table = table[table["complete"] | ~table.groupby("learner")["complete"].transform("any")]
    by_learner = table.assign(trials=table["trials"].clip(upper=runs.horizon)).groupby("learner", sort=False)
    learners = by_learner.agg(runs=("run", "size"), trials=("trials", "max"), decisions=("decisions", "mean"))
    low, high = Estimate.of_means(by_learner["decisions"]).interval()
    learners = learners.assign(low=low.clip(lower=0), high=high)
    measures = ["final", "seconds", "success", "true_success"]
    learners[measures] = by_learner[measures].mean()
    learners["timeouts"] = by_learner["timeouts"].sum().where(learners["success"].notna())
    if control is not None:
        level = learners.loc[control]
        learners["wasted_decisions"] = (learners["decisions"] - level["decisions"]) * learners["trials"]
        learners["wasted_minutes"] = (learners["seconds"] - level["seconds"]) * learners["trials"] / 60
        trials = runs.trials[runs.trials["unit"].isin(table.index)]
        learners["trials_to_level"] = _trials_to_level(trials, level["decisions"] * (1 + margin)).drop(
            control
        )
    return learners


def _trials_to_level(trials: pd.DataFrame, level: float) -> pd.Series:
    """The last trial of the first window whose mean over all runs is down to `level`; NaN if none is."""
    curves = trials.groupby(["position", "learner"], observed=True)["decisions"].mean().unstack()
    reached = curves.rolling(min(LEVEL_WINDOW, len(curves))).mean() <= level
    return reached.idxmax().where(reached.any(), np.nan)


def curve_table(runs: Runs) -> pd.DataFrame:
    """Each learner's mean decisions as the trials go by, with a 95% interval for each point."""
    bins = np.clip(len(runs.trials) // runs.table["learner"].nunique() // TRIALS_A_POINT, *CURVE_POINTS)
    points = runs.binned(bins).reset_index().join(runs.table["learner"].astype("category"), on="unit")
    estimate = Estimate.of_means(points.groupby(["learner", "trial"], observed=True)["decisions"])
    low, high = estimate.interval()
    return pd.DataFrame({"decisions": estimate.value, "low": low.clip(lower=0), "high": high})
