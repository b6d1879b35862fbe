"""What the compiled sweeps share: sparse rows as (starts, columns, weights)."""

import functools

import numpy as np

from khepera_jit import compiled
from learning.mdp import MDP

EPSILON = float(np.finfo(float).eps)

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]

# A model's indices are checked when it is built, and are read-only from then on.
unchecked = functools.partial(compiled, boundscheck=False)


def rows_of(mdp: MDP) -> Rows:
    """The model's rows with unsigned indices, which spare numba its test for negative ones."""
    return mdp.starts.view(np.uint32), mdp.successors.view(np.uint32), mdp.probabilities


def empty_rows(rows: int, entries: int, dtype: type = float) -> Rows:
    return np.zeros(rows + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries, dtype)


def dot(rows: Rows, row: int, x: np.ndarray) -> float:
    starts, columns, weights = rows
    total = 0.0
    for i in range(starts[np.uint64(row)], starts[np.uint64(row + 1)]):
        total += weights[i] * x[columns[i]]
    return total
