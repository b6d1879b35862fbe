"""Runs that were given a number of environment steps, and not of episodes.

Their hundredth episodes come after very different amounts of experience, and how many episodes fit into a
run depends on how well it went. So they are compared step for step, as their own field plots them.
"""

import numpy as np
import pandas as pd

STEPS = "steps taken"  # the column of each run's steps so far
MAX_SPANS = 100
NEARLY_FULL = 0.9  # a run this close to the typical length lacks only its last, unlogged episode


def share_a_budget(trials: pd.DataFrame) -> bool:
    """Whether the runs, numbered by `unit`, are much more alike in their steps than in their rows."""
    runs = trials.groupby("unit")
    return _spread(runs[STEPS].max()) < _spread(runs.size()) / 2


def in_spans(trials: pd.DataFrame, measure: str) -> tuple[pd.DataFrame, float]:
    """A trial for each equal span of a run's steps, and the steps in a span.

    A span has the mean of the rows that end in it, or else the value of the one that was under way.
    """
    runs = trials.groupby("unit")
    totals = runs[STEPS].max()
    full = totals >= NEARLY_FULL * totals.median()
    budget, spans = totals[full].min(), min(MAX_SPANS, runs.size()[full].min())
    trial = np.ceil(trials[STEPS] * spans / budget).clip(1, spans + 1).rename("trial")
    rows = trials[measure].groupby([trials["unit"], trial])
    means, firsts = (v.unstack().reindex(columns=range(1, spans + 2)) for v in (rows.mean(), rows.first()))
    values = means.fillna(firsts.bfill(axis=1)).iloc[:, :spans].stack().dropna().rename(measure).reset_index()
    per_row = [STEPS, measure, "outcome", "seconds", "true_success"]
    labels = trials.drop_duplicates("unit").set_index("unit").drop(columns=per_row, errors="ignore")
    return values.join(labels, on="unit"), budget / spans


def _spread(sizes: pd.Series) -> float:
    """The median distance from the median, as a ratio, so that one crashed run does not count."""
    return float(np.log(sizes / sizes.median()).abs().median())
