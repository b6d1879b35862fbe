"""Lines runs up, so that a trial stands for the same experience in each.

Runs that were given a number of environment steps reach their hundredth episode after very different amounts
of experience, and how many episodes they hold depends on how well they went. So they are compared step for
step, as their own field plots them.
"""

import numpy as np
import pandas as pd

from analysis.reading.measure import usual_direction

STEPS = "steps taken"  # the column of each run's steps so far
ROW = "row of the log"
MAX_SPANS = 100
TELLING_GAPS = 3  # with fewer, one lost row would pass for a longer interval
NEARLY_FULL = 0.9  # a run this close to the typical length lacks only its last, unlogged episode


def lined_up(trials: pd.DataFrame, measure: str, by_steps: bool | None, notes: list[str]) -> pd.DataFrame:
    """The rows of runs, which `unit` numbers, with a `trial` that means the same in all of them.

    `by_steps` chooses between spans of steps and rows; None leaves it to the data. Where a trial is more than
    an episode, `attrs["trial"]` says what it is. Raises ValueError if the logs are of different kinds.
    """
    if any(trials[name].isna().any() for name in ("trial", STEPS, "ended") if name in trials):
        raise ValueError("the logs count their trials in different ways, so they cannot be lined up")
    if by_steps and STEPS not in trials and "ended" not in trials:
        raise ValueError("--by-steps needs monitor files, or a --steps-column")
    if "trial" in trials:
        return trials if by_steps is False else _by_number(trials, measure, notes)
    if "ended" in trials:  # the monitors of parallel environments interleave
        trials = trials.sort_values(["unit", "ended"], kind="stable")
        trials[STEPS] = trials.groupby("unit")["length"].cumsum()
        trials = trials.drop(columns=[name for name in ("ended", "length") if name != measure])
        by_steps = _share_a_budget(trials) if by_steps is None else by_steps
    elif STEPS in trials:
        trials = trials.sort_values(["unit", STEPS], kind="stable")
        trials.attrs["trial"] = ROW
        in_step = trials.groupby(trials.groupby("unit").cumcount())[STEPS].nunique().max() == 1
        by_steps = not in_step if by_steps is None else by_steps
    if by_steps:
        return _in_spans(trials, measure, "step", notes)
    trials["trial"] = trials.groupby("unit").cumcount() + 1
    return trials.drop(columns=STEPS, errors="ignore").reset_index(drop=True)


def _by_number(trials: pd.DataFrame, measure: str, notes: list[str]) -> pd.DataFrame:
    """A run that logs every tenth episode has learnt ten times as long, row for row, as one that logs all."""
    ordered = trials[["unit", "trial"]].sort_values(["unit", "trial"])
    numbers = ordered.groupby("unit")["trial"]
    gaps = numbers.diff().replace(0, np.nan).groupby(ordered["unit"])
    strides = gaps.median()[gaps.count() >= TELLING_GAPS]
    are_counts = (numbers.first() <= numbers.last() / 2)[strides.index].all()  # not dates or serial numbers
    if are_counts and strides.min() < NEARLY_FULL * strides.max():
        return _in_spans(
            trials.loc[ordered.index].rename(columns={"trial": STEPS}), measure, "episode", notes
        )
    if are_counts and strides.min() > 1:
        trials.attrs["trial"] = ROW
    return trials


def _share_a_budget(trials: pd.DataFrame) -> bool:
    """Whether the runs are much more alike in their steps than in their rows."""
    runs = trials.groupby("unit")
    return _spread(runs[STEPS].max()) < _spread(runs.size()) / 2


def _in_spans(trials: pd.DataFrame, measure: str, step: str, notes: list[str]) -> pd.DataFrame:
    """A trial for each equal span of a run's steps; `step` is the word for one.

    A span has the mean of the rows that end in it, or else the value of the one that was under way.
    """
    if usual_direction(measure) is False and "outcome" in trials and (trials["outcome"] == "failure").any():
        raise ValueError(f"in spans of {step}s, failing early would pass for being quick; say --by-episodes")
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
    table = values.join(labels, on="unit").reset_index(drop=True)
    table.attrs["trial"] = span = f"span of {budget / spans:,.0f} {step}s"
    notes.append(f"The runs are compared {step} for {step}: a trial is a {span}.")
    return table


def _spread(sizes: pd.Series) -> float:
    """The median distance from the median, as a ratio, so that one crashed run does not count."""
    return float(np.log(sizes / sizes.median()).abs().median())
