"""What the compiled sweeps share: sparse rows as (starts, columns, weights)."""

import functools

import numpy as np

from khepera_jit import compiled
from learning.planning.mdp import MDP

EPSILON = float(np.finfo(float).eps)

type Rows = tuple[np.ndarray, np.ndarray, np.ndarray]

# A model's indices are checked when it is built, and are read-only from then on.
unchecked = functools.partial(compiled, boundscheck=False)


def rows_of(mdp: MDP) -> Rows:
    """The model's rows with unsigned indices, which spare numba its test for negative ones."""
    return mdp.starts.view(np.uint32), mdp.successors.view(np.uint32), mdp.probabilities


def empty_rows(rows: int, entries: int) -> Rows:
    return np.zeros(rows + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries)


def dot(rows: Rows, row: int, x: np.ndarray) -> float:
    starts, columns, weights = rows
    total = 0.0
    for i in range(starts[np.uint64(row)], starts[np.uint64(row + 1)]):
        total += weights[i] * x[columns[i]]
    return total


def incoming(mdp: MDP) -> tuple[np.ndarray, np.ndarray]:
    """The rows that can lead to state y are rows[starts[y]] to rows[starts[y + 1]]. Gives (starts, rows)."""
    starts, rows = np.zeros(mdp.states + 2, np.uint32), np.empty(len(mdp.successors), np.uint32)
    _transpose(rows_of(mdp), starts, rows)
    return starts, rows


@unchecked
def _transpose(rows: Rows, places: np.ndarray, sources: np.ndarray) -> None:
    """A counting sort. While it fills, places[y + 1] runs from the start of y's part to its end."""
    starts, successors, _ = rows
    for y in successors:
        places[y + 2] += 1
    for y in range(2, len(places)):
        places[y] += places[y - 1]
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            sources[places[successors[i] + 1]] = row
            places[successors[i] + 1] += 1
