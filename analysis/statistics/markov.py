"""Where a state is not Markov: where the step before still tells what comes next."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, contingency
from statsmodels.stats.multitest import multipletests

STEP = ["state", "action", "next_state"]
BEFORE = ["state_before", "action_before"]
MIN_EXPECTED = 5  # in each cell of a table, for the chi-squared approximation to hold
MIN_COUNT = 30  # rarer histories and outcomes are pooled


def count_histories(decisions: pd.DataFrame | Mapping[str, np.ndarray]) -> Counter[tuple[int, ...]]:
    """How often each (state before, action before, state, action, next state) occurs within a trial.

    The decisions are of one run, in order. The counts of several runs add up, so memory stays level.
    """
    state, action, next_state, trial = (np.asarray(decisions[name]) for name in [*STEP, "trial"])
    columns = state[:-1], action[:-1], state[1:], action[1:], next_state[1:]
    follows = trial[1:] == trial[:-1]
    return Counter(zip(*(column[follows].tolist() for column in columns), strict=True))


def markov_test(histories: Counter[tuple[int, ...]]) -> pd.DataFrame:
    """For each state and action seen often enough: is the next state independent of the step before?

    `p` is Pearson's chi-squared test with Holm's correction, and `cramers_v` the strength, from 0 to 1.
    The other columns give the plainest case: after that step, `next_state` has the chance `share_after`,
    and otherwise `share_else`.
    """
    counts = pd.DataFrame([(*key, n) for key, n in histories.items()], columns=[*BEFORE, *STEP, "count"])
    rows = {}
    for key, part in counts.groupby(["state", "action"]):
        table = part.set_index([*BEFORE, "next_state"])["count"].unstack(fill_value=0)
        pooled = _pooled(table.to_numpy())
        if min(pooled.shape) > 1:
            rows[key] = _independence(pooled) | _plainest_case(table)
    if not rows:
        return pd.DataFrame()
    tests = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["state", "action"])
    return tests.assign(p=multipletests(tests["p"], method="holm")[1]).sort_values(
        "cramers_v", ascending=False
    )


def _pooled(table: np.ndarray) -> np.ndarray:
    """Merge the two rarest rows or columns until every cell is expected often enough."""
    while min(table.shape) > 1:
        rows, columns = table.sum(axis=1), table.sum(axis=0)
        if rows.min() * columns.min() >= MIN_EXPECTED * table.sum() and min(*rows, *columns) >= MIN_COUNT:
            break
        if rows.min() > columns.min():
            table, rows = table.T, columns
        table = table[np.argsort(rows)]
        table = np.vstack([table[0] + table[1], table[2:]])
    return table


def _independence(table: np.ndarray) -> dict[str, float]:
    p = chi2_contingency(table, correction=False).pvalue
    return {"count": table.sum(), "cramers_v": contingency.association(table), "p": p}


def _plainest_case(table: pd.DataFrame) -> dict[str, float]:
    seen = table.to_numpy()
    expected = contingency.expected_freq(seen)
    row, column = np.unravel_index(np.argmax((seen - expected) / np.sqrt(expected + MIN_COUNT)), seen.shape)
    others = np.delete(seen, row, axis=0)
    return dict(zip(BEFORE, table.index[row], strict=True)) | {
        "next_state": table.columns[column],
        "share_after": seen[row, column] / seen[row].sum(),
        "share_else": others[:, column].sum() / others.sum(),
    }
